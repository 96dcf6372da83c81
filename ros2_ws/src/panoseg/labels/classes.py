"""classes.yaml: which of a model's classes count as each class of a label set."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from panoseg.errors import PanosegError
from panoseg.files.yaml_files import read_yaml
from panoseg.images.class_ids import CITYSCAPES_CLASSES, UNLABELLED

Groups = dict[str, tuple[str, ...]]  # in the order of the label ids
EXAMPLE = "list one class a line, such as `- vehicle: [car, truck]`"


def ungrouped(classes: Sequence[str]) -> Groups:
    return {name: (name,) for name in classes}


def read_classes(path: Path, model_classes: Sequence[str] | None = None) -> Groups:
    """With no model to check them against, members may have any name."""
    content = read_yaml(path)
    entries = [{name: members} for name, members in content.items()] if isinstance(content, dict) else content
    if not isinstance(entries, list) or not 0 < len(entries) <= UNLABELLED:
        raise PanosegError(f"{path} is not a list of 1 to {UNLABELLED} classes; {EXAMPLE}")
    if model_classes is not None and _was_taught(entries, path, model_classes):
        return ungrouped(model_classes[: len(entries)])
    known = {plain(name): name for name in model_classes or ()}
    groups: Groups = {}
    for position, entry in enumerate(entries):
        name, members = _entry(entry, position, path)
        if name in groups:
            raise PanosegError(f"{path} lists {name!r} twice; merge the two lines")
        for member in members:
            if model_classes is None:
                known.setdefault(plain(member), member.strip())
            elif plain(member) not in known:
                raise PanosegError(f"{path}: the model has no class {member!r}; it has {', '.join(model_classes)}")
            if owner := next((other for other in groups if known[plain(member)] in groups[other]), None):
                raise PanosegError(f"{path}: {member!r} counts as both {owner!r} and {name!r}; keep one")
        groups[name] = tuple(known[plain(member)] for member in members)
    return groups


def _was_taught(entries: list, path: Path, model_classes: Sequence[str]) -> bool:
    """Whether the model was made with this very list, so that it has the groups in place of their members."""
    names, groups = zip(*(_entry(entry, position, path) for position, entry in enumerate(entries)), strict=True)
    has_members = {plain(member) for group in groups for member in group} <= set(map(plain, model_classes))
    return (
        names == tuple(model_classes[: len(names)]) and not has_members and tuple(model_classes) != CITYSCAPES_CLASSES
    )


def _entry(entry: Any, position: int, path: Path) -> tuple[str, list[str]]:
    if isinstance(entry, str):
        return entry, [entry]
    if isinstance(entry, dict) and len(entry) == 1:
        ((name, members),) = entry.items()
        if isinstance(name, int) and name != position:
            raise PanosegError(f"{path}: class {name} is at position {position}, which is its label id; reorder it")
        if isinstance(members, str):
            members = [member for member in members.split(",") if member.strip()]
        if members is None:
            members = [str(name)]
        if isinstance(members, list) and all(isinstance(member, str) for member in members):
            return "/".join(members) if isinstance(name, int) else str(name), members
    raise PanosegError(f"{path}: entry {position + 1} is not a class; {EXAMPLE}")


def plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().lower()
