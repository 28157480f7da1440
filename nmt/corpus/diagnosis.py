"""Signs, in a sample of pairs, of faults that cleaning cannot put right and that would ruin a model."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from math import log
from typing import NamedTuple

import regex

from nmt.corpus.chunks import SentencePair
from nmt.corpus.misalignment import Misalignment
from nmt.corpus.parts import Origin
from nmt.errors import Argument, Message, MessageLike
from nmt.text.scripts import HAN, KANA

MAX_EXAMPLES = 2
_MAX_EXAMPLE_CHARACTERS = 70
_CHARACTERS_EXAMINED = 120  # The words of a line's beginning are enough to tell its language.
_SEED_PAIRS = 50
_REFINEMENTS = 3
_MAX_SCORED_WORDS = 400
_MIN_WORD_COUNT = 3

_WORD = regex.compile(rf"[{HAN}{KANA}]|\w+")  # In Chinese and Japanese, each character counts as a word.
_TOKENIZED = re.compile(
    r"\w [.,]( |$)"  # Punctuation stands apart from its word.
    r"|\w@@ "  # This is the mark of subword-nmt.
    r"|▁\w"  # This is the mark of SentencePiece.
    r"| &apos;\w"  # Moses escapes apostrophes.
)
_MISDECODED = re.compile(
    "Ã[¡-¿Ÿœ–„]"  # An accented letter in UTF-8 was read as Windows-1252.
    "|â€"  # So was a curly quote or a dash.
    "|Ð[°-¿]"  # So was a Cyrillic letter.
    "|\ufffd"  # A decoder replaced bytes that it could not read.
)
_COMMON_WORDS = {
    "ar": "في من على أن إلى هذا التي",
    "de": "der die das und ist nicht ich sie ein eine mit zu auf",
    "en": "the and of to is you that with for are this it",
    "es": "el los las del que y por una con para",
    "fr": "le les et est une du dans pour pas vous je sur",
    "hi": "के है में की और से को का",
    "it": "il di che è per della non sono gli",
    "ja": "の に は を た が で す",
    "nl": "het een van niet ik dat op zijn voor",
    "pt": "não uma os da em é com você",
    "ru": "и в не на что я с это",
    "zh": "的 是 了 我 在 这 们",
}


class FileSample(NamedTuple):
    """Some of the pairs of one file, or of two aligned files."""

    origin: Origin
    name: str
    pairs: list[SentencePair]


def format_examples(pairs: Sequence[SentencePair]) -> str:
    """The first few pairs as indented lines, for the end of a warning."""
    return "".join(
        f"\n  line {pair.line:,}: {_shorten(pair.source)} ⇒ {_shorten(pair.target)}" for pair in pairs[:MAX_EXAMPLES]
    )


def misalignment_warning(name: str, misalignment: Misalignment, examples: Sequence[SentencePair]) -> str:
    """Describe a misaligned stretch of the file called `name`."""
    shift = misalignment.shift
    if shift is None:
        symptom = "the lengths of the two sides no longer agree"
    else:
        distance = "1 line" if abs(shift) == 1 else f"{abs(shift)} lines"
        position = "below" if shift > 0 else "above"
        symptom = f"each translation seems to stand {distance} {position} its source"
    extent = f"to about line {misalignment.last_line:,}" if misalignment.last_line else "on"
    return (
        f"{name}: the sides slip out of alignment near line {misalignment.first_line:,}. From there {extent}, "
        f"{symptom}. Look for a missing or extra line, and prepare the data again.{format_examples(examples)}"
    )


def diagnose(samples: Sequence[FileSample], source: str, target: str) -> Iterator[MessageLike]:
    """Yield warnings about the files of one direction. The training data comes first in `samples`."""
    word_scores = _source_side_scores([pair for sample in samples for pair in sample.pairs])
    for sample in samples:
        yield from _swap_warnings(sample.name, sample.pairs, source, target, word_scores)
        yield from _text_warnings(sample.name, sample.pairs)


def _swap_warnings(
    name: str, pairs: list[SentencePair], source: str, target: str, word_scores: Mapping[str, float]
) -> Iterator[MessageLike]:
    """Yield a warning if a whole file, or a share of its pairs, runs from the target to the source."""
    swapped = [pair for pair in pairs if _is_swapped(pair, word_scores)]
    if _has_swapped_languages(pairs, source, target):
        yield Message(
            f"{name}: the sides seem swapped. The source should be {source} and the target {target}. Exchange "
            "the files' names or the columns, or correct ",
            Argument("source"),
            " and ",
            Argument("target"),
            f".{format_examples(pairs)}",
        )
    elif _are_many(swapped, pairs, min_count=5, min_share=0.02) and not _has_swapped_languages(swapped, target, source):
        yield (
            f"{name}: about {len(swapped) / len(pairs):.0%} of the pairs seem to have their sides swapped, "
            f"compared with the rest of the data. Turn them round.{format_examples(swapped)}"
        )


def _text_warnings(name: str, pairs: list[SentencePair]) -> Iterator[MessageLike]:
    """Yield warnings about text that is untranslated, tokenised or garbled."""
    identical = [pair for pair in pairs if pair.source == pair.target and any(map(str.isalpha, pair.source))]
    if _are_many(identical, pairs, min_count=3, min_share=0.05):
        yield (
            f"{name}: about {len(identical) / len(pairs):.0%} of the pairs have identical sides. They are kept, "
            f"and teach the model to copy. Remove them if they are untranslated.{format_examples(identical)}"
        )
    tokenized = _pairs_matching(_TOKENIZED, pairs)
    if _are_many(tokenized, pairs, min_count=3, min_share=0.3):
        yield (
            f"{name} seems to be tokenised already. The model would write and expect such text, and its BLEU "
            f"would not compare with others'. Give the raw text.{format_examples(tokenized)}"
        )
    garbled = _pairs_matching(_MISDECODED, pairs)
    if _are_many(garbled, pairs, min_count=3, min_share=0.05):
        yield Message(
            f"{name}: about {len(garbled) / len(pairs):.0%} of the pairs have garbled characters, as from "
            "reading text in the wrong encoding. Check ",
            Argument("encoding"),
            f", or export the file again.{format_examples(garbled)}",
        )


def _are_many(suspects: list[SentencePair], pairs: list[SentencePair], *, min_count: int, min_share: float) -> bool:
    return len(suspects) >= max(min_count, min_share * len(pairs))


def _pairs_matching(pattern: re.Pattern[str], pairs: list[SentencePair]) -> list[SentencePair]:
    return [pair for pair in pairs if pattern.search(pair.source) or pattern.search(pair.target)]


def _has_swapped_languages(pairs: list[SentencePair], source: str, target: str) -> bool:
    """Whether the commonest words of the two languages stand mostly on each other's side."""
    source_words = set(_COMMON_WORDS.get(source, "").split())
    target_words = set(_COMMON_WORDS.get(target, "").split())
    word_scores = {word: 1 if word in source_words else -1 for word in source_words ^ target_words}
    votes = [_score(_words(pair.source), word_scores) - _score(_words(pair.target), word_scores) for pair in pairs]
    against = sum(vote < 0 for vote in votes)
    in_favour = sum(vote > 0 for vote in votes)
    return against >= max(3, 0.25 * len(pairs), 4 * in_favour)


def _source_side_scores(pairs: list[SentencePair]) -> dict[str, float]:
    """How strongly each common word belongs to the source's side, in any two languages.

    The first pairs give a guess. Turning all pairs the same way and counting again improves it, and in the end the
    majority's way is the right one.
    """
    word_pairs = [(_words(pair.source), _words(pair.target)) for pair in pairs]
    word_scores = _log_odds(word_pairs[:_SEED_PAIRS])
    swapped: list[bool] = []
    for _ in range(_REFINEMENTS):
        swapped = [_score(source, word_scores) < _score(target, word_scores) for source, target in word_pairs]
        oriented = [
            (target, source) if is_swapped else (source, target)
            for (source, target), is_swapped in zip(word_pairs, swapped, strict=True)
        ]
        word_scores = _log_odds(oriented)
    if 2 * sum(swapped) > len(pairs):
        return {word: -score for word, score in word_scores.items()}
    return word_scores


def _log_odds(word_pairs: list[tuple[list[str], list[str]]]) -> dict[str, float]:
    """For each common word, the log odds that it stands in a source and not in a target."""
    sources = Counter(chain.from_iterable(source for source, _ in word_pairs))
    targets = Counter(chain.from_iterable(target for _, target in word_pairs))
    common = (sources + targets).most_common(_MAX_SCORED_WORDS)
    return {word: log((sources[word] + 1) / (targets[word] + 1)) for word, count in common if count >= _MIN_WORD_COUNT}


def _is_swapped(pair: SentencePair, word_scores: Mapping[str, float]) -> bool:
    """Whether the source reads like the other targets, and the target like the other sources."""
    return _score(_words(pair.source), word_scores) < -1 and _score(_words(pair.target), word_scores) > 1


def _score(words: list[str], word_scores: Mapping[str, float]) -> float:
    """The sum of the scores of those words that have one."""
    return sum(filter(None, map(word_scores.get, words)))


def _words(line: str) -> list[str]:
    return _WORD.findall(line[:_CHARACTERS_EXAMINED].lower())


def _shorten(line: str) -> str:
    if len(line) <= _MAX_EXAMPLE_CHARACTERS:
        return line
    return line[: _MAX_EXAMPLE_CHARACTERS - 1] + "…"
