"""Spelling the capitals that a model has no piece for. T5 writes `<unk>sterreich`, and knows `österreich`."""

import functools
import re
from collections import Counter

from nmt.engines.decoder import Forced
from nmt.text.normalizing import normalize
from nmt.translating.context import Context
from nmt.translating.stages import Draft

_UNKNOWN = "\ufffd"
_CAPITAL = re.compile(rf"(?<![\w{_UNKNOWN}]){_UNKNOWN}(?=([^\W\d_]+))")
_WITHIN_A_WORD = re.compile(rf"[^\W\d_]{_UNKNOWN}[^\W\d_]")
_CANDIDATES = 3  # The model chooses among so many letters.
_LONGEST_MATCH = 8
_FEWEST_USES = 2


def can_spell(context: Context, draft: Draft) -> bool:
    """Whether every `<unk>` in a draft begins a word."""
    return _UNKNOWN not in _CAPITAL.sub("", _with_unknown(context, draft))


def lacks_a_letter(context: Context, draft: Draft) -> bool:
    """Whether the model wanted a letter that it cannot write even in small."""
    return bool(_WITHIN_A_WORD.search(_with_unknown(context, draft)))


def spell(context: Context, drafts: list[Draft]) -> None:
    """Put a capital in the place of each `<unk>`: the one whose small letter the model finds likeliest there."""
    texts = [_with_unknown(context, draft) for draft in drafts]
    choices = [
        {
            found.start(): {
                letter: _with_small_letter(context, draft, text, found, letter)
                for letter in _likely_capitals(context, found[1])
            }
            for found in _CAPITAL.finditer(text)
        }
        for draft, text in zip(drafts, texts, strict=True)
    ]
    asked = [pair for places in choices for pairs in places.values() if len(pairs) > 1 for pair in pairs.values()]
    scored = context.call("score", asked, 0.0)
    for draft, text, places in zip(drafts, texts, choices, strict=True):
        letters = list(text)
        for place, pairs in places.items():
            scores = {letter: scored[pair].score if len(pairs) > 1 else 0.0 for letter, pair in pairs.items()}
            letters[place] = max(scores, key=scores.__getitem__)
        draft.text = "".join(letters)


def _with_unknown(context: Context, draft: Draft) -> str:
    vocabulary = context.vocabulary
    pieces = vocabulary.target_pieces([piece for piece in draft.hypothesis.ids if piece != vocabulary.eos])
    return normalize("".join(pieces).replace("<unk>", _UNKNOWN).replace("▁", " "), target=True)


def _likely_capitals(context: Context, rest: str) -> list[str]:
    """The capitals that make the longest beginning of a word that some piece holds too."""
    pieces, rest = context.alphabet.target_pieces, rest.lower()[:_LONGEST_MATCH]
    capitals, used = context.alphabet.unwritable_capitals, _letters_of(context.target_language)
    capitals = [capital for capital in capitals if capital.lower() in used] or capitals

    def length_of_match(capital: str) -> int:
        return next((size for size in range(len(rest), 0, -1) if capital.lower() + rest[:size] in pieces), 0)

    lengths = {capital: length_of_match(capital) for capital in capitals}
    ranked = sorted(lengths, key=lambda capital: -lengths[capital])[:_CANDIDATES]
    return [capital for capital in ranked if lengths[capital] >= lengths[ranked[0]] - 1]


@functools.lru_cache(100)
def _letters_of(language: str) -> frozenset[str]:
    """The letters that a language uses, as its names for the world's languages and countries show them."""
    from babel import Locale, UnknownLocaleError

    try:
        locale = Locale(language)
    except (UnknownLocaleError, ValueError):
        return frozenset()
    counts = Counter(" ".join([*locale.languages.values(), *locale.territories.values()]).lower())
    return frozenset(letter for letter, count in counts.items() if count >= _FEWEST_USES)


def _with_small_letter(context: Context, draft: Draft, text: str, found: re.Match[str], capital: str) -> Forced:
    """The draft up to the end of this word, which is spelt with the capital's small letter."""
    beginning = (text[: found.start()] + capital.lower() + found[1]).replace(_UNKNOWN, "")
    frame, [ids] = draft.source.passage.frame, context.vocabulary.encode_target([beginning])
    room = context.decoder.engine.max_positions - len(frame.start)
    return Forced(context.framed(frame, draft.source.ids), frame.start, tuple(ids[:room]))
