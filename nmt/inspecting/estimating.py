"""What training by a recipe would take on this machine, and whether the machine and the data allow it."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
import torch

from nmt.corpus.prepared import PreparedData
from nmt.engines.pytorch import hardware
from nmt.engines.pytorch.batch_sizes import cpu_batch_bytes
from nmt.errors import NmtError
from nmt.recipe.settings import Recipe, TrainingSettings
from nmt.store import runs
from nmt.store.config import ModelConfig
from nmt.training.callbacks.validation import validation_cost
from nmt.training.data.batches import Updates
from nmt.training.distributed import SINGLE_PROCESS
from nmt.training.execution import choose_dtype, plan_execution
from nmt.training.memory import memory_needs
from nmt.training.running import timing
from nmt.training.running.checks import check_device, check_disk
from nmt.training.running.cpu_contention import yielding_cores
from nmt.training.running.disk import peak_disk_bytes
from nmt.training.running.host import using_device
from nmt.training.running.request import TrainingRequest
from nmt.training.validation import validation_parts

# Without data to time, training is taken to reach this share of the speed of bare matrix products. A CPU's shares are
# those of the base model in docs/benchmarks.md. A GPU's is a guess.
_CPU_FLOAT32_SHARE = 0.9
_CPU_BFLOAT16_SHARE = 0.65
_GPU_SHARE = 0.3


@dataclass(frozen=True)
class Estimate:
    """What a run in one process would take. A figure is None if it cannot be known yet, and `basis` says why."""

    updates: int | None
    passes: float | None
    memory_bytes: int | None  # This is the peak, on the device.
    disk_bytes: int | None  # This is the peak of the run's folder.
    seconds: float | None
    basis: dict[str, str]  # This says in words what the `memory`, the `disk` and the `time` rest on.
    refusal: NmtError | None = None  # This is the error with which `train` would refuse the recipe.


def estimate_training(
    name: Path,
    overrides: Sequence[str],
    recipe: Recipe,
    config: ModelConfig,
    data: PreparedData | None,
    device: torch.device,
    out: str | Path | None,
) -> Estimate:
    """Make the checks of `train` on the data and the machine, and time a few updates. Nothing is written."""
    estimate = Estimate(recipe.training.steps, recipe.training.passes, None, None, None, basis={})
    try:
        with using_device(device), yielding_cores(hardware.core_count()):
            torch.set_num_threads(hardware.core_count())
            folder = Path(out or runs.RUNS / name.stem)
            if data:
                request = TrainingRequest(name, data.folder, out, overrides, start_from=None, minutes=None)
                data.check()
                recipe = request.resolve_recipe(device, SINGLE_PROCESS)
                folder = request.run.folder
                config = replace(config, vocab_size=len(data.vocabulary))  # Training ignores data.vocab_size.
                updates = Updates(data, recipe.training)
                estimate = replace(estimate, updates=updates.steps, passes=updates.steps / updates.steps_per_pass)
            check_device(config, recipe.training, device)
            peak_bytes, basis = peak_memory(config, recipe, data, device)
            estimate = replace(estimate, memory_bytes=peak_bytes, basis={"memory": basis})
            estimate = _with_time_and_disk(estimate, config, recipe, data, device)
            if estimate.updates:
                check_disk(folder, config, recipe.training, estimate.updates)
    except NmtError as error:
        return replace(estimate, refusal=error)
    return estimate


def peak_memory(
    config: ModelConfig, recipe: Recipe, data: PreparedData | None, device: torch.device
) -> tuple[int, str]:
    """The most bytes that training takes on the device, and in words what that figure rests on."""
    plan = plan_execution(config, recipe.training, device)
    needs = memory_needs(config, plan.dtype, device, processes=1)
    tokens = min(plan.micro_batch_tokens, recipe.training.batch_tokens)
    peak_bytes = needs.total(tokens, min(tokens, plan.loss_chunk_size))
    basis = f"the sizes of the weights, the optimiser and the activations of {tokens:,} tokens"
    if device.type == "cpu":  # On a GPU, a validation fits itself to the memory that is free.
        if data and (validating_bytes := needs.fixed + _search_bytes(config, recipe, data)) > peak_bytes:
            peak_bytes = validating_bytes
            basis = "the sizes of the weights, the optimiser and a batch of the last validation"
        importlib.import_module("torch._dynamo")  # Every optimiser loads this, and it is large.
        peak_bytes += psutil.Process().memory_info().rss
        basis += ", and what this process holds already"
    return peak_bytes, basis


def _search_bytes(config: ModelConfig, recipe: Recipe, data: PreparedData) -> int:
    return max(
        cpu_batch_bytes(config, part.pairs.longest, recipe.decoding.beam, len(part.sources))
        for part in validation_parts(data, recipe)
    )


def _with_time_and_disk(
    estimate: Estimate, config: ModelConfig, recipe: Recipe, data: PreparedData | None, device: torch.device
) -> Estimate:
    steps, settings = estimate.updates, recipe.training
    if steps is None:
        unknown = dict.fromkeys(("disk", "time"), "the number of updates, which is known once the data is prepared")
        return replace(estimate, basis=estimate.basis | unknown)
    if data:
        per_update, time_basis = _time_by_trial(config, settings, data, device)
        validation_tokens = sum(part.pairs.target_tokens for part in validation_parts(data, recipe))
        seconds = per_update * (steps + validation_cost(recipe, 0, steps, validation_tokens))
    else:
        per_update, time_basis = _time_by_matmuls(config, settings, device)
        seconds = per_update * steps
    basis = {"disk": "the checkpoints that are kept, and one that is being written", "time": time_basis}
    disk_bytes = peak_disk_bytes(config, settings, steps, per_update)
    return replace(estimate, disk_bytes=disk_bytes, seconds=seconds, basis=estimate.basis | basis)


def _time_by_trial(
    config: ModelConfig, settings: TrainingSettings, data: PreparedData, device: torch.device
) -> tuple[float, str]:
    """The seconds of an update, and what that figure rests on."""
    seconds = timing.seconds_per_update(config, settings, data, device)
    basis = f"a short trial on this data and this machine, at {seconds:.3g} s an update, and the validations"
    if hardware.can_compile(device):
        basis += "; the trial was not compiled, and the run will be"
    return seconds, basis


def _time_by_matmuls(config: ModelConfig, settings: TrainingSettings, device: torch.device) -> tuple[float, str]:
    """The seconds of an update, and what that figure rests on."""
    dtype = choose_dtype(settings.precision, device, config)
    share = _GPU_SHARE
    if device.type == "cpu":
        share = _CPU_FLOAT32_SHARE if dtype == torch.float32 else _CPU_BFLOAT16_SHARE
    flops = timing.matmul_flops(device, dtype)
    seconds = settings.batch_tokens * timing.operations_per_target_token(config) / (share * flops)
    basis = (
        f"an assumed {share:.0%} of the {flops / 1e12:.3g} TFLOP/s that matrix products reach here; "
        "once the data is prepared, real updates are timed"
    )
    return seconds, basis
