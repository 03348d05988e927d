"""Lists everything that still stops a repaired model, so that it is refused before a long build."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np
import onnx
from onnx_graphsurgeon import Node

from core.repair.findings import Blocker
from core.repair.graph.declined import DeclinedAt, Impossible, NeedsFixedShape
from core.repair.graph.document import Document
from core.repair.graph.nodes import operator, present, producer, schema_of
from core.repair.parser import Parser
from core.repair.rewriter import Refusal
from core.repair.rule import NodeRule
from core.repair.targets import Target, all_targets

_CHANGE_THE_MODEL = "Export the model without that part, and do that step in your own code."
_Reason = tuple[str, str, bool]  # the problem, the next step, and whether the model is at fault


def find_blockers(
    document: Document, refusals: list[Refusal], parser: Parser | None, model: onnx.ModelProto
) -> tuple[Blocker, ...]:
    """With a parser, only what it objects to counts, apart from what it is known to take and then mishandle."""
    found: dict[str, _Reason] = dict(_type_problems(document))
    problems = parser.problems(model) if parser else None
    for refusal in refusals:
        # Of several rules for one node, the last is the most general; a rule for the whole graph says least.
        says_more = isinstance(refusal.rule, NodeRule) or refusal.label not in found
        if says_more and (problems != [] or refusal.is_mishandled):
            found[refusal.label] = _from_refusal(refusal, document)
    if problems != []:
        for label, reason in _operator_problems(document, parser):
            found.setdefault(label, reason)
    for problem in problems or ():
        label = document.prepared.labels.get(problem.node, problem.node)
        if label or not found:
            found.setdefault(label, _from_parser(problem.operator, problem.text, document.target))
    found |= _invalid_nodes(document, found) if found else {}
    grouped: dict[_Reason, list[str]] = defaultdict(list)
    for label, reason in found.items():
        grouped[reason] += [label] * bool(label)
    return tuple(
        Blocker(problem, next_step, tuple(labels), fault) for (problem, next_step, fault), labels in grouped.items()
    )


def _invalid_nodes(document: Document, blocked: Collection[str]) -> dict[str, _Reason]:
    """Asked only about nodes that are blocked already, since runtimes take some things that ONNX frowns on."""
    found = {}
    for node in document.nodes():
        if (label := document.label(node)) in blocked and label == node.name:
            document.facts[node.outputs[0]]
            if complaint := document.facts.complaints.get(node.name):
                found[label] = f"This {node.op} is not valid ONNX: {complaint}.", "Export the model again.", True
    return found


def _type_problems(document: Document) -> Iterator[tuple[str, _Reason]]:
    for name in {port.name for port in document.graph.inputs} & {port.name for port in document.graph.outputs}:
        yield (
            "",
            (
                f"'{name}' is both an input and an output, which an engine cannot have.",
                "Export the model without that output.",
                True,
            ),
        )
    for kind, ports in (("input", document.graph.inputs), ("output", document.graph.outputs)):
        for port in ports:
            is_tensor = getattr(port, "type", "tensor_type") == "tensor_type"
            if not is_tensor or (isinstance(port.dtype, np.dtype) and port.dtype.kind in "OSUc"):
                what = (
                    "complex numbers"
                    if is_tensor and port.dtype.kind == "c"
                    else "text"
                    if is_tensor
                    else "a sequence or map"
                )
                maker = producer(port)
                problem = f"The {kind} '{port.name}' holds {what}, and an engine has only tensors of real numbers."
                yield (
                    document.label(maker) if maker else "",
                    (problem, "Export it as numbers, such as a class index.", True),
                )


def _operator_problems(document: Document, parser: Parser | None) -> Iterator[tuple[str, _Reason]]:
    target = document.target
    for node in document.nodes():
        name = operator(node)
        objection = parser.objection(node, document) if parser else None
        if target.lacks(name) and objection != "":
            if "Sequence" not in name or not any(output.outputs for output in node.outputs):  # its readers are listed
                yield (
                    document.label(node),
                    _missing(name, document, is_repair=node.name.startswith(f"{document.label(node)}/")),
                )
        elif objection:
            yield document.label(node), _from_parser(name, objection, target)
        elif target.before("7.1") and _is_beyond_six(node, document):
            problem = f"{target.name} has no booleans, and can cast only from FP16 to FP32; this {name} needs more."
            yield document.label(node), (problem, f"Use {all_targets()['7.1'].full_name} or later.", False)


def _is_beyond_six(node: Node, document: Document) -> bool:
    kinds = [document.facts[tensor].dtype for tensor in present([*node.inputs, *node.outputs])]
    return np.dtype(bool) in kinds or (node.op == "Cast" and kinds != [np.float16, np.float32])


def _missing(name: str, document: Document, is_repair: bool = False) -> _Reason:
    target = document.target
    if not schema_of(name, document.opset):
        return (
            f"{name} is not a standard ONNX operator, so the file does not say what it computes.",
            "Load a plugin library that provides it (--plugin), or export the model without it.",
            True,
        )
    return (
        f"{target.name} has no {name} operator{', which the repair needs' * is_repair}.",
        _upgrade(name, target) or f"No TensorRT has it. {_CHANGE_THE_MODEL}",
        False,
    )


def _upgrade(name: str, target: Target) -> str:
    having = [known for known in all_targets().values() if not known.lacks(name) and not known.is_rtx]
    if not target.lacks(name) or not having:
        return ""
    first = next((known for known in having if known.jetpacks), having[0])
    return f"{first.full_name} and later have {name}."


def _from_refusal(refusal: Refusal, document: Document) -> _Reason:
    name, reason, target = refusal.operator, refusal.reason, document.target
    if isinstance(reason, Impossible):
        return f"No engine can hold this {name}, because {reason}.", _CHANGE_THE_MODEL, True
    if isinstance(reason, DeclinedAt) and target.lacks(name):
        return _missing(name, document)
    lack = f"has no {name} operator" if target.lacks(name) else f"cannot take this {name}"
    problem = f"{target.name} {lack}, and {refusal.rule.code} cannot repair it because {reason}."
    if isinstance(reason, NeedsFixedShape):
        return problem, "Give one fixed shape for each input, in the build settings or with --shape.", False
    return problem, f"{_upgrade(name, target)} {_CHANGE_THE_MODEL}".strip(), False


def _from_parser(name: str, text: str, target: Target) -> _Reason:
    subject = f"this {name}" if name else "the model"
    return (
        f"{target.name} cannot read {subject}: {text}.",
        "Change that part of the model, or use a newer TensorRT.",
        False,
    )
