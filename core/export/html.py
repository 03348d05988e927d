"""A report of an engine in one web page, which needs no other file, script or network."""

import base64

from core.cache import PICTURES
from core.engine.figures import figures_of
from core.export.bundle import Bundle
from core.export.templates import render
from core.version import VERSION


def write(bundle: Bundle) -> None:
    record = bundle.record
    ranges = {item.name: item for item in record.ranges}
    page = render(
        "report.html",
        name=bundle.summary.path.name,
        record=record,
        ranges=ranges,
        picture=base64.b64encode(PICTURES.read(record.verdict.picture) or b"").decode(),
        figures=figures_of(record.timings) if record.timings else [],
        version=VERSION,
    )
    bundle.add_text(f"{bundle.name}.html", page)
