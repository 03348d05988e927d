"""Turns what went wrong in the runner into a cause and a next step."""

import re
import signal
from typing import NamedTuple

import onnx

from core.child import ChildDied
from core.engine.build_log import BuildLog
from core.engine.toolchain import Toolchain
from core.errors import Failure, MissingRequirement, Refused, UsageError
from core.logs.wording import FREE_MEMORY, NEEDS_PLUGIN, NO_IMPORTER, OUT_OF_MEMORY, tidy
from core.model.index import UNNAMED
from core.model.walk import all_nodes, node_label
from core.runner.protocol import Message, RequestError

_OUT_OF_MEMORY = re.compile("|".join(OUT_OF_MEMORY), re.I)
_NO_IMPORTER = re.compile("|".join((*NO_IMPORTER, "^false$")), re.I)


class ParserRefusal(Refused):
    """The parser rejected the model, which no other precision or setting will change."""


class BuilderFailure(Refused):
    """The builder failed or crashed on a model that the parser took, and not for want of memory."""

    @property
    def gist(self) -> list[str]:
        """Its first few plain words, which are the same when a part of the model fails in the same way."""
        return [word for word in re.sub(r"\{.*\}|\(.*\)|while .*", "", self.cause).split() if word.isalpha()][:10]


class ParseProblem(NamedTuple):
    node: str  # "" if it is not about a node
    operator: str
    text: str


def ran_out_of_memory(error: RequestError | ChildDied) -> bool:
    if isinstance(error, ChildDied):
        return error.signal == signal.SIGKILL and not error.timed_out
    return error.kind == "memory" or bool(_OUT_OF_MEMORY.search(f"{error.message} {error.details}"))


def reason_of(error: RequestError | ChildDied) -> str:
    """A clause that can follow a colon."""
    if ran_out_of_memory(error):
        return "memory ran out"
    if isinstance(error, ChildDied):
        return "TensorRT stopped answering" if error.timed_out else f"TensorRT crashed ({error})"
    return tidy(error.message)


def explain_build(
    error: RequestError | ChildDied, model: onnx.ModelProto, toolchain: Toolchain, log: BuildLog
) -> Failure:
    if isinstance(error, ChildDied):
        return _explain_death(error, toolchain, log)
    if error.kind == "parse":
        return _explain_parse(parse_problems(error, model, log), toolchain)
    if error.kind == "no-gpu":
        return MissingRequirement(
            f"{toolchain.name} needs a GPU to build, and none is available: {error.message}.",
            "Check the NVIDIA driver; enginesmith doctor shows what was found.",
        )
    if error.kind == "shape-values":
        return UsageError(
            f"The values of the input {error.message} decide shapes in this model, and TensorRT needs their range.",
            "Export the model with that input as a constant.",
        )
    details = [str(line) for line in error.details if error.kind == "build" and tidy(str(line))]
    if ran_out_of_memory(error):
        return Refused(f"{toolchain.name} ran out of memory while building.", FREE_MEMORY, [error.message, *details])
    return BuilderFailure(
        f"{toolchain.name} could not build the model: {tidy(error.message)}.",
        "Try fixed shapes or a larger workspace; otherwise change the part of the model that is named.",
        details[:3],
        _nodes_named_in(error.message, model),
    )


def _explain_death(death: ChildDied, toolchain: Toolchain, log: BuildLog) -> Failure:
    if ran_out_of_memory(death):
        return Refused(
            "The system killed the build, which usually means that memory ran out.",
            f"{FREE_MEMORY} On a Jetson, adding swap helps too.",
        )
    where, nodes = "building the engine", []
    if log.parsing:
        where, nodes = f"reading the {log.parsing[1]} node '{log.parsing[0]}'", [log.parsing[0]]
    elif log.timing:
        where = f"timing the layer '{log.timing}'"
    return (ParserRefusal if log.parsing else BuilderFailure)(
        f"{toolchain.name} crashed ({death}) while {where}.",
        "That is a fault in TensorRT or a plugin. Replace that part of the model, or use a newer TensorRT.",
        death.last_output,
        nodes,
    )


def parse_problems(error: RequestError | ChildDied, model: onnx.ModelProto, log: BuildLog) -> list[ParseProblem]:
    if isinstance(error, ChildDied):
        return [ParseProblem(*(log.parsing or ("", "")), f"the parser crashed ({error})")]
    reported = [(_node_of(detail, model), detail["text"]) for detail in error.details if isinstance(detail, dict)]
    return [
        ParseProblem(node_label(node) if node else "", node.op_type if node else "", tidy(text))
        for node, text in reported or [(None, error.message)]
    ]


def _explain_parse(problems: list[ParseProblem], toolchain: Toolchain) -> Failure:
    lines = list(dict.fromkeys(_parse_sentence(problem, toolchain) for problem in problems))
    if _NO_IMPORTER.search(problems[0].text):
        next_step = NEEDS_PLUGIN
    else:
        next_step = "Switch repairs on, change that part of the model, or use a newer TensorRT."
    return ParserRefusal(lines[0], next_step, lines[1:], [problem.node for problem in problems if problem.node])


def _parse_sentence(problem: ParseProblem, toolchain: Toolchain) -> str:
    node, operator, text = problem
    if not node:
        return f"{toolchain.name} cannot read the model: {text}."
    if _NO_IMPORTER.search(text):
        return f"{toolchain.name} has no {operator} operator, which the node '{node}' needs."
    return f"{toolchain.name} cannot read the {operator} node '{node}': {text}."


def _node_of(problem: Message, model: onnx.ModelProto) -> onnx.NodeProto | None:
    if problem["name"]:
        named = next((node for node in all_nodes(model.graph.node) if node.name == problem["name"]), None)
        if named:
            return named
    # Errors about inputs and weights carry the index of that input or weight instead.
    about_node = not re.search(
        r"importIn(put|itializer)|import initializer|deserializeOnnx", problem["text"] + problem["function"]
    )
    return model.graph.node[problem["index"]] if about_node and 0 <= problem["index"] < len(model.graph.node) else None


def _nodes_named_in(message: str, model: onnx.ModelProto) -> list[str]:
    words = set(re.split(r"[\s,\[\](){}'\"+]+|: |\.\.\.", message))
    return [
        node_label(node) for node in all_nodes(model.graph.node) if (node.name or UNNAMED + node_label(node)) in words
    ]
