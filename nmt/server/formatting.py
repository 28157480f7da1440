"""Giving a translation the first letter's case and the final stop of its source, where the model has tidied them."""

from nmt.markup.inline import Inline, Segment
from nmt.text.sentences import STOPS
from nmt.text.words import ALPHABETIC

_FULL_STOPS = ".。।"


def with_source_formatting(translation: str, source: str) -> str:
    """The translation of a line, which begins and ends as its source does."""
    return _with_source_stop(_with_source_case(translation, source), source)


def segment_with_source_formatting(translation: Segment, source: Segment) -> Segment:
    """The same for a segment with markup, at its first and its last text."""
    texts = [index for index, inline in enumerate(translation) if inline.kind == "text" and inline.text.strip()]
    if not texts:
        return translation
    source_text = "".join(inline.text for inline in source)
    result = list(translation)
    first, last = texts[0], texts[-1]
    if not any(inline.text.strip() for inline in result[:first]):
        result[first] = Inline("text", _with_source_case(result[first].text, source_text))
    if not any(inline.text.strip() for inline in result[last + 1 :]):
        result[last] = Inline("text", _with_source_stop(result[last].text, source_text))
    return result


def _with_source_case(translation: str, source: str) -> str:
    """A word that the source has too, and one with further capitals, is a name and keeps its case."""
    word, source_word = ALPHABETIC.search(translation), ALPHABETIC.search(source)
    if not word or not source_word or word[0] in source.split() or any(map(str.isupper, word[0][1:])):
        return translation
    letter = word[0][0]
    if source_word[0][0].islower():
        letter = letter.lower()
    elif source_word[0][0].isupper():
        letter = letter.upper()
    return translation[: word.start()] + letter + translation[word.start() + 1 :]


def _with_source_stop(translation: str, source: str) -> str:
    text, source_end = translation.rstrip(), source.rstrip()[-1:]
    if not text or not source_end:
        return translation
    trailing_space = translation[len(text) :]
    if source_end in STOPS and text[-1].isalnum():
        return text + source_end + trailing_space
    if source_end.isalnum() and text[-1] in _FULL_STOPS:
        return text.rstrip(_FULL_STOPS) + trailing_space
    return translation
