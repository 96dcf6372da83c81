"""The workstation's end: the same calls for a store in a folder and for one on a robot."""

from pathlib import Path

from panoseg.bundle import Bundle
from panoseg.files.durable import replacing
from panoseg.logs.robots import RobotLogs
from panoseg.remote.connection import connect
from panoseg.remote.location import Location
from panoseg.remote.operations import OPERATIONS, Answer, install
from panoseg.store import Entry, State, Store, require_promoted
from panoseg.store.compared import require_unbeaten


class Description(RobotLogs):
    """A store: its `robot`'s name, its `address`, the names of its `logs`, and its `state`."""

    state: State


def operate(where: Location, operation: str, **arguments: object) -> Answer:
    if not where.host:
        return OPERATIONS[operation](where.home.absolute(), **arguments)
    with connect(where) as channel:
        channel.send(do="operate", operation=operation, arguments=arguments)
        return channel.receive()


def describe(location: Location, must_exist: bool = False) -> Description:
    """Changes nothing there. A store that does not exist yet has no cameras and no logs."""
    description = Description.model_validate(operate(location, "describe", must_exist=must_exist))
    description.address = str(Location(location.host, description.address))
    return description


def fetch_bundle(location: Location, folder: str, into: Path) -> Bundle:
    """Copy the bundle of the entry with this `folder` to `into / folder`, whole and verified or not at all."""
    target = into / Entry(id=folder, folder=folder).folder  # which must be a plain name
    with replacing(target) as draft:
        if location.host:
            with connect(location) as channel:
                channel.send(do="fetch", folder=folder)
                channel.receive_files(draft)
            Bundle.open(draft)
        else:
            Store(location.home).open_folder(folder).copy_to(draft)
    return Bundle.open(target, verify=False)


def deploy(
    bundle: Bundle | Path | str, store: str | Path | None, force: bool = False, camera: str | None = None
) -> None:
    """The store gets the whole bundle or nothing. `store` is None for PANOSEG_HOME, a folder or user@host[:folder]."""
    print(send_bundle(Bundle.open(bundle), Location.parse(store), force, camera))


def send_bundle(bundle: Bundle, where: Location, force: bool, camera: str | None) -> str:
    """Returns the line that tells the user what was done."""
    if not force:
        require_promoted(bundle.manifest)
        require_unbeaten(bundle.manifest)
    if where.host:
        with connect(where) as channel:
            channel.send(do="deploy", force=force, camera=camera)
            channel.send_files(bundle.path, bundle.paths)
            answer = channel.receive()
    else:
        answer = install(bundle, where.home, force, camera)
    done = f"Deployed {bundle.manifest.title} to {Location(where.host, answer['home'])}, camera {answer['camera']}"
    return "; ".join([done, *answer["notes"]])
