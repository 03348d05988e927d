"""Runs the rules on a document until nothing changes."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from onnx_graphsurgeon import Graph, Node

from core.repair.graph.declined import Declined, DeclinedAt, NeedsFixedShape, NeedsOpset
from core.repair.graph.document import Document
from core.repair.graph.edit import Edit
from core.repair.graph.nodes import bodies, operator, schema_of
from core.repair.graph.opsets import change_opset
from core.repair.parser import Parser
from core.repair.rule import GraphRule, NodeRule, Rule, all_rules

_MAX_ROUNDS = 30
_MALFORMED = (LookupError, ValueError, TypeError, ArithmeticError)


@dataclass(frozen=True)
class Refusal:
    """A rule that was needed for a node and could not repair it."""

    rule: Rule
    label: str
    operator: str
    reason: Declined
    is_mishandled: bool  # the parser may well take the node, and that proves nothing


@dataclass
class Outcome:
    applied: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))  # codes, to node labels
    skipped: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    interface_changes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    refusals: list[Refusal] = field(default_factory=list)
    left: list[Refusal] = field(default_factory=list)  # what the skipped rules would have repaired

    @property
    def shape_refusals(self) -> int:
        return sum(isinstance(refusal.reason, NeedsFixedShape) for refusal in self.refusals)


class Rewriter:
    def __init__(self, document: Document, parser: Parser | None, skip: Collection[str] = ()) -> None:
        self._document = document
        self._parser = parser
        self._skip = skip
        self._outcome = Outcome()
        self._changed = False
        self._graph_rules = [rule for rule in all_rules() if isinstance(rule, GraphRule)]
        self._node_rules: dict[str, list[NodeRule]] = {}

    def run(self) -> Outcome:
        document = self._document
        for _ in range(_MAX_ROUNDS):
            self._changed, self._outcome.refusals, self._outcome.left = False, [], []
            try:
                self._round()
            except NeedsOpset as need:
                change_opset(document, need.opset)
                self._changed = True
            if not self._changed:
                break
            document.remove_unused_nodes()
            document.refresh()
        return self._outcome

    def _round(self) -> None:
        for rule in self._graph_rules:
            if rule.runs_first:
                self._apply(rule)
        self._sweep(self._document.graph)
        for rule in self._graph_rules:
            if not rule.runs_first and not self._changed:
                self._apply(rule)

    def _apply(self, rule: GraphRule) -> None:
        document = self._document
        nodes = rule.find(document) if rule.targets.includes(document.target, "") else None
        if nodes is None:
            return
        labels = dict.fromkeys(map(document.label, nodes))
        if rule.code in self._skip:
            self._skipped(rule, nodes)
            return
        try:
            with self._declining():
                rule.apply(document)
        except Declined as reason:
            at_fault = [reason.node] if isinstance(reason, DeclinedAt) else nodes
            self._outcome.refusals += [self._refusal(rule, node, reason) for node in at_fault]
            return
        self._record(rule, labels)
        document.remove_unused_nodes()
        document.refresh()

    def _sweep(self, graph: Graph) -> None:
        """New nodes are looked at straight away, so that one pass settles a chain of any length."""
        pending, done = graph.nodes[::-1], []
        try:
            while pending:
                replacement = self._replacement(pending[-1])
                if replacement is None:
                    for body in bodies(pending[-1]):
                        self._sweep(body)
                    done.append(pending.pop())
                else:
                    pending[-1:] = replacement[::-1]
        finally:
            graph.nodes = done + pending[::-1]

    def _replacement(self, node: Node) -> list[Node] | None:
        label, refusals = self._document.label(node), []
        for rule in self._rules_for(operator(node)):
            e = Edit(self._document, node)
            try:
                if not self._is_needed(rule, node, e):
                    continue
                if rule.code in self._skip:
                    self._skipped(rule, [node])
                    return None
                with self._declining():
                    replacement = e.replace(node, rule.rewrite(node, e))
            except NeedsOpset:
                e.discard()
                raise
            except Declined as reason:
                e.discard()
                refusals.append(self._refusal(rule, node, reason))
            else:
                self._record(rule, {label: None})
                return replacement
        self._outcome.refusals += refusals
        return None

    def _is_needed(self, rule: NodeRule, node: Node, e: Edit) -> bool:
        document, name = self._document, operator(node)
        try:
            if not rule.matches(node, e):
                return False
        except (Declined, *_MALFORMED):  # too little is known to say that anything is wrong with it
            return False
        target = document.target
        is_too_new = (
            document.opset > target.max_opset
            and not schema_of(name, target.max_opset)
            and schema_of(name, document.opset)
        )
        if rule.mishandled_by.includes(target, name) or is_too_new:
            return True
        objection = self._parser.objection(node, document) if self._parser and rule.rejected_by.description else None
        return rule.rejected_by.includes(target, name) if objection is None else bool(objection)

    def _rules_for(self, name: str) -> Sequence[NodeRule]:
        if name not in self._node_rules:
            rules = (rule for rule in all_rules() if isinstance(rule, NodeRule))
            fitting = [rule for rule in rules if name in rule.operators or not rule.operators]
            self._node_rules[name] = sorted(fitting, key=lambda rule: -rule.priority)
        return self._node_rules[name]

    @contextlib.contextmanager
    def _declining(self) -> Iterator[None]:
        """An invalid node can trip a rule in any way, and should end as a blocker and not as a crash."""
        try:
            yield
        except NeedsOpset as need:
            if need.opset > self._document.target.max_opset:
                raise Declined(str(need)) from need
            raise
        except _MALFORMED as error:
            raise Declined(f"it is not in a form that the rule knows ({type(error).__name__}: {error})") from error

    def _refusal(self, rule: Rule, node: Node, reason: Declined) -> Refusal:
        name, target = operator(node), self._document.target
        is_mishandled = rule.mishandled_by.includes(target, name) if isinstance(rule, NodeRule) else target.lacks(name)
        return Refusal(rule, self._document.label(node), name, reason, is_mishandled)

    def _skipped(self, rule: Rule, nodes: Sequence[Node]) -> None:
        self._outcome.skipped[rule.code] |= dict.fromkeys(map(self._document.label, nodes))
        self._outcome.left += [
            self._refusal(rule, node, Declined("the repair changed the model's answers")) for node in nodes
        ]

    def _record(self, rule: Rule, labels: dict[str, None]) -> None:
        self._changed = True
        self._outcome.applied[rule.code] |= labels
        self._outcome.interface_changes[rule.code] += self._document.interface_changes
        self._document.interface_changes = []
