"""What a run tells its caller as it goes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Status:
    step: float  # a fraction while an update is under way
    steps: int
    loss: float | None  # smoothed, per target token, over the latest updates
    tokens_per_second: float | None  # target tokens
    seconds_left: float | None
    activity: str = "training"


@dataclass(frozen=True)
class Validation:
    step: int
    loss: float  # unsmoothed, per target token
    perplexity: float
    bleu: float
    chrf: float
    beam: int
    signature: str
    samples: list[tuple[str, str, str]]  # source, translation, reference
    parts: dict[str, dict[str, float]] = field(default_factory=dict)  # of several: `pairs`, `loss`, `bleu` and `chrf`


@dataclass(frozen=True)
class Outcome:
    folder: Path
    final: Validation | None  # None only in a process that does not lead, or if a finished run has lost its log
    before: Validation | None = None  # the model that was fine-tuned


Listener = Callable[[Status | Validation], None]


def duration(seconds: float) -> str:
    for unit, size in (("weeks", 604_800), ("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.{0 if seconds >= 10 * size else 1}f} {unit}"
    return f"{seconds:.0f} s"
