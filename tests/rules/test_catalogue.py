import re
from pathlib import Path

from core.folders import ROOT
from core.repair.catalogue import rule_reference
from core.repair.rule import all_rules


def test_every_rule_has_its_own_code_file_and_property_test():
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    rules = all_rules()
    assert len({rule.code for rule in rules}) == len({type(rule).__module__ for rule in rules}) == len(rules)
    assert [
        rule.code for rule in rules if not re.search(rf"@given\(choices\)\ndef test_{rule.code.lower()}_", tests)
    ] == []


def test_the_rule_reference_is_current():
    assert (ROOT / "docs" / "rules.md").read_text() == rule_reference()
