"""The report that `prepare` returns."""

from dataclasses import dataclass
from pathlib import Path

from nmt.errors import Call


@dataclass(frozen=True)
class FileCounts:
    """What became of the pairs of one file, or of two that are aligned: `read` is the sum of the last three."""

    name: str
    skipped: int
    read: int
    dropped: int
    held_out: int
    train: int


@dataclass(frozen=True)
class PrepareReport:
    """What `prepare` made. Every pair that was `read` is in `pairs["train"]`, `held_out` or `dropped`."""

    folder: Path
    source_language: str
    target_language: str
    read: int
    skipped: dict[str, int]  # This counts the entries that were no pairs, such as fuzzy ones, by reason.
    dropped: dict[str, int]  # This counts the pairs that were dropped, by reason.
    cleaned: dict[str, int]  # This counts the pairs that were mended, by fault. They may be among the dropped ones too.
    held_out: int  # So many were taken out of those read, for a validation or test set that was not given.
    pairs: dict[str, int]  # These are the sizes of `train`, `valid` and `test`.
    overlap: dict[str, tuple[int, int]]  # So many of a given set's sources, and of its whole pairs, were `read` too.
    vocabulary_size: int
    warnings: list[str]
    next_step: Call  # This call trains on the data.
    files: list[FileCounts]  # There is one for each of the training files.
    parts: dict[str, int]  # This counts the training pairs, under the names that `training.weights` takes.
    unknown_share: float | None = None  # A pretrained vocabulary, as it came, lacked this share of a sample's pieces.
    added_characters: str = ""  # The pretrained vocabulary gained these.
