"""Checks a rule on a tiny model: that it fires, that the result is valid and fits the target, and that nothing moves."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

from core.model.interface import input_specs
from core.model.workbench import Workbench
from core.repair.blockers import find_blockers
from core.repair.graph.document import Document
from core.repair.rewriter import Rewriter
from core.repair.targets import find_target

onnxruntime.set_default_logger_severity(4)


class Choices:
    """Short names for drawing from a seeded generator."""

    def __init__(self, random):
        self._random = random

    def one(self, *options):
        return self._random.choice(options)

    def int(self, low, high):
        return self._random.randint(low, high)

    def ints(self, count, low, high):
        return [self.int(low, high) for _ in range(count)]


choices = st.randoms(use_true_random=True).map(Choices)


def dims(*sizes):
    return ",".join(map(str, sizes))


def random_inputs(model, size=3, seed=0):
    random, inputs = np.random.default_rng(seed), {}
    for spec in input_specs(model.graph):
        shape = [dim if isinstance(dim, int) else size for dim in spec.dims]
        if spec.dtype.startswith("float"):
            values = random.uniform(-2, 2, shape)
        else:
            values = random.integers(0, 2 if spec.dtype == "bool" else min(np.iinfo(spec.dtype).max, 60_000), shape)
        inputs[spec.name] = np.asarray(values, spec.dtype)
    return inputs


def run(model, inputs):
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    copy.ir_version = min(model.ir_version, 10)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(copy.SerializeToString(), options)
    return session.run(None, {spec.name: inputs[spec.name].astype(spec.dtype) for spec in input_specs(model.graph)})


def interpret(model, inputs):
    return ReferenceEvaluator(model).run(None, inputs)


def repair(model, target, ranges=()):
    """The repaired model, what the rules did, what still blocks it, and the document."""
    with tempfile.TemporaryDirectory() as folder:
        workbench = Workbench(Path(folder))
        document = Document(model, workbench, find_target(target), ranges)
        outcome = Rewriter(document, None).run()
        exported = document.export()
        blockers = find_blockers(document, outcome.refusals, None, exported)
        (data,) = workbench.standalone(exported, Path(folder) / "model.onnx").values()
    return onnx.ModelProto.FromString(data), outcome, blockers, document


def check(model, target, code, inputs=None, reference=run, atol=2e-5, ranges=()):
    """Returns the repaired model. `inputs` replaces some of the random ones."""
    repaired, outcome, blockers, document = repair(model, target, ranges)
    assert code in outcome.applied, [str(refusal.reason) for refusal in outcome.refusals]
    assert not blockers
    onnx.checker.check_model(repaired, full_check=True)
    assert [port.name for port in repaired.graph.output] == [port.name for port in model.graph.output]
    assert not repair(repaired, target, ranges)[1].applied, "a second pass finds more to do"
    for size in (1, 3):
        feeds = random_inputs(repaired if ranges else model, size, seed=size) | (inputs or {})
        for port, expected, actual in zip(
            model.graph.output, reference(model, feeds), run(repaired, feeds), strict=True
        ):
            if (axis := document.padded_outputs.get(port.name)) is not None:
                actual, padding = np.split(actual, [expected.shape[axis]], axis)
                assert np.isin(padding, (0, -1)).all()
            assert actual.shape == expected.shape
            np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), rtol=2e-5, atol=atol)
    return repaired


def refusal(model, target):
    """Everything that the user is told about why the model is blocked."""
    blockers = repair(model, target)[2]
    assert blockers
    return " ".join(f"{blocker.problem} {blocker.next_step}" for blocker in blockers)


def operators(model):
    return [node.op_type for node in model.graph.node]
