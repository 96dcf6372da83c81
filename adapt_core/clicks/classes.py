"""The classes that labels teach, and how the source model's count as them."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from panoseg.errors import PanosegError
from panoseg.images.class_ids import CITYSCAPES_CLASSES, UNLABELLED
from panoseg.labels.classes import Groups, plain, read_classes, ungrouped

ROBOT = "robot"  # marks the body. No model has it as a class


class TaughtClasses(NamedTuple):
    groups: Groups  # each class of the new model, with the other names that count as it
    source: tuple[str, ...] = ()  # the source model's classes, if there is one

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.groups)

    @property
    def robot(self) -> int:
        """The index of a click on the body: the one after the last class."""
        return len(self.groups)

    def find(self, label: str) -> int | None:
        """The index of the class that a label stands for, in any spelling."""
        own = {plain(name): index for index, name in enumerate((*self.groups, ROBOT))}
        members = {plain(member): index for index, group in enumerate(self.groups.values()) for member in group}
        return (members | own).get(plain(label))

    def index(self, label: str, where: object) -> int:  # type: ignore[override]
        if (found := self.find(label)) is None:
            raise self.unknown(label, where)
        return found

    def unknown(self, label: str, where: object) -> PanosegError:
        guess = "".join(f"did you mean {close!r}? " for close in get_close_matches(plain(label), self.names, 1))
        return PanosegError(
            f"{where} has a label {label!r}, which is no class; {guess}list a new class in the folder's classes.yaml "
            f"or in --classes. The classes are {', '.join((*self.groups, ROBOT))}"
        )

    def with_class(self, name: str) -> "TaughtClasses":
        """One more class, unless that name already stands for one. The robot's index moves up."""
        return self if self.find(name) is not None else self._replace(groups=self.groups | {name: (name,)})

    def from_source(self, probabilities: Tensor, with_robot: bool = False) -> Tensor:
        """The source's, (n, S) or (1, S, h, w), summed into these classes. A new class, and the robot, get 0."""
        membership = probabilities.new_zeros(len(self.source), len(self.groups) + with_robot)
        membership[range(len(self.source)), [self.index(name, "the model") for name in self.source]] = 1
        return (probabilities.movedim(1, -1) @ membership).movedim(-1, 1)


def taught_classes(file: Path | None, source: Sequence[str] = ()) -> TaughtClasses:
    """Those that the file lists, and then those of the source that it leaves out, so that people are not erased."""
    if ROBOT in map(plain, source):
        raise PanosegError(f"the model has a class {ROBOT!r}, which in labels is the robot's own body; use another")
    if file is None:
        return TaughtClasses(ungrouped(source), tuple(source))
    entries = read_classes(file)
    if ROBOT in map(plain, list(entries)[:-1]):  # its place would shift the ids in masks
        raise PanosegError(f"{file}: {ROBOT!r} is the robot's own body, and no class of the model; remove that line")
    listed = TaughtClasses({name: group for name, group in entries.items() if plain(name) != ROBOT})
    if source:
        # A model that was taught a group has it in place of its members.
        taught = () if tuple(source) == CITYSCAPES_CLASSES else set(source) & set(entries)
        merged = [member for name in taught for member in entries[name]]
        read_classes(file, list(dict.fromkeys([*source, *entries, *merged])))  # for its message on a misspelt member
    groups = listed.groups | ungrouped([name for name in source if listed.find(name) is None])
    if not 2 <= len(groups) < UNLABELLED:
        raise PanosegError(f"{file} gives the model {len(groups)} classes; it needs 2 to {UNLABELLED - 1}")
    return TaughtClasses(groups, tuple(source))
