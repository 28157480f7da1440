"""Detecting the language of a text, among all that py3langid knows."""

import functools
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import regex

from nmt.markup import syntax
from nmt.text import identifying
from nmt.text.languages import base_language, best_matches
from nmt.text.words import ALPHABETIC

_MAX_SEARCHED_CHARACTERS = 50_000  # Prose is looked for in this much of a text.
_MAX_SAMPLE_CHARACTERS = 1000  # The language is judged by this much of the prose.
_NO_LANGUAGE = "zxx"

# A text is this many times as likely to be in a language that the server reads as in any other, before one has seen it.
# Names and single words often seem foreign, so a short text needs more proof.
_SOURCE_PRIOR = 20
_SHORT_TEXT_SOURCE_PRIOR = 100
_MAX_SHORT_TEXT_WORDS = 3
_TARGET_PRIOR = 4
_MIN_CONFIDENCE_ALONE = 50
# A few words of Russian fit Macedonian as well, but far more people write the former.
_WIDESPREAD = ("ar", "de", "en", "es", "fr", "hi", "id", "it", "ja", "nl", "pl", "pt", "ru", "tr", "zh")
_WIDESPREAD_PRIOR = 5

_SCRIPT_OR_STYLE = r"<(?:script|style)\b[^<]*+"
_TAG = r"<[^<>]*+>"
_NOT_PROSE = regex.compile("|".join([_SCRIPT_OR_STYLE, _TAG, syntax.ENTITY, syntax.URL]), re.I)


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
    prose = _extract_prose(text)
    is_short = len(prose.split()) <= _MAX_SHORT_TEXT_WORDS
    priors = dict.fromkeys(targets, _TARGET_PRIOR)
    priors |= dict.fromkeys(sources, _SHORT_TEXT_SOURCE_PRIOR if is_short else _SOURCE_PRIOR)
    if not prose:
        return [Detection(code, 0) for code in sources]

    probabilities = dict(identifying.identifier().rank(prose))
    del probabilities[_NO_LANGUAGE]
    labels = {code: _label(code) for code in sorted(priors)}
    served_labels = set(labels.values())
    weights = _favour_widespread({label: probabilities[label] for label in probabilities if label not in served_labels})
    for code, label in labels.items():
        weights[code] = priors[code] * probabilities.get(label, 0)
    total = sum(weights.values()) or 1
    ranking = sorted(weights, key=lambda code: -weights[code])
    return [Detection(code, round(100 * weights[code] / total, 1)) for code in ranking]


def detect_sources(texts: Sequence[str], served: ServedLanguages, together: bool) -> list[Detection]:
    """The language of each text that is to be translated. It may be one that is not served.

    If the texts belong `together`, one that is too short to tell takes the language of them all.
    """
    detections = [_detect_source(text, served) for text in texts]
    if together and len(texts) > 1:
        of_all = _detect_source("\n".join(texts), served)
        if of_all.language in served.sources:
            return [of_all if found.confidence < _MIN_CONFIDENCE_ALONE else found for found in detections]
    return detections


def _detect_source(text: str, served: ServedLanguages) -> Detection:
    sources, target, reads_target = served
    if not any(map(_label, sources)):  # The identifier would take a language that it lacks for any other.
        return Detection(sources[0], 0)
    ranking = rank_languages(text, [*sources, target] if reads_target else sources, [target])
    best = ranking[0]
    if best.language in sources or best.language == target:
        return best
    # The identifier takes a language for a close relative at times.
    relatives = identifying.close_relatives(base_language(best.language))
    for detection in ranking:
        if detection.language in sources and base_language(detection.language) in relatives:
            return detection
    return best


def _favour_widespread(probabilities: dict[str, float]) -> dict[str, float]:
    """Reorder the languages that are not served, and leave the best of them as likely as it was."""
    weights = {
        label: probability * (_WIDESPREAD_PRIOR if label in _WIDESPREAD else 1)
        for label, probability in probabilities.items()
    }
    scale = max(probabilities.values(), default=0) / (max(weights.values(), default=0) or 1)
    return {label: scale * weight for label, weight in weights.items()}


@functools.cache
def _label(code: str) -> str | None:
    """py3langid's label for a served language, if it has one."""
    labels = best_matches(base_language(code), identifying.identifier().labels)
    return labels[0] if labels else None


def _extract_prose(text: str) -> str:
    """A sample of the words in a text, without the tags and URLs that would pass for English."""
    words = _NOT_PROSE.sub(" ", text[:_MAX_SEARCHED_CHARACTERS]).split()
    return " ".join(filter(ALPHABETIC.search, words))[:_MAX_SAMPLE_CHARACTERS]
