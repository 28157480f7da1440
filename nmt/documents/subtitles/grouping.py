"""Finding the fragments that make up one sentence.

A sentence that is wrongly cut reads badly, but one that is wrongly joined puts its words into another cue. So fragments
are joined only where their case, their punctuation and their times all allow it.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

import regex

from nmt.documents.subtitles.cues import Cue
from nmt.documents.subtitles.fragments import ELLIPSIS, MUSIC_MARK, SPEAKER_MARK, CueFragment, enclosing_tags
from nmt.documents.subtitles.markup import text_of
from nmt.text.identifying import FUNCTION_WORDS
from nmt.text.languages import base_language
from nmt.text.sentences import STOPS, sentence_ends
from nmt.text.words import ALPHABETIC

_MAX_SENTENCE_LENGTH = 400
_MAX_CUES_PER_CLAUSE = 3  # This holds where the end of a sentence is not in sight.
_MAX_LETTERS_PER_FULL_STOP = 250  # A file with fewer full stops does not use them to end its sentences.
_MIN_CAPITAL_SHARE = 0.4  # If fewer cues begin with a capital, those may all begin with a name.
_MAX_POSITION_OFFSET = 100  # A tag that places a cue stands near its start.

_CLOSING_QUOTES = "[\"'”“’»«」』 ]{0,3}$"
_STOP_AT_END = re.compile(rf"(?:[{STOPS})\]）–—]|--){_CLOSING_QUOTES}")
_PAUSE_AT_END = re.compile(f"[,;:،，、；：]{_CLOSING_QUOTES}")
_MAY_END_IN_ABBREVIATION = re.compile(r"\b(?!I\.)\w{1,6}\.$")
_FULL_STOP = re.compile(r"(?<!\.)\.(?![.\w])|[。।۔։።]")
_CAPITAL_IN_SENTENCE = regex.compile(r"(?<=[\p{Ll},] )\p{Lu}\p{L}*+")
_MARKUP = re.compile(r"<[^<>]*+>|\{[^{}]*+\}")
_FIRST_WORD = re.compile(r"[^\W_]+")
_POSITION = re.compile(r"\\(?:an?\d+|pos\()")
_COLOUR = re.compile(r"<font\b.*color|<c\.", re.I)

# A seam lies between two fragments. At a doubtful one, the text has neither a stop nor a sign that it goes on.
Seam = Literal["end", "doubtful", "continuation"]
Sentence = list[CueFragment]


class WritingHabits(NamedTuple):
    """What a whole file tells about the way it is written."""

    language: str | None
    uses_full_stops: bool
    uses_capitals: bool  # Its sentences begin with a capital.
    common_words: set[str]  # These have a capital only at the start of a sentence. The set has them in small letters.


def find_habits(cues: list[Cue], language: str | None) -> WritingHabits:
    """Count how the cues of a file use stops and capitals."""
    small_words = set(FUNCTION_WORDS.get(base_language(language or "en"), ()))
    names = {"i"}
    letters = 0
    full_stops = 0
    capitals = 0
    for cue in cues:
        text = _MARKUP.sub("", cue.text)
        words = ALPHABETIC.findall(text)
        small_words.update(filter(str.islower, words))
        names.update(map(str.lower, _CAPITAL_IN_SENTENCE.findall(text)))
        letters += sum(map(len, words))
        full_stops += len(_FULL_STOP.findall(text))
        if words and words[0].istitle() and words[0] != "I":
            capitals += 1
    small_words -= names
    uses_full_stops = letters <= _MAX_LETTERS_PER_FULL_STOP * full_stops
    return WritingHabits(language, uses_full_stops, capitals >= _MIN_CAPITAL_SHARE * len(cues), small_words)


def group_into_sentences(fragments: list[CueFragment], habits: WritingHabits) -> Iterator[Sentence]:
    """The fragments of a scene that are translated together. Those that repeat an earlier one are left out."""
    new_fragments = [fragment for fragment in fragments if not fragment.repeats]
    yield from ([fragment] for fragment in new_fragments if fragment.is_label)
    seams = _find_seams(fragments, habits)
    speech = [fragment for fragment in new_fragments if fragment.text and not fragment.is_label]
    for chain in _split(speech, lambda _, following: seams[following] == "end"):
        is_short = sum(len(fragment.text) for fragment in chain) <= _MAX_SENTENCE_LENGTH
        if is_short and habits.uses_full_stops and _has_stop(chain[-1]):
            yield chain
        else:
            yield from _split_into_clauses(chain, seams, habits)


def _split_into_clauses(
    chain: list[CueFragment], seams: dict[CueFragment, Seam], habits: WritingHabits
) -> Iterator[Sentence]:
    """Cut a chain that has no end in sight. In automatic captions, which have no case to go by, each cue is alone."""

    def ends_clause(previous: CueFragment, following: CueFragment) -> bool:
        if previous.cue is following.cue:
            return False
        return seams[following] == "doubtful" or bool(_PAUSE_AT_END.search(previous.text))

    for clause in _split(chain, ends_clause):
        first, last = clause[0], clause[-1]
        has_beginning = (habits.uses_capitals or habits.uses_full_stops) and first.text[0].isupper()
        has_end = habits.uses_full_stops and (_has_stop(last) or _PAUSE_AT_END.search(last.text))
        if (has_beginning or has_end) and len({fragment.cue for fragment in clause}) <= _MAX_CUES_PER_CLAUSE:
            yield clause
        else:
            yield from _split(clause, lambda previous, following: previous.cue is not following.cue)


def _split(fragments: list[CueFragment], is_cut: Callable[[CueFragment, CueFragment], bool]) -> list[Sentence]:
    parts = [fragments[:1]] if fragments else []
    for previous, following in pairwise(fragments):
        if is_cut(previous, following):
            parts.append([])
        parts[-1].append(following)
    return parts


def _find_seams(fragments: list[CueFragment], habits: WritingHabits) -> dict[CueFragment, Seam]:
    """The seam before each fragment of speech."""
    seams: dict[CueFragment, Seam] = {}
    interruptions = _interrupting_cues(list(dict.fromkeys(fragment.cue for fragment in fragments)))
    previous = None  # The next fragment may go on with this one.
    label = None
    for fragment in fragments:
        if fragment.cue in interruptions:
            interruptions.remove(fragment.cue)
            previous = None
        if fragment.repeats:
            continue
        if fragment.is_label:
            if fragment.text != label:
                previous = None
            label = fragment.text
        elif fragment.text:
            seams[fragment] = _judge_seam(previous, fragment, habits) if previous else "end"
            previous = fragment
        elif text_of(fragment.leading).strip():
            previous = None
    return seams


def _interrupting_cues(cues: list[Cue]) -> set[Cue]:
    """The cues that cannot go on with the one before: they overlap it, or it was a sign shown beside an earlier cue."""
    interruptions = set()
    earlier_end = 0.0
    for previous, following in pairwise(cues):
        if following.start < previous.end or previous.start < earlier_end <= following.start:
            interruptions.add(following)
        earlier_end = previous.end if following.start < previous.start else max(earlier_end, previous.end)
    return interruptions


def _judge_seam(previous: CueFragment, following: CueFragment, habits: WritingHabits) -> Seam:
    if _is_another_turn(previous, following):
        return "end"
    word = _first_word(following)
    resumes = word[:1].islower() or bool(ELLIPSIS.search(text_of(following.leading)))
    if ELLIPSIS.search(text_of(previous.trailing)):
        return "continuation" if resumes else "end"
    if _STOP_AT_END.search(previous.text):
        return "continuation" if _ends_in_abbreviation(previous.text, following.text, habits.language) else "end"
    if following.text.startswith(previous.text) and previous.cue is not following.cue:
        return "end"  # The caption grows word by word, and each cue has all of it so far.
    if resumes:
        return "continuation"
    if _voices(previous) != _voices(following):
        return "end"
    if previous.cue is not following.cue and _look(previous) != _look(following):
        return "end"
    if _PAUSE_AT_END.search(previous.text):
        return "continuation"
    if previous.text.isupper():
        return "doubtful" if following.text.isupper() else "end"
    return "end" if word[:1].isupper() and word.lower() in habits.common_words else "doubtful"


def _is_another_turn(previous: CueFragment, following: CueFragment) -> bool:
    """Whether another speaker, a sound or a line of a song begins."""
    if previous.is_sound or following.is_sound:
        return True
    leading = text_of(following.leading)
    if SPEAKER_MARK.search(leading) or MUSIC_MARK.search(text_of(previous.trailing) + leading):
        return True
    old_voices, new_voices = _voices(previous), _voices(following)
    return bool(old_voices and new_voices and old_voices != new_voices)


def _voices(fragment: CueFragment) -> set[str]:
    """The tags that tell who speaks a fragment. Broadcasters give each speaker a colour."""
    return {tag for tag in enclosing_tags([fragment]) if tag.startswith("<v") or _COLOUR.match(tag)}


def _look(fragment: CueFragment) -> set[str]:
    """The styles of a whole fragment, and the ASS tags that place its cue."""
    return {*enclosing_tags([fragment]), *_POSITION.findall(fragment.cue.text, 0, _MAX_POSITION_OFFSET)}


def _has_stop(fragment: CueFragment) -> bool:
    return bool(_STOP_AT_END.search(fragment.text) or ELLIPSIS.search(text_of(fragment.trailing)))


def _first_word(fragment: CueFragment) -> str:
    word = _FIRST_WORD.search(fragment.text)
    return word[0] if word else ""


def _ends_in_abbreviation(text: str, following: str, language: str | None) -> bool:
    return bool(_MAY_END_IN_ABBREVIATION.search(text)) and len(text) not in sentence_ends(
        f"{text} {following}", language
    )
