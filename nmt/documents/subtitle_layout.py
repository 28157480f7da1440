"""Sharing a translated sentence out among the cues and lines that its original was spread over."""

import itertools
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import regex

from nmt.markup.inline import STANDALONE, Inline, find_partners
from nmt.text.scripts import HAN, KANA

# Chinese and Japanese can be cut after any character, but not before punctuation.
_WORD_OR_SPACE = regex.compile(rf"\s+|[{HAN}{KANA}][^\w\s]*|[^\s{HAN}{KANA}]+")
_FIRST_UNSPACED_CHARACTER = "\u3040"  # Kana begin here, and Han comes after them.
_PUNCTUATION_BONUS = 8  # A cut after punctuation may lie this many characters further from the ideal one.
_REACH = _PUNCTUATION_BONUS + 1  # The best cut is therefore among this many on either side of the ideal one.


def share_among_cues(inlines: list[Inline], lengths: list[int]) -> Iterator[list[Inline]]:
    """Cut a sentence into one share for each cue, in proportion to the `lengths` of their original texts.

    With too few words, the last are shown again. A style that runs on is closed in one cue and opened in the next.
    """
    shares = _split_in_proportion(inlines, lengths)
    last_words = [inline for inline in shares[-1] if inline.kind == "text"]
    shares += [last_words] * (len(lengths) - len(shares))

    partners = find_partners([inline for share in shares for inline in share])
    open_styles: list[Inline] = []
    for share in shares:
        reopened = open_styles.copy()
        for inline in share:
            if inline.kind == "open":
                open_styles.append(inline)
            elif inline.kind == "close" and open_styles:
                open_styles.pop()
        closes = [partners[style] for style in reversed(open_styles)]
        yield [*reopened, *_without_leading_space(share), *closes]


def is_anchor(inline: Inline) -> bool:
    """Whether an inline is a line end or the time of a word. These keep their place in a cue, not in the sentence."""
    return inline.kind in STANDALONE and bool(re.match(r"\n|<\d", inline.raw))


def restore_anchors(share: list[Inline], original: list[Inline]) -> list[Inline]:
    """Put the anchors of a cue's original text into its share of the translation, in the same proportions."""
    anchors: list[Inline] = []
    lengths = [0]
    for inline in original:
        if is_anchor(inline):
            anchors.append(inline)
            lengths.append(0)
        else:
            lengths[-1] += len(inline.text)
    result, *parts = _split_in_proportion(share, lengths)
    parts += [[]] * (len(anchors) - len(parts))
    for anchor, part in zip(anchors, parts, strict=True):
        if anchor.raw != "\n":
            result += [anchor, *part]
        elif part:  # An empty line would end the cue.
            result += [anchor, *_without_leading_space(part)]
    return result


def _split_in_proportion(inlines: list[Inline], weights: list[int]) -> list[list[Inline]]:
    """Cut between words, near to the proportions of `weights` and best at a pause. Too few words give fewer parts."""
    tokens = _split_into_words(inlines)
    offsets = list(itertools.accumulate((len(token.text) for token in tokens), initial=0))
    bonuses = _possible_cuts(tokens)
    possible = list(bonuses)
    total_weight = max(1, sum(weights))
    cuts = [0]
    for number, weight_so_far in enumerate(itertools.accumulate(weights[:-1]), 1):
        ideal_offset = offsets[-1] * weight_so_far / total_weight
        first = bisect_right(possible, cuts[-1])
        if first == len(possible):
            break
        later_cuts = len(weights) - 1 - number
        limit = max(first + 1, len(possible) - later_cuts)  # This leaves a word for each later part.
        nearest = bisect_left(possible, ideal_offset, first, limit, key=offsets.__getitem__)
        candidates = possible[max(first, nearest - _REACH) : min(limit, nearest + _REACH)]
        cuts.append(min(candidates, key=lambda cut: abs(offsets[cut] - ideal_offset) - bonuses[cut]))
    return [tokens[start:stop] for start, stop in itertools.pairwise([*cuts, len(tokens)])]


def _split_into_words(inlines: list[Inline]) -> list[Inline]:
    tokens: list[Inline] = []
    for inline in inlines:
        if inline.kind == "text":
            tokens += [Inline("text", word) for word in _WORD_OR_SPACE.findall(inline.text)]
        else:
            tokens.append(inline)
    return tokens


def _possible_cuts(tokens: list[Inline]) -> dict[int, int]:
    """The indices of the tokens that a part may begin with, and the bonus for cutting there."""
    words = [index for index, token in enumerate(tokens) if token.text.strip()]
    bonuses = {}
    for word, next_word in itertools.pairwise(words):
        spaces = [index for index in range(word + 1, next_word) if tokens[index].text]
        if spaces:
            cut = spaces[0]
        elif next_word == word + 1 and tokens[next_word].text[0] >= _FIRST_UNSPACED_CHARACTER:
            cut = next_word
        else:
            continue
        bonuses[cut] = 0 if tokens[word].text[-1].isalnum() else _PUNCTUATION_BONUS
    return bonuses


def _without_leading_space(inlines: list[Inline]) -> list[Inline]:
    return list(itertools.dropwhile(lambda inline: inline.text.isspace(), inlines))
