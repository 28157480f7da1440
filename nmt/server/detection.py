"""Detecting the language of a text, among all that py3langid knows."""

import functools
import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import regex

from nmt.markup import syntax
from nmt.text import identifying
from nmt.text.languages import base_language, best_matches, script_of
from nmt.text.scripts import HAN
from nmt.text.words import ALPHABETIC

_MAX_SEARCHED_CHARACTERS = 100_000  # Prose is looked for in this much of a text.
_PASSAGE_CHARACTERS = 200
_MAX_SAMPLED_PASSAGES = 5  # A text's language is judged by this many passages, from all over it.
_NO_LANGUAGE = "zxx"

# Names and single words often seem foreign. So before its text is seen, a language is taken to be this many times as
# likely as a rare one.
_SOURCE_PRIOR = 100
_TARGET_PRIOR = 30
_WIDESPREAD_PRIOR = 10
_WIDESPREAD = ("ar", "de", "en", "es", "fr", "hi", "id", "it", "ja", "nl", "pl", "pt", "ru", "tr", "zh")

_MIN_CONFIDENCE_ALONE = 50
_MIN_CONFIDENCE_OF_PASSAGE = 99

_SCRIPT_OR_STYLE = r"<(?:script|style)\b[^<]*+"
_TAG = r"<[^<>]*+>"
_NOT_PROSE = regex.compile("|".join([_SCRIPT_OR_STYLE, _TAG, syntax.ENTITY, syntax.URL]), re.I)
_HAN = regex.compile(HAN)


class Detection(NamedTuple):
    language: str  # This is the server's code if the language is served, and py3langid's otherwise.
    confidence: float  # It goes from 0 to 100.


class ServedLanguages(NamedTuple):
    """What a server offers for one target language."""

    sources: list[str]  # These are translated into the target.
    target: str
    reads_target: bool  # The server also translates from the target, so text in it is as likely as in a source.


def rank_languages(text: str, sources: Collection[str], targets: Collection[str]) -> list[Detection]:
    """All the languages, best first. The `sources`, and less so the `targets`, get the benefit of the doubt."""
    return _rank(_sample(_passages(text)), sources, targets)


def detect_sources(texts: Sequence[str], served: ServedLanguages, together: bool) -> list[Detection]:
    """The language of each text that is to be translated. It may be one that is not served.

    If the texts belong `together`, one that is too short to tell takes the language of them all.
    """
    detections = [_detect_source(text, served) for text in texts]
    doubtful = [
        index
        for index, found in enumerate(detections)
        if found.confidence < _MIN_CONFIDENCE_ALONE and found.language in served.sources
    ]
    if together and doubtful and len(texts) > 1:
        of_all = _detect_source("\n".join(texts), served)
        if of_all.language in served.sources:
            for index in doubtful:
                detections[index] = of_all
    return detections


def _detect_source(text: str, served: ServedLanguages) -> Detection:
    sources, target, reads_target = served
    if not any(map(_label, sources)):  # The identifier would take a language that it lacks for any other.
        return Detection(sources[0], 0)
    rank = functools.partial(_rank, sources=[*sources, target] if reads_target else sources, targets=[target])
    passages = _passages(text)
    ranking = rank(_sample(passages))
    best = ranking[0]
    if best.language in sources:
        return best

    # A text of several languages is translated for the sake of any passage. The pipeline copies the rest.
    for passage in passages:
        found = rank(passage)[0]
        if found.language in sources and found.confidence >= _MIN_CONFIDENCE_OF_PASSAGE:
            return found
    if best.language == target:
        return best

    # The identifier takes a language for a close relative at times.
    relatives = identifying.close_relatives(base_language(best.language))
    for detection in ranking:
        if detection.language in sources and base_language(detection.language) in relatives:
            return detection
    return best


def _rank(prose: str, sources: Collection[str], targets: Collection[str]) -> list[Detection]:
    if not prose:
        return [Detection(code, 0) for code in sources]
    probabilities = dict(identifying.identifier().rank(prose))
    priors = dict.fromkeys(targets, _TARGET_PRIOR) | dict.fromkeys(sources, _SOURCE_PRIOR)
    priors |= dict.fromkeys(_other_chinese(prose, priors), 0)
    weights = {code: prior * probabilities.get(_label(code), 0) for code, prior in priors.items()}
    for label in probabilities.keys() - {_NO_LANGUAGE, *map(_label, priors)}:
        weights[label] = probabilities[label] * (_WIDESPREAD_PRIOR if label in _WIDESPREAD else 1)
    total = sum(weights.values()) or 1
    ranking = sorted(weights, key=lambda code: (-weights[code], code))
    return [Detection(code, round(100 * weights[code] / total, 1)) for code in ranking]


def _other_chinese(prose: str, codes: Collection[str]) -> list[str]:
    """Where both scripts of Chinese are served, the codes for the one that the text is not in. py3langid has one label.

    Big5 lacks the simplified characters, and GB 2312 lacks the traditional ones.
    """
    scripts = {code: script_of(code) for code in codes if _label(code) == "zh"}
    if len(set(scripts.values())) < 2:
        return []
    characters = "".join(_HAN.findall(prose))
    is_traditional = len(characters.encode("big5", "ignore")) > len(characters.encode("gb2312", "ignore"))
    return [code for code, script in scripts.items() if (script == "hant") != is_traditional]


@functools.cache
def _label(code: str) -> str | None:
    """py3langid's label for a served language, if it has one."""
    labels = best_matches(base_language(code), identifying.identifier().labels)
    return labels[0] if labels else None


def _passages(text: str) -> list[str]:
    """The words of a text in short runs, without the tags and URLs that would pass for English."""
    words = _NOT_PROSE.sub(" ", text[:_MAX_SEARCHED_CHARACTERS]).split()
    prose = " ".join(filter(ALPHABETIC.search, words))
    return [prose[start : start + _PASSAGE_CHARACTERS] for start in range(0, len(prose), _PASSAGE_CHARACTERS)]


def _sample(passages: list[str]) -> str:
    stride = max(1, math.ceil(len(passages) / _MAX_SAMPLED_PASSAGES))
    return "".join(passages[::stride])
