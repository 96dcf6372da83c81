"""What every kind of page gives the server."""

import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from adapt_core.adaptation.job import Job
from adapt_core.clicks.folder import LabelFolder
from adapt_core.label.background import Background
from adapt_core.label.options import LabelOptions
from adapt_core.models.loading import load_model
from export.bundle import export_bundle
from export.sources import source_bundle
from panoseg.bundle import Bundle

Json = dict[str, Any]


class Choice(NamedTuple):
    """A row of the list on the left."""

    name: str
    key: str
    colour: str  # as CSS has it
    clicks: int = 0
    points: int = 1  # that one mark takes
    removable: bool = False


def asking(text: str, question: Json | None = None, note: str = "", verdict: str = "") -> Json:
    """What an action returns to show a question, or to say why there is none."""
    return {"asking": {"text": text, "question": question, "note": note, "verdict": verdict}}


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


class Page(ABC):
    """One camera's. `actions` are called with a request's JSON as keywords, and `pictures` with a frame's id."""

    def __init__(self, job: Job, folder: LabelFolder, options: LabelOptions) -> None:
        self.job, self.folder, self.options = job, folder, options
        self.background = Background()
        self.lock = threading.RLock()  # held during an action
        self.actions: dict[str, Callable[..., Json | None]] = {}
        self.pictures: dict[str, Callable[[str], bytes]] = {}
        self._has_started = False

    def start(self) -> None:
        with self.lock:
            if not self._has_started:
                self._has_started = True
                for work in self.work():
                    self.background.start(work)

    def state(self) -> Json:
        self.start()
        paths = [recording.path.resolve() for recording in self.job.recordings]
        usual = {
            "title": "/".join(paths[0].parts[-1 if self.job.logs else -2 :])
            + f" and {len(paths) - 1} more" * (len(paths) > 1),
            "wraps": self.job.head.wraps,
            "activity": "",
            "notices": list(self.background.notices),
            "classes_title": "Classes",
            "takes_classes": False,
            "model_classes": [],
            "no_wires": None,
        }
        with self.lock:
            return usual | self.describe()

    def is_useless(self) -> bool:
        """Whether an error has left it with nothing to show."""
        return self.background.has_failed

    @contextmanager
    def model_bundle(self) -> Iterator[Bundle]:
        """The model as it would fly."""
        job = self.job
        with tempfile.TemporaryDirectory() as scratch:
            yield source_bundle(job.model) or export_bundle(
                load_model(job.model), Path(scratch, "bundle"), task=job.task, input_size=job.head.default_input_size
            )

    @abstractmethod
    def work(self) -> list[Callable[[], None]]:
        """Each runs in a thread of its own."""

    @abstractmethod
    def describe(self) -> Json:
        """The page's own part of `state`."""

    @abstractmethod
    def farewell(self) -> str:
        """For the terminal, at the end."""
