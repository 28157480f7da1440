"""The reasons to have someone read a translation, and the count of them that ends a run."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

log = logging.getLogger(__name__)


class Problem(NamedTuple):
    meaning: str  # The closing count says this.
    severity: int  # A retry is kept if the sum for its problems is lower.


PROBLEMS = {
    "number": Problem("a number, sign or unit changed", 2),
    "term": Problem("a term missed", 2),
    "loop": Problem("a loop", 4),
    "cut-off": Problem("a cut-off", 4),
    "untranslated": Problem("source left untranslated", 3),
    "placeholder": Problem("a placeholder lost or out of place", 2),
    "omission": Problem("an omission", 3),
    "addition": Problem("an addition", 3),
    "language": Problem("text in another language", 3),
    "spelling": Problem("a letter that the model cannot write", 1),
}
_LINES_NAMED = 5


def in_order(problems: Collection[str]) -> list[str]:
    """The problems in the order of `PROBLEMS`."""
    return [name for name in PROBLEMS if name in problems] if problems else []


class ProblemReport:
    """How many lines or segments have each problem, and where the first of them are."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._first_lines: dict[str, list[int]] = {}

    def add(self, line: int, problems: Iterable[str]) -> None:
        for problem in problems:
            self.counts[problem] += 1
            lines = self._first_lines.setdefault(problem, [])
            if len(lines) <= _LINES_NAMED and line not in lines:
                lines.append(line)

    def log(self) -> None:
        """Where nothing was found, nothing is said: the checks cannot show that a translation is right."""
        if self.counts:
            counted = (f"{self.counts[name]:,} with {PROBLEMS[name].meaning}" for name in in_order(self.counts))
            places = (line_numbers(self._first_lines[name]) for name in in_order(self.counts))
            log.warning("To review: %s.", "; ".join(f"{a} ({b})" for a, b in zip(counted, places, strict=True)))


def line_numbers(numbers: list[int]) -> str:
    """The first few of these, as in `lines 3, 7`."""
    listed = ", ".join(map(str, numbers[:_LINES_NAMED])) + (", …" if len(numbers) > _LINES_NAMED else "")
    return f"lines {listed}" if len(numbers) > 1 else f"line {listed}"
