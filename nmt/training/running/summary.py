"""The lines with which a run begins, which say what is about to happen."""

import logging
from dataclasses import asdict
from pathlib import Path

import torch

from nmt.engines.probing.verdict import describe_bypassed
from nmt.engines.pytorch import hardware
from nmt.engines.pytorch.search_paths import choose_search_paths
from nmt.recipe.effects import unused_keys
from nmt.recipe.settings import AUGMENTATIONS, GAINS, NetworkSettings, TrainingSettings
from nmt.store.config import PAPER, ModelConfig
from nmt.store.models import TrainedModel
from nmt.store.probes import is_standard
from nmt.training.execution import ExecutionPlan
from nmt.training.optimizer import learning_rate, warmup_steps
from nmt.training.trainer import Trainer

log = logging.getLogger(__name__)

# These keys are listed if they depart from the paper. The other departures have a place of their own in the summary.
_LISTED_KEYS = (
    "batching",
    "batches_per_update",
    "muon_momentum",
    "muon_iterations",
    "weight_decay",
    "subword_dropout",
    *GAINS,
    *AUGMENTATIONS,
)
_UNLISTED_NETWORK_KEYS = ("d_model", "d_ff", "heads", "d_k", "d_v", "norm", "dropout", "max_positions")


def log_summary(folder: Path, trainer: Trainer) -> None:
    updates, settings = trainer.updates, trainer.recipe.training
    model = trainer.snapshot().model
    data, config, steps = updates.data, model.config, updates.steps
    warmup = warmup_steps(settings, steps)
    passes = steps / updates.steps_per_pass
    execution = trainer.execution
    lines = {
        "Run": str(folder),
        "Data": f"{data.folder}: {data.pairs:,} pairs, {data.source_language} to {data.target_language}, "
        f"{len(data.vocabulary):,} pieces",
        "Parts": str(updates.mixture) if len(updates.mixture.parts) > 1 else "",
        "Model": f"{config.encoder_layers} + {config.decoder_layers} layers, d_model {config.d_model}, "
        f"d_ff {config.d_ff}, {config.heads} heads, {config.norm}-norm, dropout {config.dropout:g}, "
        f"{model.parameters:,} parameters",
        "Plan": f"{steps:,} updates of {settings.batch_tokens:,} tokens ({passes:,.1f} passes), "
        f"{settings.optimizer}, {settings.schedule} from {learning_rate(warmup, steps, trainer.recipe):.3g}",
        "Also": ", ".join([*_departures_of_the_network(config), *_departures_from_the_paper(settings)]),
        "Device": f"{hardware.device_name(execution.device)}, {_workers(trainer.group.size)}: {execution}",
    }
    for title, line in lines.items():
        if line:
            log.info("%-7s %s", title, line)
    _note_edits(model, execution)
    if steps < warmup:
        log.warning(
            "The run ends before its warm-up of %d updates does, so the rate never reaches its peak. "
            "Lower training.warmup_steps, or train for longer.",
            warmup,
        )


def _note_edits(model: TrainedModel, execution: ExecutionPlan) -> None:
    """This is the run's one note on an edited network. It also speaks for the validations and the other processes."""
    if not is_standard(model.probe):
        bypassed = [*execution.bypassed, *choose_search_paths(model).bypassed, "int8"]
        log.warning(f"This run trains an edited network. {describe_bypassed(bypassed)}")
    elif execution.bypassed:
        log.warning(describe_bypassed(execution.bypassed))


def _departures_of_the_network(config: ModelConfig) -> list[str]:
    """The keys of a new network that the line on the model has no place for, including any that an edit declares."""
    if config.family != PAPER:
        return []
    return [
        f"{key} {getattr(config, key)}".lower()
        for key, default in asdict(NetworkSettings()).items()
        if key not in _UNLISTED_NETWORK_KEYS and getattr(config, key) != default
    ]


def _departures_from_the_paper(settings: TrainingSettings) -> list[str]:
    paper, unused = TrainingSettings(), unused_keys(settings)
    return [
        f"{key} {getattr(settings, key)}"
        for key in _LISTED_KEYS
        if key not in unused and getattr(settings, key) != getattr(paper, key)
    ]


def _workers(processes: int) -> str:
    count = torch.get_num_threads()
    threads = "1 thread" if count == 1 else f"{count} threads"
    return threads if processes == 1 else f"{processes} processes of {threads}"
