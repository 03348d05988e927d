"""Finds the few nodes that suffer most from a lower precision, by imitating it on the CPU."""

import contextlib
import dataclasses
import heapq
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np
import onnx

from core.events import Emit, Progress
from core.precision.observe import Open
from core.units import count_of
from core.verify.cases import Case, Cases
from core.verify.compare import errors_of
from core.verify.judge import judge
from core.verify.reference import Runnable
from core.verify.standard import Standard
from core.verify.verdict import Status

_ROWS_TO_RANK_BY = 4
_UNUSABLE = 1e6

# The model with a lower precision imitated in these nodes.
Degrade = Callable[[Collection[str]], onnx.ModelProto]
WITH_ROOM = 0.7  # the share of the limits that an imitation may use, to leave some for what it cannot see


class Search:
    """`spared` grows with the nodes that keep their precision, the most sensitive first."""

    def __init__(
        self, nodes: Sequence[str], degrade: Degrade, open_model: Open, cases: Cases, standard: Standard, emit: Emit
    ) -> None:
        self.spared: list[str] = []
        self._nodes = list(dict.fromkeys(nodes))
        self._degrade = degrade
        self._open = open_model
        self._cases = cases
        self._standard = standard
        self._emit = emit
        self._ranking = self._most_sensitive()

    @property
    def rest(self) -> list[str]:
        spared = set(self.spared)
        return [node for node in self._nodes if node not in spared]

    def spare(self, count: int) -> None:
        self.spared += itertools.islice(self._ranking, max(count, 1))

    def keep_hardest(self, rows: int) -> None:
        """Narrows the search to the user's samples that suffer most, since one of them is enough to fail an engine."""
        if any(case.sample.names for case in self._cases):
            with self._degraded(self._nodes) as model:
                real = (case for case in self._cases if case.sample.names)
                self._cases = Cases(heapq.nlargest(rows, real, lambda case: self._harm(model, case)))
        self._cases = Cases(self._cases.first_rows(rows))

    def spare_until_accurate(self, most: int, share_of_limits: float, cases: Cases | None = None) -> None:
        """Other `cases` only say when to stop: the nodes are still ranked on the search's own."""
        standard = dataclasses.replace(self._standard, limits=self._standard.limits.narrowed(share_of_limits))
        while len(self.spared) < most and self.rest and not self._passes(cases or self._cases, standard):
            self.spare(len(self.spared) // 3)

    def _degraded(self, nodes: Collection[str]) -> contextlib.closing[Runnable]:
        return contextlib.closing(self._open(self._degrade(nodes)))

    def _passes(self, cases: Cases, standard: Standard) -> bool:
        with self._degraded(self.rest) as model:
            return judge(cases, lambda inputs: (model.run(inputs), ()), standard).status is Status.VERIFIED

    def _most_sensitive(self) -> Iterator[str]:
        """Halves whichever group does most harm. A few culprits among N nodes take a few times log N runs."""
        cases = self._cases.first_rows(_ROWS_TO_RANK_BY)
        groups = [(0.0, self._nodes)] if self._nodes else []
        while groups:
            _, group = heapq.heappop(groups)
            if len(group) == 1:
                yield group[0]
                continue
            found = f"{count_of(len(self.spared), 'node')} found"
            self._emit(Progress(1 - len(group) / len(self._nodes), f"looking for sensitive nodes: {found}"))
            for half in (group[: len(group) // 2], group[len(group) // 2 :]):
                with self._degraded(half) as model:
                    heapq.heappush(groups, (-sum(self._harm(model, case) for case in cases), half))

    def _harm(self, model: Runnable, case: Case) -> float:
        outputs, harm = model.run(case.sample.inputs), 0.0
        for name, peak in self._cases.peaks.items():
            if (expected := case.expected[name]).size and expected.shape == outputs[name].shape:
                errors = errors_of(np.nan_to_num(expected), outputs[name], peak)
                harm += float(np.nan_to_num(np.mean(np.square(errors)), nan=_UNUSABLE))
        return harm
