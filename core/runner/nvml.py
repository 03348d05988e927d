"""The sensors of a PC's GPU, through NVML."""

import ctypes
from typing import Any, List, Optional

from .protocol import Message

_TEMPERATURE_GPU = 0


class Nvml:
    """The GPU that CUDA calls device 0. Raises OSError where there is no NVML or no such GPU."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL("libnvidia-ml.so.1")
        self._device = ctypes.c_void_p()
        if self._library.nvmlInit_v2():
            raise OSError("NVML does not start")
        handle, count = ctypes.byref(self._device), ctypes.c_uint()
        self._library.nvmlDeviceGetCount_v2(ctypes.byref(count))
        # NVML numbers several GPUs in its own order, and ignores CUDA_VISIBLE_DEVICES.
        missed = count.value < 2 or self._library.nvmlDeviceGetHandleByPciBusId_v2(_bus_id(), handle)
        if missed and self._library.nvmlDeviceGetHandleByIndex_v2(0, handle):
            raise OSError("NVML finds no GPU")

    def read(self) -> Message:
        """Leaves out what this GPU does not report."""
        memory = self._query("nvmlDeviceGetMemoryInfo", ctypes.c_ulonglong * 3)  # total, free, used
        load = self._query("nvmlDeviceGetUtilizationRates", ctypes.c_uint * 2)  # GPU, memory
        celsius = self._query("nvmlDeviceGetTemperature", ctypes.c_uint * 1, _TEMPERATURE_GPU)
        milliwatts = self._query("nvmlDeviceGetPowerUsage", ctypes.c_uint * 1)
        reading: Message = {
            "gpu_load": load and load[0] / 100,
            "celsius": celsius and float(celsius[0]),
            "watts": milliwatts and milliwatts[0] / 1000,
        }
        if memory and memory[0]:
            reading.update(memory_bytes=memory[0], memory_used_bytes=memory[2], of_gpu=True)
        return reading

    def _query(self, function: str, kind: Any, *arguments: int) -> Optional[List[int]]:
        answer = kind()
        call = getattr(self._library, function, None)
        return list(answer) if call and not call(self._device, *arguments, answer) else None


def _bus_id() -> bytes:
    cuda = ctypes.CDLL("libcuda.so.1")
    device, text = ctypes.c_int(), ctypes.create_string_buffer(32)
    if not cuda.cuInit(0) and not cuda.cuDeviceGet(ctypes.byref(device), 0):
        cuda.cuDeviceGetPCIBusId(text, len(text), device)
    return text.value
