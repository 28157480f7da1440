"""Spelling the capitals that a model has no piece for. T5 writes `<unk>sterreich`, and knows `österreich`."""

import functools
import re
from collections import Counter

from nmt.engines.generator import Forced
from nmt.text.normalizing import normalize
from nmt.translating.context import Context
from nmt.translating.stages import Draft

_UNKNOWN = "\ufffd"
_CAPITAL = re.compile(rf"(?<![\w{_UNKNOWN}]){_UNKNOWN}(?=([^\W\d_]+))")
_WITHIN_A_WORD = re.compile(rf"[^\W\d_]{_UNKNOWN}[^\W\d_]")
_CANDIDATES = 3  # The model chooses among so many letters.
_LONGEST_MATCH = 8
_FEWEST_USES = 2
_MATCH_WEIGHT = 1.0  # Each letter of a match with a piece counts as so much log-probability.
_CLEAR_LEAD = 4  # A match that is so many letters longer than the next needs no second opinion.
_SURE = 1.5  # A letter that leads by less, in log-probability, is flagged.


def can_spell(context: Context, draft: Draft) -> bool:
    """Whether every `<unk>` in a draft begins a word."""
    return _UNKNOWN not in _CAPITAL.sub("", _with_unknown(context, draft))


def lacks_a_letter(context: Context, draft: Draft) -> bool:
    """Whether the model wanted a letter that it cannot write even in small."""
    return bool(_WITHIN_A_WORD.search(_with_unknown(context, draft)))


def spell(context: Context, drafts: list[Draft]) -> None:
    """Put a capital in the place of each `<unk>`. The model scores its small letter there, and the pieces vote too."""
    texts = [_with_unknown(context, draft) for draft in drafts]
    places = [(number, found) for number, text in enumerate(texts) for found in _CAPITAL.finditer(text)]
    matches = [_likely_capitals(context, found[1]) for _, found in places]
    pairs = [
        {letter: _with_small_letter(context, drafts[number], texts[number], found, letter) for letter in lengths}
        for (number, found), lengths in zip(places, matches, strict=True)
    ]
    scored = context.call(
        "score", [pair for by_letter in pairs if len(by_letter) > 1 for pair in by_letter.values()], 0.0
    )
    for (number, found), lengths, by_letter in zip(places, matches, pairs, strict=True):
        chances = {letter: scored[pair].score if pair in scored else 0.0 for letter, pair in by_letter.items()}
        scores = {letter: chances[letter] + _MATCH_WEIGHT * lengths[letter] for letter in lengths}
        best, *others = sorted(scores, key=lambda letter: -scores[letter])
        texts[number] = texts[number][: found.start()] + best + texts[number][found.end() :]
        if others and scores[best] - scores[others[0]] < _SURE:
            drafts[number].problems.add("spelling")
    for draft, text in zip(drafts, texts, strict=True):
        draft.text = text


def _with_unknown(context: Context, draft: Draft) -> str:
    vocabulary = context.vocabulary
    pieces = vocabulary.target_pieces([piece for piece in draft.hypothesis.ids if piece != vocabulary.eos])
    return normalize("".join(pieces).replace("<unk>", _UNKNOWN).replace("▁", " "), target=True)


def _likely_capitals(context: Context, rest: str) -> dict[str, int]:
    """The capitals that make the longest beginning of a word that some piece holds too, each with that length."""
    pieces, rest = context.alphabet.target_pieces, rest.lower()[:_LONGEST_MATCH]
    capitals, used = context.alphabet.unwritable_capitals, _letters_of(context.target_language)
    capitals = [capital for capital in capitals if capital.lower() in used] or capitals

    def length_of_match(capital: str) -> int:
        return next((size for size in range(len(rest), 0, -1) if capital.lower() + rest[:size] in pieces), 0)

    lengths = {capital: length_of_match(capital) for capital in capitals}
    ranked = sorted(lengths, key=lambda capital: -lengths[capital])[:_CANDIDATES]
    return {capital: lengths[capital] for capital in ranked if lengths[ranked[0]] - lengths[capital] < _CLEAR_LEAD}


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
    language_tokens, [ids] = draft.source.passage.language_tokens, context.vocabulary.encode_target([beginning])
    room = context.generator.engine.max_positions - len(language_tokens.decoder_prompt)
    return Forced(
        context.source_with_tokens(language_tokens, draft.source.ids), language_tokens.decoder_prompt, tuple(ids[:room])
    )
