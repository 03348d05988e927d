"""Tiny models, written in ONNX's text syntax."""

import numpy as np
import onnx
from PIL import Image

from core.verify.pictures import make_picture


def make_model(text, opset=13, domains=(), **weights):
    """A weight is an array, or a shape to fill with seeded random floats."""
    imports = "".join(f', "{domain}": 1' for domain in domains)
    ir_version = max(onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)]), 4)
    model = onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["": {opset}{imports}]>\n{text}')
    random = np.random.default_rng(0)
    for name, value in weights.items():
        array = random.normal(0, 0.3, value).astype(np.float32) if isinstance(value, tuple) else np.asarray(value)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    for index, node in enumerate(model.graph.node):
        node.name = node.name or f"{node.op_type}_{index}"
    return model


def save(model, folder, name="model.onnx", **options):
    onnx.save(model, folder / name, format="protobuf", **options)
    return folder / name


def convnet(dims="N,3,16,16"):
    return make_model(
        f"""net (float[{dims}] image) => (float[?,4,?,?] features, float[?,4,1,1] pooled) {{
            ["/stem/Conv"] convolved = Conv <pads = [1,1,1,1]> (image, kernel)
            ["/stem/Relu"] features = Relu(convolved)
            ["/head/Pool"] pooled = GlobalAveragePool(features)
        }}""",
        kernel=(4, 3, 3, 3),
    )


def token_model(dims="batch,length"):
    return make_model(
        f"""net (int64[{dims}] input_ids, int64[{dims}] attention_mask) => (float[?,?,8] hidden) {{
            embedded = Gather(table, input_ids)
            mask = Cast <to = 1> (attention_mask)
            column = Unsqueeze(mask, last)
            hidden = Mul(embedded, column)
        }}""",
        table=(50, 8),
        last=[-1],
    )


def shape_input_model():
    return make_model(
        """net (float[1,1] x, int32[2] size) => (float[?,?] y) {
            wide = Cast <to = 7> (size)
            spread = Expand(x, wide)
            y = Tanh(spread)
        }"""
    )


def custom_operator_model():
    return make_model(
        "net (float[1,4] x) => (float[1,4] y) { a = Relu(x)\n [decoder] y = vendor.Decode(a) }", domains=["vendor"]
    )


def slow_model():
    """Keeps ONNX Runtime busy for as long as any test needs."""
    return make_model(
        """net (float[N,8] x) => (float[N,8] y) {
            y = Loop(forever, yes, x) <body = body (int64 i, bool go, float[N,8] a) => (bool again, float[N,8] b) {
                again = Identity(go)
                wide = Expand(a, many)
                waves = Sin(wide)
                b = ReduceMax <axes = [0], keepdims = 0> (waves)
            }>
        }""",
        forever=np.int64(10**6),
        many=[100_000, 1, 1],
        yes=True,
    )


def single(operator, inputs, outputs=("float",), opset=13, **attributes):
    """One node. An input is a type such as "float[N,3]", an array for a weight, or None to leave it out."""
    domain, _, name = operator.rpartition(".")
    names = ["" if given is None else f"in{index}" for index, given in enumerate(inputs)]
    ports = [f"{given} {port}" for port, given in zip(names, inputs, strict=True) if isinstance(given, str)]
    weights = {port: given for port, given in zip(names, inputs, strict=True) if port and not isinstance(given, str)}
    results = [f"out{index}" for index in range(len(outputs))]
    declared = [f"{kind}[] {port}" for kind, port in zip(outputs, results, strict=True)]
    model = make_model(
        f"net ({', '.join(ports)}) => ({', '.join(declared)}) {{}}", opset, [domain] * bool(domain), **weights
    )
    model.graph.node.append(onnx.helper.make_node(name, names, results, name, domain=domain or None, **attributes))
    return model


def classifier(dims="N,3,32,32", seed=0):
    random = np.random.default_rng(seed)
    weights = {"k1": (16, 3, 3, 3), "k2": (16, 16, 3, 3), "head": (10, 16), "bias": (10,)}
    return make_model(
        f"""net (float[{dims}] image) => (float[?,10] logits) {{
            [stem] a = Conv <pads = [1,1,1,1], strides = [2,2]> (image, k1)
            b = Relu(a)
            [branch] c = Conv <pads = [1,1,1,1]> (b, k2)
            d = Add(c, b)
            e = Relu(d)
            f = GlobalAveragePool(e)
            g = Flatten(f)
            [fc] logits = Gemm <transB = 1> (g, head, bias)
        }}""",
        **{name: np.float32(random.normal(0, 0.3, shape)) for name, shape in weights.items()},
    )


def segmenter(classes=4):
    return make_model(
        f"net (float[1,3,32,32] image) => (float[1,{classes},32,32] logits) {{"
        "logits = Conv <pads = [1,1,1,1]> (image, k) }",
        k=(classes, 3, 3, 3),
    )


def detector(classes=3, batch=1, seed=1):
    """A raw YOLO head over an 8x8 grid."""
    centres, rows = (np.indices((8, 8))[::-1].reshape(2, 64) + 0.5) * 8, 4 + classes
    return make_model(
        f"""net (float[{batch},3,64,64] images) => (float[{batch},{rows},64] output0) {{
            cells = Conv <strides = [8,8]> (images, k)
            flat = Reshape(cells, shape)
            unit = Sigmoid(flat)
            scaled = Mul(unit, gains)
            output0 = Add(scaled, offsets)
        }}""",
        k=np.float32(np.random.default_rng(seed).normal(0, 0.15, (rows, 3, 8, 8))),
        shape=[-1, rows, 64],
        gains=np.float32([4, 4, 16, 16, *[1] * classes]).reshape(1, rows, 1),
        offsets=np.float32(np.concatenate([centres, np.full((2, 64), 10), np.zeros((classes, 64))]))[None],
    )


def objectness_detector(classes=2, seed=1):
    """A raw head as YOLOv5 exports it, with the anchors first and a Split."""
    centres, columns = (np.indices((8, 8))[::-1].reshape(2, 64).T + 0.5) * 8, 5 + classes
    return make_model(
        f"""net (float[1,3,64,64] images) => (float[1,64,{columns}] output0) {{
            cells = Conv <strides = [8,8]> (images, k)
            flat = Reshape(cells, shape)
            turned = Transpose <perm = [0,2,1]> (flat)
            unit = Sigmoid(turned)
            shifts, sides, scores = Split <axis = 2> (unit, parts)
            moved = Mul(shifts, reach)
            places = Add(moved, centres)
            sizes = Mul(anchor, sides)
            output0 = Concat <axis = 2> (places, sizes, scores)
        }}""",
        opset=18,
        k=np.float32(np.random.default_rng(seed).normal(0, 0.15, (columns, 3, 8, 8))),
        shape=[1, columns, 64],
        parts=[2, 2, 1 + classes],
        reach=np.float32(4),
        centres=np.float32(centres)[None],
        anchor=np.float32([[[40, 48]]]),
    )


def overflowing():
    """Its variance is far past FP16's range."""
    return make_model(
        """net (float[4,16] x) => (float[4,16] y) {
            [project] large = MatMul(x, w)
            [square] squares = Mul(large, large)
            [mean] variance = ReduceMean <axes = [1]> (squares)
            [root] spread = Sqrt(variance)
            [divide] unit = Div(large, spread)
            [mix] y = MatMul(unit, v)
        }""",
        w=np.float32(np.random.default_rng(0).normal(0, 400, (16, 16))),
        v=(16, 16),
    )


def partly_half():
    """Its first product is past FP16's range, and its last step is meant to be FP16."""
    return make_model(
        """net (float[4,16] x) => (float[4,16] y) {
            large = MatMul(x, up)
            positive = Relu(large)
            small = MatMul(positive, down)
            short = Cast <to = 10> (small)
            cut = Relu(short)
            y = Cast <to = 1> (cut)
        }""",
        up=np.float32(np.random.default_rng(0).normal(0, 50_000, (16, 16))),
        down=np.float32(np.random.default_rng(1).normal(0, 1e-5, (16, 16))),
    )


def pictures(folder, count=12):
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(3)
    for index in range(count):
        Image.fromarray(np.uint8(make_picture(random, 48, 64) * 255)).save(folder / f"{index}.png")
    return folder
