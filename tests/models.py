"""Tiny models, written in ONNX's text syntax."""

import numpy as np
import onnx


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
                b = Sin(a)
            }>
        }""",
        forever=np.int64(2**40),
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
