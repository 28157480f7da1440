"""Translations that repeat themselves, or that repeat their source."""

import re
from collections import Counter
from itertools import pairwise

from nmt.text.words import ALPHABETIC

_LOOP = re.compile(r"([^\W\d_].{1,60}?)\1{3}|\b([^\W\d_].{2,60}?)(?:\W{1,2}\2){2}\b|(\S )\3{4}")
_QUOTED = re.compile(r'["“„«]([^\W\d_][\w\'’]*+(?: [^\W\d_][\w\'’]*+){1,9}+)[.,!?]?["”“»]')
_LONGEST_CRY = 3
_COPIED = 5  # So many words in a row are more than a name or a quotation.


def loops(source: str, text: str) -> bool:
    """Whether something comes three or four times in a row in `text`, and nothing does in `source`."""
    return bool(_LOOP.search(text) and not _LOOP.search(source))


def may_loop(ids: list[int]) -> bool:
    """A quick test that every loop passes: some two pieces in a row come twice, and some piece three times."""
    return len(set(pairwise(ids))) < len(ids) - 1 and max(Counter(ids).values()) > 2


def is_copied(source: str, text: str) -> bool:
    """Whether a run of words came through that is not just names, which have capitals, or a short cry such as `ok`."""
    if any(quote[1][1:].islower() and quote[1] in text for quote in _QUOTED.finditer(source)):
        return True
    own, written = ALPHABETIC.findall(source), ALPHABETIC.findall(text.lower())
    if len(own) == 1 and len(own[0]) <= _LONGEST_CRY:
        return False
    length, known = min(_COPIED, len(own)), set(written)
    if sum(word.lower() in known for word in own) < length:
        return False
    runs = {" ".join(written[start : start + length]) for start in range(len(written))}
    for start in range(len(own) - length + 1):
        run = own[start : start + length]
        in_small_letters = sum(len(word) > 1 and not word[0].isupper() for word in run)
        if in_small_letters > length / 2 and " ".join(run).lower() in runs:
            return True
    return False
