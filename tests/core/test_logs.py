import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.batch.jobs import log_line_of
from core.errors import Failure, Refused, UsageError
from core.events import LogLine, Note, Severity, Stage, StageStarted
from core.folders import ROOT
from core.logs import messages
from core.logs.closing import closing_line
from core.logs.excerpt import Excerpt
from core.logs.issues import Role
from core.logs.known import recognise
from core.logs.lines import looks_like_log, parse_line, read_events, read_file, read_text
from core.logs.log import Log
from core.logs.rule_index import INDEX_PATH, rule_entries
from core.logs.search import Search
from core.logs.stamps import TimedLine
from core.logs.steps import Step
from core.model.describe import index_of
from core.repair.catalogue import rule_index
from core.settings import Settings
from tests import models

SCRIPT_LOG = """\
[TensorRT] WARNING: Your ONNX model has been generated with INT64 weights, while TensorRT does not support INT64.
[TensorRT] ERROR: While parsing node number 7 [Mod -> "rest"]:
[TensorRT] ERROR: --- Begin node ---
[TensorRT] ERROR: name: "/head/Mod"
[TensorRT] ERROR: --- End node ---
[TensorRT] ERROR: builtin_op_importers.cpp:4870 In function importFallbackPluginImporter:
[8] Assertion failed: creator && "Plugin not found, are the plugin name, version, and namespace correct?"
[TensorRT] ERROR: Network must have at least one output
AttributeError: 'NoneType' object has no attribute 'serialize'
"""
BUILD_LOG = """\
[01/02/2027-23:59:50] [TRT] [I] Input filename: m.onnx
[01/02/2027-23:59:52] [TRT] [V] Original: 9 layers
[01/02/2027-23:59:55] [TRT] [V] --------------- Timing Runner: error_head (CaskConvolution)
[01/02/2027-23:59:56] [TRT] [V] Tactic: 0x1f Time: 0.1
[01/02/2027-23:59:57] [TRT] [V] Tactic: 0xa2 Time: 0.25
[01/03/2027-00:00:05] [TRT] [V] --------------- Timing Runner: tail (CaskConvolution)
[01/03/2027-00:00:06] [TRT] [I] Detected 1 inputs and 1 output network tensors.
"""


def roles(text):
    return [(issue.role, issue.message.code or issue.message.title) for issue in Log(read_text(text)).issues.ranked()]


@pytest.mark.parametrize(
    ("line", "severity", "time"),
    [
        ("[01/02/2027-00:01:05] [TRT] [W] words", Severity.WARNING, 65),
        ("[00/17/2020-00:01:05] [E] [TRT] words", Severity.ERROR, 65),
        ("[2021-03-12 00:01:05   ERROR] words", Severity.ERROR, 65),
        ("[TensorRT] INTERNAL ERROR: words", Severity.ERROR, None),
        ("\x1b[1;31mERROR: [TRT]: words\x1b[0m\r", Severity.ERROR, None),
        ("0:01:05.5 4242 0x55aa \x1b[33;01mWARN   \x1b[00m      words", Severity.WARNING, 65.5),
        ("2027-01-02 00:01:05,250 - ERROR - words", Severity.ERROR, 65.25),
        ("> [TRT]    words", None, None),
        ("words", None, None),
    ],
)
def test_prefixes(line, severity, time):
    assert parse_line(line)[:3] == (severity, "words", time)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[8] No importer registered for op: IsInf", "OP05"),
        ("No importer registered for op: ATen", "no ATen"),
        ("No importer registered for op: Cos", "no Cos"),
        ("Plugin not found", "lacks one"),
        ("Assertion failed: inputs.at(1).is_weights()", "SH03"),
        ("This version of TensorRT requires input K to be... must be an initializer", "SH03"),
        ("Unsupported ONNX data type: UINT8 (2)", "TY02"),
        ("Assertion failed: legalUINT8", "TY02"),
        ("Attribute reduction is not supported", "OP20"),
        ("This version of TensorRT only supports constant 0 padding!", "OP26"),
        ("Version tag does not match", "another TensorRT"),
        ("The engine plan file is not compatible with this version", "another TensorRT"),
        ("getPluginCreator could not find plugin NonZero version 1", "DS01"),
        ("Layer nms has no runners that implement it", "DS01"),
        ("zeroPt must be all zeros", "QU01"),
        ("only activation types allowed as input to this layer", "QU01"),
        ("Network must have at least one output", "no outputs"),
        ("no optimization profile has been defined", "optimization profile"),
        ("Killed", "killed"),
        ("run.sh: line 3:  9120 Killed                  trtexec", "killed"),
        ("Device memory is insufficient", "Memory ran out"),
        ("Could not find any implementation for node conv1.", "No kernel"),
        ("checkCol2Im: false", "OP14"),
        ("TensorRT only supports asymmetric resize", "OP11"),
        ("Antialiasing is not supported", "OP11"),
        ("IIfConditionalOutputLayer inputs must have the same shape", "CF01"),
        ("[E] NaN Detected | One or more NaNs were encountered", "wrong"),
        ("could not find plugin: DynamicQuantizeLinear version: 1", "QU03"),
        ("Message type “onnx.ModelProto” has no field named “version”.", "Git LFS"),
        ("Failed to parse the ONNX model", "whole ONNX"),
        ("inputs to IRecurrenceLayer have different dimensions", "CF04"),
        ("WARNING: has a newer ir_version\n[5] Assertion failed: tensors.count(input_name)", "VE02"),
        ("[5] Assertion failed: tensors.count(input_name)", "does not have"),
        ("Unsupported ONNX data type: INT64 (7)", "TY03"),
        ("checkSequenceEmpty: false", "CF05"),
        ("could not find plugin: EmbedLayerNormalization version: 1", "MS04"),
        ("reshape would change volume", "SH02"),
        ("K exceeds the maximum value allowed (3840)", "OP24"),
        ("INetworkDefinition::addGridSample: Error Code 3", "OP12"),
        ("Failed to open file: weights.bin", "weights"),
        ("Failed to import initializer", "weights"),
        ("Nodes in a graph must be topologically sorted", "SH06"),
        ("[TensorRT] ERROR: Unused Input: x", "SH05"),
        ("Unsupported ONNX data type: DOUBLE (11)", "TY01"),
        ("Found unsupported datatype (8)", "data type"),
        ("ERROR: UffParser: Validator error: up: Unsupported operation _Resize", "UFF"),
        ("ERROR: condition: isValidDims(dims, hasImplicitBatchDimension())", "dimensions"),
        ("[E] That flag is deprecated and unsupported", "That flag"),
        ("[E] Something that nobody has seen\n[E] Engine set up failed", "nobody has seen"),
        ("[W] Skipping tactic 3 due to insufficient memory\n[E] Engine set up failed", "not tried"),
    ],
)
def test_each_signature_gives_its_cause_and_a_next_step(text, expected):
    root, *_ = Log(read_text(text)).issues.ranked()
    assert root.role is Role.ROOT and root.explanation and root.next_step
    assert expected in f"{root.message.code} {root.message.title}"


def test_the_rule_index_is_current_and_no_signature_is_hidden_by_another():
    assert INDEX_PATH.read_text("utf-8") == rule_index()
    for rule in rule_entries().values():
        for phrase in rule.signatures:
            message = recognise(phrase)
            assert (message.code, message.explanation) == (rule.code, rule.problem)


@pytest.mark.parametrize(
    "saved",
    [
        SCRIPT_LOG,
        "\ufeff" + SCRIPT_LOG.replace("\n", "\r\n"),
        SCRIPT_LOG.replace('"rest"', "“rest”").replace('"/head/Mod"', "“/head/Mod”").replace("'", "’"),
        "".join(f"\x1b[31m{line}\x1b[0m\n\n" for line in SCRIPT_LOG.splitlines()),
    ],
)
def test_the_cause_comes_first_however_the_log_was_saved(saved, tmp_path):
    (path := tmp_path / "sortie é.TXT").write_bytes(saved.encode())
    assert looks_like_log(path)
    issues = Log(read_file(path)).issues.ranked()
    assert [issue.role for issue in issues] == [Role.ROOT, Role.CONSEQUENCE, Role.CONSEQUENCE, Role.HARMLESS]
    assert (issues[0].message.code, issues[0].nodes) == ("OP04", ["/head/Mod"])
    assert rule_entries()["OP04"].remedy in issues[0].next_step


def test_errors_that_the_run_got_past_are_not_its_cause():
    stale = "ERROR: [TRT]: Version tag does not match\nINFO: Trying to create engine from model files\n"
    assert [role for role, _ in roles(stale)] == [Role.RECOVERED]
    assert roles(stale + "ERROR: [TRT]: zeroPt must be all zeros")[0] == (Role.ROOT, "QU01")


def test_a_newer_ir_version_is_harmless_where_something_else_failed():
    assert roles("WARNING: newer ir_version\n[E] reshape would change volume") == [
        (Role.ROOT, "SH02"),
        (Role.HARMLESS, "VE02"),
    ]


def test_stages_and_layers_are_timed_across_midnight():
    log = Log(read_text(BUILD_LOG))
    assert not log.issues.ranked()
    assert [span.seconds for span in log.timeline.stages] == [2, 3, 11]
    assert log.timeline.slowest_layers == [("error_head", 10), ("tail", 1)]


def test_our_own_log_excuses_probes_and_reads_the_same_once_saved():
    events = [
        TimedLine(Severity.INFO, "Checking and repairing (TensorRT 8.5)…", 100),
        TimedLine(Severity.ERROR, "Plugin not found", 101),
        TimedLine(Severity.INFO, "Building the engine (FP16)…", 103.5),
    ]
    assert Log(read_events(events, 104)).issues.root is None
    live = Log(read_events([*events, closing_line(Refused("The disk is full.", "Free some space."))], 110))
    for log in (live, Log(read_text(live.written.decode()))):
        root, probe = log.issues.ranked()
        assert (root.message.title, root.next_step, probe.role) == ("The disk is full.", "Free some space.", "harmless")
        assert [span.seconds for span in log.timeline.stages] == [3.5, 6.5]


def test_steps_change_only_what_they_name():
    assert Step.REPAIR.applied_to(Settings(repair=False, skip=("OP04", "TY01")), "OP04") == Settings(skip=("TY01",))
    assert Step.MORE_WORKSPACE.applied_to(Settings(workspace_mib=16)) == Settings(workspace_mib=64)
    assert Step.SHAPES.applied_to(Settings()) is None


def shown(log, *arguments):
    excerpt = Excerpt(log, Severity.VERBOSE, *arguments)
    while not excerpt.is_complete:
        excerpt.advance()
    return [list(section.run(run)) for section in excerpt.sections for run in range(len(section.runs))]


def test_repeats_collapse_and_searches_match():
    log = Log(read_text(BUILD_LOG))
    assert shown(log) == [[0], [1], [2], [3, 4], [5], [6]]
    assert shown(log, Search(r"(?i)^tactic.*\.\d\d$", True)) == [[4]]
    assert shown(log, Search("TAIL (")) == [[5]]
    assert shown(log, Search('"error"')) == []


@pytest.mark.parametrize("pattern", ["(a+)+$", "(a|aa)*c", ".*.*.*.*c", "(", "a{99999999999}", "a" * 501])
def test_a_bad_or_runaway_pattern_is_refused(pattern):
    with pytest.raises(UsageError):
        shown(Log(read_events([LogLine(Severity.INFO, "a" * 3000 + "!")], 1)), Search(pattern, True))


PIECES = [
    *(phrase for message in (*messages.FIRST, *messages.REST) for phrase in message.signatures),
    *SCRIPT_LOG.splitlines(keepends=True),
    *BUILD_LOG.splitlines(keepends=True),
    *("\n", "\r", "\x1b[", "[E] ", "[W] ", "99:99:99", "{x}", "Saving…\n", "Next step: ", "\ud800", "Parsing node: "),
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=8), max_size=30).map("".join))
def test_any_text_is_read_or_refused(text):
    try:
        log = Log(read_text(text))
    except Failure:
        return
    issues = log.issues.ranked()
    assert sum(issue.role is Role.ROOT for issue in issues) == (log.issues.root is not None)
    assert all(issue.overview()["title"] for issue in issues)
    assert [line for run in shown(log) for line in run] == [n for n in range(len(log)) if log.severities[n] <= 3]
    assert all(span.seconds >= 0 for span in log.timeline.spans)


def test_explain(command, tmp_path):
    assert command("explain", "-", input=SCRIPT_LOG)["root_cause"]["rule"] == "OP04"
    (path := tmp_path / "good.log").write_text(BUILD_LOG)
    assert command("explain", path)["root_cause"] is None
    for content, complaint in ((b"", "empty"), (SCRIPT_LOG.encode("utf-16"), "UTF-8")):
        path.write_bytes(content)
        assert complaint in command("explain", path)["error"]["cause"]
    assert command("explain", tmp_path)["exit_code"] == 1


def test_explaining_needs_no_onnx():
    script = "import sys, core.logs.known as k, core.logs.log; k.recognise('x'); sys.exit('onnx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0


def test_our_own_warning_is_not_excused_as_a_probe():
    events = StageStarted(Stage.REPAIR), Note("This build is unlikely to fit in memory.", important=True)
    log = Log(read_events(list(map(log_line_of, events)), 0))
    assert [issue.role for issue in log.issues.ranked()] == ["warning"]


def test_a_node_with_no_name_is_linked_both_ways():
    model = models.make_model("net (float[4] x) => (float[4] y) { t1 = Relu(x)\n y = Neg(t1) }")
    for node in model.graph.node:
        node.name = ""
    lines = ["Timing Runner: node_of_t1 + PWN(node_of_y) (PointWise)", "node_of_t12"]
    assert [(lines[0][a:b], label) for a, b, label in index_of(model).named_in(lines[0])] == [
        ("node_of_t1", "t1"),
        ("node_of_y", "y"),
    ]
    assert Search('"t1"').among([0, 1], lines.__getitem__)[0] == [0]
