"""Signs, in a sample of pairs, of faults that cleaning cannot put right and that would ruin a model."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from math import log

import regex

from nmt.corpus.cleaning import Pair
from nmt.errors import Argument, Message, MessageLike
from nmt.text.scripts import HAN, KANA

_WORD = regex.compile(rf"[{HAN}{KANA}]|\w+")  # in Chinese and Japanese, a character
_TOKENISED = re.compile(r"\w [.,]( |$)|\w@@ |▁\w| &apos;\w")
_MISDECODED = re.compile("Ã[¡-¿Ÿœ–„]|â€|Ð[°-¿]|\ufffd")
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


def examples(pairs: Sequence[Pair]) -> str:
    return "".join(f"\n  line {pair.line:,}: {_short(pair.source)} ⇒ {_short(pair.target)}" for pair in pairs[:2])


def diagnose(samples: Sequence[tuple[str, list[Pair]]], source: str, target: str) -> Iterator[MessageLike]:
    """Yield warnings. `samples` has the name and some pairs of each part, training data first."""
    leaning = _leaning([pair for _, pairs in samples for pair in pairs])
    for name, pairs in samples:
        swapped = [pair for pair in pairs if _is_swapped(pair, leaning)]
        if _wrong_languages(pairs, source, target):
            yield (
                Message(
                    f"{name}: the sides seem swapped. The source should be {source} and the target {target}. Exchange "
                    "the files' names or the columns, or correct ",
                    Argument("source"),
                    " and ",
                    Argument("target"),
                    f".{examples(pairs)}",
                )
            )
        elif len(swapped) >= max(5, 0.02 * len(pairs)) and not _wrong_languages(swapped, target, source):
            yield (
                f"{name}: about {len(swapped) / len(pairs):.0%} of the pairs seem to have their sides swapped, "
                f"compared with the rest of the data. Turn them round.{examples(swapped)}"
            )
        identical = [pair for pair in pairs if pair.source == pair.target and any(map(str.isalpha, pair.source))]
        if len(identical) >= max(3, 0.05 * len(pairs)):
            yield (
                f"{name}: about {len(identical) / len(pairs):.0%} of the pairs have identical sides. They are kept, "
                f"and teach the model to copy. Remove them if they are untranslated.{examples(identical)}"
            )
        if len(tokenised := _matching(_TOKENISED, pairs)) >= max(3, 0.3 * len(pairs)):
            yield (
                f"{name} seems to be tokenised already. The model would write and expect such text, and its BLEU "
                f"would not compare with others'. Give the raw text.{examples(tokenised)}"
            )
        if len(garbled := _matching(_MISDECODED, pairs)) >= max(3, 0.05 * len(pairs)):
            yield (
                Message(
                    f"{name}: about {len(garbled) / len(pairs):.0%} of the pairs have garbled characters, as from "
                    "reading text in the wrong encoding. Check ",
                    Argument("encoding"),
                    f", or export the file again.{examples(garbled)}",
                )
            )


def _matching(pattern: re.Pattern[str], pairs: list[Pair]) -> list[Pair]:
    return [pair for pair in pairs if pattern.search(pair.source) or pattern.search(pair.target)]


def _wrong_languages(pairs: list[Pair], source: str, target: str) -> bool:
    """Whether the commonest words of the two languages stand mostly on each other's side."""
    of_source, of_target = (set(_COMMON_WORDS.get(language, "").split()) for language in (source, target))
    expected = {word: 1 if word in of_source else -1 for word in of_source ^ of_target}
    votes = [_vote(_words(pair.source), expected) - _vote(_words(pair.target), expected) for pair in pairs]
    against, in_favour = sum(vote < 0 for vote in votes), sum(vote > 0 for vote in votes)
    return against >= max(3, 0.25 * len(pairs), 4 * in_favour)


def _leaning(pairs: list[Pair]) -> dict[str, float]:
    """How strongly each common word belongs to the source's side, in any two languages.

    The first pairs give a guess. Turning all pairs the same way and counting again improves it, and in the end the
    majority's way is the right one.
    """
    words = [(_words(pair.source), _words(pair.target)) for pair in pairs]
    leaning, swapped = _log_odds(words[:50]), []
    for _ in range(3):
        swapped = [_vote(source, leaning) < _vote(target, leaning) for source, target in words]
        leaning = _log_odds([(b, a) if turn else (a, b) for (a, b), turn in zip(words, swapped, strict=True)])
    return {word: -odds for word, odds in leaning.items()} if 2 * sum(swapped) > len(pairs) else leaning


def _log_odds(words: list[tuple[list[str], list[str]]]) -> dict[str, float]:
    sources = Counter(chain.from_iterable(source for source, _ in words))
    targets = Counter(chain.from_iterable(target for _, target in words))
    common = (sources + targets).most_common(400)
    return {word: log((sources[word] + 1) / (targets[word] + 1)) for word, count in common if count >= 3}


def _is_swapped(pair: Pair, leaning: dict[str, float]) -> bool:
    return _vote(_words(pair.source), leaning) < -1 and _vote(_words(pair.target), leaning) > 1


def _vote(words: list[str], leaning: Mapping[str, float]) -> float:
    return sum(filter(None, map(leaning.get, words)))


def _words(line: str) -> list[str]:
    return _WORD.findall(line[:120].lower())


def _short(line: str) -> str:
    return line if len(line) <= 70 else line[:69] + "…"
