"""The reasons to have someone review a translation, and the summary of them that is logged at the end."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from nmt.errors import MAX_LINES_LISTED, format_lines

log = logging.getLogger(__name__)


class Problem(NamedTuple):
    """One sort of fault that the checks can find."""

    description: str  # The summary uses these words.
    severity: int  # A retry is kept if it lowers the sum of the severities.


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


def sort_problems(problems: Collection[str]) -> list[str]:
    """The problems in the order of `PROBLEMS`."""
    return [name for name in PROBLEMS if name in problems] if problems else []


class ProblemReport:
    """How many lines or segments have each problem, and where the first of them are."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._first_lines: dict[str, list[int]] = {}

    def add(self, line: int, problems: Iterable[str]) -> None:
        """Count the problems of one line. One line more than is listed is stored, to show that the list goes on."""
        for problem in problems:
            self.counts[problem] += 1
            lines = self._first_lines.setdefault(problem, [])
            if len(lines) <= MAX_LINES_LISTED and line not in lines:
                lines.append(line)

    def first_lines(self, problem: str) -> list[int]:
        """The first few lines that have a problem."""
        return self._first_lines[problem][:MAX_LINES_LISTED]

    def log(self, place: str = "") -> None:
        """Log the summary. Without problems it is silent, as the checks cannot prove a translation right."""
        if not self.counts:
            return
        entries = [
            f"{self.counts[name]:,} with {PROBLEMS[name].description} ({format_lines(self._first_lines[name])})"
            for name in sort_problems(self.counts)
        ]
        log.warning("To review%s: %s.", place, "; ".join(entries))
