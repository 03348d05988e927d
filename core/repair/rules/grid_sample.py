from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import Edit
from core.repair.graph.nodes import operator
from core.repair.parts.sampling import as_float, sample
from core.repair.rule import NodeRule
from core.repair.targets import EVERY, Targets


class GridSample(NodeRule):
    code = "OP12"
    title = "GridSample"
    problem = "TensorRT has GridSample only from 8.5, and for volumes only from 11.2. Given a volume, 8.5 crashes."
    remedy = "The neighbouring pixels are gathered and blended."
    signatures = ("addGridSample",)
    operators = ("GridSample", "com.microsoft.GridSample")
    mishandled_by = Targets("each version that lacks it for that many dimensions", EVERY.includes)

    def matches(self, node: Node, e: Edit) -> bool:
        has_volumes = e.target.is_rtx or not e.target.before("11.2")
        return e.target.lacks(operator(node)) or e.rank(node.inputs[0]) not in (4, 4 + has_volumes)

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x, grid = node.inputs
        if "cubic" in node.attrs.get("mode", ""):
            raise Declined("it interpolates cubically")
        _, channels, *sizes = e.dims(x)
        points = e.reshape(grid, [0, -1, len(sizes)])
        coordinates = [
            _in_pixels(node, e, e.squeeze(e.pick(points, 2, len(sizes) - 1 - axis), 2), as_float(e, size, grid))
            for axis, size in enumerate(sizes)
        ]
        values = sample(e, x, coordinates, nearest=node.attrs.get("mode") == "nearest")
        return e.reshape(e.transpose(values, [0, 2, 1]), [0, channels, *e.dims(grid)[1:-1]])


def _in_pixels(node: Node, e: Edit, normalised: Tensor, size: Tensor) -> Tensor:
    padding, last = node.attrs.get("padding_mode", "zeros"), e.Sub(size, 1)
    start, span = (0.0, last) if node.attrs.get("align_corners") else (-0.5, size)
    along = e.Mul(e.Add(normalised, 1), 0.5)  # 0 to 1 between the edges
    if padding == "reflection":
        along = e.Abs(e.Sub(along, e.Mul(e.Floor(e.Mul(e.Add(along, 1), 0.5)), 2)))
    pixels = e.Add(e.Mul(along, span), start)
    return pixels if padding == "zeros" else e.clamp(pixels, 0, last)
