"""The page of `--against`: blind questions, and at the end the verdict."""

import hashlib
from collections.abc import Callable
from functools import lru_cache

from pydantic import BaseModel, validate_call

from adapt_core.adaptation.job import Job
from adapt_core.clicks.folder import LabelFolder
from adapt_core.comparison import NEITHER, SKIP, Comparison
from adapt_core.label.keys import keys_for
from adapt_core.label.options import LabelOptions
from adapt_core.label.page import Choice, Json, Page, asking, counted
from panoseg.bundle import Bundle
from panoseg.errors import PanosegError
from panoseg.frames.stills import encode_jpeg
from panoseg.images.arrays import Size, size_of

NONE_OF_THESE, NONE_KEY = "none of these", "0"


class Question(BaseModel):
    number: int


class ComparisonPage(Page):
    def __init__(self, job: Job, folder: LabelFolder, options: LabelOptions, against: Bundle) -> None:
        super().__init__(job, folder, options)
        self.against = against
        self._comparison: Comparison | None = None
        self._frames: dict[str, str] = {}  # names by id
        self._offered: dict[str, None] = {}  # in order, so that a class keeps its key
        self._encoded = lru_cache(maxsize=32)(self._encode)
        self.actions |= {"question": self.ask, "answer": self.answer, "answer/undo": self.undo_answer}
        self.pictures["picture.jpg"] = lambda frame: self._encoded(frame)[0]

    @property
    def comparison(self) -> Comparison:
        if not self._comparison:
            raise PanosegError("there is no question yet")
        return self._comparison

    def work(self) -> list[Callable[[], None]]:
        return [self._open]

    def _open(self) -> None:
        options = self.options
        with self.model_bundle() as model:
            self._comparison = Comparison.open(
                model, self.against, self.job.recordings, self.folder.path, topic=options.topic, classes=options.classes
            )
            self.background.stopping.wait()  # an exported model must last as long as the page

    def describe(self) -> Json:
        state = self._comparison and self._comparison.state()
        return {
            "steps": {"ask": "Answer questions"},
            "classes_title": "Answers" * bool(self._choices()),
            "classes": [choice._asdict() for choice in self._choices()],
            "frames": self._current_frame(),
            "saved": f"{counted(state.answered, 'answer')} saved" if state else "",
            "notices": self.background.notices + (state.warnings if state else []),
        }

    def farewell(self) -> str:
        if not self._comparison:
            return "The comparison has not begun."
        state = self._comparison.state()
        if state.conclusion:
            return "\n".join([state.conclusion.headline, *state.conclusion.details])
        return f"No verdict yet, after {counted(state.answered, 'answer')}. Run the same command again to go on."

    @validate_call
    def ask(self) -> Json:
        if not self._comparison:
            has_failed = self.background.has_failed
            return asking("" if has_failed else "Running both models, to find the points where they disagree.")
        state, question = self._comparison.state(), self._comparison.question()
        if state.conclusion:
            return asking(state.conclusion.headline, verdict="\n".join(state.conclusion.details))
        assert question
        is_wires = self.job.head.sees_wires
        shown = {
            "number": question.number,
            "frame": self._id_of(question.frame),
            "point": (question.x + 0.5, question.y + 0.5),
            "radius": question.radius if is_wires else 0,
        }
        text = "Does a wire pass through the ring?" if is_wires else "What is in the middle of the ring?"
        note = (
            "The two models disagree at this point, and you are not told which says what. The questions end as soon as "
            f"the answers allow a verdict, and after {state.most_questions} at most. Skip only if you cannot tell."
        )
        return asking(f"Question {question.number}. {text}", shown, note)

    @validate_call
    def answer(self, question: Question, label: str | None) -> Json:
        current = self.comparison.question()
        is_class = current and label in current.choices
        choice = SKIP if label is None else NEITHER if label == NONE_OF_THESE and not is_class else label
        self.comparison.answer(question.number, choice)
        return self.ask()

    @validate_call
    def undo_answer(self, question: Question, label: str | None) -> Json:
        if self.comparison.state().answered != question.number:
            raise PanosegError("Further answers were given in another tab, so this one cannot be taken back.")
        self.comparison.undo()
        return self.ask()

    def _choices(self) -> list[Choice]:
        if not (question := self._comparison and self._comparison.question()):
            return []
        self._offered |= dict.fromkeys(question.choices)
        keys = dict(zip(self._offered, keys_for(self._offered), strict=True))
        choices = [Choice(name, keys[name], "") for name in question.choices]
        return choices + [Choice(NONE_OF_THESE, NONE_KEY, "")] * (not self.job.head.sees_wires)

    def _current_frame(self) -> list[Json]:
        if not (question := self._comparison and self._comparison.question()):
            return []
        frame = self._id_of(question.frame)
        width, height = self._encoded(frame)[1]
        return [{"id": frame, "width": width, "height": height}]

    def _id_of(self, name: str) -> str:
        frame = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:16]
        self._frames[frame] = name
        return frame

    def _encode(self, frame: str) -> tuple[bytes, Size]:
        rgb = self.comparison.picture(self._frames.get(frame, frame))
        return encode_jpeg(rgb), size_of(rgb)
