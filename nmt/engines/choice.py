"""Which engine runs a model here. Torch is imported only if it is the one."""

import logging
import os
import sys
from collections.abc import Sequence
from functools import cache

from nmt.engines.compiled import levels, library
from nmt.engines.compiled.engine import CompiledEngine
from nmt.engines.engine import Engine
from nmt.errors import Argument, Message, NmtError
from nmt.store.models import TrainedModel
from nmt.system.cores import physical_cores

log = logging.getLogger(__name__)

PRECISIONS = ("auto", "float32", "bfloat16", "int8")
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # NVIDIA's, AMD's, and either under WSL


def choose_engine(
    models: Sequence[TrainedModel], device: str, precision: str, threads: int | None, workers: int | None
) -> Engine:
    """`workers` batches are translated side by side, by default one for each of `threads`."""
    for name, count in {"threads": threads, "workers": workers}.items():
        if count is not None and count < 1:
            raise NmtError(Message(Argument(name), f" is {count}."), "Give 1 or more.")
    threads = threads or physical_cores()
    workers = min(workers or threads, threads)
    device, precision = resolve_device(device, precision)
    try:
        if precision == "int8":
            core = library.load(levels.library_of(str(library.chosen_level())))
            return CompiledEngine(models, core, threads, workers)
        from nmt.engines.pytorch import engine, hardware

        with hardware.memory_errors():
            return engine.TorchEngine(models, device, precision, threads, workers)
    except MemoryError as error:
        raise NmtError(
            f"There is not enough memory on {device} for this model in {precision}.",
            "Free some, or take a smaller model.",
        ) from error


def resolve_device(device: str, precision: str) -> tuple[str, str]:
    """The device and the precision that these come to. What would only be emulated gives way to float32."""
    if precision not in PRECISIONS:
        raise NmtError(Message(Argument("precision", precision), " is unknown."), f"Use {', '.join(PRECISIONS)}.")
    if device == "auto" and (precision == "int8" or not any(map(os.path.exists, _GPU_DRIVERS))):
        device = "cpu"
    if device != "cpu" or precision == "bfloat16":
        from nmt.engines.pytorch import hardware

        found = hardware.choose_device(device)
        device, has_bfloat16 = str(found), hardware.native_bfloat16(found)
        if precision == "auto" and device != "cpu":
            return device, "bfloat16" if has_bfloat16 else "float32"
        if (precision == "int8" and device != "cpu") or (precision == "bfloat16" and not has_bfloat16):
            log.warning("There is no fast %s on this %s. Using float32.", precision, device)
            return device, "float32"
    if precision in ("auto", "int8"):
        return device, "int8" if library.chosen_level() else _without_core()
    return device, precision


def describe(device: str) -> str:
    """What a model would be translated with."""
    precision = resolve_device(device, "auto")[1]
    return f"int8 (the compiled core, {library.chosen_level()})" if precision == "int8" else f"{precision} (torch)"


@cache
def _without_core() -> str:
    log.warning(
        "This installation has no compiled core, so it translates with torch in float32, several times more slowly. "
        "To get the core, install gcc or clang, and run `%s -m %s`.",
        *(sys.executable, levels.__name__),
    )
    return "float32"
