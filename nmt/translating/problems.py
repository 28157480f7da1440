"""Signs, in a text and its translation alone, that the translation is wrong."""

import re
from collections import Counter
from collections.abc import Collection

PROBLEMS = {  # the name, and what the closing count says
    "number": "a number changed",
    "term": "a term missed",
    "loop": "a loop",
    "cut-off": "a cut-off",
    "untranslated": "source left untranslated",
    "placeholder": "a placeholder put back by fallback",
}

_NUMBER = re.compile(r"\d{1,3}(?:[.,'’\s]\d{3})+(?!\d)|\d+")  # languages differ in how they group digits
_LOOP = re.compile(r"([^\W\d_].{1,60}?)\1{3}|\b([^\W\d_].{2,60}?)(?:\W{1,2}\2){2}\b|(\S )\3{4}")
_WORD = re.compile(r"[^\W\d_]+")
_COPIED = 5  # words in a row


def problems_of(source: str, text: str, finished: bool, known: Collection[str] = ()) -> list[str]:
    """In the order of `PROBLEMS`, with those that are `known` already."""
    found = {
        "number": bool(_numbers(source) - _numbers(text)),
        "loop": loops(source, text),
        "cut-off": not finished,
        "untranslated": _copied(_WORD.findall(source), _WORD.findall(text)),
    }
    return [name for name in PROBLEMS if found.get(name) or name in known]


def loops(source: str, text: str) -> bool:
    return bool(_LOOP.search(text) and not _LOOP.search(source))


def summary(counts: Counter[str]) -> str:
    listed = ", ".join(f"{counts[name]:,} with {meaning}" for name, meaning in PROBLEMS.items() if counts[name])
    return f"To review: {listed}." if listed else "No problems were found."


def _numbers(text: str) -> Counter[str]:
    """In any script's digits."""
    return Counter(
        "".join(str(int(d)) for d in number if d.isdecimal()).lstrip("0") for number in _NUMBER.findall(text)
    )


def _copied(source: list[str], target: list[str]) -> bool:
    """Whether a run of words came through that is not just names, which have capitals."""
    length = min(_COPIED, len(source))
    runs = {" ".join(target[start : start + length]).lower() for start in range(len(target))}
    own = (source[start : start + length] for start in range(len(source) - length + 1))
    return any(
        " ".join(run).lower() in runs and sum(word[1:] != "" and not word[0].isupper() for word in run) > length / 2
        for run in own
    )
