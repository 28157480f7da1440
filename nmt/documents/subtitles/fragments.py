"""Cutting a cue into fragments, each of which lies on one line and belongs to one sentence of one speaker."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import regex

from nmt.documents.document import Document
from nmt.documents.subtitles.cues import Cue
from nmt.documents.subtitles.markup import CueRun, read_runs, text_of, text_runs
from nmt.text.sentences import STOPS, sentence_ends

_MAX_ROLLING_LINES = 10

_DASH = r"[-‐–—](?!\d)"
_CHEVRONS = r">{2,3}|(?:&gt;){2,3}"
SPEAKER_MARK = re.compile(f"{_DASH}|{_CHEVRONS}")
MUSIC_MARK = re.compile("[♪♫♬🎵🎶#]")
ELLIPSIS = re.compile(r"\.\.\.|…")

# Ornaments mark a change of speaker, a song or a sentence that goes on. They are no part of what is said.
_OPENING_ORNAMENTS = re.compile(rf"(?:\s|{_DASH}|{_CHEVRONS}|[♪♫♬🎵🎶…]|#(?!\w)|\.{{3,}}+)*+")
_CLOSING_ORNAMENTS = regex.compile(r"(?r)(?:\s|[♪♫♬🎵🎶…]|(?<=\s)#|\.{3,})*")  # This is matched from the end.

_SQUARE_SOUND = r"\[(?=[^\[\]\p{L}]*+\p{L})[^\[\]]*+\]"  # Without a letter, the brackets hide a swear word.
_SOUND = rf"{_SQUARE_SOUND}|\([^()]*+\)|（[^（）]*+）"
_NAME_WORD = r"\p{Lu}[\p{L}.'’-]{0,30}+"
_LABEL = rf"(?:{_NAME_WORD}(?: (?:{_NAME_WORD}|#?\d++)){{0,2}}(?: ?(?:{_SOUND}))?|{_SOUND}) ?:(?!\S)"
_WHOLE_LABEL, _WHOLE_SOUND = regex.compile(_LABEL), regex.compile(_SOUND)
# An aside stands before what is said. Round brackets before a small letter are rather a part of the sentence.
_ASIDE = regex.compile(rf"{_LABEL}|{_SQUARE_SOUND}|(?:{_SOUND})(?!\s*+[\p{{Ll}},.;!?])")
_NEW_TURN = regex.compile(rf"(?<=\s)(?:{_CHEVRONS})|(?<=[{STOPS}\])] ){_DASH}|(?<=\s){_SQUARE_SOUND}\s*+$")


@dataclass(eq=False, slots=True)
class CueFragment:
    """A part of a cue's line. Only the `body` is translated, and a line with nothing to translate has none."""

    cue: Cue
    line: int  # This is a line of the file.
    leading: list[CueRun]  # The first fragment of a line has the break before that line here.
    body: list[CueRun]
    trailing: list[CueRun]
    text: str  # This is the text of the body.
    repeats: "CueFragment | None" = None  # An earlier cue has shown this fragment already.
    is_repeated: bool = False  # A later cue shows this fragment again.
    translation: list[CueRun] | None = None  # These runs do not have the styles of the `frame` yet.
    frame: frozenset[str] = frozenset()  # These opening tags keep their place in the cue, and do not follow words.

    @property
    def is_label(self) -> bool:
        """Whether the fragment names the speaker of what follows, as `MARY:` does."""
        return self.text.endswith(":") and bool(_WHOLE_LABEL.fullmatch(self.text))

    @property
    def is_sound(self) -> bool:
        """Whether the fragment describes a sound, as `[door slams]` does."""
        return bool(_WHOLE_SOUND.fullmatch(self.text))


CueLine = list[CueFragment]


def read_lines(cue: Cue, document: Document) -> list[CueLine]:
    """The lines that a player shows for a cue."""
    line_number = cue.first_line + 1
    lines: list[list[CueRun]] = [[]]
    for run in read_runs(cue.text, document, line_number):
        if run.kind == "break":
            lines.append([])
        lines[-1].append(run)

    result = []
    for runs in lines:
        if runs and runs[0].raw == "\n":
            line_number += 1
        if any(run.is_foreign for run in runs):
            document.note("left as marked for another language", line_number)
        parts = _cut(runs, _fragment_starts(runs, document.source))
        result.append([_to_fragment(part, cue, line_number) for part in parts])
    return result


def link_repeats(previous: list[CueLine], current: list[CueLine]) -> None:
    """Mark the first lines of a cue that are the last lines of the cue before it, as they are when captions roll."""
    old, new = ([line for line in lines if any(part.text for part in line)] for lines in (previous, current))
    old_texts, new_texts = list(map(_line_texts, old)), list(map(_line_texts, new))
    for count in range(min(len(old), len(new), _MAX_ROLLING_LINES), 0, -1):
        # A cue that is no more than the last line of the one before is another speaker's echo, unless that one rolled.
        is_echo = count == len(new) < len(old) and not old[0][0].repeats
        if old_texts[-count:] == new_texts[:count] and not is_echo:
            for old_line, new_line in zip(old[-count:], new[:count], strict=True):
                for original, fragment in zip(old_line, new_line, strict=True):
                    fragment.repeats = original.repeats or original
                    original.is_repeated = True
            return


def enclosing_tags(fragments: list[CueFragment]) -> frozenset[str]:
    """The opening tags of the styles that every word of these fragments has."""
    words = [run for fragment in fragments for run in fragment.body if run.has_word]
    return frozenset.intersection(*(frozenset(style.opening for style in run.styles) for run in words))


def all_tags(fragment: CueFragment) -> frozenset[str]:
    """The opening tags of the styles that any part of a fragment's body has."""
    return frozenset(style.opening for run in fragment.body for style in run.styles)


def _line_texts(line: CueLine) -> list[tuple[str, str]]:
    return [(text_of(fragment.leading).strip(), fragment.text) for fragment in line]


def _fragment_starts(runs: list[CueRun], language: str | None) -> list[int]:
    """The offsets in a line's text at which a sentence, a speaker or a sound begins or ends."""
    text = text_of(runs)
    candidates = {turn.start() for turn in _NEW_TURN.finditer(text)}
    candidates.update(_voice_changes(runs))
    # A stop before a small letter is left to the translator, which sees the whole sentence.
    candidates.update(end for end in sentence_ends(text, language) if not text[end : end + 2].lstrip().islower())
    starts = []
    position = -1
    for candidate in sorted({0, *candidates}):
        if candidate <= position:  # No sentence ends inside a label such as `DR. SMITH:`.
            continue
        starts.append(candidate)
        position = _skip_ornaments(text, candidate)
        while aside := _ASIDE.match(text, position):
            starts.append(aside.end())
            position = _skip_ornaments(text, aside.end())
    return [start for start in starts if 0 < start < len(text)]


def _skip_ornaments(text: str, start: int) -> int:
    ornaments = _OPENING_ORNAMENTS.match(text, start)
    return ornaments.end() if ornaments else start


def _voice_changes(runs: list[CueRun]) -> Iterator[int]:
    offset = 0
    last_voices = None
    for run in runs:
        if not run.is_blank:
            voices = [style.opening for style in run.styles if style.name == "v"]
            if voices != last_voices:
                yield offset
            last_voices = voices
        offset += len(run.text)


def _to_fragment(runs: list[CueRun], cue: Cue, line: int) -> CueFragment:
    text = text_of(runs)
    start = _skip_ornaments(text, 0)
    ornaments = _CLOSING_ORNAMENTS.match(text, start)
    leading, body, trailing = _cut(runs, [start, ornaments.start() if ornaments else len(text)])
    if not any(run.has_word and not run.is_foreign for run in body):
        return CueFragment(cue, line, runs, [], [], "")
    first_word = next(index for index, run in enumerate(body) if not run.is_blank)
    leading, body = leading + body[:first_word], body[first_word:]
    return CueFragment(cue, line, leading, body, trailing, text_of(body))


def _cut(runs: list[CueRun], offsets: list[int]) -> list[list[CueRun]]:
    """Divide runs at these offsets of their text. What has no text and lies on a cut goes to the later part."""
    parts: list[list[CueRun]] = [[] for _ in range(len(offsets) + 1)]
    index = 0
    start = 0
    for run in runs:
        while index < len(offsets) and offsets[index] <= start:
            index += 1
        stop = start + len(run.text)
        if index < len(offsets) and offsets[index] < stop and run.raw == run.text:
            begin = 0
            while index < len(offsets) and offsets[index] < stop:
                parts[index] += text_runs(run.text[begin : offsets[index] - start], run.styles)
                begin = offsets[index] - start
                index += 1
            parts[index] += text_runs(run.text[begin:], run.styles)
        else:
            parts[index].append(run)
        start = stop
    return parts
