from core.board.readings import Reading
from gui.board_view import BoardView
from gui.theme import apply_theme


def test_charts_appear_with_their_sensors_and_keep_the_peaks_of_a_long_build(qtbot, toolchain):
    apply_theme(False)
    qtbot.addWidget(view := BoardView(toolchain))
    view.show()
    charts = (view.memory, view.load, view.temperature, view.power)
    assert view.facts.text().endswith("free") and not any(chart.isVisible() for chart in charts)
    for step in range(2000):
        view.add(Reading(500 + step / 4, 1 << 30, 4 << 30, celsius=41.4, watts=20 if step == 77 else 5))
    assert [chart.text for chart in charts if chart.isVisible()] == ["1.0 GiB", "41 °C", "5.0 W"]
    assert 100 < len(view.power.points) <= 240 and "20.0 W in 8 min 20 s" in view.power.toolTip()
    before = view.grab().toImage()
    view.add(Reading(1001, 4 << 30, 4 << 30))
    assert view.grab().toImage() != before
