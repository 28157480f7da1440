"""What a translator returns for a line."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple


class FlaggedSentence(NamedTuple):
    """A sentence of a line that has problems. The server shows these, and they are not public API."""

    source: str
    start: int  # Its translation lies between these two offsets in that of the line.
    stop: int
    problems: list[str]


class NearestEntry(NamedTuple):
    """The entry of a translation memory whose source is the most similar to a text."""

    source: str
    target: str
    similarity: float  # This runs from 0 to 1, which only an exact match has.


@dataclass(frozen=True)
class Translation:
    """The translation of a line.

    If the line was split into parts, the lists run through all the parts, and `score` is the sum of their scores.
    Through a middle language, the lists are the second model's, and `score` and `confidence` count both models.
    """

    text: str
    score: float  # This is the sum of `log_probs`, divided by the length penalty.
    source_ids: list[int]  # These include the end of the sentence.
    target_ids: list[int]  # These include the end of the sentence, if the translation is `finished`.
    log_probs: list[float]  # There is one for each of `target_ids`.
    finished: bool  # This is False if the length limit cut the translation off.
    source: str = field(default="", compare=False)
    alignment: list[tuple[int, int]] | None = None  # Each pair indexes `source.split()` and `text.split()`.
    from_memory: bool = False
    nearest_entry: NearestEntry | None = None  # Of a line's sentences, the one with the most similar entry gives this.
    problems: list[str] = field(default_factory=list, compare=False)  # These are reasons to have someone review it.
    flagged: list[FlaggedSentence] = field(default_factory=list, compare=False, repr=False)
    middle_log_probs: list[float] = field(default_factory=list, compare=False, repr=False)  # This is not public API.

    @property
    def confidence(self) -> float:
        """The geometric mean of the pieces' probabilities, from 0 to 1. Foreign text that was only copied has 0."""
        if "language" in self.problems and not self.log_probs:
            return 0.0
        if math.isnan(self.score):
            return math.nan
        return math.exp(sum(sum(leg) / max(1, len(leg)) for leg in (self.middle_log_probs, self.log_probs)))
