"""What can be proven about a Loop."""

from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import END, Edit, Operand
from core.repair.graph.nodes import DATA_DEPENDENT, optional, producer, walk
from core.repair.graph.sizes import Number, bounds, is_known, is_whole, symbols


def state_count(node: Node) -> int:
    return len(node.inputs) - 2


def has_scan_outputs(node: Node) -> bool:
    return len(node.outputs) > state_count(node)


def is_plain(node: Node, e: Edit) -> bool:
    """Whether a TensorRT loop can hold this body and its state."""
    body, facts = node.attrs["body"], e.document.facts
    if e.target.lacks("Loop") or any(
        inner.op in DATA_DEPENDENT or "Sequence" in inner.op for inner in walk(body.nodes)
    ):
        return False
    for first, last in zip(node.inputs[2:], body.outputs[1:], strict=False):
        before, after = facts[first].shape, facts[last].shape
        if facts[first].dtype is None:
            return False
        # A size that inference merely loses track of is given the benefit of the doubt.
        if (
            before is not None
            and after is not None
            and (len(before) != len(after) or any(is_known(a) and a != b for a, b in zip(before, after, strict=True)))
        ):
            return False
    return True


def needs_repair(node: Node, e: Edit) -> bool:
    body = node.attrs["body"]
    limit = e.number(node.inputs[0]) if optional(node, 0) else END
    is_counted = limit is None or not is_known(limit) or limit < END
    never_stops = not optional(node, 1) or (e.number(node.inputs[1]) == 1 and _leaves(body.outputs[0], node, e) == [])
    reads_absent_condition = not optional(node, 1) and e.document.is_used(body.inputs[1])
    # TensorRT sizes a scan output by the trip count alone, or at 1024 rows if there is none.
    return (
        (has_scan_outputs(node) and not (is_counted and never_stops)) or reads_absent_condition or not is_plain(node, e)
    )


def counters(node: Node, e: Edit) -> dict[Number, Number]:
    """The body's values that rise by one in each trip, each with where it starts."""
    body = node.attrs["body"]
    found = {e.number(body.inputs[0]): 0}
    for first, now, later in zip(node.inputs[2:], body.inputs[2:], body.outputs[1:], strict=False):
        start, value, following = e.number(first), e.number(now), e.number(later)
        if None not in (start, value, following) and following - value == 1:
            found[value] = start
    return found


def trip_count(node: Node, e: Edit) -> Number | None:
    """In terms of the model's input sizes. None if it depends on the data, or cannot be proven."""
    limits = [e.number(node.inputs[0])] if optional(node, 0) else []
    if optional(node, 1):
        if e.number(node.inputs[1]) != 1:
            return 0 if e.number(node.inputs[1]) == 0 else None
        limits += [_trips_until_false(leaf, node, e) for leaf in _leaves(node.attrs["body"].outputs[0], node, e)]
    if any(limit is None or not all(symbol.source for symbol in symbols(limit)) for limit in limits):
        return None
    limits = [limit for limit in limits if not is_known(limit) or limit < END]
    least = next((limit for limit in limits if all(bounds(other - limit)[0] >= 0 for other in limits)), None)
    return int(least) if least is not None and is_known(least) else least


def materialise(e: Edit, size: Number) -> Operand:
    """A size as an int or one-element tensor."""
    if is_known(size):
        return size
    ports, total = {port.name: port for port in e.document.graph.inputs}, []
    for product, factor in size.terms:
        total.append(
            e.vector(
                [e.product([int(factor), *(e.dim(ports[symbol.source[0]], symbol.source[1]) for symbol in product)])]
            )
        )
    return e.total(total)


def _leaves(condition: Tensor, loop: Node, e: Edit) -> list[Tensor]:
    """The parts of a condition that are joined by And, less those that are always true."""
    maker = producer(condition)
    if maker and maker.op in ("And", "Identity"):
        return [leaf for tensor in maker.inputs for leaf in _leaves(tensor, loop, e)]
    return [] if condition is loop.attrs["body"].inputs[1] or e.number(condition) == 1 else [condition]


def _trips_until_false(condition: Tensor, loop: Node, e: Edit) -> Number | None:
    maker = producer(condition)
    if e.number(condition) == 0:
        return 1
    if not maker or maker.op not in ("Less", "Greater"):
        return None
    low, high = map(e.number, maker.inputs[:: 1 if maker.op == "Less" else -1])
    for counter, start in counters(loop, e).items() if None not in (low, high) else ():
        room = high - low + counter - start  # the last trip in which the condition still holds, plus one
        if not symbols(room) & symbols(counter) and is_whole(room):
            return room + 1 if bounds(room)[0] >= 0 else None
    return None
