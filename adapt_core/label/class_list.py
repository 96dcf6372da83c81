"""The classes on the page. They are kept in the folder of labels, where `run` finds them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from adapt_core.clicks.classes import ROBOT, TaughtClasses, taught_classes
from adapt_core.clicks.folder import LabelFolder
from panoseg.errors import PanosegError
from panoseg.images.class_ids import UNLABELLED
from panoseg.labels.classes import Groups, plain, read_classes

LONGEST_NAME = 80
MOST_CLASSES = UNLABELLED - 1  # the robot needs an id too


class ClassList:
    def __init__(self, folder: LabelFolder, given: Path | None) -> None:
        """The classes of the file `given` come first, and those that the folder has besides stay."""
        self.folder = folder
        self._parsed = lru_cache(maxsize=4)(self._parse)
        if given:
            first = TaughtClasses(_groups_in(given.expanduser()))
            with self._editing() as groups:
                rest = {name: members for name, members in groups.items() if first.find(name) is None}
                groups.clear()
                groups |= first.groups | rest

    def taught(self, source: tuple[str, ...] = ()) -> TaughtClasses:
        """Those that are listed, and those of the `source` model that are not."""
        file = self.folder.classes_file
        return self._parsed(file, file.read_bytes() if file else b"", source)

    def covers(self, names: Iterable[str]) -> bool:
        listed = self.taught()
        return all(listed.find(name) is not None for name in names)

    def add(self, names: Iterable[str]) -> None:
        """A name that stands for a class already, in any spelling, adds nothing."""
        with self._editing() as groups:
            for name in (" ".join(name.split()) for name in names):
                if not (plain(name) and name.isprintable() and len(name) <= LONGEST_NAME):
                    raise PanosegError(f"{name[:LONGEST_NAME]!r} is no name; use 1 to {LONGEST_NAME} characters")
                groups |= TaughtClasses(groups).with_class(name).groups
            if len(groups) > MOST_CLASSES:
                raise PanosegError(f"a model can have at most {MOST_CLASSES} classes")

    def remove(self, names: Iterable[str]) -> None:
        with self._editing() as groups:
            for name in names:
                groups.pop(name, None)

    def _parse(self, file: Path | None, _content: bytes, source: tuple[str, ...]) -> TaughtClasses:
        return taught_classes(file, source) if source else TaughtClasses(_groups_in(file))

    @contextmanager
    def _editing(self) -> Iterator[Groups]:
        self.folder.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder.path / ".classes.lock"):
            file = self.folder.classes_file
            before = _groups_in(file)
            yield (groups := dict(before))
            if list(groups.items()) == list(before.items()):
                return  # and the file keeps its comments
            if groups:
                self.folder.save_classes(groups)
            elif file:
                file.unlink()


def _groups_in(file: Path | None) -> Groups:
    return {name: group for name, group in read_classes(file).items() if plain(name) != ROBOT} if file else {}
