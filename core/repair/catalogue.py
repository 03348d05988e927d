"""Writes the rule reference from the rules themselves: python -m core.repair.catalogue > docs/rules.md

It also refreshes the index from which logs are explained, since the window cannot import the rules.
"""

import itertools
import json

from core.logs.rule_index import INDEX_PATH, RuleEntry
from core.repair.rule import GraphRule, NodeRule, all_rules

_KINDS = {
    "CF": "Control flow",
    "DS": "Detectors and other data-dependent sizes",
    "MS": "ONNX Runtime's fused operators",
    "OP": "Operators",
    "QU": "Quantisation",
    "SH": "Shapes and structure",
    "TY": "Types",
    "VE": "Versions",
}
_INTRODUCTION = """\
# Repair rules

Generated from `core/repair/rules/` by `python -m core.repair.catalogue > docs/rules.md`.
`--skip CODE` switches a rule off. [Repairs](repairs.md) explains how rules are chosen and checked.
"""


def rule_reference() -> str:
    parts = [_INTRODUCTION]
    for kind, rules in itertools.groupby(all_rules(), lambda rule: rule.code[:2]):
        parts.append(f"## {_KINDS[kind]}\n")
        parts += [
            f"### {rule.code} {rule.title}\n\n{rule.problem} {rule.remedy}\n\n{_targets(rule)}{_signatures(rule)}\n"
            for rule in rules
        ]
    return "\n".join(parts)


def rule_index() -> str:
    entries = (
        RuleEntry(
            rule.code,
            rule.title,
            rule.problem,
            rule.remedy,
            sorted({*getattr(rule, "operators", ()), *rule.also_covers}),
            list(rule.signatures),
        )
        for rule in all_rules()
    )
    return "[\n" + ",\n".join(json.dumps(entry, ensure_ascii=False) for entry in entries) + "\n]\n"


def _signatures(rule: NodeRule | GraphRule) -> str:
    return f" In a log: {', '.join(f'`{phrase}`' for phrase in rule.signatures)}." if rule.signatures else ""


def _targets(rule: NodeRule | GraphRule) -> str:
    if isinstance(rule, GraphRule):
        return f"Applies to {rule.targets.description}."
    sentences = [
        rule.mishandled_by.description and f"Applies to {rule.mishandled_by.description}.",
        rule.rejected_by.description
        and f"Applies where the parser refuses the node: by our tables, {rule.rejected_by.description}.",
    ]
    return " ".join(filter(None, sentences))


if __name__ == "__main__":
    INDEX_PATH.write_text(rule_index(), "utf-8")
    print(rule_reference(), end="")
