"""Chooses the engine, the device and the precision for this machine. Torch is imported only if it is needed."""

import logging
import os
import sys
from collections.abc import Sequence
from functools import cache

from nmt.engines.compiled import levels, library
from nmt.engines.compiled.engine import CompiledEngine
from nmt.engines.engine import Engine
from nmt.errors import Argument, Message, NmtError
from nmt.store.config import ModelConfig
from nmt.store.models import TrainedModel
from nmt.system.cores import physical_cores

log = logging.getLogger(__name__)

PRECISIONS = ("auto", "float32", "bfloat16", "float16", "int8")
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # These are NVIDIA's, AMD's, and either under WSL.


def choose_engine(
    models: Sequence[TrainedModel], device: str, precision: str, threads: int | None, workers: int | None
) -> Engine:
    """Load the models into the engine that suits the device and the precision.

    `workers` batches are translated in parallel, by default one for each of the `threads`.
    """
    for name, count in {"threads": threads, "workers": workers}.items():
        if count is not None and count < 1:
            raise NmtError(Message(Argument(name), f" is {count}."), "Give 1 or more.")
    threads = threads or physical_cores()
    workers = min(workers or threads, threads)
    device, precision = resolve_device(device, precision, [model.config for model in models])
    try:
        if precision == "int8":
            core = library.load(levels.library_path(str(library.chosen_level())))
            return CompiledEngine(models, core, threads, workers)
        from nmt.engines.pytorch import engine, hardware

        with hardware.raising_memory_errors():
            return engine.TorchEngine(models, device, precision, threads, workers)
    except MemoryError as error:
        raise NmtError(
            f"There is not enough memory on {device} for this model in {precision}.",
            "Free some, or take a smaller model.",
        ) from error


def resolve_device(device: str, precision: str, configs: Sequence[ModelConfig] = ()) -> tuple[str, str]:
    """The device and the precision for these models. One that would be emulated or overflow gives way to float32."""
    if precision not in PRECISIONS:
        raise NmtError(Message(Argument("precision", precision), " is unknown."), f"Use {', '.join(PRECISIONS)}.")
    if device == "auto" and (precision == "int8" or not _has_gpu_driver()):
        device = "cpu"
    if device != "cpu" or precision in ("bfloat16", "float16"):
        from nmt.engines.pytorch import devices, hardware

        torch_device = devices.choose_device(device)
        device = str(torch_device)
        fast = hardware.fast_precisions(torch_device, configs)
        if precision == "auto" and device != "cpu":
            return device, fast[-1]
        if precision == "int8" and device != "cpu":
            log.warning("There is no fast int8 on this %s. Using float32.", device)
            return device, "float32"
        if precision not in ("auto", "int8", *fast):
            log.warning("Using float32 in place of %s, %s.", precision, hardware.why_not(precision, torch_device))
            return device, "float32"
    if precision not in ("auto", "int8"):
        return device, precision
    if library.chosen_level():
        return device, "int8"
    _warn_once_of_missing_core()
    return device, "float32"


def describe_engine(device: str, config: ModelConfig) -> str:
    """The precision and the engine that would run this model on this device by default, in words."""
    _, precision = resolve_device(device, "auto", [config])
    if precision == "int8":
        return f"int8 (the compiled core, {library.chosen_level()})"
    return f"{precision} (torch)"


def _has_gpu_driver() -> bool:
    """Whether there may be a GPU. This is far quicker than importing torch to ask."""
    return any(os.path.exists(path) for path in _GPU_DRIVERS)


@cache
def _warn_once_of_missing_core() -> None:
    log.warning(
        "This installation has no compiled core, so it translates with torch in float32, several times more slowly. "
        "To get the core, install gcc or clang, and run `%s -m %s`.",
        sys.executable,
        levels.__name__,
    )
