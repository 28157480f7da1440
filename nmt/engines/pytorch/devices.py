"""Chooses the device, and says so when the machine has a GPU that this torch cannot use."""

import logging
import os
import string
from functools import cache

import torch

from nmt.errors import Argument, Message, NmtError

log = logging.getLogger(__name__)

_NVIDIA_DRIVERS = ("/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so")
_INSTALL_ANOTHER = "install the build of torch that pytorch.org names for it"


def choose_device(name: str = "auto") -> torch.device:
    """The device of this name, which must be usable. `auto` is the first GPU that torch can use, or else the CPU."""
    if name == "cpu":
        return torch.device("cpu")
    gpus = _gpus()
    usable = [*usable_gpus(), "cpu"]
    # MPS comes last so that `auto` passes over it. It keeps a graph for every shape, and each batch has a new shape.
    if torch.backends.mps.is_available():
        usable.append("mps")

    full_name = {"auto": usable[0], "cuda": "cuda:0"}.get(name, name)
    if full_name == "cpu" and (obstacle := _obstacle(gpus[0] if gpus else None)):
        _warn_once(f"Using the CPU, because {obstacle}. To use the GPU, {_INSTALL_ANOTHER}.")
    if full_name in usable:
        return torch.device(full_name)

    obstacle = None
    if full_name in gpus:
        obstacle = _obstacle(full_name)
    elif full_name.startswith("cuda") and not gpus:
        obstacle = _obstacle(None)
    use_another = f"Use {' or '.join(usable)}"
    if obstacle:
        raise NmtError(Message(Argument("device", name), f": {obstacle}."), f"{use_another}, or {_INSTALL_ANOTHER}.")
    problem = Message(Argument("device", name), f": torch {torch.__version__} finds no such device.")
    raise NmtError(problem, f"{use_another}.")


def usable_gpus() -> list[str]:
    return [gpu for gpu in _gpus() if _has_kernels(gpu)]


def _gpus() -> list[str]:
    return [f"cuda:{index}" for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]


def _has_kernels(gpu: str) -> bool:
    """Whether this build of torch has code that runs on the GPU. Torch itself only warns, and then fails later."""
    architectures = torch.cuda.get_arch_list()  # Each is a name such as sm_86, sm_90a or compute_120.
    if torch.version.hip or not architectures:  # AMD's names have no order, and some builds do not list theirs.
        return True
    capability = torch.cuda.get_device_capability(gpu)
    for architecture in architectures:
        kind, number = architecture.split("_")
        built_for = divmod(int(number.rstrip(string.ascii_lowercase)), 10)
        # Machine code runs on later cards of its own generation. The driver can compile PTX for any later card.
        if built_for <= capability and (kind == "compute" or built_for[0] == capability[0]):
            return True
    return False


def _obstacle(gpu_without_kernels: str | None) -> str | None:
    """Why torch cannot use this machine's GPU, as a clause. It is None if there is none, or the user has hidden it."""
    if gpu_without_kernels:
        major, minor = torch.cuda.get_device_capability(gpu_without_kernels)
        card = torch.cuda.get_device_name(gpu_without_kernels)
        return f"torch {torch.__version__} has no kernels for the {card} (sm_{major}{minor})"
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if is_hidden or not any(os.path.exists(path) for path in _NVIDIA_DRIVERS):
        return None
    cause = "was built without CUDA" if torch.version.cuda is None else "finds no GPU that it can use"
    return f"this machine has an NVIDIA driver, but torch {torch.__version__} {cause}"


@cache
def _warn_once(text: str) -> None:
    log.warning(text)
