"""The page on which clicks teach a panorama model its classes."""

from collections import Counter, defaultdict

from pydantic import BaseModel, validate_call

from adapt_core.adaptation.job import Job
from adapt_core.clicks.classes import ROBOT, TaughtClasses
from adapt_core.clicks.folder import LabelFolder
from adapt_core.foundation.features import FeatureSettings, PatchFeatures
from adapt_core.label.album import NOT_LOGGED, Picture
from adapt_core.label.class_list import ClassList
from adapt_core.label.keys import keys_for
from adapt_core.label.marking_page import MarkingPage, Point, overlay_png
from adapt_core.label.options import LabelOptions
from adapt_core.label.page import Choice, Json, asking
from adapt_core.label.teacher import LiveTeacher
from adapt_core.models.base import SegmentationModel
from adapt_core.models.loading import load_model
from export.sources import source_bundle
from panoseg.errors import PanosegError
from panoseg.images.overlay import palette

ROBOT_KEY, ROBOT_COLOUR = "0", (255, 245, 150)
OPACITY = 128
FIRST_CLICKS = 2  # for each class, before questions are worth asking
USUAL_CLICKS = 100


class Question(BaseModel):
    frame: str
    point: Point


class ClassPage(MarkingPage):
    def __init__(self, job: Job, folder: LabelFolder, options: LabelOptions) -> None:
        super().__init__(job, folder, options)
        self.class_list, self.teacher = ClassList(folder, options.classes), LiveTeacher()
        self._model: SegmentationModel | None = None
        self._is_loading, self._is_offline = True, False
        self._question: Question | None = None
        self._skipped: list[Question] = []
        self.refresh()
        self.actions |= {
            "classes": self.add_classes,
            "classes/remove": self.remove_classes,
            "question": self.ask,
            "answer": self.answer,
            "answer/undo": self.undo_answer,
        }

    @property
    def classes(self) -> TaughtClasses:
        return self.teacher.classes

    @property
    def model_classes(self) -> tuple[str, ...]:
        return self._model.classes if self._model else ()

    def study(self) -> None:
        job, teacher = self.job, self.teacher
        if self.options.model or not self.options.classes:
            try:
                self._model = load_model(job.model)
            except PanosegError as error:
                self.background.notify(f"The model's own classes and colours are not available: {error}")
        with self.lock:
            self._is_loading = False
            self.refresh()
        bundle = source_bundle(job.model)
        input_size = bundle.manifest.input_size if bundle else job.head.default_input_size
        extractor = None
        for picture in self.unprepared():
            if self._model and self.classes.source and picture not in teacher.source:
                teacher.prepare_source(picture, self._model, input_size)
            elif extractor:
                teacher.prepare_features(picture, extractor, is_urgent=picture in self.opened or not teacher.features)
            elif not self._is_offline:
                extractor = self._extractor()

    def is_prepared(self, picture: Picture) -> bool:
        has_source = picture in self.teacher.source or not self.classes.source
        return has_source and (self._is_offline or self.teacher.has_full_features(picture))

    def _extractor(self) -> PatchFeatures | None:
        try:
            return PatchFeatures(FeatureSettings(), self.job.head.wraps)
        except PanosegError as error:
            self._is_offline = True
            self.background.notify(f"Clicks are saved, but without DINOv2 they change no colours here: {error}.")
            return None

    def refresh(self) -> None:
        super().refresh()
        marks = {picture: self.album.labels(picture).marks for picture in self.album.pictures}
        self.teacher.learn(self.class_list.taught(self.model_classes if self._builds_on_model() else ()), marks)

    def _builds_on_model(self) -> bool:
        """Own classes alone need no model, and so are free of its licence."""
        if self.options.model:
            return True
        if self.folder.classes_file:
            return self.class_list.covers(self.model_classes)
        named = {mark.label for file in self.album.files.values() for mark in file.marks}
        return bool(named & set(self.model_classes))

    def describe(self) -> Json:
        state = super().describe()
        can_be_taken = self.model_classes and not self.classes.source
        can_be_dropped = self.classes.source and not (
            self.options.model or set(self.labels()) & set(self.model_classes)
        )
        return state | {
            "steps": {"click": "Click on things", "ask": "Answer questions", "finish": "Train"},
            "takes_classes": True,
            "model_classes": list(self.model_classes) if can_be_taken or can_be_dropped else [],
            "has_model_classes": bool(self.classes.source),
            "first_class": next(iter(self.classes.names), None),
            "hint": self._hint(),
            "notices": self.background.notices + self._strangers(),
        }

    def choices(self) -> list[Choice]:
        names, clicks, colours = self.classes.names, Counter(self.labels()), self._colours()
        fixed = {self.name_of(name) for name in self.classes.source}
        return [
            Choice(
                name,
                key,
                f"#{bytes(colour).hex()}",
                clicks[name],
                removable=not (clicks[name] or name in {ROBOT, *fixed}),
            )
            for name, key, colour in zip((*names, ROBOT), (*keys_for(names), ROBOT_KEY), colours, strict=True)
        ]

    def name_of(self, label: str) -> str | None:
        index = self.teacher.find(label)
        return None if index is None else (*self.classes.names, ROBOT)[index]

    def overlay_stage(self, picture: Picture) -> int:
        teacher = self.teacher
        return teacher.has_opinion(picture) * (1 + (picture in teacher.features) + teacher.has_full_features(picture))

    def overlay_inputs(self) -> object:
        return self.teacher.inputs

    def overlay(self, picture: Picture) -> bytes:
        with self.lock:
            return overlay_png(self.teacher.mask(picture), [(*colour, OPACITY) for colour in self._colours()])

    def model_flags(self) -> dict[str, object]:
        is_same = self.classes.names == self.classes.source
        return {
            "--model": self.job.model if self.classes.source else self.options.model,
            "--classes": None if is_same else self.folder.classes_file,
        }

    @validate_call
    def add_classes(self, names: list[str]) -> Json:
        self.class_list.add([*self.classes.names, *names])
        self.refresh()
        return {"added": [self.name_of(name) for name in names]}

    @validate_call
    def remove_classes(self, names: list[str]) -> None:
        self.refresh()
        if clicked := set(names) & set(self.labels()):
            raise PanosegError(f"{clicked.pop()!r} has clicks; remove those first")
        self.class_list.remove(names)

    @validate_call
    def ask(self) -> Json:
        """A question stands until it is answered or skipped."""
        self.refresh()
        if self._is_offline:
            return asking("Questions need DINOv2. You can still click on things.")
        if not self.classes.source and len(set(self.labels())) < 2:
            return asking(f"First click on each class {FIRST_CLICKS} times, so that there is something to ask about.")
        self._question = self._question or self._next_question()
        if not self._question:
            return asking("The first question comes as soon as the frames are ready.")
        note = (
            f"Press the class's key, from the list on the left: {ROBOT_KEY} is the robot's own body or mount. "
            f"Skip a point that is on an edge or that you cannot make out. About {USUAL_CLICKS} clicks make a start."
        )
        return asking("What is in the middle of the ring?", self._question.model_dump(), note)

    @validate_call
    def answer(self, question: Question, label: str | None) -> Json:
        if label is None:
            self.check(question.frame, (question.point,))
            self._skipped.append(question)
        else:
            self.add_mark(question.frame, label, (question.point,))
        if question == self._question:
            self._question = None
        return self.ask()

    @validate_call
    def undo_answer(self, question: Question, label: str | None) -> Json:
        self.check(question.frame, (question.point,))
        if label is not None:
            self.remove_mark(question.frame, label, (question.point,))
        self._skipped = [other for other in self._skipped if other != question]
        self._question = question
        return self.ask()

    def _next_question(self) -> Question | None:
        pictures = self.album.pictures
        asked: dict[Picture, list[Point]] = defaultdict(list)
        for picture in pictures:
            asked[picture] += [mark.points[0] for mark in self.album.labels(picture).marks if len(mark.points) == 1]
        for skipped in self._skipped:
            asked[self.album[skipped.frame]].append(skipped.point)
        closed = {NOT_LOGGED, *self.selection.held_out}
        found = self.teacher.most_useful_point([one for one in pictures if one.position not in closed], asked)
        return Question(frame=found[0].id, point=found[1]) if found else None

    def _colours(self) -> list[tuple[int, ...]]:
        """A group has the colour of its first member."""
        firsts = [next(iter(group), name) for name, group in self.classes.groups.items()]
        return [*map(tuple, palette(firsts)[: len(firsts)].tolist()), ROBOT_COLOUR]

    def _short_of_clicks(self) -> list[str]:
        """A class of the source needs none."""
        clicks, known = Counter(self.labels()), {self.name_of(name) for name in self.classes.source}
        return [name for name in self.classes.names if name not in known and clicks[name] < FIRST_CLICKS]

    def _hint(self) -> str:
        if not self.classes.names:
            return "Start on the left: type your own classes" + ", or take the model's" * bool(self._model) + "."
        if short := self._short_of_clicks():
            return f"Choose a class on the left, and click on it in {FIRST_CLICKS} places. Still to do: {_some(short)}."
        return "Where a colour is wrong, choose the right class and click there. Then go on to the questions."

    def advice(self) -> list[str]:
        advice = []
        if len(self.classes.names) < 2:
            advice.append("A model needs two classes or more. Add them first.")
        if short := self._short_of_clicks():
            advice.append(f"These classes need {FIRST_CLICKS} clicks or more to be learnt: {_some(short)}.")
        if any(mark.shape_type != "point" for file in self.album.files.values() for mark in file.marks):
            advice.append("Training also learns from the folder's polygons, which the colours here leave out.")
        if self._model and self.classes.source:
            advice.append("A class of the model that you never clicked keeps the model's answer.")
            advice.append(f"The new model inherits this one's licence: {self._model.licence}.")
        elif not self.options.model:
            advice.append("Training starts from weights that may be used commercially, and knows only your classes.")
        return advice + super().advice()

    def _strangers(self) -> list[str]:
        unknown = [] if self._is_loading else sorted({label for label in self.labels() if self.name_of(label) is None})
        return [f"The folder has labels that are no class here: {_some(unknown)}. Add them on the left."] * bool(
            unknown
        )


def _some(names: list[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
