"""Keeping other sites, and other users of this machine, away from the page."""

import secrets

from flask import Flask, Response, abort, request

LOOPBACK = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guard(app: Flask, token: str) -> None:
    """The token is the first part of every path. A cookie would also be sent to this machine's other ports."""

    @app.before_request
    def refuse_strangers() -> None:
        # Another site can make its own name stand for loopback. The port may differ, through an SSH tunnel.
        if request.host.partition(":")[0] not in (LOOPBACK, "localhost"):
            abort(403, f"this page answers only as {LOOPBACK} or localhost")
        if not _is_from_this_page():
            abort(403, "this page takes no requests from other sites")
        if not secrets.compare_digest(request.path.split("/")[1].encode(), token.encode()):
            abort(403, "open the whole address that the command printed")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response


def _is_from_this_page() -> bool:
    """Or from the address bar, or from a program that is no browser."""
    is_same_origin = request.origin in (None, f"http://{request.host}")
    return is_same_origin and request.headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none")
