"""What a translator returns for a line."""

import math
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Translation:
    """A line's translation. If the line was split, the lists run through all its parts and `score` is their sum."""

    text: str
    score: float  # the sum of `log_probs` over the length penalty
    source_ids: list[int]  # with the end of the sentence
    target_ids: list[int]  # likewise, if `finished`
    log_probs: list[float]  # of each of `target_ids`
    finished: bool  # False if the length cap cut it off
    source: str = field(default="", compare=False)
    alignment: list[tuple[int, int]] | None = None  # indexes into `source.split()` and `text.split()`
    from_memory: bool = False
    problems: list[str] = field(default_factory=list, compare=False)  # These are reasons to have someone read it.

    @property
    def confidence(self) -> float:
        """From 0 to 1: the geometric mean of the pieces' probabilities. Text that was only copied as foreign has 0."""
        if "language" in self.problems and not self.log_probs:
            return 0.0
        return math.nan if math.isnan(self.score) else math.exp(sum(self.log_probs) / max(1, len(self.log_probs)))
