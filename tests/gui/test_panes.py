import pickle

import pytest
from onnx import TensorProto, helper
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QMenu, QPushButton, QWidget

from core.events import LogLine, Severity
from core.logs.lines import read_file
from core.model.describe import describe_model, tensor_types
from core.model.drawing import Look
from core.preparation import prepare
from core.repair.drawings import draw_repairs
from core.settings import Settings
from core.subject import open_with_runner
from gui.context import Context
from gui.graph_view import ComparisonDialog
from gui.log_pane import LogPane
from gui.model_pane import ModelPane
from gui.pages.log_page import LogPage
from gui.theme import apply_theme
from tests import models
from tests.window_driver import text_of

FAILED = [
    LogLine(Severity.INFO, "Building the engine (FP16)…"),
    *(LogLine(Severity.INFO, f"Tactic: {number}") for number in range(5)),
    LogLine(Severity.WARNING, "One or more weights outside the range of INT32 was clamped"),
    LogLine(Severity.ERROR, "Could not find any implementation for node /stem/Relu."),
    LogLine(Severity.ERROR, "Engine set up failed"),
]


@pytest.fixture
def show(qtbot):
    apply_theme(False)

    def show(widget, width=860):
        qtbot.addWidget(widget)
        widget.resize(width, 600)
        widget.show()
        return widget

    return show


@pytest.fixture
def outline(tmp_path):
    return describe_model(models.convnet(), (models.save(models.convnet(), tmp_path),))


@pytest.fixture
def log(show, qtbot):
    pane = show(LogPane())
    pane.append(FAILED)
    qtbot.waitUntil(lambda: pane.root_cause.isVisible())
    return pane


def press(parent, text):
    next(b for b in parent.findChildren(QPushButton) if b.text() == text and b.isVisibleTo(parent)).click()


def remarks(pane):
    return [pane.model.remark(row) for row in range(1, pane.model.rowCount())]


def test_the_cause_is_pinned_and_lines_are_labelled_collapsed_and_folded(log, qtbot):
    assert log.root_cause.text() == "No kernel fits a layer"
    assert remarks(log) == ["×5", "harmless", "root cause", "consequence"]
    log.view.toggle(1)
    assert log.model.rowCount() == 9
    qtbot.mouseClick(log.view.viewport(), Qt.LeftButton, pos=QPoint(20, 5))
    assert log.model.marks() == bytes([Severity.ERROR])
    visited = []
    for _ in range(3):
        log.next_problem()
        visited.append(log.view.currentIndex().data())
    assert visited == [FAILED[-2].text, FAILED[-1].text, FAILED[-2].text]


def test_saving_from_the_menu_keeps_every_line_with_its_time(log, qtbot, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "a.log"), ""))
    with qtbot.waitSignal(log.announced):
        next(action for action in log.findChild(QMenu).actions() if action.text() == "Save…").trigger()
    saved = list(read_file(tmp_path / "a.log"))
    assert [(line.severity, line.text) for line in saved] == [(line.severity, line.text) for line in FAILED]
    assert all(line.time is not None for line in saved)


def test_a_next_step_changes_the_settings(log, qtbot):
    log.offer_steps(Settings(workspace_mib=16))
    qtbot.wait(10)
    with qtbot.waitSignal(log.settings_changed) as asked:
        press(log, "Raise the workspace")
    assert asked.args == [Settings(workspace_mib=64)]


def test_names_link_to_the_tree_and_back(log, show, outline, qtbot):
    tree = show(ModelPane())
    tree.show_outline(outline)
    log.link_to(outline)
    log.node_clicked.connect(tree.reveal)
    tree.log_requested.connect(log.show_node)
    ((area, _, _),) = log.view.links(3)
    qtbot.mouseClick(log.view.viewport(), Qt.LeftButton, pos=area.center())
    assert tree.details.toPlainText().startswith("/stem/Relu")
    choose(tree, "Find in the log")
    qtbot.waitUntil(lambda: remarks(log) == ["root cause"])


def test_a_runaway_pattern_is_refused_and_the_next_one_works(log, qtbot):
    log.regex.setChecked(True)
    log.search.setText("(.*)*(.*)*!")
    qtbot.waitUntil(lambda: "takes too long" in text_of(log))
    log.search.setText("^tactic: [12]")
    qtbot.waitUntil(lambda: remarks(log) == ["×2"])
    assert "takes too long" not in text_of(log)


def test_a_log_from_elsewhere_is_explained_as_text(show, qtbot, tmp_path):
    context = Context(owner := QWidget())
    qtbot.addWidget(owner)
    for source, expected in (
        ("\x1b[31m[E] Unused Input: <b>x</b>\x1b[0m\r\n", "At <b>x</b>."),
        ("[10:00:00] [I] Engine built in 3 sec.", "No error in 1 line"),
        (tmp_path / "gone.log", "cannot be read"),
    ):
        page = show(LogPage(context, source))
        page.load()
        qtbot.waitUntil(lambda page=page: not page.is_reading)
        assert expected in text_of(page)


def choose(pane, text):
    pane.node_button.click()
    menu = next(menu for menu in pane.findChildren(QMenu) if menu.isVisible())
    next(action for action in menu.actions() if action.text() == text).trigger()
    menu.close()


def test_the_graph_has_shapes_pans_zooms_and_selects(show, outline, qtbot):
    pane = show(ModelPane())
    pane.show_outline(outline)
    pane.reveal(["/stem/Relu"])
    graph = pane.graph
    assert all("float32" in edge.type_text for edge in graph.drawing.edges)
    conv, relu = (next(box for box in graph.drawing.boxes if box.title == name) for name in ("Conv", "Relu"))
    assert relu.look is Look.FOCUS and conv.row < relu.row
    before = graph.position_of(conv)
    qtbot.mousePress(graph, Qt.LeftButton, pos=QPoint(10, 10))
    qtbot.mouseMove(graph, QPoint(50, 30))
    qtbot.mouseRelease(graph, Qt.LeftButton, pos=QPoint(50, 30))
    at = graph.position_of(conv)
    assert at == before + QPoint(40, 20)
    turn = QWheelEvent(
        QPointF(at), QPointF(at), QPoint(), QPoint(0, 240), Qt.NoButton, Qt.NoModifier, Qt.NoScrollPhase, False
    )
    QApplication.sendEvent(graph, turn)
    assert graph.zoom > 1.3 and (graph.position_of(conv) - at).manhattanLength() <= 2
    qtbot.mouseClick(graph, Qt.LeftButton, pos=at)
    assert pane.details.toPlainText().startswith(conv.label)


def test_a_cut_is_collected_asked_for_and_undone(show, outline):
    pane, asked = show(ModelPane()), []
    pane.show_outline(outline)
    pane.cut_requested.connect(lambda *cut: asked.append(cut))
    pane.reveal(["/stem/Relu"])
    node = outline.index.by_label["/stem/Relu"]
    choose(pane, "End the model after this node")
    choose(pane, "Start the model before this node")
    assert not asked
    press(pane, "Cut the model")
    press(pane, "Use the whole model")
    assert asked == [(node.inputs, node.outputs), ((), ())]
    assert not pane.cut_bar.isVisible()


def test_a_repair_is_shown_before_and_after(show, tmp_path):
    path = models.save(models.single("Mish", ["float[1,4]"], opset=18), tmp_path)
    with open_with_runner(path, settings := Settings(target="8.5"), lambda event: None) as (subject, runner):
        drawn = draw_repairs(subject.model, prepare(subject, settings, runner, lambda event: None).repaired)
    pane = show(ModelPane())
    pane.learn(pickle.loads(pickle.dumps(drawn)))
    pane.compare("OP01")
    dialog = pane.findChild(ComparisonDialog)
    changed = [[b.title for b in side.drawing.boxes if b.look is Look.FOCUS] for side in (dialog.before, dialog.after)]
    assert changed == [["Mish"], ["Softplus", "Tanh", "Mul"]]
    assert {edge.type_text for edge in dialog.after.drawing.edges} == {"float32 1x4"}
    dialog.close()


def test_a_large_model_crosses_processes_and_any_node_is_found(show, tmp_path):
    nodes = [helper.make_node("Neg", [f"t{i}"], [f"t{i + 1}"], f"/b{i // 100}/n{i}") for i in range(6000)]
    first, last = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, [3])] for name in ("t0", "t6000"))
    model = helper.make_model(helper.make_graph(nodes, "chain", first, last))
    made = describe_model(model, (models.save(model, tmp_path),), with_types=False)
    received = pickle.loads(pickle.dumps(made))
    assert received == made
    pane = show(ModelPane())
    pane.show_outline(received)
    pane.reveal(["/b59/n5990"])
    pane.learn(tensor_types(model))
    assert "t5991  float32 3" in pane.details.toPlainText()
