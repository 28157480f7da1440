"""Finds out what this machine does fast. Every choice of kernel starts from the facts here."""

import os
import platform
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import torch

from nmt.families import get_family
from nmt.store.config import ModelConfig
from nmt.system.cores import usable_cores

_DEFAULT_THREADS = torch.get_num_threads()  # It is read on import, before anyone changes it.
_MIN_TRITON_CAPABILITY = (7, 5)
_ISA_WITHOUT_BFLOAT16 = r"SSE|AVX2|AVX$|AVX512_CORE$|AVX512_CORE_VNNI\Z"  # These are values of ONEDNN_MAX_CPU_ISA.
_MIN_FLOAT16_CAPABILITY = (7, 0)  # Older NVIDIA GPUs have no tensor cores.
_OUT_OF_MEMORY_MESSAGE = "out of memory|allocate memory|bad_alloc|_STATUS_ALLOC_FAILED"


@contextmanager
def without_cudnn_attention(device: torch.device) -> Iterator[None]:
    """Switch off cuDNN's attention, which makes a plan for each new size, because our sizes keep changing."""
    was_enabled = device.type == "cuda" and torch.backends.cuda.cudnn_sdp_enabled()
    if was_enabled:
        torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        if was_enabled:
            torch.backends.cuda.enable_cudnn_sdp(True)


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Set torch's thread count, and restore it afterwards."""
    previous = torch.get_num_threads()
    if count != previous:  # Setting it, even to the same value, empties oneDNN's cache of kernels.
        torch.set_num_threads(count)
    try:
        yield
    finally:
        if count != previous:
            torch.set_num_threads(previous)


def core_count() -> int:
    """The number of physical cores that this process may use, within `OMP_NUM_THREADS` and a container's quota."""
    return usable_cores(_DEFAULT_THREADS)


def fast_precisions(device: torch.device, configs: Sequence[ModelConfig]) -> list[str]:
    """The floating-point types that the device runs in hardware and the models fit in, with the best one last."""
    precisions = ["float32"]
    if has_native_float16(device) and not any(get_family(config.family).overflows_float16 for config in configs):
        precisions.append("float16")
    if has_native_bfloat16(device):
        precisions.append("bfloat16")
    return precisions


def why_not(precision: str, device: torch.device) -> str:
    """The reason why a precision is not among the `fast_precisions`, as a clause that follows its name."""
    if precision == "float16" and has_native_float16(device):
        return "in which this family of models overflows"
    return f"which {device_name(device)} would only emulate, slowly"


def has_native_float16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= _MIN_FLOAT16_CAPABILITY


def has_native_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 matmuls run in hardware. Emulated, they are many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    # The environment can tell torch or oneDNN to behave as on an older CPU.
    max_isa = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper()
    if torch.backends.cpu.get_cpu_capability() != "AVX512" or re.match(_ISA_WITHOUT_BFLOAT16, max_isa):
        return False
    features = torch.cpu.get_capabilities()
    return bool(features.get("amx_bf16") or features.get("avx512_bf16"))


def can_compile(device: torch.device) -> bool:
    """Whether torch.compile can make GPU kernels here. Slim containers often lack Triton or a C compiler."""
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < _MIN_TRITON_CAPABILITY:
        return False
    compilers = (os.environ.get("CC", "gcc"), "clang")
    return find_spec("triton") is not None and any(shutil.which(compiler) for compiler in compilers)


def device_name(device: torch.device) -> str:
    """The maker's name for the GPU or the CPU."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    with suppress(OSError):
        match = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        if match:
            return match[1]
    return platform.processor() or platform.machine()


def host_memory() -> int:
    """The bytes of main memory, within a container's limit."""
    size = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):
        size = min(size, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return size


def free_memory(gpu: torch.device) -> int:
    """The bytes that new tensors can take on a GPU, which include those that torch holds but does not use."""
    free_bytes, _ = torch.cuda.mem_get_info(gpu)
    return free_bytes + torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether the error means that memory ran out, which torch often says only in a `RuntimeError`'s message."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and re.search(_OUT_OF_MEMORY_MESSAGE, str(error)) is not None


@contextmanager
def raising_memory_errors() -> Iterator[None]:
    """Turn all of torch's ways to say that memory ran out into `MemoryError`."""
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise MemoryError(str(error)) from error
        raise
