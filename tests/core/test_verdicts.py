import numpy as np
import pytest

from core.verify.cases import Case, Cases
from core.verify.compare import FP16_LIMITS, FP32_LIMITS, QUANTISED_LIMITS
from core.verify.inputs import Sample
from core.verify.judge import judge
from core.verify.standard import Standard
from core.verify.verdict import Status

RANDOM = np.random.default_rng(0)
BOXES_AND_SCORES = np.float32(RANDOM.random((1, 500, 6)) * [640, 640, 640, 640, 1, 1])


def verdict(expected, actual, limits=FP16_LIMITS, unwritten=(), ranked=(), padded=None, also_right=None):
    standard = Standard(limits, frozenset(ranked), padded or {}, "the model")
    return judge(Cases([Case(Sample("opt", {}), expected, also_right)]), lambda inputs: (actual, unwritten), standard)


def changed(values, where, value):
    copy = values.copy()
    copy[where] = value
    return copy


def test_fp16_rounding_passes_as_fp16_but_not_as_fp32():
    rounded = {"y": BOXES_AND_SCORES * np.float32(1 + RANDOM.normal(0, 2e-3, BOXES_AND_SCORES.shape))}
    assert verdict({"y": BOXES_AND_SCORES}, rounded).status is Status.VERIFIED
    assert verdict({"y": BOXES_AND_SCORES}, rounded, FP32_LIMITS).status is Status.WRONG


@pytest.mark.parametrize(
    ("actual", "said"),
    [
        (changed(BOXES_AND_SCORES, (0, 3, 1), np.nan), "NaN in 1 of"),
        (changed(BOXES_AND_SCORES, (0, 3, 1), np.inf), "infinity"),
        (BOXES_AND_SCORES[:, 1:], "shape 1x499x6"),
        (BOXES_AND_SCORES * 0, "all zeros"),
        (changed(BOXES_AND_SCORES, (0, 7, 5), BOXES_AND_SCORES[0, 7, 5] + 0.3), "largest error"),
        (BOXES_AND_SCORES * 1.03, "typical error"),
    ],
)
def test_one_faulty_output_among_right_ones(actual, said):
    found = verdict({"good": BOXES_AND_SCORES, "bad": BOXES_AND_SCORES}, {"good": BOXES_AND_SCORES, "bad": actual})
    assert [output.status for output in found.outputs] == [Status.VERIFIED, Status.WRONG]
    assert found.status is Status.WRONG and said in found.reason


def test_outputs_that_are_missing_or_never_written():
    expected = {"a": np.ones(4, np.float32), "b": np.ones(4, np.float32)}
    found = verdict(expected, {"a": np.full(4, -2.9e-16, np.float32)}, unwritten=["a"])
    assert [output.detail for output in found.outputs] == ["was never written", "is missing"]


def test_one_wrong_class_is_wrong():
    assert verdict({"y": np.int64([3, 5])}, {"y": np.int32([3, 4])}).status is Status.WRONG


def test_detections_may_swap_near_ties_but_not_change():
    scores = changed(np.linspace(0.9, 0.1, 100, dtype=np.float32)[None], (0, 41), 0.9 - 0.8 * 40 / 99)
    expected = {
        "scores": scores,
        "boxes": np.float32(RANDOM.random((1, 100, 4))),
        "classes": np.float32(RANDOM.integers(1, 90, (1, 100))),
    }

    def status(order, **others):
        actual = {name: value[:, order] for name, value in expected.items()} | others
        return verdict(expected, actual, FP32_LIMITS, ranked=expected).status

    order = np.arange(100)
    assert status(changed(order, [40, 41], [41, 40])) is Status.VERIFIED
    assert status(changed(order, [4, 41], [41, 4])) is Status.WRONG
    assert status(order, classes=changed(expected["classes"], (0, 9), 91)) is Status.WRONG
    assert status(order, boxes=changed(expected["boxes"], (0, 9), 0.5)) is Status.WRONG


def test_padding_has_to_be_padding():
    expected = {"y": np.int64([4, 2])}
    assert verdict(expected, {"y": np.int64([4, 2, -1, -1])}, padded={"y": 0}).status is Status.VERIFIED
    assert verdict(expected, {"y": np.int64([4, 2, 7, -1])}, padded={"y": 0}).status is Status.WRONG


def test_a_quantised_model_is_allowed_its_own_noise_and_no_more():
    expected, noise, other_noise = RANDOM.normal(size=(3, 64, 64)).astype(np.float32)
    noisy, wrong = {"y": expected + 0.1 * noise}, {"y": expected + noise}
    also_right = {"y": expected + 0.1 * other_noise}
    assert verdict({"y": expected}, noisy, QUANTISED_LIMITS).status is Status.WRONG
    assert verdict({"y": expected}, noisy, QUANTISED_LIMITS, also_right=also_right).status is Status.VERIFIED
    assert verdict({"y": expected}, wrong, QUANTISED_LIMITS, also_right=also_right).status is Status.WRONG
