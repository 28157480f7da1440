"""What a run tells its callbacks and its caller. Nothing here needs torch, so the command line can load it early."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from nmt.recipe.settings import Recipe
from nmt.store.runs import ParentScores


@dataclass(frozen=True)
class TrainerState:
    """Where the run stands."""

    step: int  # This many updates have been made.
    steps: int  # This is the planned length of the run.
    recipe: Recipe


@dataclass(frozen=True)
class TrainingMetrics:
    """The loss and the speed over the updates since the previous metrics."""

    loss: float  # The loss is smoothed, and per target token.
    learning_rate: float
    tokens_per_second: float  # These are target tokens.
    seconds_per_update: float  # This is measured over a longer time, and serves for planning.
    skipped_updates: int  # Their gradient was not finite. In float16 that is routine, and they are not counted.


@dataclass(frozen=True)
class Status:
    """What a progress display shows."""

    step: float  # While an update is under way, this has a fraction.
    steps: int
    loss: float | None  # The loss and the speed are those of the latest `TrainingMetrics`.
    tokens_per_second: float | None
    seconds_left: float | None
    activity: str = "training"


@dataclass(frozen=True)
class Validation:
    """A model's scores on the validation set."""

    step: int
    loss: float  # The loss is not smoothed, and is per target token.
    perplexity: float
    bleu: float
    chrf: float
    beam: int
    signature: str  # This is sacreBLEU's description of how BLEU was computed.
    samples: list[tuple[str, str, str]]  # Each is a source, its translation and its reference.
    # If the data has several parts, each has its `pairs`, `loss`, `bleu` and `chrf` here.
    parts: dict[str, dict[str, float]] = field(default_factory=dict)
    is_monotonous: bool = False  # The model gave nearly the same output for every input.
    is_final: bool = False  # These are the scores of the model that the run ends with.
    parent: ParentScores | None = None  # The first and the final validation of a fine-tuning have these.


@dataclass(frozen=True)
class TrainResult:
    """What `train` returns."""

    folder: Path
    final: Validation | None  # This is None in a process of rank above 0, and if it failed or its log is lost.
    before: Validation | None = None  # When fine-tuning, these are the scores of the model that the run started from.


ProgressListener = Callable[[Status | Validation], None]


def format_duration(seconds: float) -> str:
    """A time in the largest unit of which it has at least two, as in `3.5 hours` or `40 s`."""
    for unit, unit_seconds in (("weeks", 604_800), ("days", 86_400), ("hours", 3600), ("minutes", 60)):
        count = seconds / unit_seconds
        if count >= 10:
            return f"{count:.0f} {unit}"
        if count >= 2:
            return f"{count:.1f} {unit}"
    return f"{seconds:.0f} s"
