"""Models to build, each with its settings, on one or more machines."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from core.batch.outcomes import Brief, Outcome, brief_of
from core.destinations import default_engine_path, engine_paths
from core.errors import Cancelled, UsageError
from core.results import Conversion
from core.settings import Settings
from core.stored.history import Entry

MOST_MODELS = 200


@dataclass(eq=False)
class Run:
    """One model on one machine."""

    model: Path
    host: str | None
    activity: str = ""  # empty unless it is running
    outcome: Outcome | None = None
    entry: Entry | None = None

    @property
    def is_waiting(self) -> bool:
        return not self.activity and self.outcome is None

    @property
    def brief(self) -> Brief:
        if self.outcome:
            return brief_of(self.outcome)
        return Brief("Running", "link", self.activity) if self.activity else Brief("Waiting", "muted")


class Queue:
    def __init__(self, hosts: Sequence[str | None] = (None,)) -> None:
        self.hosts = list(hosts)
        self.settings: dict[Path, Settings] = {}
        self._runs: dict[tuple[Path, str | None], Run] = {}

    @property
    def runs(self) -> list[Run]:
        return [self._runs.setdefault(key, Run(*key)) for key in itertools.product(self.settings, self.hosts)]

    @property
    def summary(self) -> str:
        counts = collections.Counter(run.brief.state.lower().replace(",", " but") for run in self.runs)
        return ", ".join(f"{count} {state}" for state, count in counts.items())

    def add(self, models: Iterable[Path]) -> None:
        new = [model for model in dict.fromkeys(models) if model not in self.settings]
        if len(self.settings) + len(new) > MOST_MODELS:
            raise UsageError(f"The queue holds at most {MOST_MODELS} models.", "For more, use enginesmith convert.")
        self.settings |= dict.fromkeys(new, Settings())

    def remove(self, model: Path) -> None:
        del self.settings[model]
        self._runs = {key: run for key, run in self._runs.items() if run.model != model}

    def change(self, model: Path, settings: Settings) -> None:
        """With other settings, a model that was built waits again."""
        settings = dataclasses.replace(settings, host=None)
        if settings != self.settings[model]:
            self.settings[model] = settings
            for run in (run for run in self._runs.values() if run.model == model):
                run.outcome = run.entry = None

    def to_resume(self) -> tuple[str, list[Run]]:
        """What starting the queue would build: in words, and the runs."""
        runs = self.runs
        if left := [run for run in runs if run.is_waiting or isinstance(run.outcome, Cancelled)]:
            return "Build all" if left == runs else "Build the rest", left
        failed = [run for run in runs if not (isinstance(run.outcome, Conversion) and run.outcome.engine)]
        return ("Retry failed", failed) if failed else ("Build all again" if runs else "Build all", runs)

    def resume(self) -> None:
        for run in self.to_resume()[1]:
            run.outcome = run.entry = None

    def settings_of(self, run: Run) -> Settings:
        """A chosen output gains a board's name. If an earlier model has chosen it too, only its folder is used."""
        settings = self.settings[run.model]
        if output := settings.output:
            if next(model for model, other in self.settings.items() if other.output == output) != run.model:
                output = default_engine_path(run.model, output.parent, run.host)
            elif run.host:
                output = engine_paths([run.model], str(output), [None, run.host])[1]
        return dataclasses.replace(settings, host=run.host, output=output)

    def start_next(self) -> tuple[Run, Settings] | None:
        """The first run whose machine is free."""
        runs = self.runs
        busy = {run.host for run in runs if run.activity}
        run = next((run for run in runs if run.is_waiting and run.host not in busy), None)
        if not run:
            return None
        run.activity = "Starting"
        return run, self.settings_of(run)


def distinct_names(paths: Iterable[Path]) -> dict[Path, str]:
    """Each file's name, with as many of its folders as it takes to tell it from the others."""
    namesakes = collections.defaultdict(set)
    for path in paths:
        namesakes[path.name].add(path)
    names: dict[Path, str] = {}
    for group in namesakes.values():
        depth = next(n for n in itertools.count(1) if len({path.parts[-n:] for path in group}) == len(group))
        names |= {path: str(Path(*path.parts[-depth:])) for path in group}
    return names
