"""Does on a PC what tegrastats does on a Jetson, in a process of its own."""

import json
import time
from typing import Optional

from .board import memory_info
from .nvml import Nvml


def report(interval_seconds: float) -> None:
    try:
        gpu: Optional[Nvml] = Nvml()
    except (OSError, AttributeError):
        gpu = None
    while True:
        memory = memory_info()
        host = {"memory_bytes": memory["MemTotal"], "memory_used_bytes": memory["MemTotal"] - memory["MemAvailable"]}
        print(json.dumps(dict(host, **(gpu.read() if gpu else {}))), flush=True)
        time.sleep(interval_seconds)
