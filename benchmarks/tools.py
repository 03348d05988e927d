"""Runs Enginesmith and its peer as users do: as whole processes."""

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from core.folders import ROOT

_POLYGRAPHY = "import sys; from polygraphy.tools._main import main; sys.exit(main(sys.argv[1:]))"
_TIME_LIMIT_SECONDS = 900
# Neither tool gets cuDNN.
_TACTICS = ("--tactic-sources", "CUBLAS", "CUBLAS_LT", "EDGE_MASK_CONVOLUTIONS", "JIT_CONVOLUTIONS")


def enginesmith(*arguments: object, cache: Path | None = None) -> dict[str, Any]:
    """Its JSON document, with the seconds that it took."""
    command = [sys.executable, str(ROOT / "main.py"), *map(str, arguments), "--json"]
    environment = os.environ | ({"XDG_CACHE_HOME": str(cache)} if cache else {})
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, timeout=_TIME_LIMIT_SECONDS, check=False, env=environment)
    return json.loads(done.stdout) | {"seconds": time.perf_counter() - started}


def verified(model: Path, engine: Path, *options: object, cache: Path | None = None) -> dict[str, Any]:
    """The engine's record, with the seconds that it took."""
    document = enginesmith("convert", model, "-o", engine, *options, cache=cache)
    record = document.get("results", [{}])[0].get("record")
    if not record or record["verdict"]["status"] != "verified":
        raise RuntimeError(f"{model.name} {options}: {document['error'] or record['verdict']['reason']}")
    return record | {"seconds": document["seconds"]}


def polygraphy(*arguments: object, python: str = sys.executable) -> list[str]:
    return [python, "-c", _POLYGRAPHY, *map(str, arguments)]


def peer_fp16(python: str, tool: str, model: Path, engine: Path, *options: object) -> float:
    """The seconds that `polygraphy run` or `convert` takes to save an FP16 engine, whatever it makes of the outputs."""
    saving = ("--trt", "--onnxrt", "--save-engine", engine) if tool == "run" else ("--convert-to", "trt", "-o", engine)
    started = time.perf_counter()
    command = polygraphy(tool, model, *saving, "--fp16", *options, *_TACTICS, python=python)
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=_TIME_LIMIT_SECONDS)
    if not engine.is_file() or "Traceback" in done.stderr:
        raise RuntimeError(f"Polygraphy failed on {model.name}: {done.stdout[-500:]} {done.stderr[-500:]}")
    return time.perf_counter() - started


def on_gpu(python: str, **request: object) -> dict[str, float]:
    """What benchmarks/on_gpu.py measures, under the Python that has TensorRT."""
    command = [python, "-m", "benchmarks.on_gpu", json.dumps(request, default=str)]
    return json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])


def geometric_mean(ratios: Iterable[float]) -> float:
    logs = [math.log(ratio) for ratio in ratios]
    return math.exp(sum(logs) / len(logs))
