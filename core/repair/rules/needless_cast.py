from onnx_graphsurgeon import Node, Tensor

from core.repair.graph.edit import Edit
from core.repair.rule import NodeRule
from core.repair.targets import before


class NeedlessCast(NodeRule):
    code = "TY05"
    title = "A Cast that changes nothing"
    problem = "TensorRT 6 rejects every Cast but FP16 to FP32, even one to the type that the tensor already has."
    remedy = "It is removed."
    signatures = ("trt_dtype == nvinfer1::DataType::kHALF",)
    operators = ("Cast",)
    rejected_by = before("7.1")

    def matches(self, node: Node, e: Edit) -> bool:
        return e.target.before("7.1") and e.dtype(node.inputs[0]) == e.dtype(node.outputs[0])

    def rewrite(self, node: Node, e: Edit) -> Tensor:
        return node.inputs[0]
