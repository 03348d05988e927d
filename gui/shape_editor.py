"""Minimum, optimal and maximum shapes for each input."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from core.errors import UsageError
from core.model.tensors import TensorSpec, format_dims
from core.shapes.ranges import InputRange, Range, ShapeRequest, check_range, follow_ties, parse_shape, tied_dimensions
from gui.widgets import Line, column, furnish, grid, label, set_role


class _Row:
    def __init__(self, spec: TensorSpec, planned: InputRange | None) -> None:
        self.spec = spec
        self.of_values = bool(planned and planned.values)
        self.is_given = False
        self._planned = planned.adjustable if planned else None
        self.guess = planned.adjustable if planned and planned.guess else None
        self.fields = [QLineEdit() for _ in Range._fields]
        self.badge = label("guess", "badge")
        self.badge.setVisible(False)
        self._is_fixed = is_fixed = spec.static_shape is not None and not self.of_values
        for field, point in zip(self.fields, Range._fields, strict=True):
            field.setAccessibleName(f"{point} shape of {spec.name}")
            field.setPlaceholderText(spec.shape_text)
        name = Line(spec.name)
        kind = Line(
            "values that set shapes" if self.of_values else "fixed by the model" if is_fixed else spec.type_text,
            "muted",
        )
        self.heading = QWidget()
        self.heading.setMaximumWidth(220)
        furnish(self.heading, column(name, kind, spacing=0), margin=0)

    def request(self, requested: Range | None) -> None:
        self.is_given = requested is not None
        for field in self.fields:
            field.setEnabled(self.is_given or not self._is_fixed)
            field.clear()
        if shown := requested or self._planned:
            self.fill(shown)

    def fill(self, shapes: Range) -> None:
        for field, shape in zip(self.fields, shapes, strict=True):
            field.setText(format_dims(shape))

    def read(self) -> Range | None:
        """None leaves the choice to Enginesmith. An empty minimum or maximum means the optimal shape."""
        low, best, high = (field.text().strip() for field in self.fields)
        if not self.is_given or not (low or best or high):
            return None
        best = best or high or low
        shapes = Range(parse_shape(low or best), parse_shape(best), parse_shape(high or best))
        check_range(self.spec, shapes, self.of_values)
        return shapes

    def mark(self, is_valid: bool) -> None:
        for field in self.fields:
            set_role(field, "" if is_valid else "invalid")
        self.badge.setVisible(self.guess is not None and not self.is_given)


class ShapeEditor(QWidget):
    changed = Signal()

    def __init__(self, inputs: Sequence[TensorSpec], planned: Sequence[InputRange]) -> None:
        super().__init__()
        plans = {item.name: item for item in planned}
        self.rows = {spec.name: _Row(spec, plans.get(spec.name)) for spec in inputs}
        titles = [None, *(label(title, "muted") for title in ("Minimum", "Optimal", "Maximum"))]
        layout = grid([titles, *([row.heading, *row.fields, row.badge] for row in self.rows.values())])
        for position in range(5):
            layout.setColumnStretch(position, 1 <= position <= 3)
        layout.setHorizontalSpacing(8)
        layout.setRowStretch(layout.rowCount(), 1)
        furnish(self, layout, margin=0)
        for row in self.rows.values():
            for field in row.fields:
                field.textEdited.connect(lambda _, row=row: self._edited(row))

    def set_requests(self, requests: Sequence[ShapeRequest]) -> None:
        requested = {request.name: request.range for request in requests}
        for name, row in self.rows.items():
            row.request(requested.get(name))

    def requests(self) -> tuple[ShapeRequest, ...]:
        """What the user typed. Marks the rows that are wrong, and raises UsageError for the first."""
        given, errors = {}, []
        for name, row in self.rows.items():
            try:
                if shapes := row.read():
                    given[name] = shapes
                row.mark(True)
            except UsageError as error:
                row.mark(False)
                errors.append(error)
        if errors:
            raise errors[0]
        ties = tied_dimensions(tuple(row.spec for row in self.rows.values() if not row.of_values), given)
        for row in self.rows.values():
            if row.guess and not row.is_given and not row.of_values:
                row.fill(follow_ties(row.spec, row.guess, ties))
        return tuple(ShapeRequest(name, shapes) for name, shapes in given.items())

    def _edited(self, row: _Row) -> None:
        row.is_given = True
        self.changed.emit()
