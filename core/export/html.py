"""A report of an engine in one web page, which needs no other file, script or network."""

from core.export.bundle import Bundle
from core.export.templates import render
from core.version import VERSION


def write(bundle: Bundle) -> None:
    record = bundle.record
    ranges = {item.name: item for item in record.ranges}
    page = render("report.html", name=bundle.summary.path.name, record=record, ranges=ranges, version=VERSION)
    bundle.add_text(f"{bundle.name}.html", page)
