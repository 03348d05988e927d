"""Where in a file a tensor's values are."""

from dataclasses import dataclass
from pathlib import Path

from core.errors import Refused


@dataclass(frozen=True)
class Extent:
    path: Path
    offset: int
    length: int

    def read(self) -> bytes:
        try:
            with self.path.open("rb") as file:
                file.seek(self.offset)
                data = file.read(self.length)
        except FileNotFoundError:
            data = b""
        if len(data) < self.length:
            raise Refused(f"{self.path.name} was changed or removed while it was being read.", "Try again.")
        return data
