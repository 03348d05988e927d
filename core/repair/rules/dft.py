import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.graph.nodes import optional
from core.repair.parts.fourier import fourier_basis
from core.repair.rule import NodeRule
from core.repair.targets import LACKING


class Dft(NodeRule):
    code = "OP15"
    title = "DFT"
    problem = "This TensorRT has no Fourier transform."
    remedy = "The signal is multiplied by constant cosine and sine matrices."
    operators = ("DFT",)
    rejected_by = LACKING

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        x, inverse, onesided = node.inputs[0], node.attrs.get("inverse", 0), node.attrs.get("onesided", 0)
        axis = e.parameter(node, "axis", 1 if e.document.opset < 20 else -2) % e.rank(x)
        given, parts = e.length(x, axis), e.length(x, -1)
        to_real = inverse and onesided
        length = int(e.require(node.inputs[1]).item()) if optional(node, 1) else 2 * (given - 1) if to_real else given
        real, imaginary = fourier_basis(length, length // 2 + 1 if onesided and not inverse else length, inverse)
        matrix = np.stack([np.stack([real, imaginary], -1), np.stack([-imaginary, real], -1)], 1)
        if to_real:  # the missing half of the spectrum mirrors the given half
            rows = np.arange(length // 2 + 1)
            matrix = matrix[rows, ..., :1] * np.where(2 * rows % length, 2, 1).reshape(-1, 1, 1, 1)
        matrix = np.pad(matrix[:given, :parts], [(0, max(given - len(matrix), 0))] + [(0, 0)] * 3)
        leading = [0] * (e.rank(x) - 2)
        signals = e.reshape(e.move_axis(x, axis, -2), [*leading, given * parts])
        spectra = e.MatMul(signals, matrix.reshape(given * parts, -1))
        return e.move_axis(e.reshape(spectra, [*leading, *matrix.shape[2:]]), -2, axis)
