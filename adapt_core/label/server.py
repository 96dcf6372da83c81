"""The web server: each page's files, pictures and actions, under /TOKEN/NUMBER/."""

import secrets
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from flask import Blueprint, Flask, Response, abort, current_app, g, redirect, request
from pydantic import ValidationError
from werkzeug import Response as AnyResponse
from werkzeug.exceptions import HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server

from adapt_core.label.guard import LOOPBACK, guard
from adapt_core.label.page import Page
from panoseg.errors import PanosegError

MOST_REQUEST_BYTES = 2**16
routes = Blueprint("page", __name__)


@routes.get("/")
def index() -> Response:
    return current_app.send_static_file("index.html")


@routes.get("/static/<name>")
def static_file(name: str) -> Response:
    return current_app.send_static_file(name)


@routes.get("/state")
def state() -> dict[str, Any]:
    return {"state": g.page.state() | {"cameras": g.cameras}}


@routes.get("/frames/<frame>/<name>")
def picture(frame: str, name: str) -> Response:
    """Each has a URL that changes when it does."""
    if not (make := g.page.pictures.get(name)):
        abort(404)
    kind = "image/png" if name.endswith(".png") else "image/jpeg"
    return Response(make(frame), mimetype=kind, headers={"Cache-Control": "private, max-age=3600"})


@routes.post("/<path:name>")
def act(name: str) -> dict[str, Any]:
    if not (action := g.page.actions.get(name)):
        abort(404)
    if not isinstance(arguments := request.get_json(), dict):
        abort(400, "the request is not a JSON object")
    with g.page.lock:
        return (action(**arguments) or {}) | state()


def make_app(pages: Sequence[Page], token: str) -> Flask:
    app = Flask(__name__, static_url_path=f"/{token}/static")
    app.config["MAX_CONTENT_LENGTH"] = MOST_REQUEST_BYTES
    app.json.sort_keys = False  # type: ignore[attr-defined]
    guard(app, token)
    app.register_blueprint(routes, url_prefix=f"/{token}/<int:number>")

    @app.get(f"/{token}/")
    def first_page() -> AnyResponse:
        return redirect("0/")

    @app.url_value_preprocessor
    def find_page(_: str | None, values: dict[str, Any] | None) -> None:
        if values and (number := values.pop("number", None)) is not None:
            g.page = pages[number] if number < len(pages) else abort(404)
            g.cameras = [{"name": page.job.camera_name, "is_current": page is g.page} for page in pages]

    app.register_error_handler(HTTPException, lambda error: ({"error": error.description}, error.code))
    app.register_error_handler(PanosegError, lambda error: ({"error": str(error)}, 400))
    app.register_error_handler(ValidationError, lambda error: ({"error": _first_fault(error)}, 400))
    app.register_error_handler(OSError, lambda error: ({"error": f"That was not saved: {error}"}, 500))
    return app


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    return f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, *_: object, **__: object) -> None:
        """A line each second would bury the page's address."""


@contextmanager
def serving(pages: Sequence[Page], port: int = 0) -> Iterator[str]:
    """Gives the address of the first page, whose work starts at once. The others start when they are opened."""
    token = secrets.token_urlsafe(16)
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise PanosegError(f"cannot listen on port {port} ({error}); change --port, or leave it out") from error
    with listener:
        app = make_app(pages, token)
        server = make_server(LOOPBACK, port, app, threaded=True, request_handler=_QuietHandler, fd=listener.fileno())
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    try:
        pages[0].start()
        yield f"http://{LOOPBACK}:{server.port}/{token}/"
    finally:
        server.shutdown()
        for page in pages:
            page.background.stop()
