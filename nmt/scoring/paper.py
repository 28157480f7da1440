"""BLEU as the paper's figures were computed.

The paper does not give the procedure. It is that of tensor2tensor's `get_ende_bleu.sh`: Moses tokens, hyphenated
compounds split for German, and multi-bleu.perl, which does not smooth.
"""

import hashlib
import logging
import re
from collections.abc import Iterable, Iterator

from sacrebleu.metrics import BLEU

from nmt.scoring.metrics import Scorer, count, total
from nmt.scoring.texts import Text
from nmt.scoring.tokenizers import moses
from nmt.system import Progress

log = logging.getLogger(__name__)

TABLE_2 = {"de": {"base": 27.3, "big": 28.4}, "fr": {"base": 38.1, "big": 41.8}}
_NEWSTEST2014 = {"d67166d3190e1578": "de", "5555d5a8f9a1fe44": "fr"}  # by fingerprint of the references
_FILTERED_NEWSTEST2014 = "f9279ac71be380b8"


def paper_bleu(scorer: Scorer, progress: Progress) -> tuple[list[dict[str, float]], str, dict[str, float] | None]:
    """Each system's figure, how it was computed, and Table 2's figures if they can stand beside it."""
    fingerprint = _fingerprint(scorer.references[0]) if len(scorer.references[0]) < 10_000 else ""
    if fingerprint == _FILTERED_NEWSTEST2014:
        log.info(
            "This is the filtered newstest2014 (2,737 lines). To compare with the paper, use the full one (3,003)."
        )
    language = _NEWSTEST2014.get(fingerprint, scorer.language)
    references = [Text(text.name, words(text, language)) for text in scorer.references]
    bleu = BLEU(lowercase=scorer.lowercase, tokenize="none", smooth_method="none", force=True)
    bleu.tokenizer_signature = f"moses-{language}" + ("+compound-split" if language == "de" else "")
    systems = (Text(text.name, words(text, language, ascii=True)) for text in scorer.systems)
    found = [total(bleu, count(bleu, system, references, progress)) for system in systems]
    figures = [{"paper_bleu": min(one.score, 100.0), "paper_reference_length": one.ref_len} for one in found]
    comparable = fingerprint in _NEWSTEST2014 and len(references) == 1 and not scorer.lowercase
    return figures, str(bleu.get_signature()), TABLE_2[_NEWSTEST2014[fingerprint]] if comparable else None


def words(lines: Iterable[str], language: str | None, ascii: bool = False) -> Iterator[str]:
    """Tokenise as the script does. It makes the punctuation of hypotheses `ascii`, but not that of references."""
    tokenized = (line.replace(" @-@ ", "-") for line in moses(lines, language, ascii=ascii))  # undo tokenizer.perl -a
    if language != "de":
        return tokenized
    return (re.sub(r"(\S)-(\S)", r"\1 ##AT##-##AT## \2", line) for line in tokenized)


def _fingerprint(lines: Iterable[str]) -> str:
    """The same for any spacing and any order of the lines, since copies of a test set differ in both."""
    return hashlib.sha256("".join(sorted("".join(line.split()) for line in lines)).encode()).hexdigest()[:16]
