"""The messages that no repair rule explains. The first that matches a line counts."""

from dataclasses import dataclass
from enum import Enum, auto

from core.events import Stage
from core.logs.steps import Step
from core.logs.wording import FREE_MEMORY, NO_IMPORTER, OUT_OF_MEMORY


class Kind(Enum):
    CAUSE = auto()
    VAGUE = auto()  # a cause only if the log holds no better one
    CONSEQUENCE = auto()
    CONTEXT = auto()  # says where, and not what
    SUSPECT = auto()  # a warning that matters only if the run fails on the same topic
    WARNING = auto()
    HARMLESS = auto()
    RECOVERY = auto()  # the run went on, so the errors before this did not stop it


@dataclass(frozen=True)
class Message:
    kind: Kind
    signatures: tuple[str, ...]  # phrases; " … " stands for any text, and ^ and $ for the ends of the line
    title: str = ""  # where empty, the line speaks for itself
    explanation: str = ""  # with a code, it can quote rules, as in {TY01.problem}
    next_step: str = ""
    step: Step | None = None
    code: str = ""  # a repair rule, whose texts fill in those that are left empty
    topic: str = ""
    follows_suspect: bool = False  # it matches only after a suspect on its topic


CONVERT = "enginesmith convert MODEL"
CHECK = "enginesmith check MODEL"
FIND_THE_CAUSE = (
    f"The cause is not in this log. Print each parser.get_error(i) when parse() returns False, or run {CHECK}."
)
STOPPED, NEXT_STEP, FINISHED = "Stopped: ", "Next step: ", "Finished."  # how Enginesmith's own logs end
TAKE_NOTE = "Take note: "  # before a warning of Enginesmith's own
_LESS_MEMORY = f"{FREE_MEMORY} --workspace MIB sets the workspace. On a Jetson, adding swap helps too."
_DANGLING = ("tensors.count(input_name)", "tensors().count(inputName)", "Node input was not registered")

OWN_FAILURE = Message(Kind.VAGUE, (f"^{STOPPED}", "The cause is in the model.", "the limit is TensorRT's."))
MISSING_OPERATOR = Message(
    Kind.CAUSE, (*NO_IMPORTER, "UNSUPPORTED_NODE: false$", "^check … : false$", "^false$", "] false$")
)
PROBE = Message(
    Kind.HARMLESS,
    (),
    "The parser was asked what it takes",
    "Enginesmith tries nodes on the parser to learn which repairs are needed. The findings show what came of it.",
)

# These come before the rules' signatures, and the rest after them.
FIRST = (
    OWN_FAILURE,
    Message(
        Kind.HARMLESS,
        ("Attempting to import as plugin",),
        "TensorRT looks for a plugin",
        "It has no such operator built in. That matters only if it then finds no plugin.",
    ),
    Message(
        Kind.SUSPECT,
        ("Skipping tactic", "insufficient to use tactic", "Some tactics do not have sufficient workspace"),
        "Some kernels were not tried",
        "They needed more memory than there was, or failed. TensorRT uses others, which may be slower.",
        "If the build fails or the engine is slow, free some memory or raise the workspace (--workspace MIB).",
        Step.MORE_WORKSPACE,
        topic="memory",
    ),
)
REST = (
    MISSING_OPERATOR,
    Message(
        Kind.CAUSE,
        ("Unused Input",),
        "No layer reads an input",
        "Either the model really never uses it, or it is read only inside a loop that this parser did not take. "
        "{CF02.problem}",
        f"Run {CONVERT}, or enginesmith fix MODEL --target VERSION -o OUT.onnx. Repair SH05 removes an unused "
        "input, and CF02 such a loop.",
        Step.REPAIR,
        "SH05",
    ),
    Message(
        Kind.CAUSE,
        ("Unsupported operation _", "UffParser: ", "UFFParser: "),
        "The UFF parser cannot read this model",
        "UFF covers few TensorFlow operators (no nearest-neighbour resize, for one), and TensorRT has dropped it.",
        "Go through ONNX instead: give the frozen graph or SavedModel to enginesmith convert MODEL.pb.",
    ),
    Message(
        Kind.CAUSE,
        ("no optimization profile has been defined", "Dynamic dimensions required for input"),
        "A dynamic input has no optimization profile",
        "The builder needs the smallest, typical and largest size of each dynamic input.",
        f"Run {CONVERT}, which chooses them, or give your own with --shape NAME=MIN,OPT,MAX.",
        Step.SHAPES,
    ),
    Message(
        Kind.CAUSE,
        ("isValidDims(dims", "only supports networks with an explicit batch", "EXPLICIT_BATCH flag"),
        "An input's dimensions are not valid for this network",
        "The input has dynamic or unknown sizes, and the network was created with an implicit batch, which needs "
        "them fixed. The input was never added, so nothing after it was parsed.",
        f"Create the network with the EXPLICIT_BATCH flag and add a profile, or run {CONVERT} --shape NAME=SHAPE.",
        Step.SHAPES,
    ),
    Message(
        Kind.CAUSE,
        ("does not satisfy any optimization profile", "profileMaxDims", "profileMinDims"),
        "A shape is outside the engine's range",
        "An engine takes only the sizes that it was built for.",
        f"Build it for a wider range: {CONVERT} --shape NAME=MIN,OPT,MAX.",
        Step.SHAPES,
    ),
    Message(
        Kind.CAUSE,
        _DANGLING,
        "A node reads a tensor that the parser does not have",
        "{VE02.problem} A damaged file, in which nothing produces that tensor, stops in the same way.",
        f"{CHECK} tells whether the model or TensorRT is at fault. If the model is sound, enginesmith fix MODEL "
        "--target VERSION -o OUT.onnx writes a file that the old parser takes.",
        Step.REPAIR,
        "VE02",
        "version",
        follows_suspect=True,
    ),
    Message(
        Kind.CAUSE,
        _DANGLING,
        "A node reads a tensor that the parser does not have",
        "Nothing in the file produces it, the nodes are out of order, or the file is newer than the parser.",
        f"{CHECK} tells which. A tensor that nothing produces needs a new export; the rest is repaired.",
    ),
    Message(Kind.SUSPECT, ("newer ir_version",), code="VE02", topic="version"),
    Message(
        Kind.CAUSE,
        (
            "Version tag does not match",
            "plan file is not compatible",
            "Magic tag does not match",
            "magicTagRead == ",
            "generated on an incompatible device",
        ),
        "The engine is from another TensorRT or GPU",
        "An engine loads only with the TensorRT version and the kind of GPU that built it. A file that starts with "
        "Ultralytics' header fails in the same way.",
        f"Rebuild it on this machine with {CONVERT}. enginesmith inspect ENGINE shows what made it.",
    ),
    Message(
        Kind.CAUSE,
        ('has no field named "version"',),
        "The model file is a Git LFS pointer",
        "It is a few lines of text that stand in for the real file.",
        "Run git lfs pull, or download the file itself.",
    ),
    Message(
        Kind.CAUSE,
        ("Error parsing text-format", "ParseFromCodedStream", "MODEL_DESERIALIZE_FAILED"),
        "The file is not a whole ONNX model",
        "It is truncated, damaged, a Git LFS pointer or another kind of file.",
        f"Download or copy it again. {CHECK} says what the file is.",
    ),
    Message(
        Kind.CAUSE,
        (
            "Unsupported ONNX data type",
            "Found unsupported datatype",
            "Failed to convert ONNX dat",
            "cannot be imported into TensorRT",
        ),
        "TensorRT has no such data type",
        "A tensor holds strings, or 16-bit or unsigned integers.",
        f"{CONVERT} widens the integers. Strings have to be exported as numbers.",
        Step.REPAIR,
        "TY02",
    ),
    Message(
        Kind.CAUSE,
        ("Failed to open file", "Failed to import initializer"),
        "The model's weights could not be read",
        "Weights in a separate file are found only when the model is parsed from its path, and the file is beside it.",
        f"Copy the weights file beside the model and use parse_from_file, or run {CONVERT}.",
    ),
    Message(
        Kind.CAUSE,
        ("Could not find any implementation",),
        "No kernel fits a layer",
        "Usually the workspace is too small for every kernel. Otherwise this TensorRT cannot run that layer.",
        "Raise the workspace (--workspace MIB). If that does not help, use fixed shapes or FP32.",
        Step.MORE_WORKSPACE,
        topic="memory",
    ),
    Message(
        Kind.CAUSE,
        ("^Killed$", " Killed  ", ": Killed$", "Killed process", "The system killed the build"),
        "The system killed the build",
        "That usually means that memory ran out. A Jetson shares its memory with the GPU.",
        _LESS_MEMORY,
        Step.LESS_WORKSPACE,
        topic="memory",
    ),
    Message(
        Kind.CAUSE,
        (*OUT_OF_MEMORY, "std::bad_alloc"),
        "Memory ran out",
        "The builder asked for more than the machine had free.",
        _LESS_MEMORY,
        Step.LESS_WORKSPACE,
        topic="memory",
    ),
    Message(
        Kind.VAGUE,
        ("driver version is insufficient", "CUDA initialization failure", "no CUDA-capable device"),
        "CUDA cannot use a GPU",
        "There is no GPU, or its driver is missing or older than this CUDA.",
        "enginesmith doctor shows what was found.",
    ),
    Message(
        Kind.CAUSE,
        ("No module named 'tensorrt", "libnvinfer … cannot open shared object"),
        "This program cannot find TensorRT",
        "JetPack installs TensorRT for the system's Python only.",
        "enginesmith doctor shows which Python has it.",
    ),
    Message(
        Kind.VAGUE,
        ("Deserialize engine failed because file path",),
        "The engine file is not there",
        "DeepStream then builds one, if its configuration names a model.",
        "Point model-engine-file at the engine.",
    ),
    Message(
        Kind.CAUSE,
        ("NaN Detected", "Inf Detected", "Difference exceeds tolerance"),
        "The engine's answers are wrong",
        "In FP16, squares inside a normalisation and large mask values overflow at 65504.",
        f"Use --precision fp32, or let {CONVERT} verify FP16 and fall back.",
        Step.FULL_PRECISION,
    ),
    Message(
        Kind.WARNING,
        ("FP16 … overflow", "Detected FP32 infinity", "layernorm nodes in FP16"),
        "FP16 may overflow",
        "Values above 65504 become infinite, which gives NaN or wrong answers with no error.",
        f"Compare the engine with the model, as {CONVERT} does, or use --precision fp32.",
        Step.FULL_PRECISION,
    ),
    Message(
        Kind.WARNING,
        ("engine plan file across different models of devices",),
        "The engine was built on another kind of GPU",
        "It may be slow, or fail.",
        f"Rebuild it on this machine with {CONVERT}.",
    ),
    Message(
        Kind.WARNING,
        ("Missing scale and zero-point", "Missing dynamic range", "Calibrator is not being used"),
        "Some tensors have no INT8 scale",
        "Their layers run in a higher precision, or with made-up scales.",
        f"Calibrate on real inputs: {CONVERT} --precision int8 --samples DIR.",
    ),
    Message(
        Kind.HARMLESS,
        ("outside the range of INT32 was clamped", "generated with INT64 weights", "cast down to INT32"),
        "64-bit integers were narrowed",
        "Nearly every export has them, as sizes and as 'to the end' in a Slice. Look further for the real error.",
    ),
    Message(
        Kind.HARMLESS,
        (
            "issues when converting weights between types",
            "If this is not the desired behavior",
            "list of affected weights",
            "subnormal FP16",
            "smallest positive FP16",
        ),
        "Very small weights were rounded for FP16",
        "That seldom changes the answers. Comparing the engine with the model shows whether it did.",
    ),
    Message(
        Kind.HARMLESS,
        ("Empty initializer … Overriding data",),
        "A weight has no values",
        "Exporters use an empty tensor for an input that is left out, such as Resize's roi.",
    ),
    Message(
        Kind.HARMLESS,
        ("has Int64 binding",),
        "An input or output is INT64",
        "A reminder to give it a buffer of 64-bit integers.",
    ),
    Message(
        Kind.HARMLESS,
        ("lazy loading is not enabled", "TensorRT was linked against", "differs from one already", "is deprecated"),
        "A remark about the installed libraries",
        "It does not change the engine.",
    ),
    Message(
        Kind.HARMLESS,
        ("Cannot infer shape for",),
        "tf2onnx could not work out a shape",
        "It says that of outputs that only training uses, and converts the model all the same.",
    ),
    Message(
        Kind.HARMLESS,
        ("falling back to GPU", "switching this layer's device type to GPU"),
        "A layer runs on the GPU instead of the DLA",
        "The answers are the same; only the speed differs.",
    ),
    Message(
        Kind.CONSEQUENCE,
        ("Network must have at least one output", "does not have any output"),
        "The network has no outputs",
        "Parsing stopped before it reached them, and the script did not check.",
    ),
    Message(
        Kind.CONSEQUENCE,
        ("NoneType", "AttributeError: __enter__"),
        "The script used an engine that was never made",
        "TensorRT returns None when it fails, and the script did not check.",
    ),
    Message(
        Kind.VAGUE,
        ("Failed to parse the ONNX model", "Failed to parse ONNX model from file"),
        "The file may not be a whole ONNX model",
        "With no other error, it is missing, truncated, damaged or a Git LFS pointer.",
        f"Download or copy it again. {CHECK} says what the file is.",
    ),
    Message(
        Kind.CONSEQUENCE,
        (
            "Failed to parse",
            "Parsing model failed",
            "Network validation failed",
            "Failed to create engine",
            "Failed to build",
            "Engine set up failed",
            "Engine creation failed",
            "Building engine failed",
            "Engine could not be created",
            "engine != nullptr failed",
            "deserializ … failed",
            "&&&& FAILED",
            "App run failed",
        ),
        "The program gave up",
        "It only repeats that something failed before.",
    ),
    Message(
        Kind.VAGUE,
        ("Segmentation fault", "core dumped", "^Aborted$", "terminate called", "crashed (SIG"),
        "The program crashed",
        "After an error, it went on with an engine that was never made. With none, the fault is in TensorRT or a "
        "plugin.",
        f"{CONVERT} outlives such a crash, and names the node or layer.",
    ),
    Message(
        Kind.CONTEXT,
        ("While parsing node number", "In function … :$", "Traceback (most recent", "Invalid Node - "),
        "The run stopped",
        "These lines say where.",
    ),
    Message(
        Kind.RECOVERY,
        (
            f"^{FINISHED}$",
            f"^{Stage.LOAD.activity}…$",  # a new job
            "&&&& PASSED",
            "Engine built in",
            "Engine generation completed",
            "TensorRT-managed allocation in building engine",
            "Trying to create engine from model files",
            "serialize cuda engine to file … successfully",
            "Load new model … sucessfully",
        ),
    ),
)
