import pytest

from core.pipeline import convert
from core.settings import Precision, Settings
from core.verify.verdict import Status
from tests import models
from tests.window_driver import Driver

pytestmark = pytest.mark.gpu


def test_a_dropped_engine_is_verified_and_profiled_on_request(qtbot, tmp_path):
    model = models.save(models.convnet("1,3,16,16"), tmp_path)
    engine = convert(model, Settings(Precision.FP32, timing=False), lambda event: None).engine
    user = Driver(qtbot, patience_ms=600_000)
    user.open(engine)
    assert "Not loaded" in user.panel_text()
    user.click(user.page.verify_button)
    assert user.wait_for_job().status is Status.VERIFIED
    user.click(user.page.profile_button)
    assert user.wait_for_job().timings.median_ms > 0
    assert "Median GPU time" in user.panel_text()
