"""Chooses the device and the number format from what this machine has. Without a GPU, that needs no torch."""

import ctypes
import os
import platform
from functools import cache
from pathlib import Path

from attrirank.errors import InputError, RunError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_CPU_INFO = Path("/proc/cpuinfo")


def device() -> str:
    """Where this process computes. Ray hides the GPUs that a worker was not given."""
    if not may_have_gpu():
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def may_have_gpu() -> bool:
    """Whether it is worth asking torch, whose import takes seconds."""
    return os.environ.get("CUDA_VISIBLE_DEVICES") != "" and _has_gpu_driver()


@cache
def _has_gpu_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists()  # AMD's
    return True


def threads() -> int:
    """How many threads this process may compute on."""
    return int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or 0) or os.process_cpu_count() or 1


def has_bfloat16() -> bool:
    """Whether the device is faster in bfloat16. Of Intel's CPUs, only those with AMX are, whatever else they list."""
    if device() == "cuda":
        import torch

        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    words = _CPU_INFO.read_text().split() if _CPU_INFO.exists() else []
    return "amx_bf16" in words or ("avx512_bf16" in words and "GenuineIntel" not in words)


def resolve_dtype(dtype: str) -> str:
    """`dtype`, or for `auto` the faster one on this machine."""
    if dtype == "int8":
        raise InputError("int8 is only for encoders and cross-encoders that are a plain BERT, such as the defaults")
    if dtype not in ("auto", "float32", "bfloat16"):
        raise InputError(f"There is no dtype {dtype} (there are: auto, float32, bfloat16)")
    return dtype if dtype != "auto" else "bfloat16" if has_bfloat16() else "float32"


def reuse_freed_memory() -> None:
    """Have glibc keep this process's freed tensors. Faulting their pages in again takes a sixth of a judge's time."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in ((_M_MMAP_THRESHOLD, 2**25), (_M_TRIM_THRESHOLD, 2**29)):
            ctypes.CDLL(None).mallopt(option, size)


def require_gpu() -> None:
    """Stop a worker that was given a GPU and cannot use it. It would go on with one thread of the CPU."""
    import torch

    if not (torch.version.cuda or torch.version.hip):
        cause = f"torch {torch.__version__} is built for CPUs only. Run `./install --gpu`"
    else:
        try:
            torch.zeros(1, device="cuda")
            return
        except RuntimeError as error:
            cause = f"{str(error).strip().splitlines()[0]} This torch is built for CUDA {torch.version.cuda}, and "
            cause += "CUDA 13 needs NVIDIA's driver 580 or later. Update the driver"
    raise RunError(f"A GPU is wanted on {platform.node()}, but torch cannot use it: {cause}, or set device=cpu.")
