"""Deploying to, pulling from and commanding a store that may be on another machine."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from panoseg.remote.connection import connect
from panoseg.remote.launcher import leave_launcher
from panoseg.remote.location import Location

if TYPE_CHECKING:
    from panoseg.bundle import Bundle

__all__ = ["Location", "deploy", "forward", "leave_launcher"]


def deploy(bundle: "Bundle | Path | str", store: str | Path | None, force: bool = False) -> None:
    """The store gets the whole bundle or nothing. `store` is None for PANOSEG_HOME, a folder or user@host[:folder]."""
    from panoseg.bundle import Bundle
    from panoseg.bundle.manifest import MANIFEST
    from panoseg.remote.install import install
    from panoseg.store import require_promoted

    bundle, where = Bundle.open(bundle), Location.parse(store)
    if not force:
        require_promoted(bundle.manifest)
    if where.host:
        with connect(where) as wire:
            wire.send(do="deploy", force=force)
            wire.send_files(bundle.path, [bundle.path / name for name in (MANIFEST, *bundle.manifest.files)])
            answer = wire.receive()
        where, notes = Location(where.host, answer["home"]), answer["notes"]
    else:
        notes = install(bundle, where.home, force)
    print("; ".join([f"Deployed {bundle.manifest.id} to {where}", *notes]))


def forward(where: Location, arguments: Sequence[str]) -> None:
    """Run `panoseg ARGUMENTS` on the store's machine, and print what it prints."""
    with connect(where) as wire:
        wire.send(do="command", arguments=list(arguments))
        print(wire.receive()["output"], end="")
