"""The lines with which a run begins, which say what is about to happen."""

import logging
from pathlib import Path

import torch

from nmt.engines.pytorch import hardware
from nmt.recipe.effects import unused_keys
from nmt.recipe.settings import AUGMENTATIONS, GAINS, TrainingSettings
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


def log_summary(folder: Path, trainer: Trainer) -> None:
    updates, settings = trainer.updates, trainer.recipe.training
    data, config, steps = updates.data, trainer.learner.network.config, updates.steps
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
        f"{config.parameters:,} parameters",
        "Plan": f"{steps:,} updates of {settings.batch_tokens:,} tokens ({passes:,.1f} passes), "
        f"{settings.optimizer}, {settings.schedule} from {learning_rate(warmup, steps, trainer.recipe):.3g}",
        "Also": ", ".join(_departures_from_the_paper(settings)),
        "Device": f"{hardware.device_name(execution.device)}, {_workers(trainer.group.size)}: {execution}",
    }
    for title, line in lines.items():
        if line:
            log.info("%-7s %s", title, line)
    if steps < warmup:
        log.warning(
            "The run ends before its warm-up of %d updates does, so the rate never reaches its peak. "
            "Lower training.warmup_steps, or train for longer.",
            warmup,
        )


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
