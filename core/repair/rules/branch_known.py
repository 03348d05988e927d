from collections.abc import Sequence

from onnx_graphsurgeon import Graph, Node, Tensor

from core.repair.graph.declined import Declined, Impossible, NeedsFixedShape
from core.repair.graph.edit import Edit
from core.repair.graph.nodes import DATA_DEPENDENT, RESHAPING, bodies, operator, producer, reads, walk
from core.repair.graph.sizes import Number, is_known
from core.repair.rule import NodeRule
from core.repair.targets import EVERY


class BranchKnown(NodeRule):
    code = "CF01"
    title = "An If whose branches differ in shape"
    problem = (
        "TensorRT needs both branches to give one shape, and before 8.2 a constant condition. PyTorch writes such "
        "an If for a squeeze."
    )
    remedy = (
        "The If is replaced by the branch that is always taken, or removed where a Reshape follows and makes the "
        "branches equal."
    )
    signatures = (
        "IIfConditionalOutputLayer inputs must have the same shape",
        "IConditionalOutputLayer … Must have inputs with",
        "If condition must be",
    )
    operators = ("If",)
    mishandled_by = EVERY

    def matches(self, node: Node, e: Edit) -> bool:
        if e.target.before("8.2") or _guarded_branch(node, e):  # before 8.2 the condition has to be constant
            return True
        facts = e.document.facts
        pairs = [
            (facts[a].shape, facts[b].shape) for a, b in zip(*(body.outputs for body in bodies(node)), strict=True)
        ]
        is_odd = any(inner.op in DATA_DEPENDENT or e.target.lacks(operator(inner)) for inner in walk([node]))
        if e.value(node.inputs[0]) is not None:
            return is_odd or any(a is None or a != b for a, b in pairs)
        return any(a is not None and b is not None and _clash(a, b, e) for a, b in pairs)

    def rewrite(self, node: Node, e: Edit) -> Sequence[Tensor]:
        if (condition := e.value(node.inputs[0])) is not None:
            return e.inline(node.attrs["then_branch" if condition.all() else "else_branch"], [])
        if guarded := _guarded_branch(node, e):
            return e.inline(guarded, [])
        first, second = ([_unshaped(output, body) for output in body.outputs] for body in bodies(node))
        if all(a and a is b and _only_reshaped(out, e) for a, b, out in zip(first, second, node.outputs, strict=True)):
            return [tensor for tensor in first if tensor]
        if _follows_from_shapes(node.inputs[0], e):
            raise NeedsFixedShape
        results = [e.inline(node.attrs[name], []) for name in ("then_branch", "else_branch")]
        if all(e.shape(a) == e.shape(b) for a, b in zip(*results, strict=True)):
            return [e.Where(e.reshape(node.inputs[0], []), a, b) for a, b in zip(*results, strict=True)]
        if all(e.rank(a) == e.rank(b) for a, b in zip(*results, strict=True)):
            raise Declined("its branches give different sizes, which needs TensorRT 10")
        raise Impossible("the number of dimensions of its result depends on the data")


def _guarded_branch(node: Node, e: Edit) -> Graph | None:
    """The branch beside one that gives only empty constants, as in "if there are no boxes, return nothing"."""
    is_empty = [all(e.document.facts[out].count == 0 for out in body.outputs) for body in bodies(node)]
    needs_it = e.target.before("10") or e.target.lacks("NonZero")
    return (
        bodies(node)[is_empty.index(False)]
        if needs_it and sum(is_empty) == 1 and _follows_from_shapes(node.inputs[0], e)
        else None
    )


def _clash(a: Sequence[Number], b: Sequence[Number], e: Edit) -> bool:
    return len(a) != len(b) or (
        e.target.before("10") and any(is_known(x - y) and x != y for x, y in zip(a, b, strict=True))
    )


def _unshaped(tensor: Tensor, body: Graph) -> Tensor | None:
    """The outer tensor that a branch only reshapes to make this one."""
    own = set(map(id, body.nodes))
    while (maker := producer(tensor)) and id(maker) in own:
        if maker.op not in RESHAPING:
            return None
        tensor = maker.inputs[0]
    return tensor


def _only_reshaped(tensor: Tensor, e: Edit) -> bool:
    def ignores_shape(reader: Node) -> bool:
        wanted = e.document.facts[reader.inputs[1]].value if reader.op == "Reshape" else None
        return wanted is not None and reader.inputs[1] is not tensor and 0 not in wanted.tolist()

    return tensor.name not in e.document.output_names and all(map(ignores_shape, tensor.outputs))


def _follows_from_shapes(condition: Tensor, e: Edit) -> bool:
    pending, seen = [condition], set()
    while pending:
        tensor = pending.pop()
        maker = producer(tensor)
        if tensor.name in seen or e.document.facts[tensor].is_constant or (maker and maker.op in ("Shape", "Size")):
            continue
        if not maker:
            return False
        seen.add(tensor.name)
        pending += reads(maker)
    return True
