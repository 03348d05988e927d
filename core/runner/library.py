"""Loads TensorRT and probes what this version can do. No other module asks."""

import contextlib
import ctypes
import importlib
import os
import platform
from typing import Any, Callable, Dict, Iterator, List, Optional

from . import driver
from .locate import TENSORRT_RTX
from .protocol import Message, RequestError

# Set to "indices" to use the API of TensorRT 8.2 on a version that has both.
IO_API_VARIABLE = "ENGINESMITH_IO_API"

_DTYPES = {
    "FLOAT": "float32",
    "HALF": "float16",
    "BF16": "bfloat16",
    "INT8": "int8",
    "INT32": "int32",
    "INT64": "int64",
    "UINT8": "uint8",
    "BOOL": "bool",
}
_SEVERITIES = {"INTERNAL_ERROR": "error", "ERROR": "error", "WARNING": "warning", "INFO": "info"}
_NAMES_A_NODE = "Parsing node"  # the last such line tells where a parser crashed


def dtype_name(dtype: Any) -> str:
    """Stands in for trt.nptype, which fails under numpy 1.24 up to TensorRT 8.5."""
    return _DTYPES.get(dtype.name, str(dtype.name).lower())


def dims_of(tensor: Any) -> List[int]:
    try:
        return list(tensor.shape)
    except ValueError:  # the rank is unknown, and Python refuses the negative length
        return [-1]


class Library:
    """One imported TensorRT with its logger and features."""

    def __init__(self, module: str, notify: Callable[[Message], None], cache_folder: str) -> None:
        try:
            self.trt: Any = importlib.import_module(module)
        except (ImportError, OSError) as error:
            raise RequestError("import", str(error)) from error
        trt = self.trt
        self.notify = notify
        self.cache_folder = cache_folder
        self.errors: List[str] = []
        self._errors_expected = False
        self.logger = self._make_logger()
        self.is_rtx = module == TENSORRT_RTX

        config, engine = trt.IBuilderConfig, trt.ICudaEngine
        self.precision_flags = hasattr(trt.BuilderFlag, "FP16")
        self.named_tensors = hasattr(engine, "num_io_tensors") and not (
            os.environ.get(IO_API_VARIABLE) == "indices" and hasattr(engine, "num_bindings")
        )
        self.memory_pools = hasattr(config, "set_memory_pool_limit")
        self.optimization_levels = hasattr(config, "builder_optimization_level")
        self.progress_monitor = hasattr(trt, "IProgressMonitor")
        self.timing_cache = hasattr(config, "create_timing_cache") and not self.is_rtx
        self.cudnn_tactics = hasattr(trt.TacticSource, "CUDNN")
        self.detailed_layers = hasattr(trt.ProfilingVerbosity, "DETAILED")
        self.loads_plugin_libraries = hasattr(trt.IPluginRegistry, "load_library")
        self.context_memory_attribute = "device_memory_size" + "_v2" * hasattr(engine, "device_memory_size_v2")
        explicit_batch = getattr(trt.NetworkDefinitionCreationFlag, "EXPLICIT_BATCH", None)
        self.network_flags = 0 if explicit_batch is None else 1 << int(explicit_batch)

        self.gpu: Optional[Dict[str, Any]] = None
        self.gpu_problem = ""
        try:
            self.gpu = driver.describe_gpu()
        except driver.DriverError as error:
            self.gpu_problem = str(error)
        self._builder: Any = None
        self._plugins: Dict[str, Any] = {}
        if self.gpu or self.is_rtx:
            trt.init_libnvinfer_plugins(self.logger, "")

    def builder(self) -> Any:
        if not self.gpu and not self.is_rtx:
            raise RequestError("no-gpu", self.gpu_problem)
        if self._builder is None:
            self._builder = self.trt.Builder(self.logger)
        return self._builder

    def describe(self) -> Message:
        # The parser of 8.2 transposes a MatMul's weights and keeps their name, so a refit by name would be wrong.
        parser_keeps_weights = hasattr(self.trt.ICudaEngine, "num_io_tensors")
        is_ampere_or_later = self.gpu is not None and float(self.gpu["compute_capability"]) >= 8
        return {
            "tensorrt": self.trt.__version__,
            "is_rtx": self.is_rtx,
            "python_version": platform.python_version(),
            "named_tensors": self.named_tensors,
            "precision_flags": self.precision_flags,
            "optimization_levels": self.optimization_levels,
            "cudnn_tactics": self.cudnn_tactics,
            "bf16": hasattr(self.trt.DataType, "BF16"),
            "calibrators": hasattr(self.trt, "IInt8EntropyCalibrator2"),
            "refits": hasattr(self.trt.BuilderFlag, "REFIT") and parser_keeps_weights and not self.is_rtx,
            "tactic_heuristic": hasattr(self.trt.BuilderFlag, "ENABLE_TACTIC_HEURISTIC") and is_ampere_or_later,
            "dla_cores": self.trt.Runtime(self.logger).num_DLA_cores if self.gpu and not self.is_rtx else 0,
            "gpu": self.gpu,
            "gpu_problem": self.gpu_problem,
            "pycuda_problem": _pycuda_problem() if self.gpu else "",
        }

    def load_plugins(self, paths: List[str]) -> None:
        for path in paths:
            if path in self._plugins:
                continue
            try:
                self._plugins[path] = library = ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
            except OSError as error:
                raise RequestError("plugin", str(error)) from error
            # Older libraries register themselves as they load; newer ones wait to be asked.
            lists_creators = hasattr(library, "getCreators") or hasattr(library, "getPluginCreators")
            if self.loads_plugin_libraries and lists_creators:
                self.trt.get_plugin_registry().load_library(path)

    def failure(self, kind: str, fallback: str) -> RequestError:
        """TensorRT reports why a call failed only to the logger."""
        return RequestError(kind, self.errors[0] if self.errors else fallback, self.errors[1:])

    @contextlib.contextmanager
    def expecting_errors(self) -> Iterator[None]:
        """For an attempt that is allowed to fail. Its errors become verbose lines, and its chatter is dropped."""
        self._errors_expected = True
        try:
            yield
        finally:
            self._errors_expected = False

    def _log(self, severity: str, text: str) -> None:
        if self._errors_expected and severity == "verbose" and not text.startswith(_NAMES_A_NODE):
            return
        # TensorRT-RTX reports the missing driver at every step of a build that does not need one.
        if self._errors_expected or ("Cuda Runtime" in text and self.is_rtx and not self.gpu and "\n" not in text):
            severity = "verbose"
        if severity == "error":
            self.errors.append(text)
        self.notify({"event": "log", "severity": severity, "text": text})

    def _make_logger(self) -> Any:
        log = self._log

        class Logger(self.trt.ILogger):  # type: ignore[name-defined,misc]
            def log(self, severity: Any, text: str) -> None:
                log(_SEVERITIES.get(severity.name, "verbose"), text)

        return Logger()


def _pycuda_problem() -> str:
    try:
        importlib.import_module("pycuda.driver")
    except ImportError as error:
        return str(error)
    return ""
