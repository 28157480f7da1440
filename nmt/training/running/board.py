"""The run's log, copied for TensorBoard."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nmt.store import runs

_SCALARS = "loss", "learning_rate", "tokens_per_second", "perplexity", "bleu", "chrf"


@contextmanager
def board(run: Path) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yield what writes an event. The copy starts afresh from the log, so a resumed run shows each update once."""
    from torch.utils.tensorboard import SummaryWriter

    def write(event: dict[str, Any]) -> None:
        for name in _SCALARS:
            if event.get(name) is not None:
                writer.add_scalar(f"{event['event']}/{name}", event[name], event["step"])
            for label, scores in event.get("parts", {}).items():
                if name in scores:
                    writer.add_scalar(f"{event['event']}/{name}/{label}", scores[name], event["step"])

    for earlier in (run / "tensorboard").glob("events.out.tfevents.*"):
        earlier.unlink()
    with SummaryWriter(run / "tensorboard", flush_secs=10) as writer:
        for event in runs.read_log(run):
            write(event)
        yield write
