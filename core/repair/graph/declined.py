"""How a rule says that it cannot repair something."""

from onnx_graphsurgeon import Node


class Declined(Exception):
    """Its message is a clause that follows "because"."""


class NeedsFixedShape(Declined):
    def __init__(self) -> None:
        super().__init__("the repair needs sizes that are dynamic here")


class NeedsOpset(Exception):
    """The repair uses an operator that the model's opset does not have yet."""

    def __init__(self, opset: int) -> None:
        super().__init__(f"it needs opset {opset}")
        self.opset = opset


class Impossible(Declined):
    """No TensorRT could take the node, so the fault is the model's."""


class DeclinedAt(Declined):
    """A rule for the whole graph was stopped by this one node."""

    def __init__(self, node: Node, reason: str) -> None:
        super().__init__(reason)
        self.node = node
