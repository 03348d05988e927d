"""Networks of the usual kinds with seeded random weights, for timing. Another seed stands in for retraining."""

from collections.abc import Callable

import numpy as np
import onnx
from onnx import TensorProto, helper


class _Net:
    def __init__(self, seed: int) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.channels = {"images": 3}
        self._random = np.random.default_rng(seed)

    def op(self, kind: str, *inputs: object, **attributes: object) -> str:
        name = f"{kind}_{len(self.nodes)}"
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        self.nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        widths = [self.channels.get(item, 0) for item in names]
        self.channels[name] = sum(widths) if kind == "Concat" else widths[0]
        return name

    def constant(self, value: object) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.weights.append(onnx.numpy_helper.from_array(array, f"weight_{len(self.weights)}"))
        return self.weights[-1].name

    def noise(self, *shape: int, spread: float) -> np.ndarray:
        return self._random.standard_normal(shape, np.float32) * np.float32(spread)

    def conv(self, x: str, width: int, size: int = 3, stride: int = 1, gain: float = 2, bias: float = 0) -> str:
        kernel = self.noise(width, self.channels[x], size, size, spread=(gain / self.channels[x]) ** 0.5 / size)
        biases = self.noise(width, spread=0.05) + np.float32(bias)
        y = self.op("Conv", x, kernel, biases, kernel_shape=[size] * 2, strides=[stride] * 2, pads=[size // 2] * 4)
        self.channels[y] = width
        return y

    def relu(self, x: str, width: int, size: int = 3, stride: int = 1) -> str:
        return self.op("Relu", self.conv(x, width, size, stride))

    def double(self, x: str) -> str:
        return self.op("Resize", x, "", [1.0, 1.0, 2.0, 2.0], mode="nearest")

    def model(self, source: onnx.ValueInfoProto, result: str, name: str, shape: list[int]) -> onnx.ModelProto:
        next(node for node in self.nodes if node.name == result).output[0] = name
        output = helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        graph = helper.make_graph(self.nodes, "network", [source], [output], self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def _images(side: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, side, side])


def classifier(seed: int = 0, overflows: bool = False) -> onnx.ModelProto:
    """ResNet-18. `overflows` adds a variance of large features before its head, which passes FP16's range."""
    net = _Net(seed)
    x = net.op("MaxPool", net.relu("images", 64, 7, 2), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for width in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = 1 + (width != net.channels[x])
        branch = net.conv(net.relu(x, width, 3, stride), width, gain=0.5)
        x = net.op("Relu", net.op("Add", branch, x if stride == 1 else net.conv(x, width, 1, 2, gain=1)))
    if overflows:
        x = net.op("GlobalAveragePool", net.conv(x, 512, 1, gain=2e5))
        x = net.op("Div", x, net.op("Sqrt", net.op("ReduceMean", net.op("Mul", x, x), axes=[1])))
    else:
        x = net.op("GlobalAveragePool", x)
    head = net.op("Gemm", net.op("Flatten", x), net.noise(1000, 512, spread=0.1), net.noise(1000, spread=0.1), transB=1)
    return net.model(_images(224), head, "logits", [1, 1000])


def detector(seed: int = 0) -> onnx.ModelProto:
    """A small YOLO with ReLU, as in YOLOv6, three scales and a raw head of 80 classes over 8,400 anchors."""
    net, levels = _Net(seed), []
    x = net.relu(net.relu("images", 16, 3, 2), 32, 3, 2)
    for _ in range(3):
        x = net.relu(net.relu(x, 64, 3, 2), 64)
        levels.append(x)
    for level in (1, 0):
        levels[level] = net.relu(net.op("Concat", net.double(levels[level + 1]), levels[level], axis=1), 64, 1)
    heads = [net.conv(net.relu(level, 64), 84, 1, gain=0.6, bias=-3) for level in levels]
    raw = net.op("Sigmoid", net.op("Concat", *(net.op("Reshape", head, [1, 84, -1]) for head in heads), axis=2))
    centres = np.concatenate([(np.indices((n, n))[::-1].reshape(2, -1) + 0.5) * 640 / n for n in (80, 40, 20)], 1)
    gains = np.array([16, 16, 300, 300, *[1] * 80], np.float32).reshape(1, 84, 1)
    offsets = np.concatenate([centres, np.full((2, 8400), 24), np.zeros((80, 8400))])[None]
    return net.model(_images(640), net.op("Add", net.op("Mul", raw, gains), offsets), "output0", [1, 84, 8400])


def segmenter(seed: int = 0) -> onnx.ModelProto:
    """A U-Net for 21 classes at 512x512."""
    net = _Net(seed)
    skips = [net.relu("images", 32, 3, 2)]
    for _ in range(3):
        skips.append(net.relu(net.relu(skips[-1], 64, 3, 2), 64))
    x = skips.pop()
    for skip in reversed(skips):
        x = net.relu(net.op("Concat", net.double(x), skip, axis=1), net.channels[skip])
    logits = net.op("Resize", net.conv(x, 21, 1), "", [1.0, 1.0, 2.0, 2.0], mode="linear")
    return net.model(_images(512), logits, "logits", [1, 21, 512, 512])


def transformer(seed: int = 0) -> onnx.ModelProto:
    """An encoder of MiniLM's size, over 128 tokens."""
    net, width = _Net(seed), 384

    def dense(x: str, inputs: int, outputs: int) -> str:
        return net.op(
            "Add", net.op("MatMul", x, net.noise(inputs, outputs, spread=inputs**-0.5)), net.noise(outputs, spread=0.05)
        )

    def normalised(x: str) -> str:
        centred = net.op("Sub", x, net.op("ReduceMean", x, axes=[-1]))
        variance = net.op("ReduceMean", net.op("Pow", centred, 2.0), axes=[-1])
        unit = net.op("Div", centred, net.op("Sqrt", net.op("Add", variance, 1e-5)))
        return net.op("Add", net.op("Mul", unit, 1 + net.noise(width, spread=0.1)), net.noise(width, spread=0.1))

    def heads(x: str, order: list[int]) -> str:
        return net.op("Transpose", net.op("Reshape", dense(x, width, width), [1, 128, 12, 32]), perm=order)

    x = normalised(net.op("Gather", net.noise(8000, width, spread=1), "input_ids"))
    for _ in range(6):
        scores = net.op("Div", net.op("MatMul", heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1])), 32**0.5)
        mixed = net.op("MatMul", net.op("Softmax", scores, axis=3), heads(x, [0, 2, 1, 3]))
        mixed = net.op("Reshape", net.op("Transpose", mixed, perm=[0, 2, 1, 3]), [1, 128, width])
        x = normalised(net.op("Add", x, dense(mixed, width, width)))
        x = normalised(net.op("Add", x, dense(net.op("Relu", dense(x, width, 4 * width)), 4 * width, width)))
    tokens = helper.make_tensor_value_info("input_ids", TensorProto.INT32, [1, 128])
    return net.model(tokens, x, "hidden", [1, 128, width])


NETWORKS: dict[str, Callable[[int], onnx.ModelProto]] = {
    network.__name__: network for network in (classifier, detector, segmenter, transformer)
}
