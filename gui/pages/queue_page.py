"""Several models, each with its own settings, built one after another on one or more machines."""

import functools
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QMenu, QPushButton

from core.batch.devices import device_name
from core.batch.queue import Queue, Run, distinct_names
from core.command_line import convert_command, option_words
from core.errors import Failure, UsageError
from core.events import Event, Outlined, ShapesChosen
from core.job import Job
from core.remote.fleet import HostResult, comparison
from core.settings import Settings
from core.stored.presets import DEFAULTS, Preset, read_presets
from core.units import count_of
from gui.context import Context
from gui.device_picker import ANOTHER, ask_for_host, devices
from gui.job_slot import JobSlot
from gui.menus import menu_text
from gui.notify import notify
from gui.pages.history_page import ResultPage, sections_of
from gui.pages.page import Page, Panel
from gui.pages.table import BuildTable
from gui.queue_runner import QueueRunner
from gui.settings_dialog import SettingsDialog
from gui.widgets import STRETCH, Line, Part, button, column, frame, grid, paragraph, row, section

_REDRAW_MS = 100
_HINT = "Drop more models or folders to add them. One that fails does not stop the rest."


class QueuePage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context, "Queue")
        self.queue = Queue([context.host])
        self.runner = QueueRunner(self.queue, self)
        self._shown: object = None
        self._reader = JobSlot(self)
        self._read: dict[type, Any] = {}
        self._reader.reported.connect(self._keep)
        self.table = BuildTable({"Model": 270, "Device": 130, "Settings": 240})
        self.panel = Panel()
        self.devices_button = _menu_button("Devices", self._list_devices)
        self.build_button = button("Build all", self.build, "primary")
        self.cancel_button = button("Stop", self.cancel)
        self.settings_button = button("Settings…", self.edit_settings, "small")
        self.preset_button = _menu_button("Apply preset", self._list_presets, "small")
        self.open_button = button("Open", self.open_selected, "small")
        self.remove_button = button("Remove", self.remove_selected, "small")
        for widget in (self.build_button, self.cancel_button):
            widget.setMinimumWidth(140)
        tools = row(self.settings_button, self.preset_button, self.open_button, self.remove_button, STRETCH)
        parts = {frame(column(self.table, tools), "card"): 300, self.panel.on_card(): 290}
        buttons = [
            button("Add…", context.files_wanted.emit),
            self.devices_button,
            self.build_button,
            self.cancel_button,
        ]
        self.lay_out(buttons, context.splitter("queue", Qt.Orientation.Vertical, parts))

        self._redraw = QTimer(self)
        self._redraw.setSingleShot(True)
        self._redraw.setInterval(_REDRAW_MS)
        self._redraw.timeout.connect(self._refresh)
        self.runner.changed.connect(lambda: self._redraw.isActive() or self._redraw.start())
        self.runner.run_ended.connect(context.history_changed)
        self.runner.run_ended.connect(self._refresh)
        self.runner.finished.connect(self._on_finish)
        self.table.itemSelectionChanged.connect(self._show_selection)
        self.table.itemActivated.connect(self.open_selected)
        context.device_changed.connect(self._follow_device)
        context.settings_changed.connect(self._change)
        self._host = context.host
        self._changed()

    @property
    def is_building(self) -> bool:  # type: ignore[override]
        return self.runner.is_busy

    @property
    def selected(self) -> list[Run]:
        runs = self.queue.runs
        return [runs[row] for row in self.table.selected_rows if row < len(runs)]

    def add(self, models: Sequence[Path]) -> None:
        try:
            self.queue.add(models)
        except UsageError as error:
            self.context.announced.emit(str(error))
        self._changed()

    def build(self) -> None:
        if self.queue.runs and not self.is_building:
            self.queue.resume()
            self.runner.start()
            self._changed()

    def cancel(self) -> None:
        self.runner.cancel()

    def set_device(self, host: str | None, is_used: bool) -> None:
        hosts = [other for other in self.queue.hosts if other != host] + [host] * is_used
        if hosts and (is_used or not any(run.activity and run.host == host for run in self.queue.runs)):
            self.queue.hosts = hosts
            self.table.clearSelection()
            self._changed()

    def edit_settings(self) -> None:
        """Reads the model first, for its inputs."""
        for run in self.selected[:1]:
            self._read.clear()
            self.context.announced.emit(f"Reading {run.model.name}…")
            job = Job("core.survey:survey_model", run.model, Settings(host=self.context.host))
            self._reader.start(job, functools.partial(self._open_settings, run.model))
            self._update_buttons()

    def apply_preset(self, preset: Preset) -> None:
        for run in self.selected:
            self.context.settings_changed.emit(run.model, preset.applied_to(self.queue.settings[run.model]))

    def copy_command(self) -> None:
        commands = [convert_command(run.model, self.queue.settings_of(run)) for run in self.queue.runs]
        QApplication.clipboard().setText("\n".join(commands))
        self.context.announced.emit(f"Copied {count_of(len(commands), 'command')}.")

    def open_selected(self) -> None:
        for run in self.selected[:1]:
            if run.entry:
                self.context.page_wanted.emit(ResultPage(self.context, run.entry))
            else:
                self.context.model_wanted.emit(run.model, self.queue.settings[run.model])

    def remove_selected(self) -> None:
        """A model that is being built is cancelled instead."""
        for model in dict.fromkeys(run.model for run in self.selected):
            running = [run for run in self.queue.runs if run.model == model and run.activity]
            for run in running:
                self.runner.skip(run)
            if not running:
                self.queue.remove(model)
        self.table.clearSelection()
        self._changed()

    def _keep(self, event: Event) -> None:
        self._read[type(event)] = event

    def _open_settings(self, model: Path, outcome: object) -> None:
        outlined, shapes = self._read.get(Outlined), self._read.get(ShapesChosen)
        self.context.announced.emit(str(outcome) if isinstance(outcome, Failure) and not outlined else "")
        if outlined and model in self.queue.settings:
            toolchain = self.context.toolchain if self.queue.hosts == [self.context.host] else None
            settings = self.queue.settings[model]
            dialog = SettingsDialog(self, outlined.outline, shapes.ranges if shapes else (), settings, toolchain)
            dialog.accepted.connect(lambda: self.context.settings_changed.emit(model, dialog.settings))
            dialog.open()
        self._update_buttons()

    def _change(self, model: Path, settings: Settings) -> None:
        if model not in self.queue.settings:
            return
        if any(run.activity and run.model == model for run in self.queue.runs):
            self.context.announced.emit(f"{model.name} is being built, so the queue keeps its settings.")
        else:
            self.queue.change(model, settings)
            self.runner.advance()

    def _changed(self) -> None:
        self.runner.advance()
        self._refresh()
        if not self.selected:
            self.table.select_row(0)

    def _refresh(self) -> None:
        queue = self.queue
        names = distinct_names(queue.settings)
        options = {model: shlex.join(option_words(settings)) or "Default" for model, settings in queue.settings.items()}
        self.table.fill([([names[r.model], device_name(r.host), options[r.model]], r.brief) for r in queue.runs])
        self.subtitle.setText(f"{count_of(len(queue.settings), 'model')} · {queue.summary}" if queue.runs else "Empty")
        self._show_selection()

    def _update_buttons(self) -> None:
        runs, selected, is_busy = self.queue.runs, self.selected, self.is_building
        self.build_button.setVisible(not is_busy)
        self.build_button.setEnabled(bool(runs))
        self.build_button.setText(self.queue.to_resume()[0])
        self.cancel_button.setVisible(is_busy)
        self.settings_button.setEnabled(len(selected) == 1 and not selected[0].activity and not self._reader.is_busy)
        self.open_button.setEnabled(len(selected) == 1)
        self.open_button.setText("Open result and log" if selected and selected[0].entry else "Open model")
        self.preset_button.setEnabled(bool(selected))
        self.remove_button.setEnabled(bool(selected))
        self.remove_button.setText("Skip" if selected and all(run.activity for run in selected) else "Remove")

    def _show_selection(self) -> None:
        self._update_buttons()
        run = next(iter(self.selected), None)
        shown = (run, [other.outcome for other in self.queue.runs if run and other.model == run.model])
        if shown == self._shown:  # redrawing would lose the scroll position
            return
        self._shown = shown
        parts = [*self._comparison(run.model), *(sections_of(run.outcome) if run.outcome else ())] if run else []
        self.panel.present(*parts or [paragraph(_HINT, "muted")])

    def _comparison(self, model: Path) -> list[Part]:
        runs = [run for run in self.queue.runs if run.model == model]
        results = [HostResult(device_name(run.host), run.outcome) for run in runs if run.outcome]
        if len(results) < 2:
            return []
        heading, *facts = comparison(results)
        rows = [[Line(title, "muted"), *map(Line, texts)] for title, *texts in facts]
        table = grid([[Line(text, "strong") for text in heading], *rows])
        table.setHorizontalSpacing(32)
        return [section(f"{model.name} on each device", table)]

    def _on_finish(self) -> None:
        self.context.announced.emit(f"The queue has ended: {self.queue.summary}.")
        notify(self, "The queue has ended", self.queue.summary)

    def _follow_device(self) -> None:
        """Unless the user has chosen devices for the queue itself."""
        if self.queue.hosts == [self._host] != [self.context.host] and not self.is_building:
            self.queue.hosts = [self.context.host]
            self._changed()
        self._host = self.context.host

    def _list_devices(self, menu: QMenu) -> None:
        for host in dict.fromkeys([*devices(self.context), *self.queue.hosts]):
            action = menu.addAction(menu_text(device_name(host)))
            action.setCheckable(True)
            action.setChecked(host in self.queue.hosts)
            action.toggled.connect(functools.partial(self.set_device, host))
        menu.addSeparator()
        menu.addAction(ANOTHER, self._add_device)

    def _add_device(self) -> None:
        if host := ask_for_host(self, self.context):
            self.set_device(host, True)

    def _list_presets(self, menu: QMenu) -> None:
        presets, problems = read_presets()
        for preset in [DEFAULTS, *presets]:
            menu.addAction(menu_text(preset.name), functools.partial(self.apply_preset, preset))
        if not presets:
            menu.addAction("Save your own in Settings").setEnabled(False)
        if problems:
            self.context.announced.emit(problems[0])


def _menu_button(text: str, fill: Callable[[QMenu], None], role: str = "") -> QPushButton:
    widget = button(text, lambda: None, role)
    widget.setProperty("drops", True)
    menu = QMenu(widget)
    menu.aboutToShow.connect(menu.clear)
    menu.aboutToShow.connect(lambda: fill(menu))
    widget.setMenu(menu)
    return widget
