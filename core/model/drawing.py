"""A small part of a graph, as boxes in rows and the edges between them."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from core.model.index import NodeIndex
from core.model.outline import NodeOutline

_MOST_AROUND = 24
_MOST_ENDS = 6  # loose ends on each side of a node


class Look(Enum):
    NODE = auto()
    FOCUS = auto()
    PORT = auto()  # an input or output of the graph
    BEYOND = auto()  # the graph goes on here
    BEND = auto()  # where an edge passes through a row


@dataclass(eq=False)
class Box:
    look: Look
    title: str = ""
    note: str = ""
    label: str = ""  # of the node that a click leads to
    row: int = 0
    column: float = 0


@dataclass
class Edge:
    tensor: str
    type_text: str
    route: list[Box]
    is_first_output: bool = True


@dataclass
class Drawing:
    boxes: list[Box] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)


def around(index: NodeIndex, centre: Sequence[NodeOutline], steps: int) -> list[NodeOutline]:
    """The nodes, and the nearest of those up to some steps before and after them."""
    found = {id(node): node for node in centre}
    limit = len(found) + _MOST_AROUND
    earlier = later = list(centre)
    for _ in range(steps):
        earlier = [index.makers[name] for node in earlier for name in node.inputs if name in index.makers]
        earlier = [node for node in earlier if node.operator != "Constant"][:_MOST_ENDS]
        later = [reader for node in later for name in node.outputs for reader in index.readers(name)][:_MOST_ENDS]
        for node in (*earlier, *later):
            if len(found) < limit:
                found.setdefault(id(node), node)
    return list(found.values())


def draw(index: NodeIndex, nodes: Sequence[NodeOutline], focus: Collection[str], types: Mapping[str, str]) -> Drawing:
    boxes = {
        id(node): Box(Look.FOCUS if node.label in focus else Look.NODE, node.operator, node.label, node.label)
        for node in nodes
    }
    ends: dict[str, Box] = {}
    edges = [
        Edge(tensor, types.get(tensor) or (index.ports[tensor].type_text if tensor in index.ports else ""), route)
        for node in nodes
        for tensor, route in _routes(index, node, boxes, ends)
    ]
    drawing = Drawing([*boxes.values(), *ends.values()], edges)
    firsts = {edge.route[0]: edge.tensor for edge in reversed(edges)}
    for edge in edges:
        edge.is_first_output = firsts[edge.route[0]] == edge.tensor
    _choose_rows(drawing)
    _choose_columns(drawing)
    return drawing


def _routes(
    index: NodeIndex, node: NodeOutline, boxes: dict[int, Box], ends: dict[str, Box]
) -> Iterator[tuple[str, list[Box]]]:
    """Weights and constants are left to the details pane."""
    box, loose = boxes[id(node)], itertools.count()
    for name in dict.fromkeys(filter(None, node.inputs)):
        maker = index.makers.get(name)
        if maker and id(maker) in boxes:
            yield name, [boxes[id(maker)], box]
        elif name not in index.weights and not (maker and maker.operator == "Constant") and next(loose) < _MOST_ENDS:
            end = Box(Look.BEYOND, f"{maker.operator} …", label=maker.label) if maker else Box(Look.PORT, name)
            yield name, [ends.setdefault(f"from {name}", end), box]
    for name in filter(None, node.outputs[:_MOST_ENDS]):
        if name in index.ports:
            yield name, [box, ends.setdefault(f"port {name}", Box(Look.PORT, name))]
        if others := [reader for reader in index.readers(name) if id(reader) not in boxes]:
            title = f"{others[0].operator} …" if len(others) == 1 else f"{len(others):,} nodes …"
            yield name, [box, ends.setdefault(f"to {name}", Box(Look.BEYOND, title, label=others[0].label))]


def _choose_rows(drawing: Drawing) -> None:
    for _ in drawing.boxes:  # the bound is for a damaged graph with a cycle
        late = [edge.route for edge in drawing.edges if edge.route[1].row <= edge.route[0].row]
        if not late:
            break
        for source, target in late:
            target.row = max(target.row, source.row + 1)
    for box in sorted(drawing.boxes, key=lambda box: -box.row):  # as near to its readers as it can be
        box.row = min((edge.route[1].row - 1 for edge in drawing.edges if edge.route[0] is box), default=box.row)
    for edge in drawing.edges:
        bends = [Box(Look.BEND, row=row) for row in range(edge.route[0].row + 1, edge.route[1].row)]
        edge.route[1:1] = bends
        drawing.boxes += bends


def _choose_columns(drawing: Drawing) -> None:
    """Each row is centred, in the order of what its boxes hang from."""
    above, rows = defaultdict(list), defaultdict(list)
    for edge in drawing.edges:
        for source, target in itertools.pairwise(edge.route):
            above[target].append(source)
    for box in drawing.boxes:
        rows[box.row].append(box)
    for _, boxes in sorted(rows.items()):
        boxes.sort(key=lambda box: sum(b.column for b in above[box]) / len(above[box]) if above[box] else 1e6)
        widths = [0.25 if box.look is Look.BEND else 1 for box in boxes]
        for box, width, end in zip(boxes, widths, itertools.accumulate(widths), strict=True):
            box.column = end - width / 2 - sum(widths) / 2
