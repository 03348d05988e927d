"""How a rule says that it cannot repair something."""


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
