"""Copying a robot's logs to this machine."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from panoseg.errors import PanosegError
from panoseg.logs.catalog import all_logs, close_open_logs
from panoseg.logs.disk import logs_folder, publish, scratch, sweep
from panoseg.logs.log import COPY, Log
from panoseg.logs.writer import recover
from panoseg.remote.connection import connect
from panoseg.remote.location import Location
from panoseg.remote.wire import Wire


def pull_logs(where: Location, home: Path, pulled: Callable[[Log], object]) -> list[str]:
    """Close the logs being recorded there and copy those that `home` lacks. Returns the names of any left open."""
    if not where.host and where.home.resolve() == home.resolve():
        return [log.info.name for log in close_open_logs(home)]
    folder = logs_folder(home)
    folder.mkdir(parents=True, exist_ok=True)
    sweep(folder)
    with connect(where) as wire:
        wire.send(do="pull", have=[log.info.name for log in all_logs(home)])
        while (offer := wire.receive())["log"]:
            log = _receive_log(wire, folder, offer["cut_short"])
            wire.send()
            pulled(log)
    return offer["still_open"]


def _receive_log(wire: Wire, folder: Path, cut_short: bool) -> Log:
    with scratch(folder) as partial:
        wire.receive_files(partial)
        if not (log := Log.at(partial)):
            raise PanosegError("a log arrived without its description; pull again")
        if cut_short:
            with suppress(PanosegError):  # a bag too damaged to read is still worth having as it is
                recover(log)
        log.mark(COPY)
        target = folder / log.info.name
        if not target.exists():  # another pull may have been quicker
            publish(partial, target)
    return Log(target, log.info)
