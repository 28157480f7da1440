"""What this machine does fast. Every choice of kernel starts from the facts here."""

import os
import platform
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import torch

from nmt.errors import Argument, Message, NmtError
from nmt.system.cores import usable_cores


def choose_device(name: str = "auto") -> torch.device:
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    present = [f"cuda:{index}" for index in range(gpus)] + ["cpu"] + ["mps"] * torch.backends.mps.is_available()
    # So `auto` passes over MPS, which keeps a graph for every shape, and would get a new one with each batch.
    wanted = {"auto": present[0], "cuda": "cuda:0"}.get(name, name)
    if wanted not in present:
        raise NmtError(
            Message(Argument("device", name), f": torch {torch.__version__} finds no such device."),
            f"Use {' or '.join(present)}.",
        )
    return torch.device(wanted)


@contextmanager
def without_cudnn_attention(device: torch.device) -> Iterator[None]:
    """cuDNN's attention makes a plan for each new size, and our sizes keep changing."""
    changed = device.type == "cuda" and torch.backends.cuda.cudnn_sdp_enabled()
    if changed:
        torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        if changed:
            torch.backends.cuda.enable_cudnn_sdp(True)


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    if count != before:  # setting it, even to the same, empties oneDNN's cache of kernels
        torch.set_num_threads(count)
    try:
        yield
    finally:
        if count != before:
            torch.set_num_threads(before)


def cores() -> int:
    """Physical cores that this process may use, within `OMP_NUM_THREADS` and a container's quota."""
    return usable_cores(_DEFAULT_THREADS)


_DEFAULT_THREADS = torch.get_num_threads()  # read before anyone changes it


def native_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 products run in hardware. Emulated, they are many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    return _has("amx_bf16") or _has("avx512_bf16")


def can_compile(device: torch.device) -> bool:
    """Whether torch.compile can make GPU kernels here. Slim containers often lack what it needs."""
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < (7, 5):
        return False
    return bool(find_spec("triton") and any(map(shutil.which, (os.environ.get("CC", "gcc"), "clang"))))


def _has(feature: str) -> bool:
    """An AVX-512 feature of the processor, unless the environment tells torch or oneDNN to play an older one."""
    ceiling = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper()
    if torch.backends.cpu.get_cpu_capability() != "AVX512" or re.match(r"SSE|AVX2|AVX$|AVX512_CORE$", ceiling):
        return False
    if ceiling == "AVX512_CORE_VNNI" and "bf16" in feature:
        return False
    return bool(torch.cpu.get_capabilities().get(feature))


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    with suppress(OSError):
        if model := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return model[1]
    return platform.processor() or platform.machine()


def total_memory(device: torch.device) -> int:
    """Bytes of memory on the device, within a container's limit."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    size = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):
        size = min(size, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return size


def is_out_of_memory(error: BaseException) -> bool:
    said = isinstance(error, RuntimeError) and re.search("out of memory|allocate memory|bad_alloc", str(error))
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(said)


@contextmanager
def memory_errors() -> Iterator[None]:
    """Within this, torch's ways to say that memory ran out all raise `MemoryError`."""
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise MemoryError(str(error)) from error
        raise
