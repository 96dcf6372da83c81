"""How a bundle was made. Bundles are passed around, so this says no more about a machine than its user typed."""

import re
import shlex
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path, PurePath
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, JsonValue


class Record(BaseModel):
    # A measure may be NaN, which a custom serializer would otherwise write as null.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, ser_json_inf_nan="constants")


class SourceLog(Record):
    """A log or another recording that the model was adapted to. Only a log knows its robot and camera."""

    name: Annotated[str, AfterValidator(lambda path: PurePath(path).name)]  # never the folders above it
    robot: str | None = None
    camera: str | None = None


class FrameUse(Record):
    """Digests of frames, with spaces between them. They tell later which frames are a fair test of the model."""

    training: str = ""  # all that training could choose from; it may have used fewer
    held_out: str = ""


class SourceLabels(Record):
    """A folder of a person's labels that the model learnt from."""

    name: str
    frames: int
    marks: int
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")


class Provenance(Record):
    logs: tuple[SourceLog, ...] = ()
    frames: FrameUse | None = None
    labels: SourceLabels | None = None
    recipe: dict[str, JsonValue] = {}
    command: str = ""  # see `typed_command`
    date: AwareDatetime = Field(default_factory=lambda: datetime.now(timezone.utc).replace(microsecond=0))


def typed_command(module: str, arguments: Sequence[str]) -> str:
    """`python -m MODULE ARGUMENTS`, without the interpreter's path, and with `~` where the shell expanded it."""
    home = re.compile(rf"(--[\w-]+=|){re.escape(str(Path.home()))}(/.*|)", re.DOTALL)

    def typed(argument: str) -> str:
        text = argument.encode(errors="replace").decode()  # a file name need not be UTF-8
        if not (match := home.fullmatch(text)):
            return shlex.quote(text)
        option, rest = match[1], match[2][1:]
        return f"{option}~/{shlex.quote(rest)}" if rest else f"{option}~"

    return " ".join(["python", "-m", module, *map(typed, arguments)])
