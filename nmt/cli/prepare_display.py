"""How `nmt prepare` reports what became of the pairs that it read."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from nmt.cli import terminal
from nmt.cli.wording import WORDING

if TYPE_CHECKING:
    from nmt.corpus.report import PrepareReport

_SPLIT_TITLES = {"valid": "Validation", "test": "Test"}
_MAX_CHARACTERS_LISTED = 40


class _CountRow(NamedTuple):
    """A row of the summary, such as "Training  29,000 pairs kept"."""

    title: str
    number: int
    note: str


def print_report(report: "PrepareReport") -> None:
    """Print the counts for each file if there are several, then the totals, and then the command to run next."""
    from nmt.corpus.prepared import CLEANED, DROPPED

    if len(report.files) > 1:
        _print_file_counts(report)
        terminal.print_result("")

    rows = [*_pair_rows(report), *_vocabulary_rows(report)]
    width = max(len(f"{row.number:,}") for row in rows)
    terminal.print_table((row.title, f"{row.number:>{width},} {row.note}") for row in rows)

    saved = []
    if report.dropped:
        saved.append(f"the dropped pairs in {DROPPED}")
    if report.cleaned:
        saved.append(f"the cleaned pairs in {CLEANED}")
    details = f", with {' and '.join(saved)}" if saved else ""
    terminal.print_result(terminal.printable(f"Wrote {report.folder}{details}."))
    terminal.print_result(terminal.printable(f"Next: {WORDING.call(report.next_step)}"))


def _print_file_counts(report: "PrepareReport") -> None:
    rows = []
    for file in report.files:
        counts = [file.read + file.skipped, file.skipped, file.dropped, file.train, file.held_out]
        rows.append([file.name, *(f"{count:,}" for count in counts)])
    terminal.print_table(rows, header=["File", "Read", "Skipped", "Dropped", "Training", "Held out"])


def _pair_rows(report: "PrepareReport") -> Iterator[_CountRow]:
    """Yield the number of entries read, with indented rows that add up to it, and then the other counts of pairs."""
    entries = report.read + sum(report.skipped.values())
    unit = "entries" if report.skipped else "pairs"
    yield _CountRow("Read", entries, f"{unit}, {report.source_language} to {report.target_language}")
    for reason, count in report.skipped.items():
        yield _CountRow("  Skipped", count, reason)
    for reason, count in report.dropped.items():
        yield _CountRow("  Dropped", count, reason)
    yield _CountRow("  Training", report.pairs["train"], "pairs kept")

    # Only a set that the user gave has an overlap. Any other was taken out of the pairs that were read.
    for split, title in _SPLIT_TITLES.items():
        if split not in report.overlap:
            yield _CountRow(f"  {title}", report.pairs[split], "pairs held out")
    for split, (by_source, by_pair) in report.overlap.items():
        note = f"pairs given; exact matches in the training files: {by_source:,} by source, {by_pair:,} by pair"
        yield _CountRow(_SPLIT_TITLES[split], report.pairs[split], note)

    for reason, count in report.cleaned.items():
        yield _CountRow("Cleaned", count, reason)
    if len(report.parts) > 1:
        for name, count in report.parts.items():
            yield _CountRow(f"Part {name}", count, "training pairs")


def _vocabulary_rows(report: "PrepareReport") -> Iterator[_CountRow]:
    """Yield the size of the vocabulary and, for a reused one, the characters that had to be added to it."""
    yield _CountRow("Vocabulary", report.vocabulary_size, "pieces")
    if report.unknown_share is not None:
        added = report.added_characters
        note = f"characters; {report.unknown_share:.2%} of the text's pieces were unknown"
        if added:
            note += f": {' '.join(added[:_MAX_CHARACTERS_LISTED])}"
        yield _CountRow("  Added", len(added), note)
