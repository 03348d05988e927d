"""The repair rules' own codes, texts and signatures, read from an index so that onnx is not needed."""

import functools
import json
from typing import NamedTuple

from core.folders import RESOURCES

INDEX_PATH = RESOURCES / "rules.json"  # written by core.repair.catalogue


class RuleEntry(NamedTuple):
    code: str
    title: str
    problem: str
    remedy: str
    operators: list[str]
    signatures: list[str]


@functools.cache
def rule_entries() -> dict[str, RuleEntry]:
    return {row[0]: RuleEntry(*row) for row in json.loads(INDEX_PATH.read_text("utf-8"))}


def rule_for_operator(name: str) -> RuleEntry | None:
    """The rule that replaces it. Logs leave out the domain, so a standard operator of that name comes first."""
    rules = [rule for rule in rule_entries().values() if rule.code[:2] not in ("SH", "TY")]
    found = (rule for spelling in (name, f"com.microsoft.{name}") for rule in rules if spelling in rule.operators)
    return next(found, None)
