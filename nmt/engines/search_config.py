"""The options of a search."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchConfig:
    """How to search or sample. Requests whose options are equal may share a batch."""

    beam: int
    alpha: float  # This is the exponent of the length penalty.
    n_best: int = 1
    fast: bool = False  # Beams that fall well behind are dropped.
    no_repeat_ngram: int = 0
    min_length: int = 0
    max_length: int | None = None
    allow_unknown: bool = False  # The model may write `<unk>`, as it learnt to for a letter that it has no piece for.
    sample: bool = False
    temperature: float = 1.0
    top_k: int | None = None
    seed: int = 0
