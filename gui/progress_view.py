"""A running job: its stages, how far it is and how long it has taken."""

from collections.abc import Sequence

from PySide6.QtCore import QElapsedTimer, QTimer
from PySide6.QtWidgets import QFrame, QProgressBar

from core.events import Progress, Stage, StageStarted
from gui.widgets import STRETCH, Line, column, furnish, label, row, set_role, stretching


class ProgressView(QFrame):
    def __init__(self, stages: Sequence[Stage]) -> None:
        super().__init__()
        self.activity = Line("Starting", "heading")
        self.elapsed = label(role="muted")
        self.detail = Line(role="muted")
        self.bar = QProgressBar()
        self.bar.setTextVisible(False)
        self.bar.setRange(0, 0)
        self._steps = {stage: label(f"○ {stage.value.capitalize()}", "muted") for stage in stages}
        self._visited: set[Stage] = set()
        self._engines: list[str] = []
        self.earlier = Line(role="muted")
        self.earlier.hide()
        if Stage.PRECISION in self._steps:  # few builds need it
            self._steps[Stage.PRECISION].hide()
        steps = row(*self._steps.values(), STRETCH, spacing=18)
        heading = stretching(self.activity, self.elapsed)
        furnish(self, column(heading, self.bar, self.detail, steps, self.earlier), "banner-neutral", 12)
        self._clock = QElapsedTimer()
        self._clock.start()
        ticker = QTimer(self)
        ticker.timeout.connect(self._tick)
        ticker.start(250)
        self._tick()

    def start_stage(self, event: StageStarted) -> None:
        """The stages from Precision to Profile come round again for each engine that is tried."""
        self.activity.setText(str(event))
        self.detail.setText(
            "This can take several minutes. Later builds reuse its timings." if event.stage is Stage.BUILD else ""
        )
        self.bar.setRange(0, 0)
        self.bar.reset()
        if event.stage in (Stage.PRECISION, Stage.BUILD):
            self.earlier.setText(f"Engine {len(self._engines) + 1}. Tried so far: {' · '.join(self._engines)}")
            self.earlier.setVisible(bool(self._engines))
        if event.stage is Stage.BUILD:
            self._engines.append(event.detail)
        self._visited.add(event.stage)
        order = list(Stage).index
        for stage, step in self._steps.items():
            mark, role = "○", "muted"
            if stage is event.stage:
                mark, role = "●", "active"
                step.show()
            elif order(stage) < order(event.stage):
                mark, role = ("✓", "good") if stage in self._visited else ("–", "muted")
            step.setText(f"{mark} {stage.value.capitalize()}")
            set_role(step, role)

    def advance(self, event: Progress) -> None:
        self.bar.setRange(0, 1000 if event.fraction else 0)
        self.bar.setValue(max(self.bar.value(), round(event.fraction * 1000)))
        self.detail.setText(event.detail[:1].upper() + event.detail[1:])

    def _tick(self) -> None:
        minutes, seconds = divmod(self._clock.elapsed() // 1000, 60)
        self.elapsed.setText(f"{minutes}:{seconds:02}")
