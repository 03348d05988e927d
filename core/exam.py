"""The inputs on which a model's engines are tested, and the standard that they are held to."""

import dataclasses
import functools
import itertools
import threading

from core.events import Note
from core.samples.folder import list_samples
from core.samples.proposal import picture_port, propose_recipe
from core.samples.recipe import IS_A_GUESS, Recipe
from core.samples.samples import Samples
from core.settings import Precision, Settings, Task
from core.shapes.ranges import InputRange
from core.subject import Subject
from core.verify.cases import Cases
from core.verify.ranked import ranked_outputs
from core.verify.standard import Standard, limits_for
from core.verify.tasks.reading import Reading
from core.verify.tasks.recognise import recognise

_SAMPLES_TO_SEARCH_ON = 64


class Exam:
    """Nothing is computed until it is asked for."""

    def __init__(
        self, subject: Subject, ranges: tuple[InputRange, ...], padded: tuple[tuple[str, int], ...], settings: Settings
    ) -> None:
        self._subject = subject
        self._ranges = ranges
        self._padded = dict(padded)
        self._settings = settings
        self._computing = threading.RLock()
        self._cases: Cases | None = None
        self._listing = settings.samples and list_samples(settings.samples)
        self.port = picture_port(subject.uses, ranges, None if subject.camera else settings.recipe)

    @functools.cached_property
    def reading(self) -> Reading | None:
        """None compares plain values."""
        outputs = self._subject.reference.example(self._ranges)
        camera = self._subject.camera
        task = Task(camera.task) if camera and camera.task else self._settings.task
        return recognise(outputs, self.port, task) if outputs else None

    @property
    def task(self) -> Task:
        return self.reading.task if self.reading else Task.VALUES

    @functools.cached_property
    def recipe(self) -> Recipe | None:
        """That of the original model, whether the host or the engine applies it."""
        if self._subject.camera or not self.port:
            return self._subject.camera.recipe if self._subject.camera else None
        use = next(use for use in self._subject.uses if use.spec.name == self.port.name)
        recipe = self._settings.recipe or propose_recipe(self._subject.model, use, self.port, self.task)
        return dataclasses.replace(recipe, channels_last=self.port.channels_last)

    @property
    def input_recipe(self) -> Recipe | None:
        """What turns a picture into this engine's input."""
        return self._subject.camera.frame_recipe if self._subject.camera else self.recipe

    @functools.cached_property
    def samples(self) -> Samples | None:
        if not self._listing:
            return None
        pictures = (self.port, self.input_recipe) if self.port and self.input_recipe else None
        calibrates = self._settings.precision in (Precision.INT8, Precision.BEST)
        return Samples(self._listing, self._subject.uses, self._ranges, pictures, calibrates)

    @property
    def cases(self) -> Cases:
        """Empty if the reference has a problem. A second thread waits for the first."""
        with self._computing:
            if self._cases is None:
                reference, samples = self._subject.reference, self.samples
                if samples:
                    self._cases = reference.cases_on(
                        lambda: itertools.chain(samples.batches(samples.verification), samples.corners())
                    )
                else:
                    self._cases = reference.cases(self._ranges)
            return self._cases

    def notes(self) -> list[Note]:
        """Raises a Failure, before any long work, if the samples or the task do not fit the model."""
        notes = [Note(self.samples.summary)] if self.samples else []
        is_used = self._subject.camera or (self._listing and self._listing.are_pictures)
        if is_used and not self._settings.recipe:
            notes.append(Note(f"The recipe '{self.recipe}' {IS_A_GUESS}", important=True))
        _ = self._settings.task and self.reading
        return notes

    def calibration_cases(self) -> Cases:
        samples = self.samples
        assert samples
        return self._subject.reference.cases_on(lambda: samples.batches(samples.calibration[:_SAMPLES_TO_SEARCH_ON]))

    def standard(self, precision: Precision, draws: bool = False) -> Standard:
        subject, recipe = self._subject, self.input_recipe
        # Final results are all that a camera engine gives, and scaling a frame rounds differently everywhere.
        by_answers = self.reading is not None and (precision is not Precision.FP32 or subject.camera is not None)
        return Standard(
            limits_for(subject.model, precision, self._settings.budget, by_answers),
            ranked_outputs(subject.model.graph),
            self._padded,
            subject.reference.source,
            self.reading,
            by_answers,
            (self.port.name, recipe) if draws and self.port and recipe else None,
            bool(subject.camera and subject.camera.task),
        )
