"""Whether a recipe can be trained on this data and this machine. `train` and `info` make the same checks."""

import shutil
from pathlib import Path

import torch

from nmt.corpus.prepared import PreparedData
from nmt.engines.probing.verdict import judge
from nmt.errors import Argument, Message, NmtError
from nmt.model.transformer import Transformer
from nmt.recipe.settings import TrainingSettings
from nmt.store import runs
from nmt.store.config import ModelConfig
from nmt.store.models import TrainedModel
from nmt.store.probes import same_training
from nmt.system.disks import format_size, nearest_existing
from nmt.training.data.mixing import Mixture
from nmt.training.distributed import SINGLE_PROCESS, ProcessGroup
from nmt.training.execution import available_memory, choose_dtype
from nmt.training.memory import memory_needs
from nmt.training.probing import probe_training
from nmt.training.run import Run
from nmt.training.running.disk import peak_disk_bytes


def check_device(
    config: ModelConfig, settings: TrainingSettings, device: torch.device, group: ProcessGroup = SINGLE_PROCESS
) -> None:
    """Refuse a precision that the device lacks, and a model that would not fit in it with even the smallest batch."""
    dtype = choose_dtype(settings.precision, device, config)
    replicas = group.local_size if device.type == "cpu" else 1
    needed_bytes = replicas * memory_needs(config, dtype, device, group.size).fixed
    available_bytes = available_memory(device)
    if needed_bytes <= available_bytes:
        return
    smaller = "Fine-tune a smaller model" if settings.start_from else "Lower model.d_model, model.d_ff or model.layers"
    has = f"has {format_size(available_bytes)}{' free' if device.type == 'cuda' else ''}"
    raise NmtError(
        f"Training {config.parameters:,} parameters takes at least {format_size(needed_bytes)}, and {device} {has}.",
        f"{smaller}, or use a device with more free memory.",
    )


def check_data(config: ModelConfig, settings: TrainingSettings, data: PreparedData) -> None:
    Mixture(data.parts("train"), settings)  # This refuses weights for parts that the data lacks.
    positions = data.longest + 1
    if positions > config.max_positions:
        raise NmtError(
            f"{data.folder} has sentences that take up to {positions} positions, and the model has "
            f"{config.max_positions}.",
            Message("Raise model.max_positions, or prepare with a lower ", Argument("max_length"), "."),
        )
    mean_length = len(data.target.ids) / data.pairs
    if settings.batch_tokens < mean_length / 4:
        raise NmtError(
            f"training.batch_tokens is {settings.batch_tokens}, far less than one sentence.",
            "It counts tokens, not sentences: try 1024.",
        )
    _, references = data.text("valid")
    if not any(line.strip() for line in references):
        raise NmtError(
            f"{data.folder} has no validation text.", Message("Prepare it with ", Argument("valid"), " or more pairs.")
        )


def check_same_code(run: Run, model: TrainedModel, settings: TrainingSettings) -> None:
    """Refuse to go on with other code than trained the run's `model`, since neither would describe the result."""
    has_same_weights = Transformer(model.config).weights().keys() == model.weights.keys()
    if not (judge(model).is_as_trained and has_same_weights):
        problem = f"{run.folder} was trained without the present edits to nmt/model/."
    elif not same_training(run.probe, probe_training(model.config, settings.label_smoothing)):
        problem = f"{run.folder} was trained with other code for the initial weights, the dropout or the loss."
    else:
        return
    raise NmtError(problem, Message("Undo the change to go on, or name a new folder with ", Argument("out"), "."))


def check_disk(folder: Path, config: ModelConfig, settings: TrainingSettings, steps: int) -> None:
    """Refuse a run in `folder` whose checkpoints would fill the disk. Those that it has saved already count as room."""
    saved = (path for checkpoint in runs.checkpoints(folder).values() for path in checkpoint.iterdir())
    needed_bytes = peak_disk_bytes(config, settings, steps, at_worst=True) - sum(path.stat().st_size for path in saved)
    disk = shutil.disk_usage(nearest_existing(folder))
    if disk.total == 0 or needed_bytes <= disk.free:  # Some network file systems report no size at all.
        return
    advice = Message("Free some space, or name a folder on another disk with ", Argument("out"), ".")
    if runs.checkpoints(folder):
        advice = Message("Free some space, or move the run to another disk.")
    for key, minimum in (("average_last", 1), ("keep_checkpoints", 2)):
        if getattr(settings, key) > minimum:
            advice = Message(advice, f" A lower training.{key} needs less.")
    raise NmtError(
        f"The checkpoints of {folder} need up to {format_size(needed_bytes)} of free space, and its disk has "
        f"{format_size(disk.free)}.",
        advice,
    )
