"""From a line's tokens to the sentences that the model reads, with a stand-in for each protected word."""

import re
from bisect import bisect_right
from dataclasses import replace
from itertools import chain, count, groupby, pairwise
from typing import NamedTuple

from nmt.translating.sentences import parts_of
from nmt.translating.tokens import LETTER, UNIT, Token, is_letter
from nmt.vocabulary import Vocabulary

_ANY_WORD = "Xqzxq"  # for splitting: `X.` would pass for an initial. It has no fewer pieces than a stand-in.
_COUNTING = re.compile(r"%(?:\d+\$|\(\w+\))?[\d.]*l*[duif]|%\(\w*(?:count|num).*|\{\w*(?:count|num)\w*\}", re.I)


class StandIns(NamedTuple):
    """After these come 17, 27 and so on."""

    names: tuple[str, ...]
    counts: tuple[str, ...] = ()  # so that the noun after one is a plural


_CAPITALS = StandIns(("X", "Y", "Z"), ("17", "27", "37"))
_PLACEHOLDERS = StandIns(("%(name)s", "%(title)s", "%(user)s", "%(value)s"), ("%(count)s",))
DIGITS = StandIns(tuple("789654"))  # they read worse as names, but even a weak model copies them


def text_of(tokens: list[Token]) -> str:
    """What the model reads. It sets each token's `start`."""
    parts, length, spaced, after_word = list[str](), 0, False, False
    for token in tokens:
        if token.shown == " ":
            spaced = length > 0
        elif token.shown:
            touching = (token.kind == "word" and length and is_letter(parts[-1][-1])) or (
                after_word and is_letter(token.shown[0])
            )
            parts.append(" " * bool(spaced or touching) + token.shown)
            length, spaced, after_word = length + len(parts[-1]), False, token.kind == "word"
            token.start = length - len(token.shown)
            continue
        token.start = length + spaced
    return "".join(parts)


def split(
    tokens: list[Token], vocabulary: Vocabulary, most: int, language: str | None, always: bool
) -> tuple[list[list[Token]], bool]:
    """Parts of at most `most` pieces, and whether their length forced a cut. `always` cuts between all sentences."""
    for token in tokens:
        token.shown = _ANY_WORD if token.kind == "word" else token.shown
    parts, forced = [], False
    for _, group in groupby(tokens, lambda token: token.kind == "block"):
        text = text_of(run := list(group))
        if always or len(vocabulary.encode_source([text])[0]) > most:
            sentences = parts_of(text, vocabulary, most, language)
            forced |= not always or any(len(sentence) > 1 for sentence in sentences)
            parts += _cut(run, text, [part for sentence in sentences for part in sentence])
        else:
            parts.append(run)
    return parts, forced


def first_stand_ins(vocabulary: Vocabulary) -> StandIns:
    """A model that was trained on placeholders translates best around those. Others copy lone capitals best."""
    pieces = vocabulary.source_pieces(vocabulary.encode_source(["a %(name)s"])[0])
    return _PLACEHOLDERS if any("%(" in piece for piece in pieces) else _CAPITALS


def mask(tokens: list[Token], stand_ins: StandIns) -> str:
    """Give each protected word a stand-in that the sentence does not hold."""
    if words := [token for token in tokens if token.kind == "word"]:
        others = " ".join(token.shown for token in tokens if token.kind != "word")
        taken = {unit.upper().removesuffix("S") for unit in UNIT.findall(others)}
        for token in words:
            names = stand_ins.counts * bool(_COUNTING.fullmatch(token.text)) + stand_ins.names
            token.shown = next(name for name in chain(names, map(str, count(17, 10))) if name not in taken)
            taken.add(token.shown)
    return text_of(tokens)


def pattern_of(token: Token, lowercase: bool) -> re.Pattern[str]:
    """What a protected word or character may have become. A word may take the `s` of a genitive or plural."""
    if token.kind == "word":
        return re.compile(rf"(?<!{LETTER}){re.escape(token.shown)}(?=s?(?!{LETTER}))", re.I if lowercase else 0)
    alike = next((signs for signs in ('"“”„«»', "'‘’‚", "-–—") if token.shown in signs), None)
    return re.compile(f"[{alike}]" if alike else re.escape(token.shown), re.I if lowercase else 0)


def _cut(tokens: list[Token], text: str, parts: list[str]) -> list[list[Token]]:
    starts, end = [], 0
    for part in parts:
        starts.append(text.index(part, end))
        end = starts[-1] + len(part)
    cuts = starts[1:]
    groups: list[list[Token]] = [[] for _ in range(len(cuts) + 1)]
    reached = 0
    for token in tokens:
        start, end = token.span
        inner = cuts[bisect_right(cuts, start) : bisect_right(cuts, end - 1)] if token.kind == "text" else []
        for a, b in pairwise([start, *inner, end]):
            piece = replace(token, original=text[a:b], shown=text[a:b]) if inner else token
            reached = max(reached, bisect_right(cuts, a - (token.kind in ("close", "space", "break"))))
            groups[reached].append(piece)
    return groups
