import functools

from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import Edit
from core.repair.rule import NodeRule
from core.repair.targets import EVERY

_LARGEST = 4


class SmallMatrices(NodeRule):
    code = "OP25"
    title = "Determinants and inverses"
    problem = "TensorRT has neither Det nor Inverse."
    remedy = "Matrices up to 4x4 are solved in closed form."
    operators = ("Det", "com.microsoft.Inverse")
    mishandled_by = EVERY

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x = node.inputs[0]
        size = e.length(x, -1)
        if size > _LARGEST:
            raise Declined(f"its matrices are larger than {_LARGEST}x{_LARGEST}")
        everything = tuple(range(size))
        cells = [[e.pick(e.pick(x, -2, row), -1, column) for column in everything] for row in everything]

        @functools.cache
        def determinant(rows: tuple[int, ...], columns: tuple[int, ...]) -> Tensor:
            if len(rows) == 1:
                return cells[rows[0]][columns[0]]
            return e.total(
                [
                    e.Mul(cells[rows[0]][column], cofactor(rows, columns, 0, place))
                    for place, column in enumerate(columns)
                ]
            )

        def cofactor(rows: tuple[int, ...], columns: tuple[int, ...], row: int, column: int) -> Tensor:
            minor = determinant(rows[:row] + rows[row + 1 :], columns[:column] + columns[column + 1 :])
            return e.Neg(minor) if (row + column) % 2 else minor

        whole = determinant(everything, everything)
        if node.op == "Det":
            return e.squeeze(whole, -2, -1)
        if size == 1:
            return e.Reciprocal(x)
        last = e.rank(x) - 1
        rows = [e.Concat(*(cofactor(everything, everything, j, i) for j in everything), axis=last) for i in everything]
        return e.Div(e.Concat(*rows, axis=last - 1), whole)
