"""The scores of one system or several, and `score`, which computes them for a caller in Python."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from nmt.errors import Argument, Message, NmtError
from nmt.scoring.comparing import Bootstrap, Difference, largest_differences
from nmt.scoring.metrics import Scorer, corpus_score, sentence_statistics
from nmt.scoring.paper import paper_bleu
from nmt.scoring.texts import NamedText
from nmt.system import Progress, ignore_progress

_MAX_BLEU = 100.0  # A perfect score comes out a rounding error higher than this.

_ScoreFields = dict[str, Any]  # These are the fields of one system's `Score`, as far as they are known.


@dataclass(frozen=True)
class Score:
    """A system's scores, from 0 to 100, and None for what was not asked for. The names are the keys of the JSON."""

    bleu: float
    chrf: float
    ter: float | None  # TER counts edits, so lower is better, and it can pass 100.
    signatures: dict[str, str]  # This is sacrebleu's record of the settings, by metric.
    hypothesis_length: int  # Both lengths are in BLEU's tokens.
    reference_length: int
    paper_bleu: float | None = None  # This is tokenised and compound-split, as in the paper's Table 2.
    paper_reference_length: int | None = None
    paper_reported: dict[str, float] | None = None  # These are Table 2's figures, if the references are newstest2014.
    name: str = ""
    bleu_interval: float | None = None  # This is half the width of the 95% interval.
    chrf_interval: float | None = None
    ter_interval: float | None = None
    bleu_p_value: float | None = None  # This comes from a paired bootstrap test against `baseline`.
    chrf_p_value: float | None = None
    ter_p_value: float | None = None
    baseline: "Score | None" = None
    sentences: list[dict[str, float]] | None = None  # Each sentence has its score by each metric.
    differences: list[Difference] | None = None  # The sentences that differ most from `baseline` come first.


def score(
    hypotheses: Sequence[str],
    references: Sequence[str] | Sequence[Sequence[str]],
    *,
    target: str | None = None,
    lowercase: bool = False,
    tokenize: str | None = None,
    ter: bool = False,
    paper: bool = False,
    confidence: bool = False,
    sentences: bool = False,
    baseline: Sequence[str] | None = None,
    differences: int = 0,
    progress: Progress | None = None,
) -> Score:
    """Score translations with sacreBLEU, chrF and, on request, TER and the paper's BLEU.

    `references` has one sentence per hypothesis, or is several such lists: one per reference translation.
    `tokenize` names BLEU's tokeniser. By default it follows `target`, the references' language, or else their script.
    `confidence` adds intervals. `baseline`, another system's translations, adds them too, with p-values, that
    system's own scores, and as many `differences` as are asked for. `progress(stage, done, total)` is called often.
    """
    if any(isinstance(lines, str) for lines in (hypotheses, references, baseline)):
        raise NmtError("Hypotheses and references are lists of sentences.", "Put a single sentence in a list.")
    reference_texts = _reference_texts(list(references))
    systems = []
    if baseline is not None:
        systems.append(_checked_text("the baseline", baseline))
    systems.append(_checked_text("the hypotheses", hypotheses))

    scorer = Scorer(systems, reference_texts, target, lowercase, tokenize, ter)
    progress = progress or ignore_progress
    return score_systems(scorer, progress, paper, confidence, sentences, differences)[-1]


def score_systems(
    scorer: Scorer, progress: Progress, paper: bool, confidence: bool, sentences: bool, differences: int
) -> list[Score]:
    """The scores of each system. Where there are several, the others are always tested against the first."""
    if differences and len(scorer.systems) != 2:
        raise NmtError(Message(Argument("differences"), " compares two systems."), "Give a baseline and one other.")
    # The paper's BLEU comes first, since it may fail for lack of a language or of its tokeniser.
    paper_results = paper_bleu(scorer, progress) if paper else None

    systems: list[_ScoreFields] = [{"name": text.name, "ter": None} for text in scorer.systems]
    signatures = {}
    for name, metric in scorer.metrics.items():
        _add_metric(systems, scorer, name, progress, resample=confidence or len(systems) > 1, sentences=sentences)
        signatures[name] = str(metric.get_signature())
    if paper_results is not None:
        signatures["paper_bleu"] = paper_results.signature
        for fields, result in zip(systems, paper_results.scores, strict=True):
            fields["paper_bleu"] = min(result.score, _MAX_BLEU)
            fields["paper_reference_length"] = result.ref_len
            fields["paper_reported"] = paper_results.reported
    if differences:
        systems[1]["differences"] = largest_differences(scorer, differences)

    baseline, *others = (Score(**fields, signatures=signatures) for fields in systems)
    return [baseline, *(replace(other, baseline=baseline) for other in others)]


def _add_metric(
    systems: list[_ScoreFields], scorer: Scorer, name: str, progress: Progress, *, resample: bool, sentences: bool
) -> None:
    """Score every system by the metric called `name`, and add the results to its fields."""
    metric = scorer.metrics[name]
    references = [scorer.preprocess(name, text) for text in scorer.references]
    bootstrap = Bootstrap(metric) if resample else None
    for text, fields in zip(scorer.systems, systems, strict=True):
        statistics = sentence_statistics(metric, scorer.preprocess(name, text), references, progress)
        result = corpus_score(metric, statistics)
        if name == "bleu":
            fields["bleu"] = min(result.score, _MAX_BLEU)
            fields["hypothesis_length"] = result.sys_len
            fields["reference_length"] = result.ref_len
        else:
            fields[name] = result.score
        if bootstrap:
            fields[f"{name}_interval"], fields[f"{name}_p_value"] = bootstrap.test(statistics, progress)
        if sentences:
            rows = fields.setdefault("sentences", [{} for _ in statistics])
            for row, sentence_score in zip(rows, scorer.sentence_scores(name, statistics), strict=True):
                row[name] = sentence_score


def _reference_texts(references: list[Any]) -> list[NamedText]:
    """One text for a list of sentences, or one for each list in a list of lists."""
    if references and all(isinstance(lines, Iterable) and not isinstance(lines, str) for lines in references):
        return [_checked_text(f"reference {number}", lines) for number, lines in enumerate(references, 1)]
    return [_checked_text("the references", references)]


def _checked_text(name: str, lines: Iterable[object]) -> NamedText:
    """A text of the lines, which must all be strings. A table's missing values come as None or NaN."""

    def checked_lines() -> Iterator[str]:
        for number, line in enumerate(lines, 1):
            if not isinstance(line, str):
                raise NmtError(f"Item {number:,} of {name} is {line!r:.60}.", "Give a string, which may be empty.")
            yield line

    return NamedText(name, checked_lines())
