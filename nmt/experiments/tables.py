"""The result of comparing runs, and that result as a table for a terminal, a page, a spreadsheet or a paper."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from nmt.documents.delimited import never_a_formula
from nmt.experiments.seeds import Measurement
from nmt.recipe.sweeps import as_text

_METRIC_TITLES = {
    "perplexity": "Perplexity",
    "character_perplexity": "Perplexity per character",
    "bleu": "BLEU",
    "paper_bleu": "Paper's BLEU",
    "chrf": "chrF",
}
COSTS = ("parameters", "finished", "updates", "seconds", "tokens_per_second")
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])")  # An underscore inside a word is text.
_LATEX_SIGNS = str.maketrans(
    {sign: rf"\{sign}" for sign in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
    | {"<": "$<$", ">": "$>$", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


@dataclass(frozen=True)
class ComparisonRow:
    """One experiment: the runs that differ in nothing but their seed. The costs are their means."""

    name: str
    runs: list[str]
    seeds: list[int]
    settings: dict[str, Any]  # These are the keys on which the rows disagree.
    parameters: int
    finished: bool
    updates: int | None
    seconds: float | None
    tokens_per_second: int | None
    scores: dict[str, dict[str, Measurement]]  # They are by the label of the set, and then by the metric.


@dataclass(frozen=True)
class Comparison:
    """What `compare` returns. The names are the keys of the JSON."""

    rows: list[ComparisonRow]  # The first is the baseline.
    runs: list[dict[str, Any]]  # Each run has its own figures here.
    split: str
    sets: dict[str, dict[str, Any]]  # Each set that was scored has its `pairs` and its `signatures`.
    notes: list[str]  # These say what the spreads and the tests cover.

    def cells(self, *, speed: bool = False) -> list[list[str]]:
        """The header and the rows, as people read them. `speed` adds the updates and the tokens per second."""
        columns = {"Run": [row.name for row in self.rows]}
        if self.rows[0].settings:
            columns["Changes"] = [self._changes(row) for row in self.rows]
        columns["Seeds"] = [str(len(row.seeds)) for row in self.rows]
        columns["Parameters"] = [_count(row.parameters) for row in self.rows]
        if not all(row.finished for row in self.rows):
            columns["Finished"] = [as_text(row.finished) for row in self.rows]
        columns["Seconds"] = [_count(row.seconds) for row in self.rows]
        if speed:
            columns["Updates"] = [_count(row.updates) for row in self.rows]
            columns["Target tokens/s"] = [_count(row.tokens_per_second) for row in self.rows]
        for label, metric in self._scored():
            title = _METRIC_TITLES[metric] + (f", {label}" if len(self.sets) > 1 else "")
            columns[title] = [_format_measurement(row.scores[label][metric], metric) for row in self.rows]
        return [list(columns), *map(list, zip(*columns.values(), strict=True))]

    def to_markdown(self) -> str:
        """A table, with the notes below it."""
        header, *rows = _escaped(self.cells(), _escape_markdown)
        rule = ["---" if title in ("Run", "Changes") else "--:" for title in header]
        table = "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))
        return table + "".join(f"\n{_escape_markdown(note)}\n" for note in self.notes)

    def to_latex(self) -> str:
        """A `table` that needs no package, with the notes as its caption."""
        header, *rows = _escaped(self.cells(), _escape_latex)
        alignments = "".join("l" if title in ("Run", "Changes") else "r" for title in header)
        lines = [r"\begin{table}", r"\centering", rf"\begin{{tabular}}{{{alignments}}}", r"\hline"]
        lines += [" & ".join(header) + r" \\", r"\hline", *(" & ".join(row) + r" \\" for row in rows), r"\hline"]
        lines += [r"\end{tabular}", rf"\caption{{{_escape_latex(' '.join(self.notes))}}}", r"\end{table}"]
        return "".join(f"{line}\n" for line in lines)

    def to_csv(self) -> str:
        """A record for each row and set, with a column for each setting that differs, and unrounded numbers."""
        records = []
        for row in self.rows:
            for label, scores in row.scores.items():
                record: dict[str, Any] = {"name": row.name, **{key: as_text(v) for key, v in row.settings.items()}}
                record |= {"seeds": len(row.seeds), **{name: getattr(row, name) for name in COSTS}}
                record |= {"finished": as_text(row.finished), "set": label, "pairs": self.sets[label]["pairs"]}
                for metric, measurement in scores.items():
                    record[metric] = measurement.mean
                    spread = {name: value for name, value in asdict(measurement).items() if name != "mean"}
                    record |= {f"{metric}_{name}": value for name, value in spread.items()}
                records.append({key: never_a_formula(v) if isinstance(v, str) else v for key, v in record.items()})
        titles = dict.fromkeys(key for record in records for key in record)
        filled = [title for title in titles if any(record.get(title) is not None for record in records)]
        text = io.StringIO()
        writer = csv.DictWriter(text, filled, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(records)
        return text.getvalue()

    def _scored(self) -> list[tuple[str, str]]:
        scores = self.rows[0].scores
        return [(label, metric) for label in scores for metric in _METRIC_TITLES if metric in scores[label]]

    def _changes(self, row: ComparisonRow) -> str:
        baseline = self.rows[0].settings
        return describe_settings({key: value for key, value in row.settings.items() if value != baseline[key]})


def describe_settings(settings: dict[str, Any]) -> str:
    """Write keys without their sections, as in `heads=4, dropout=0.1`."""
    return ", ".join(f"{key.rpartition('.')[2]}={as_text(value)}" for key, value in settings.items())


def _count(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


def _format_measurement(measurement: Measurement, metric: str) -> str:
    """Write `27.30 ± 0.61 (p = 0.012)`, leaving out what is missing."""
    digits = 3 if metric == "character_perplexity" else 2
    spread = measurement.interval if measurement.deviation is None else measurement.deviation
    numbers = [measurement.mean] if spread is None else [measurement.mean, spread]
    text = " ± ".join(f"{number:.2g}" if number >= 1e9 else f"{number:.{digits}f}" for number in numbers)
    if measurement.p_value is None:
        return text
    if measurement.p_value < 0.0005:
        return f"{text} (p < 0.001)"
    return f"{text} (p = {measurement.p_value:.3f})"


def _escaped(rows: Sequence[Sequence[str]], escape: Callable[[str], str]) -> list[list[str]]:
    return [[escape(cell) for cell in row] for row in rows]


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", " ".join(text.split()))


def _escape_latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX_SIGNS)
