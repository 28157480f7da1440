"""From chunks of lines to what is written for them: text, scores, n-best lists or JSON."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from nmt.system import Progress
from nmt.system.records import to_json
from nmt.translating.translation import Translation
from nmt.translating.translator import Translator
from nmt.vocabulary import Vocabulary

log = logging.getLogger(__name__)

Results = Iterable[list[list[Translation]]]  # for each chunk and each of its lines, the translations


def forced(translator: Translator, chunks: Iterable[list[list[str]]], progress: Progress, **options: Any) -> Results:
    """As `Translator.stream`, for chunks of sources that come with one or more lists of their translations."""
    done = 0
    for sources, *given in chunks:
        scored = list(map(list, zip(*(translator.score(sources, texts, **options) for texts in given), strict=True)))
        for number, found in enumerate(scored, done + 1):
            if any(math.isnan(one.score) for one in found):
                log.warning("Line %d has more pieces than the model has positions. Its score is nan.", number)
        done += len(sources)
        progress("Scoring", done, None)
        yield scored


def counting(results: Results, counts: Counter[str]) -> Results:
    """Adds each line's problems to `counts` as it passes."""
    for chunk in results:
        counts.update(problem for found in chunk for problem in found[0].problems)
        yield chunk


def records(results: Results, layout: str, vocabulary: Vocabulary) -> Iterator[str]:
    """The lines to write for each chunk. `layout` is `text`, `score`, `n-best` or `jsonl`."""
    done = 0
    for chunk in results:
        yield "\n".join(_record(found, number, layout, vocabulary) for number, found in enumerate(chunk, done + 1))
        done += len(chunk)


def _record(found: list[Translation], number: int, layout: str, vocabulary: Vocabulary) -> str:
    if layout == "text":
        return found[0].text
    if layout == "score":
        return "\t".join(f"{one.score:.4f}" for one in found)
    if layout == "n-best":
        return "\n".join(f"{number}\t{one.score:.4f}\t{one.text}" for one in found)
    translations = [
        {
            "text": one.text,
            "score": round(one.score, 6),
            "pieces": vocabulary.target_pieces(one.target_ids),
            "log_probs": [round(value, 6) for value in one.log_probs],
            "finished": one.finished,
            "confidence": round(one.confidence, 4),
            "problems": one.problems,
            "from_memory": one.from_memory,
        }
        | ({} if one.alignment is None else {"alignment": one.alignment})
        for one in found
    ]
    return to_json({"line": number, "translations": translations})
