"""Turns a builder failure that names no node into one that does, with a small model that shows it."""

import itertools
from pathlib import Path

import onnx

from core.child import ChildDied
from core.engine.builder import build_engine
from core.engine.client import RunnerClient
from core.engine.failures import BuilderFailure
from core.errors import ConnectionLost, Failure, Refused
from core.events import Emit, Stage, StageStarted
from core.model.interface import input_specs
from core.precision.plan import Plan
from core.preparation import Prepared
from core.repair.graph.document import Document
from core.repair.narrowing import narrow_down
from core.repair.rules.fixed_dimensions import FixedDimensions
from core.saving import save_together
from core.settings import Precision, Settings
from core.shapes.ranges import InputRange, fixed
from core.units import some_of


def locate_failure(
    failure: BuilderFailure,
    prepared: Prepared,
    runner: RunnerClient,
    settings: Settings,
    engine: Path,
    emit: Emit,
) -> Failure:
    if failure.nodes and "ForeignNode" not in failure.cause:
        return failure
    emit(StageStarted(Stage.BUILD, "finding the nodes at fault"))
    subject, repaired = prepared.subject, prepared.repaired
    precision = settings.precision if settings.precision in (Precision.FP16, Precision.BF16) else Precision.FP32
    # At one shape every tensor inside has a size, so that the model can be cut anywhere.
    at_optimum = [InputRange(item.name, fixed(item.shapes.opt), item.values) for item in repaired.ranges]
    document = Document(repaired.model, subject.workbench, repaired.target, at_optimum)
    FixedDimensions().apply(document)
    document.refresh()

    def fails(part: onnx.ModelProto) -> bool:
        ranges = {spec.name: InputRange(spec.name, fixed(spec.static_shape or ())) for spec in input_specs(part.graph)}
        try:
            build_engine(runner, subject.workbench, Plan(precision, part), [*ranges.values(), *at_optimum], settings)
        except ConnectionLost:
            raise
        except Failure as other:
            return isinstance(other, BuilderFailure) and other.gist == failure.gist
        return False

    culprit = narrow_down(document, fails)
    if culprit is None:
        return failure
    names = (f"{engine.stem}.failing{suffix}.onnx" for suffix in itertools.chain([""], itertools.count(2)))
    path = next(path for name in names if not (path := engine.with_name(name)).exists())
    save_together(subject.workbench.standalone(culprit.model, path))
    verb = "crashes on" if isinstance(failure.__cause__, ChildDied) else "cannot build"
    return Refused(
        f"{runner.toolchain.name} {verb} these nodes: {some_of(culprit.nodes, 8)}.",
        f"Change that part of the model. {path} holds it alone, to try on another TensorRT or send to NVIDIA.",
        [failure.cause, *failure.details],
        culprit.labels,
    )
