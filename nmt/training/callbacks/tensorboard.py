"""A copy of the run's log for TensorBoard."""

from pathlib import Path
from typing import Any

from nmt.store import runs
from nmt.training.callbacks import Callback
from nmt.training.callbacks.log import metrics_entry, validation_entry
from nmt.training.events import TrainerState, TrainingMetrics, Validation

_SCALARS = ("loss", "learning_rate", "tokens_per_second", "perplexity", "bleu", "chrf")


class TensorBoardCallback(Callback):
    """The copy starts afresh from the log, so that a resumed run shows each update once."""

    def __init__(self, run_folder: Path) -> None:
        from torch.utils.tensorboard import SummaryWriter

        for earlier in (run_folder / "tensorboard").glob("events.out.tfevents.*"):
            earlier.unlink()
        self._writer = SummaryWriter(run_folder / "tensorboard", flush_secs=10)
        for entry in runs.read_log(run_folder):
            self._write(entry)

    def on_metrics(self, state: TrainerState, metrics: TrainingMetrics) -> None:
        self._write(metrics_entry(state.step, metrics))

    def on_validation(self, validation: Validation) -> None:
        self._write(validation_entry(validation))

    def close(self) -> None:
        self._writer.close()

    def _write(self, entry: dict[str, Any]) -> None:
        for name in _SCALARS:
            tag = f"{entry['event']}/{name}"
            if entry.get(name) is not None:
                self._writer.add_scalar(tag, entry[name], entry["step"])
            for part, scores in entry.get("parts", {}).items():
                if name in scores:
                    self._writer.add_scalar(f"{tag}/{part}", scores[name], entry["step"])
