"""Catching the mistakes in a parameter file that ROS passes over in silence. It runs in `ros2 launch`'s Python."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

from panoseg.errors import PanosegError
from panoseg.tasks import TASKS

_NODES = [f"/{task}/segmenter" for task in TASKS]
_KEY = "ros__parameters"


def checked_parameter_file(name: str) -> Path:
    file = Path(name).expanduser().resolve()
    if not file.is_file():
        raise PanosegError(f"params_file {file} does not exist")
    try:
        sections = list(_sections(yaml.safe_load(file.read_bytes())))
    except yaml.YAMLError as error:
        raise PanosegError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from error
    others = [section for section in sections if not any(fnmatchcase(node, section) for node in _NODES)]
    misnamed = [section for section in others if section.rpartition("/")[2] in ("segmenter", *TASKS)]
    if misnamed or others == sections:
        cause = f"no node is called {misnamed[0]}" if misnamed else "it sets nothing for these nodes"
        raise PanosegError(f"{file}: {cause}; put the parameters under `{_KEY}:`, inside /**, {' or '.join(_NODES)}")
    return file


def _sections(content: object, node: str = "") -> Iterator[str]:
    for key, value in content.items() if isinstance(content, dict) else ():
        if key == _KEY:
            yield node
        else:
            yield from _sections(value, f"{node}/{str(key).strip('/')}")
