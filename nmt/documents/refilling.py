"""Giving words back to the pairs of tags that a translation has left empty, so that no link or emphasis is lost."""

import regex

from nmt.documents.segments import tidy
from nmt.markup.inline import Inline, Segment, find_partners

_LETTER = r"(?:[\p{L}\p{N}]\p{M}*+)"
_WORD = rf"{_LETTER}++(?:['’-]{_LETTER}++)*+"
_TAGS = ("open", "close")


def refill_pairs(translation: Segment) -> Segment | None:
    """The translation with a word in every pair, or None if it has too few letters. Its tags must nest well.

    Words and tags both keep their order, and tags move no further than they must. Where there are more pairs than
    words, as when two words have become one compound, the pairs share the parts of a word.
    """
    if not _has_empty_pair(translation):
        return translation
    letters = sum(len(regex.findall(_LETTER, inline.text)) for inline in translation if inline.kind == "text")
    share = max(1, letters // sum(inline.kind == "open" for inline in translation))
    return _move_tags(translation, _WORD) or _move_tags(translation, f"{_LETTER}{{1,{share}}}")


def _is_word(inline: Inline) -> bool:
    return inline.kind == "text" and any(map(str.isalnum, inline.text))


def _fills_pair(inline: Inline) -> bool:
    """A pair may keep just a placeholder, but is never moved onto one, since that may be a link itself."""
    return inline.kind == "placeholder" or _is_word(inline)


def _has_empty_pair(translation: Segment) -> bool:
    awaits_word = False
    for inline in translation:
        if inline.kind == "close" and awaits_word:
            return True
        awaits_word = inline.kind == "open" or (awaits_word and not _fills_pair(inline))
    return False


def _move_tags(translation: Segment, word_pattern: str) -> Segment | None:
    """Move the tags of empty pairs over the next word, or else over the one before. Other tags are pushed along."""
    tokens: Segment = []
    gaps: dict[Inline, int] = {}  # This many tokens come before each tag.
    for inline in translation:
        if inline.kind in _TAGS:
            gaps[inline] = len(tokens)
        elif inline.kind == "text":
            tokens += [Inline("text", part) for part in regex.split(f"({word_pattern})", inline.text) if part]
        else:
            tokens.append(inline)

    # The tags are pushed forwards first. Then the same is done in the mirror, for those that ran past the end.
    partners = find_partners(translation)
    gaps = _push_forwards(tokens, gaps, partners)
    mirrored = {tag: max(0, len(tokens) - gap) for tag, gap in reversed(gaps.items())}
    mirrored = _push_forwards(tokens[::-1], mirrored, partners)
    if max(mirrored.values()) > len(tokens):
        return None

    result: Segment = []
    taken = 0
    for tag in gaps:
        gap = len(tokens) - mirrored[tag]
        result += [*tokens[taken:gap], tag]
        taken = gap
    return tidy(result + tokens[taken:])


def _push_forwards(tokens: Segment, gaps: dict[Inline, int], partners: dict[Inline, Inline]) -> dict[Inline, int]:
    """New gaps, in which each empty pair encloses the next word. One that finds no word ends beyond the last gap."""
    next_word = [len(tokens)] * (len(tokens) + 2)
    for index in reversed(range(len(tokens))):
        next_word[index] = index if _is_word(tokens[index]) else next_word[index + 1]

    moved: dict[Inline, int] = {}
    previous: Inline | None = None
    for tag, gap in gaps.items():
        moved[tag] = gap if previous is None else max(gap, moved[previous])
        partner = partners[tag]
        if partner is previous and not any(map(_fills_pair, tokens[moved[partner] : moved[tag]])):
            moved[partner] = next_word[moved[partner]]
            moved[tag] = moved[partner] + 1
        previous = tag
    return moved
