"""Why a score may be lower than the translations deserve. It stays sacreBLEU's, and a warning names the cause."""

import logging
from collections import Counter
from collections.abc import Sequence

from nmt.scoring.metrics import Scorer, corpus_score, sentence_statistics
from nmt.scoring.report import Score
from nmt.scoring.texts import NamedText
from nmt.system import ignore_progress

log = logging.getLogger(__name__)

_NGRAM_ORDER = 4
_APOSTROPHES = frozenset("'’‘‚‛ʼ`´′‹›")  # These serve as single quotes too.
_QUOTES = frozenset('"“”„‟«»″「」')
_TO_ASCII = str.maketrans(dict.fromkeys(_APOSTROPHES, "'") | dict.fromkeys(_QUOTES, '"'))
_MIN_SHARE_OF_LINES = 0.01  # Fewer lines with other marks are not worth scoring everything again.
_MIN_GAIN = 0.5


def has_short_lines(scorer: Scorer, score: Score) -> bool:
    """Whether the references have fewer words, on average, than BLEU's longest n-grams."""
    return score.reference_length < _NGRAM_ORDER * len(scorer.references[0])


def warn_of_short_lines() -> None:
    log.warning(
        f"The references have under {_NGRAM_ORDER} words a line, which is too short for BLEU: without a run of "
        f"{_NGRAM_ORDER} words, even a perfect output scores 0. Go by chrF, which compares characters."
    )


def warn_of_other_quotes(scorer: Scorer, scores: Sequence[Score]) -> None:
    """Warn of each system that loses points because its apostrophes or quotes are not those of the references."""
    name, title = ("chrf", "chrF") if has_short_lines(scorer, scores[0]) else ("bleu", "BLEU")
    for system, score in zip(scorer.systems, scores, strict=True):
        mismatches = _count_other_marks(system, scorer.references)
        if mismatches.total() < _MIN_SHARE_OF_LINES * len(system):
            continue
        unified = _score_with_ascii_marks(scorer, name, system)
        if unified >= getattr(score, name) + _MIN_GAIN:
            [((written, expected), _)] = mismatches.most_common(1)
            log.warning(
                f"{system.name} has other apostrophes or quotes than the references in {mismatches.total():,} of "
                f"{len(system):,} lines, such as {written} for {expected}. They count as errors, as in sacreBLEU. With "
                f"the same marks on both sides, {title} would be {unified:.2f}."
            )


def _count_other_marks(system: NamedText, references: Sequence[NamedText]) -> Counter[tuple[str, str]]:
    """Count the lines where one side has a mark that the other writes differently, by the two sides' marks."""
    mismatches: Counter[tuple[str, str]] = Counter()
    for hypothesis, *reference_lines in zip(system, *references, strict=True):
        for marks in (_APOSTROPHES, _QUOTES):
            written = marks.intersection(hypothesis)
            expected = marks.intersection("".join(reference_lines)) if written else written
            if expected and written != expected:
                mismatches[min(written - expected or written), min(expected - written or expected)] += 1
                break
    return mismatches


def _score_with_ascii_marks(scorer: Scorer, metric_name: str, system: NamedText) -> float:
    hypotheses, *references = (
        scorer.preprocess(metric_name, NamedText(text.name, (line.translate(_TO_ASCII) for line in text)))
        for text in (system, *scorer.references)
    )
    metric = scorer.metrics[metric_name]
    return corpus_score(metric, sentence_statistics(metric, hypotheses, references, ignore_progress)).score
