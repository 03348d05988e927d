"""One model's results on several machines, side by side."""

from collections.abc import Mapping

from core.batch.outcomes import Outcome, brief_of, device_name
from core.results import Conversion
from core.units import format_bytes, format_duration


def compare_machines(outcomes: Mapping[str | None, Outcome]) -> list[list[str]]:
    """A heading row, then a row for each fact that is known of any machine."""
    records = {host: outcome.record for host, outcome in outcomes.items() if isinstance(outcome, Conversion)}
    medians = [record.timings.median_ms for record in records.values() if record.timings]
    facts = {host: {"Result": brief_of(outcome).state} for host, outcome in outcomes.items()}
    for host, record in records.items():
        known = facts[host]
        known |= {
            "GPU": record.gpu.name if record.gpu else "",
            "Built by": record.tensorrt,
            "Power mode": record.power_mode or "",
            "Precision": record.precision.label,
        }
        if record.timings:
            known |= record.timings.headline()
            if len(medians) > 1 and min(medians):
                ratio = record.timings.median_ms / min(medians)
                known["Against the fastest"] = "fastest" if ratio == 1 else f"{ratio:.2f} times as long"
        known |= {"Engine": format_bytes(record.engine_bytes), "Build time": format_duration(record.build_seconds)}
    titles = dict.fromkeys(title for known in sorted(facts.values(), key=len, reverse=True) for title in known)
    rows = [[title, *(known.get(title) or "–" for known in facts.values())] for title in titles]
    return [["", *map(device_name, outcomes)], *(row for row in rows if set(row[1:]) != {"–"})]
