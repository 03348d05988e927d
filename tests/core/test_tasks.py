"""Each task passes honest rounding, and catches planted faults, in FP16 and in INT8."""

import numpy as np
import pytest

from core.cache import PICTURES
from core.errors import UsageError
from core.samples.pictures import PicturePort
from core.samples.recipe import Recipe
from core.settings import Precision, Task
from core.verify.cases import Case, Cases
from core.verify.inputs import Sample
from core.verify.judge import judge
from core.verify.standard import Standard, limits_for
from core.verify.tasks.recognise import recognise
from core.verify.verdict import Status
from tests import models

PORT = PicturePort("image", (1, 3, 64, 64), "float32", False)
NOISE = {Precision.FP16: 0.001, Precision.INT8: 0.015}
SAMPLES = 8


def classes(random):
    logits = random.normal(0, 2, (1, 20))
    logits[0, random.integers(3)] = 12
    return {"logits": logits}


def masks(random):
    logits = random.normal(0, 0.3, (1, 4, 64, 64)) + np.reshape([4, 0, 0, 0], (4, 1, 1))
    for kind in (1, 2, 3):
        left = 20 * kind - 18 + random.integers(4)
        logits[0, kind, 10:40, left : left + 14] = 9
    return {"logits": logits}


def probability_mask(random):
    return {"map": 1 / (1 + np.exp(4 - masks(random)["logits"][:, 1:2]))}


def embeddings(random):
    return {"embedding": random.normal(0, 1, (1, 64))}


def raw_head(random):
    head = np.concatenate([random.uniform(8, 56, (2, 100)), random.uniform(8, 16, (2, 100)), np.full((3, 100), 0.01)])
    head[:4, :2], head[4, 0], head[5, 1] = [[16, 48], [20, 40], [14, 14], [12, 12]], 0.9, 0.8
    return {"output0": head[None]}


def box_table(random):
    corners = np.array([[5, 8, 25, 30], [35, 30, 60, 55], *[[0] * 4] * 8]) * random.uniform(0.9, 1)
    scores, kinds = np.array([[0.9, 0.8, *[0] * 8]]), np.int32([[1, 2, *[0] * 8]])
    return {"boxes": corners[None], "scores": scores, "classes": kinds, "num_detections": np.int32([2])}


KINDS = {
    classes: Task.CLASSIFY,
    masks: Task.SEGMENT,
    probability_mask: Task.SEGMENT,
    embeddings: Task.EMBED,
    raw_head: Task.DETECT,
    box_table: Task.DETECT,
}


def first(outputs):
    return next(iter(outputs.values()))


def swap_channels(outputs):
    values = first(outputs)
    if "boxes" in outputs:
        values[:] = values[..., [1, 0, 3, 2]]
    elif "map" in outputs:
        values[:] = values.swapaxes(2, 3).copy()
    elif "embedding" in outputs:
        values[:] = np.roll(values, 32, 1)
    else:
        values[:, :3] = values[:, 2::-1].copy()


def zero_one_output(outputs):
    first(outputs)[:] = 0


def scale_badly(outputs):
    first(outputs)[:] *= 1.25


def shift_one_answer(outputs):
    values = first(outputs)
    if "boxes" in outputs:
        values[0, 0, ::2] += 7
    elif "output0" in outputs:
        values[0, 0, 0] += 5
    else:
        values[:] = np.roll(values, 5, -1)


def change_one_class(outputs):
    values = first(outputs)
    if "classes" in outputs:
        outputs["classes"][0, 0] = 7
    elif "output0" in outputs:
        values[0, 4:, 0] = [0.01, 0.01, 0.9]
    elif "map" in outputs:
        values[:] = 1 - values
    elif values.ndim == 4:
        values[:, 1:3] = values[:, 2:0:-1].copy()
    else:
        values[0, 10] = values.max() + 3 if "logits" in outputs else -12 * np.sign(values[0, 10])


def verdict(make, precision, fault=None, faulty=range(SAMPLES), budget=None, draws=False):
    random = np.random.default_rng(1)
    cases, answers = [], []
    for index in range(SAMPLES):
        expected = {name: np.float32(v) if v.dtype.kind == "f" else v for name, v in make(random).items()}
        actual = {
            name: np.float32(v * (1 + random.normal(0, NOISE[precision], v.shape))) if v.dtype.kind == "f" else v.copy()
            for name, v in expected.items()
        }
        if fault and index in faulty:
            fault(actual)
        cases.append(Case(Sample("opt", {"image": np.float32(random.random(PORT.shape))}, (f"{index}.png",)), expected))
        answers.append((actual, ()))
    reading = recognise(cases[0].expected, PORT, None)
    assert reading.task is KINDS.get(make, Task.CLASSIFY)
    limits = limits_for(models.convnet(), precision, budget, by_answers=True)
    pictures = ("image", Recipe(channels_last=False)) if draws else None
    standard = Standard(limits, frozenset(), {}, "the model", reading, True, pictures)
    return judge(Cases(cases), lambda inputs: answers.pop(0), standard)


@pytest.mark.parametrize("precision", NOISE)
@pytest.mark.parametrize("make", KINDS)
def test_rounding_raises_no_alarm(make, precision):
    found = verdict(make, precision)
    assert found.status is Status.VERIFIED and found.agreement and found.changed == 0


@pytest.mark.parametrize("precision", NOISE)
@pytest.mark.parametrize("make", KINDS)
@pytest.mark.parametrize("fault", [swap_channels, zero_one_output, scale_badly])
def test_a_fault_in_every_sample_is_caught(make, precision, fault):
    assert verdict(make, precision, fault).status is Status.WRONG


@pytest.mark.parametrize("precision", NOISE)
@pytest.mark.parametrize("make", KINDS)
@pytest.mark.parametrize("fault", [shift_one_answer, change_one_class, zero_one_output])
def test_a_fault_in_one_sample_is_caught(make, precision, fault):
    assert verdict(make, precision, fault, faulty=[5]).status is Status.WRONG


@pytest.mark.parametrize("make", [classes, masks, raw_head, box_table])
def test_the_worst_sample_is_named_and_drawn(make):
    found = verdict(make, Precision.FP16, change_one_class, faulty=[5], draws=True)
    assert found.worst_sample == "5.png"
    assert PICTURES.read(found.picture).startswith(b"\xff\xd8")


def test_a_budget_decides_how_many_answers_may_change():
    statuses = [verdict(box_table, Precision.INT8, change_one_class, [5], budget).status for budget in (0.05, 0.07)]
    assert statuses == [Status.WRONG, Status.VERIFIED]


def test_a_near_tie_may_go_either_way():
    def tie(outputs):
        outputs["logits"][0, 10] = 12.02

    def tied_classes(random):
        outputs = classes(random)
        outputs["logits"][0, 10] = 11.97
        return outputs

    found = verdict(tied_classes, Precision.FP16, tie, faulty=[2])
    assert found.status is Status.VERIFIED and "near ties" in found.agreement


def test_outputs_that_only_look_like_a_task_are_compared_as_values():
    random = np.random.default_rng(0)
    for shape in [(1, 3, 64, 64), (1, 32, 4, 4), (1, 1)]:
        assert recognise({"y": np.float32(random.normal(size=shape))}, PORT, None) is None
    assert recognise({"y": np.float32(random.normal(size=(1, 10)))}, None, None) is None


def test_the_task_can_be_overridden_where_an_output_fits():
    outputs = {"y": np.float32(np.random.default_rng(0).normal(size=(1, 10)))}
    assert recognise(outputs, PORT, Task.EMBED).task is Task.EMBED
    assert recognise(outputs, PORT, Task.VALUES) is None
    with pytest.raises(UsageError, match="No output fits"):
        recognise(outputs, PORT, Task.DETECT)


def test_outputs_beside_the_boxes_follow_their_rows():
    expected = {name: value[:, :2] for name, value in box_table(np.random.default_rng(0)).items() if value.ndim > 1}
    expected |= {"scores": np.array([[0.9, 0.899]]), "anchors": np.array([[17.0, 940.0]])}
    swapped = {name: value[:, ::-1] for name, value in expected.items()}
    limits = limits_for(models.convnet(), Precision.FP16, None, by_answers=True)
    standard = Standard(limits, frozenset(expected), {}, "the model", recognise(expected, PORT, None), True)

    def status(actual):
        return judge(Cases([Case(Sample("opt", {}), expected)]), lambda inputs: (actual, ()), standard).status

    assert status(swapped) is Status.VERIFIED
    assert status(swapped | {"anchors": expected["anchors"]}) is Status.WRONG
