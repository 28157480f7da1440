"""Chooses the engine, the device and the precision for this machine. Torch is imported only if it is needed."""

import ctypes
import logging
import os
import sys
from collections.abc import Sequence
from functools import cache

from nmt.engines.compiled import levels, library
from nmt.engines.compiled.engine import CompiledEngine
from nmt.engines.engine import Engine
from nmt.engines.probing.verdict import NetworkVerdict, describe_bypassed, is_source_edited, judge
from nmt.errors import Argument, Message, NmtError
from nmt.store.config import ModelConfig
from nmt.store.models import TrainedModel
from nmt.system.cores import physical_cores

log = logging.getLogger(__name__)

PRECISIONS = ("auto", "float32", "bfloat16", "float16", "int8")
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # These are NVIDIA's, AMD's, and either under WSL.


def choose_engine(
    models: Sequence[TrainedModel],
    device: str,
    precision: str,
    threads: int | None,
    workers: int | None,
    quiet: bool = False,
) -> Engine:
    """Load the models into the engine that suits the device and the precision, and that computes `nmt/model/`.

    `workers` batches are translated in parallel, by default one for each of the `threads`. Unless it is `quiet`, an
    edited network gets one note.
    """
    check_hardware(device, precision, threads, workers)
    threads = threads or physical_cores()
    workers = min(workers or threads, threads)
    insists_on_int8 = precision == "int8"
    device, precision = resolve_device(device, precision, [model.config for model in models])
    verdicts = [judge(model) for model in models]
    bypassed = []
    if precision == "int8" and not all(map(_core_follows, models, verdicts)):
        if insists_on_int8:
            raise NmtError(
                Message(
                    Argument("precision", "int8"),
                    " runs the compiled core, which does not compute the network in nmt/model/.",
                ),
                Message("Leave it out, or give ", Argument("precision", "float32"), "."),
            )
        precision = "float32"
        bypassed.append("int8")

    engine: Engine
    try:
        if precision == "int8":
            engine = CompiledEngine(models, _load_core(), threads, workers)
        else:
            from nmt.engines.pytorch import hardware
            from nmt.engines.pytorch.engine import TorchEngine

            with hardware.raising_memory_errors():
                engine = torch_engine = TorchEngine(models, device, precision, threads, workers)
            bypassed += torch_engine.bypassed
    except MemoryError as error:
        raise NmtError(
            f"There is not enough memory on {device} for this model in {precision}.",
            "Free some, or take a smaller model.",
        ) from error
    if not quiet:
        _note_edits(models, verdicts, bypassed)
    return engine


def check_hardware(device: str, precision: str, threads: int | None, workers: int | None = None) -> None:
    """Refuse the settings that no model could run with."""
    for name, count in {"threads": threads, "workers": workers}.items():
        if count is not None and count < 1:
            raise NmtError(Message(Argument(name), f" is {count}."), "Give 1 or more.")
    if precision not in PRECISIONS or device not in ("auto", "cpu"):
        resolve_device(device, "float32" if precision in PRECISIONS else precision)


def _load_core() -> ctypes.CDLL:
    return library.load(levels.library_path(str(library.chosen_level())))


def _core_follows(model: TrainedModel, verdict: NetworkVerdict) -> bool:
    """Whether the compiled core computes what `nmt/model/` does for this model."""
    if not verdict.is_standard or not is_source_edited():
        return verdict.is_standard
    from nmt.engines.compiled.probing import core_is_standard

    return core_is_standard(model, _load_core())


def _note_edits(models: Sequence[TrainedModel], verdicts: Sequence[NetworkVerdict], bypassed: list[str]) -> None:
    sentences = [
        f"{model.folder or 'This model'} was trained without the present edits to nmt/model/, and now runs with them."
        for model, verdict in zip(models, verdicts, strict=True)
        if not verdict.is_as_trained
    ]
    if bypassed:
        sentences.append(describe_bypassed(bypassed))
    if sentences:
        log.warning(" ".join(sentences))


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


def describe_engine(device: str, config: ModelConfig, is_standard: bool) -> str:
    """The precision and the engine that would run this model on this device by default, in words."""
    _, precision = resolve_device(device, "auto", [config])
    if precision == "int8" and not is_standard:
        return "float32 (torch, since the compiled core does not compute the network in nmt/model/)"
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
