"""The files and notes of one export, gathered before any is saved."""

import dataclasses
import functools
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from core.engine.header import plan_offset
from core.engine.summary import EngineSummary
from core.errors import Refused
from core.export.interface import Interface
from core.json_text import to_json
from core.record import EngineRecord, file_sha256, record_path


@dataclass
class Bundle:
    summary: EngineSummary
    labels: tuple[str, ...]
    folder: Path
    scratch: Path
    files: dict[Path, Path | bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def record(self) -> EngineRecord:
        """Raises Refused if there is none."""
        if not self.summary.record:
            raise Refused(
                self.summary.record_problem
                or f"{self.summary.path.name} has no record, so its inputs and outputs are not known.",
                f"Keep {record_path(self.summary.path).name} beside it, or build it with enginesmith convert.",
            )
        return self.summary.record

    @functools.cached_property
    def interface(self) -> Interface:
        return Interface(self.record)

    @property
    def name(self) -> str:
        """The engine's name, in characters that need no quoting in any program, configuration or shell."""
        return re.sub(r"[^A-Za-z0-9_.-]+", "_", self.summary.path.stem).strip("_.-") or "model"

    def add_text(self, name: str, text: str) -> None:
        self.files[self.folder / name] = text.encode(errors="replace")

    def add_labels(self, name: str = "", separator: str = "\n") -> str:
        """The file's name, or "" if there are no labels."""
        if not self.labels:
            return ""
        name = name or f"{self.name}-labels.txt"
        self.add_text(name, separator.join(self.labels) + "\n")
        return name

    def add_plan(self, name: str = "", header: bytes = b"") -> str:
        """Adds the plan, behind `header` instead of any that it has now, and returns the file's name."""
        engine = self.summary.path
        offset = plan_offset(engine)
        name = name or f"{self.name}{'-plain' * bool(offset)}.engine"
        self.files[self.folder / name] = copy = self.scratch / "plan" if offset or header else engine
        if copy is not engine:
            with engine.open("rb") as source, copy.open("wb") as file:
                source.seek(offset)
                file.write(header)
                shutil.copyfileobj(source, file, 1 << 20)
        return name

    def add_record(self, plan_name: str) -> None:
        """Lets the exported engine be inspected, verified and exported in its turn."""
        plan = self.files[self.folder / plan_name]
        if self.summary.record and isinstance(plan, Path):
            record = dataclasses.replace(self.record, engine_sha256=file_sha256(plan), engine_bytes=plan.stat().st_size)
            self.add_text(record_path(Path(plan_name)).name, to_json(record))
