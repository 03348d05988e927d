from collections.abc import Sequence

import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit, Operand
from core.repair.rule import NodeRule
from core.repair.targets import before


class Einsum(NodeRule):
    code = "OP10"
    title = "Einsum"
    problem = (
        "TensorRT has Einsum only from 8.2, and before 10.13 with no ellipsis, diagonal, capital letter or third "
        "operand."
    )
    remedy = "It becomes Transpose, MatMul and ReduceSum."
    operators = ("Einsum",)
    rejected_by = before("10.13")

    def matches(self, node: Node, e: Edit) -> bool:
        equation = node.attrs["equation"].replace(" ", "")
        terms = equation.partition("->")[0].split(",")
        is_plain = "." not in equation and equation.islower() and all(len(set(term)) == len(term) for term in terms)
        return e.target.lacks("Einsum") or len(terms) > 2 or not is_plain

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        terms, wanted = _parse(node.attrs["equation"], [e.rank(tensor) for tensor in node.inputs])
        operands = [_without_repeats(e, *pair) for pair in zip(node.inputs, terms, strict=True)]
        x, letters = operands.pop(0)
        while operands:
            y, others = operands.pop(0)
            keep = wanted + "".join(term for _, term in operands)
            x, letters = _contract(
                e, *_summed(e, x, letters, keep + others), *_summed(e, y, others, keep + letters), keep
            )
        return _arranged(e, *_summed(e, x, letters, wanted), wanted)


def _parse(equation: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """Digits stand for the axes of the ellipsis."""
    given, arrow, wanted = equation.replace(" ", "").partition("->")
    terms = given.split(",")
    counts = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    digits = "01234567"[: max(counts)]
    if not arrow:
        wanted = "..." + "".join(sorted(letter for letter in given if letter.isalpha() and given.count(letter) == 1))
    spelled = [term.replace("...", digits[len(digits) - count :]) for term, count in zip(terms, counts, strict=True)]
    return spelled, wanted.replace("...", digits)


def _without_repeats(e: Edit, x: Tensor, letters: str) -> tuple[Tensor, str]:
    """Takes the diagonal of axes that share a letter."""
    for second in reversed(range(len(letters))):
        if (first := letters.index(letters[second])) != second:
            size = e.length(x, first)
            shape = [size if axis in (first, second) else 1 for axis in range(len(letters))]
            x = e.ReduceSum(e.Mul(x, np.eye(size).reshape(shape)), axes=[second], keepdims=0)
            letters = letters[:second] + letters[second + 1 :]
    return x, letters


def _summed(e: Edit, x: Tensor, letters: str, keep: str) -> tuple[Tensor, str]:
    axes = [axis for axis, letter in enumerate(letters) if letter not in keep]
    return e.ReduceSum(x, axes=axes, keepdims=0) if axes else x, "".join(letter for letter in letters if letter in keep)


def _arranged(e: Edit, x: Tensor, letters: str, order: str) -> Tensor:
    return e.transpose(x, [letters.index(letter) for letter in order])


def _contract(e: Edit, x: Tensor, left: str, y: Tensor, right: str, keep: str) -> tuple[Tensor, str]:
    batch, inner = ("".join(c for c in left if c in right and (c in keep) == kept) for kept in (True, False))
    rows, columns = "".join(c for c in left if c not in right), "".join(c for c in right if c not in left)
    x_sizes, y_sizes = dict(zip(left, e.dims(x), strict=True)), dict(zip(right, e.dims(y), strict=True))

    def matrices(tensor: Tensor, letters: str, sizes: dict[str, Operand], first: str, second: str) -> Tensor:
        merged = [e.product([sizes[letter] for letter in group]) for group in (first, second)]
        return e.reshape(_arranged(e, tensor, letters, batch + first + second), [0] * len(batch) + merged)

    product = e.MatMul(matrices(x, left, x_sizes, rows, inner), matrices(y, right, y_sizes, inner, columns))
    sizes = [0] * len(batch) + [x_sizes[letter] for letter in rows] + [y_sizes[letter] for letter in columns]
    return e.reshape(product, sizes), batch + rows + columns
