"""BLEU as the paper's figures were computed.

The paper does not give the procedure. It is that of tensor2tensor's `get_ende_bleu.sh`: Moses tokens, hyphenated
compounds split for German, and multi-bleu.perl, which does not smooth.
"""

import hashlib
import logging
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sacrebleu.metrics import BLEU
from sacrebleu.metrics.bleu import BLEUScore

from nmt.scoring.metrics import Scorer, corpus_score, sentence_statistics
from nmt.scoring.texts import NamedText
from nmt.scoring.tokenizers import moses_tokenize
from nmt.system import Progress

log = logging.getLogger(__name__)

TABLE_2 = {"de": {"base": 27.3, "big": 28.4}, "fr": {"base": 38.1, "big": 41.8}}
# The test sets are known by the fingerprints of their references.
_NEWSTEST2014_LANGUAGES = {"d67166d3190e1578": "de", "5555d5a8f9a1fe44": "fr"}
_FILTERED_NEWSTEST2014 = "f9279ac71be380b8"
_MAX_LINES_TO_FINGERPRINT = 10_000


class PaperBleu(NamedTuple):
    """The results of the paper's procedure on one test set."""

    scores: list[BLEUScore]  # Each system has one.
    signature: str
    reported: dict[str, float] | None  # These are Table 2's figures, if they can stand beside the scores.


def paper_bleu(scorer: Scorer, progress: Progress) -> PaperBleu:
    """Score every system by the paper's procedure."""
    fingerprint = ""
    if len(scorer.references[0]) < _MAX_LINES_TO_FINGERPRINT:
        fingerprint = _fingerprint(scorer.references[0])
    if fingerprint == _FILTERED_NEWSTEST2014:
        log.info(
            "This is the filtered newstest2014 (2,737 lines). To compare with the paper, use the full one (3,003)."
        )
    newstest_language = _NEWSTEST2014_LANGUAGES.get(fingerprint)
    language = newstest_language or scorer.language

    references = [NamedText(text.name, paper_tokenize(text, language)) for text in scorer.references]
    bleu = BLEU(lowercase=scorer.lowercase, tokenize="none", smooth_method="none", force=True)
    bleu.tokenizer_signature = "moses-de+compound-split" if language == "de" else f"moses-{language}"
    scores = []
    for text in scorer.systems:
        system = NamedText(text.name, paper_tokenize(text, language, ascii_punctuation=True))
        scores.append(corpus_score(bleu, sentence_statistics(bleu, system, references, progress)))

    reported = None
    if newstest_language and len(references) == 1 and not scorer.lowercase:
        reported = TABLE_2[newstest_language]
    return PaperBleu(scores, str(bleu.get_signature()), reported)


def paper_tokenize(lines: Iterable[str], language: str | None, ascii_punctuation: bool = False) -> Iterator[str]:
    """Tokenise as the script does. It gives hypotheses ASCII punctuation, but not references."""
    tokenized = moses_tokenize(lines, language, ascii_punctuation=ascii_punctuation)
    tokenized = (line.replace(" @-@ ", "-") for line in tokenized)  # This undoes `tokenizer.perl -a`.
    if language != "de":
        return tokenized
    return (re.sub(r"(\S)-(\S)", r"\1 ##AT##-##AT## \2", line) for line in tokenized)


def _fingerprint(lines: Iterable[str]) -> str:
    """A hash that ignores spacing and the order of the lines, since copies of a test set differ in both."""
    without_spaces = ("".join(line.split()) for line in lines)
    return hashlib.sha256("".join(sorted(without_spaces)).encode()).hexdigest()[:16]
