"""Maps an engine's fused layers back to the model's nodes."""

import dataclasses
import re
from collections.abc import Sequence

from core.engine.timings import LayerTime, Timings
from core.model.index import UNNAMED

_JOINS = re.compile(r" \+ | \|\| |, |PWN\(|\)+(?=$|,| )|\{?ForeignNode\[|\]\}?$|^Reformatting .*? to ")
_MOST_NODES = 200


def with_nodes(timings: Timings, labels: Sequence[str]) -> Timings:
    """`labels` are the original model's, in its order."""
    places = {prefix + label: place for prefix in (UNNAMED, "") for place, label in enumerate(labels)}

    def place_of(name: str) -> int | None:
        """A node that Enginesmith added is named after the one that it was made for."""
        while name and name not in places:
            name = name.rpartition("/")[0]
        return places.get(name)

    def traced(layer: LayerTime) -> LayerTime:
        found: list[int] = []
        for part in layer.nodes or _JOINS.split(layer.name):
            found += [place for name in part.split("...") if (place := place_of(name)) is not None]
        if "..." in layer.name and len(found) > 1 and not layer.nodes:  # a run of nodes, named by its ends
            found = list(range(min(found), max(found) + 1))
        return dataclasses.replace(layer, nodes=tuple(labels[place] for place in sorted(set(found))[:_MOST_NODES]))

    return dataclasses.replace(timings, layers=tuple(map(traced, timings.layers)))
