"""All that can be said about one system or several, and `score`, which says it to Python."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Any

from nmt.errors import Argument, Message, NmtError
from nmt.scoring.comparing import Bootstrap, Difference, largest_differences
from nmt.scoring.metrics import Scorer, count, total
from nmt.scoring.paper import paper_bleu
from nmt.scoring.texts import Text
from nmt.system import Progress


@dataclass(frozen=True)
class Score:
    """A system's scores, from 0 to 100, and None for what was not asked for. The names are the keys of the JSON."""

    bleu: float
    chrf: float
    ter: float | None  # counts edits: lower is better, and it can pass 100
    signatures: dict[str, str]  # sacrebleu's record of the settings, by metric
    hypothesis_length: int  # in BLEU's tokens
    reference_length: int
    paper_bleu: float | None = None  # tokenised and compound-split, as in the paper's Table 2
    paper_reference_length: int | None = None
    paper_reported: dict[str, float] | None = None  # Table 2's own figures, if the references are newstest2014
    name: str = ""
    bleu_interval: float | None = None  # half the width of the 95% interval
    chrf_interval: float | None = None
    ter_interval: float | None = None
    bleu_p_value: float | None = None  # from a paired bootstrap test against `baseline`
    chrf_p_value: float | None = None
    ter_p_value: float | None = None
    baseline: "Score | None" = None
    sentences: list[dict[str, float]] | None = None  # each sentence by each metric
    differences: list[Difference] | None = None  # from `baseline`, the largest first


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
    given = list(references)
    if given and all(isinstance(lines, Iterable) and not isinstance(lines, str) for lines in given):
        texts = [_text(f"reference {number}", lines) for number, lines in enumerate(given, 1)]
    else:
        texts = [_text("the references", given)]
    systems = [*([] if baseline is None else [_text("the baseline", baseline)]), _text("the hypotheses", hypotheses)]
    scorer = Scorer(systems, texts, target, lowercase, tokenize, ter)
    progress = progress or (lambda stage, done, total: None)
    return report(scorer, progress, paper, confidence, sentences, differences)[-1]


def _text(name: str, lines: Iterable[object]) -> Text:
    """A table's missing values come as None or NaN."""

    def checked(number: int, line: object) -> str:
        if not isinstance(line, str):
            raise NmtError(f"Item {number:,} of {name} is {line!r:.60}.", "Give a string, which may be empty.")
        return line

    return Text(name, starmap(checked, enumerate(lines, 1)))


def report(
    scorer: Scorer, progress: Progress, paper: bool, confidence: bool, sentences: bool, differences: int
) -> list[Score]:
    """The scores of each system. Several are always tested against the first."""
    if differences and len(scorer.systems) != 2:
        raise NmtError(Message(Argument("differences"), " compares two systems."), "Give a baseline and one other.")
    systems: list[dict[str, Any]] = [{"name": text.name, "ter": None} for text in scorer.systems]
    signatures, reported = {}, None
    if paper:  # first, since it may lack a language or its tokeniser
        results, signature, reported = paper_bleu(scorer, progress)
        systems = [system | more for system, more in zip(systems, results, strict=True)]
    for name, metric in scorer.metrics.items():
        references = [scorer.prepared(name, text) for text in scorer.references]
        bootstrap = Bootstrap(metric) if confidence or len(systems) > 1 else None
        for text, system in zip(scorer.systems, systems, strict=True):
            counts = count(metric, scorer.prepared(name, text), references, progress)
            found = total(metric, counts)
            system[name] = found.score
            if name == "bleu":  # a perfect score comes out a rounding error higher
                system["bleu"] = min(found.score, 100.0)
                system["hypothesis_length"], system["reference_length"] = found.sys_len, found.ref_len
            if bootstrap:
                system[f"{name}_interval"], system[f"{name}_p_value"] = bootstrap.test(counts, progress)
            if sentences:
                rows = system.setdefault("sentences", [{} for _ in counts])
                for row, figure in zip(rows, scorer.sentence_scores(name, counts), strict=True):
                    row[name] = figure
        signatures[name] = str(metric.get_signature())
    if paper:
        signatures["paper_bleu"] = signature
    if differences:
        systems[1]["differences"] = largest_differences(scorer, differences)
    first, *others = (Score(**figures, signatures=signatures, paper_reported=reported) for figures in systems)
    return [first, *(replace(other, baseline=first) for other in others)]
