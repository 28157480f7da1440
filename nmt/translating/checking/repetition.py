"""Detecting translations that repeat themselves, or that repeat their source."""

import re
from collections import Counter
from itertools import pairwise

from nmt.text.words import ALPHABETIC

_REPEATED_STRING = r"(?P<string>[^\W\d_].{1,60}?)(?P=string){3}"
_REPEATED_WORDS = r"\b(?P<words>[^\W\d_].{2,60}?)(?:\W{1,2}(?P=words)){2}\b"
_REPEATED_CHARACTER = r"(?P<character>\S )(?P=character){4}"
_LOOP = re.compile(f"{_REPEATED_STRING}|{_REPEATED_WORDS}|{_REPEATED_CHARACTER}")

_WORD = r"[^\W\d_][\w\'’]*+"
_QUOTATION = re.compile(rf'["“„«](?P<words>{_WORD}(?: {_WORD}){{1,9}}+)[.,!?]?["”“»]')
_MAX_INTERJECTION_LENGTH = 3
_MIN_COPIED_WORDS = 5  # This many words in a row are more than a name or a quotation.


def has_loop(source: str, target: str) -> bool:
    """Whether something comes three or four times in a row in the translation, while nothing does in the source."""
    return bool(_LOOP.search(target) and not _LOOP.search(source))


def may_loop(ids: list[int]) -> bool:
    """A quick test that every loop passes: some bigram of pieces occurs twice, and some piece three times."""
    return len(set(pairwise(ids))) < len(ids) - 1 and max(Counter(ids).values()) > 2


def is_copied(source: str, target: str) -> bool:
    """Whether a run of words came through untranslated. Names, which have capitals, and a lone `ok` do not count."""
    for quotation in _QUOTATION.finditer(source):
        if quotation["words"][1:].islower() and quotation["words"] in target:
            return True

    source_words = ALPHABETIC.findall(source)
    if len(source_words) == 1 and len(source_words[0]) <= _MAX_INTERJECTION_LENGTH:
        return False
    target_words = ALPHABETIC.findall(target.lower())
    distinct_target_words = set(target_words)
    run_length = min(_MIN_COPIED_WORDS, len(source_words))
    if sum(word.lower() in distinct_target_words for word in source_words) < run_length:
        return False

    target_runs = {" ".join(target_words[start : start + run_length]) for start in range(len(target_words))}
    for start in range(len(source_words) - run_length + 1):
        run = source_words[start : start + run_length]
        lowercase_count = sum(len(word) > 1 and not word[0].isupper() for word in run)
        if lowercase_count > run_length / 2 and " ".join(run).lower() in target_runs:
            return True
    return False
