"""What is wrong with a model for a target, and what was done about it."""

from dataclasses import dataclass
from enum import Enum

from core.units import count_of


class Action(str, Enum):
    REPAIRED = "repaired"
    SKIPPED = "skipped"  # the user switched the rule off
    UNDONE = "undone"  # the repair changed the model's answers


@dataclass(frozen=True)
class Finding:
    code: str
    title: str
    problem: str
    remedy: str
    action: Action
    nodes: tuple[str, ...] = ()
    interface_changes: tuple[str, ...] = ()  # sentences about inputs and outputs that are no longer as they were
    detail: str = ""


@dataclass(frozen=True)
class Blocker:
    """Nodes that stop the build for one reason."""

    problem: str
    next_step: str
    nodes: tuple[str, ...]
    model_at_fault: bool = False

    @property
    def fault(self) -> str:
        return "The cause is in the model." if self.model_at_fault else "The model is valid; the limit is TensorRT's."


@dataclass(frozen=True)
class Diagnosis:
    target: str
    findings: tuple[Finding, ...] = ()
    blockers: tuple[Blocker, ...] = ()
    asked_parser: bool = False  # the target is installed, and its parser was consulted
    comparison: str = ""  # how the repaired model was checked against the original
    padded_outputs: tuple[tuple[str, int], ...] = ()  # outputs, and the axis of each, that end in padding
    camera: str = ""  # what a camera-ready engine takes and gives

    @property
    def interface_changes(self) -> list[str]:
        changes = (change for finding in self.findings for change in finding.interface_changes)
        return [*filter(None, [self.camera]), *changes]

    @property
    def summary(self) -> str:
        basis = (
            "Its own parser was asked." if self.asked_parser else "That is by our tables, since it is not in use here."
        )
        repairs = sum(finding.action is Action.REPAIRED for finding in self.findings)
        needs = f"after {count_of(repairs, 'repair')}" if repairs else "with no repair"
        return f"{self.target} {'cannot take this model' if self.blockers else f'takes this model {needs}'}. {basis}"
