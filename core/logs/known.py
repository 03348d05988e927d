"""Finds what is known about a line, from the repair rules and from the other messages."""

import dataclasses
import functools
from collections.abc import Collection

from core.logs import messages
from core.logs.messages import CONVERT, Kind, Message
from core.logs.rule_index import RuleEntry, rule_entries, rule_for_operator
from core.logs.steps import Step
from core.logs.wording import NEEDS_PLUGIN, tidy
from core.repair.targets import all_targets

_CUT = "If it is at the start or end of the model, cut it off with --cut-input or --cut-output."


def recognise(text: str, suspects: Collection[str] = ()) -> Message | None:
    """`suspects` are the topics of the suspect warnings so far."""
    line = f"^{text.strip().lower()}$"
    for first, others, message in _phrases():
        if first in line and all(part in line for part in others):  # noqa: SIM102
            if not message.follows_suspect or message.topic in suspects:
                return message
    return None


def missing_operator(name: str) -> Message:
    title = f"This TensorRT has no {name} operator" if name else "This TensorRT lacks one of the model's operators"
    if rule := rule_for_operator(name):
        return dataclasses.replace(_from_rule(rule), title=title)
    if first := next((target for target in all_targets().values() if not target.lacks(name)), None):
        explanation = f"{name} is a standard operator, so no plugin is missing: this TensorRT is older than it."
        next_step = f"Use {first.full_name} or later; {messages.CHECK} shows whether a repair avoids it. {_CUT}"
        return Message(Kind.CAUSE, (), title, explanation, next_step)
    explanation = "TensorRT asks for a plugin for any operator that it lacks, whether that is standard or custom."
    next_step = f"{NEEDS_PLUGIN} {_CUT}" if name else f"{messages.CHECK} names it, and the repair if there is one."
    return Message(Kind.CAUSE, (), title, explanation, next_step, Step.PLUGIN)


def unknown_error(text: str, operator: str) -> Message:
    title = tidy(text[:500])[:200] or text[:200]
    explanation = "Enginesmith does not know this message."
    if operator:
        explanation = f"The parser cannot read this {operator} node."
        if rule := rule_for_operator(operator):
            explanation += f" Repair {rule.code} may apply. {rule.problem}"
    return Message(Kind.CAUSE, (), title, explanation, f"{messages.CHECK} lists what stops the model, and the repairs.")


def _from_rule(rule: RuleEntry) -> Message:
    next_step = f"Run {CONVERT}, or enginesmith fix MODEL -o OUT.onnx, for repair {rule.code}. {rule.remedy}"
    return Message(Kind.CAUSE, tuple(rule.signatures), rule.title, rule.problem, next_step, Step.REPAIR, rule.code)


def _completed(message: Message) -> Message:
    if not message.code:
        return message
    if message.title:
        return dataclasses.replace(message, explanation=message.explanation.format_map(rule_entries()))
    rule = _from_rule(rule_entries()[message.code])
    return dataclasses.replace(rule, kind=message.kind, signatures=message.signatures, topic=message.topic)


@functools.cache
def _phrases() -> list[tuple[str, list[str], Message]]:
    """Plain phrases and not patterns, so that no line can make matching slow."""
    known = (*messages.FIRST, *map(_from_rule, rule_entries().values()), *map(_completed, messages.REST))
    split = ((phrase.lower().split(" … "), message) for message in known for phrase in message.signatures)
    return [(parts[0], parts[1:], message) for parts, message in split]
