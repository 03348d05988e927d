import numpy as np
from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.declined import Declined
from core.repair.graph.edit import Edit
from core.repair.graph.nodes import optional
from core.repair.parts.fourier import fourier_basis
from core.repair.rule import NodeRule
from core.repair.targets import LACKING


class Stft(NodeRule):
    code = "OP16"
    title = "STFT"
    problem = "This TensorRT has no short-time Fourier transform."
    remedy = "A strided convolution applies the windowed cosines and sines."
    operators = ("STFT",)
    rejected_by = LACKING

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        signal, step = node.inputs[0], int(e.require(node.inputs[1]).item())
        if e.rank(signal) == 3 and e.length(signal, 2) != 1:
            raise Declined("its signal is complex")
        window = e.require(node.inputs[2]) if optional(node, 2) else np.ones(int(e.require(node.inputs[3]).item()))
        bins = len(window) // 2 + 1 if node.attrs.get("onesided", 1) else len(window)
        basis = np.stack(fourier_basis(len(window), bins), -1) * window[:, None, None]
        kernels = basis.reshape(len(window), -1).T[:, None, None].astype(e.dtype(signal))
        frames = e.squeeze(e.Conv(e.reshape(signal, [0, 1, 1, -1]), kernels, strides=[1, step]), 2)
        return e.reshape(e.transpose(frames, [0, 2, 1]), [0, 0, bins, 2])
