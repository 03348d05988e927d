"""Inputs with the answers that the original model gave."""

import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from core.verify.inputs import Sample, Tensors

# An original may give this beside its outputs: the boxes that it chose among, as a table of six columns.
RIVALS = "\0rivals"

_MOST_STORED_BYTES = 1 << 30


@dataclass(frozen=True)
class Case:
    sample: Sample
    expected: Tensors
    also_right: Tensors | None = None  # a quantised model's answers under other float rounding


class Cases:
    """A few, in memory. `peaks` lists the outputs, each with its largest finite magnitude."""

    def __init__(self, cases: Iterable[Case] = ()) -> None:
        self.peaks: dict[str, float] = {}
        self._cases = list(map(self._noted, cases))

    def __iter__(self) -> Iterator[Case]:
        return iter(self._cases)

    def __len__(self) -> int:
        return len(self._cases)

    def second_opinions(self) -> Iterator[tuple[Tensors, Tensors]]:
        return ((case.expected, case.also_right) for case in self._cases if case.also_right)

    def first_rows(self, count: int) -> list[Case]:
        """As few cases as hold this many samples."""
        found, rows = [], 0
        for case in self:
            found.append(case)
            if (rows := rows + (len(case.sample.names) or 2)) >= count:
                break
        return found

    def _noted(self, case: Case) -> Case:
        for name in (name for name in case.expected if name != RIVALS):
            sizes = np.abs(case.expected[name].astype(np.float32))
            self.peaks[name] = max(self.peaks.get(name, 0), float(sizes.max(initial=0, where=np.isfinite(sizes))))
        return case


class StoredCases(Cases):
    """Many. Their answers wait in a file, and their inputs are made again on each pass."""

    def __init__(self, samples: Callable[[], Iterable[Sample]], answer: Callable[[Sample], Case], path: Path) -> None:
        super().__init__()
        self._samples = samples
        self._path = path
        self._offsets: list[int | None] = []
        self._has_second_opinions = False
        with path.open("wb") as file:
            for sample in samples():
                is_left_out = bool(sample.names) and file.tell() > _MOST_STORED_BYTES
                self._offsets.append(None if is_left_out else file.tell())
                if not is_left_out:
                    case = self._noted(answer(sample))
                    self._has_second_opinions |= bool(case.also_right)
                    pickle.dump((case.expected, case.also_right), file)

    def __iter__(self) -> Iterator[Case]:
        stored = itertools.compress(self._samples(), (offset is not None for offset in self._offsets))
        return (Case(sample, *answers) for sample, answers in zip(stored, self._answers(), strict=True))

    def __len__(self) -> int:
        return len(self._offsets) - self._offsets.count(None)

    def second_opinions(self) -> Iterator[tuple[Tensors, Tensors]]:
        return self._answers() if self._has_second_opinions else iter(())

    def _answers(self) -> Iterator[tuple[Tensors, Tensors]]:
        with self._path.open("rb") as file:
            for _ in range(len(self)):
                yield pickle.load(file)
