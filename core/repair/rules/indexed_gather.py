from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.rule import NodeRule
from core.repair.targets import LACKING


class IndexedGather(NodeRule):
    code = "OP30"
    title = "GatherElements and GatherND"
    problem = "TensorRT has GatherElements only from 8.0, and GatherND from 8.2."
    remedy = "The indices become positions in the flattened tensor, for a plain Gather."
    operators = ("GatherElements", "GatherND")
    rejected_by = LACKING

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        data, indices = node.inputs
        sizes, rank = e.dims(data), e.rank(indices)
        if node.op == "GatherElements":
            axis = node.attrs.get("axis", 0) % rank
            places = [
                e.positive(indices, sizes[axis]) if other == axis else e.arange(e.dim(indices, other), other, rank)
                for other in range(rank)
            ]
        else:
            batch = node.attrs.get("batch_dims", 0)
            places = [e.arange(sizes[axis], axis, rank) for axis in range(batch)]
            places += [
                e.positive(e.pick(indices, -1, axis), sizes[batch + axis]) for axis in range(e.length(indices, -1))
            ]
        depth = len(places)
        flat = e.total([e.Mul(place, e.product(sizes[axis + 1 : depth])) for axis, place in enumerate(places)])
        return e.Gather(
            e.reshape(data, [-1, *sizes[depth:]]), flat if node.op == "GatherElements" else e.squeeze(flat, -1)
        )
