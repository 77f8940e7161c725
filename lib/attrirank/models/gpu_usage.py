"""Samples the utilisation and the memory of this process's GPUs through NVML, which needs no CUDA context."""

import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import pynvml

_SAMPLE_INTERVAL_SECONDS = 0.25


@dataclass
class GpuUsage:
    """Figures for whole devices, so they include the other workers that share a GPU."""

    sample_count: int = 0
    utilization_sum: float = 0
    """The sum over samples of the share of time in which a kernel ran, from 0 to 1."""
    peak_memory_bytes: int = 0


def start_sampling() -> GpuUsage:
    """Return a record that a daemon thread keeps current. Where NVML finds no GPU, it gets no samples."""
    usage = GpuUsage()
    threading.Thread(target=_sample_forever, args=(usage,), daemon=True).start()
    return usage


def _sample_forever(usage: GpuUsage) -> None:
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        devices = [
            pynvml.nvmlDeviceGetHandleByIndex(int(name)) if name.isdecimal() else pynvml.nvmlDeviceGetHandleByUUID(name)
            for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        ]
        while True:
            for device in devices:
                usage.peak_memory_bytes = max(usage.peak_memory_bytes, pynvml.nvmlDeviceGetMemoryInfo(device).used)
                usage.utilization_sum += pynvml.nvmlDeviceGetUtilizationRates(device).gpu / 100
                usage.sample_count += 1
            time.sleep(_SAMPLE_INTERVAL_SECONDS)
