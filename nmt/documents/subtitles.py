"""SRT and WebVTT. A sentence that spans cues is translated whole, and shared out by the lengths of their texts."""

import html
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from nmt.documents.document import Document, has_new_text
from nmt.documents.plain_text import split_off_line_ends, text_inlines
from nmt.documents.segments import split_edges
from nmt.documents.subtitle_layout import is_anchor, restore_anchors, share_among_cues
from nmt.errors import NmtError
from nmt.markup.inline import Inline, find_partners, standalone

_MAX_PAUSE_SECONDS = 2.0  # A longer pause between two cues ends a sentence.
_MAX_TURNS_PER_SENTENCE = 6  # Automatic captions have no punctuation that would end one.
_MAX_DIGITS = 100  # The SRT parser takes quadratic time for a run of digits.
_OVERLONG_NUMBER = re.compile(f"(?<![0-9])[0-9]{{{_MAX_DIGITS + 1}}}")

_TAG = r"</?[A-Za-z][^<>\n]*>"
_WORD_TIME = r"<\d[\d:.]*>"
_STYLE_OVERRIDE = r"\{\\[^{}\n]*\}"  # An example is `{\an8}`.
_MARKUP = re.compile(rf"({_TAG}|{_WORD_TIME}|{_STYLE_OVERRIDE}|\n)")
_TAG_NAME = re.compile(r"<(?P<slash>/?)(?P<name>[A-Za-z]+)")

_LOOKS_LIKE_TIMING = re.compile(r"\d:\d\d[.,:]\d+\s*-+\s*>|->\s*\d+:\d\d")
_DIALOGUE_DASH = r"[-–—](?!\d)"
_NEW_SPEAKER = re.compile(rf"(?:<[^<>]*>|\{{\\[^{{}}]*\}})*?(?:{_DIALOGUE_DASH}|<v[ .])")
# Ornaments mark a change of speaker or a song, and are no part of what is said.
_OPENING_ORNAMENT = rf"^(?:{_DIALOGUE_DASH}|[♪♫]+|>>|&gt;&gt;)\s*"
_CLOSING_ORNAMENT = r"(?<![\s♪♫])\s*+[♪♫]++$"
_ORNAMENT = re.compile(f"({_OPENING_ORNAMENT}|{_CLOSING_ORNAMENT})")
_SENTENCE_END = re.compile(r"(?<!\.\.)[.!?。！？؟।)\]♪♫][\"'”“’»」]*$")


class _Cue(NamedTuple):
    """One subtitle, with its times in seconds."""

    start: float
    end: float
    lines: list[str]


@dataclass
class _Turn:
    """What one speaker says in one cue. Only the `body` is translated."""

    cue: _Cue
    lines: range  # These are indices into the lines of the file.
    has_new_speaker: bool
    leading: list[Inline]
    body: list[Inline]
    trailing: list[Inline]

    @property
    def text(self) -> str:
        return "".join(inline.text for inline in self.body)

    @property
    def ends_sentence(self) -> bool:
        return bool(_SENTENCE_END.search(self.text)) or any("♪" in inline.raw for inline in self.trailing)


def rewrite(document: Document) -> str:
    """The subtitles with the text of their cues translated. Numbers, times and settings keep their bytes."""
    lines, line_ends = split_off_line_ends(document.text)
    output = [line + line_end for line, line_end in zip(lines, line_ends, strict=True)]
    for turns in _group_into_sentences(_read_turns(document, lines)):
        translation = document.translate(_join_turns(turns), turns[0].lines.start + 1)
        if not has_new_text(translation):
            continue
        shares = share_among_cues(translation, [len(turn.text) for turn in turns])
        for turn, share in zip(turns, shares, strict=True):
            text = _to_cue_text([*turn.leading, *restore_anchors(share, turn.body), *turn.trailing], document.kind)
            first, last = turn.lines[0], turn.lines[-1]
            # The new text takes the first line's place, so that the later turns keep their indices.
            output[first : last + 1] = [""] * len(turn.lines)
            output[first] = text.replace("\n", line_ends[first]) + line_ends[last]
    return "".join(output)


def _parse_srt(document: Document, lines: list[str]) -> Iterator[_Cue]:
    import srt

    text = "\n".join(lines).removeprefix("\ufeff")
    if number := _OVERLONG_NUMBER.search(text):
        index = text.count("\n", 0, number.start())
        if "-->" in lines[index]:
            raise _invalid_cue_error(document, index)
        raise NmtError(
            f"{document.file.name}, line {index + 1} has a number of more than {_MAX_DIGITS} digits.", "Shorten it."
        )
    if text.isspace():
        return

    # After a cue that it cannot read, `srt.parse` searches for the next one, which can take cubic time.
    position = 0
    while position < len(text):
        cue = srt.SRT_REGEX.match(text, position)
        if not cue:
            index = text.count("\n", 0, position)
            if lines[index].strip().isdecimal():  # This is the cue's number, and its times follow.
                index += 1
            raise _invalid_cue_error(document, index)
        _, start_time, end_time, _, content = cue.groups()
        try:
            start, end = (srt.srt_timestamp_to_timedelta(time).total_seconds() for time in (start_time, end_time))
        except OverflowError:
            raise _invalid_cue_error(document, text.count("\n", 0, cue.start(2))) from None
        yield _Cue(start, end, content.split("\n") if content else [])
        position = cue.end()


def _parse_vtt(document: Document, lines: list[str]) -> Iterator[_Cue]:
    if not lines[0].startswith("WEBVTT"):
        raise NmtError(f"{document.file.name}, line 1: a WebVTT file begins with WEBVTT.", "Add that line.")
    import webvtt

    for caption in webvtt.from_string("\n".join(lines)).captions:
        yield _Cue(caption.start_in_seconds, caption.end_in_seconds, caption.lines)


def _read_turns(document: Document, lines: list[str]) -> Iterator[_Turn]:
    """The turns of all cues. The parsers skip some cues that they cannot read, so each is checked against the file."""
    parse = _parse_srt if document.kind == "srt" else _parse_vtt
    position = 0
    for cue in parse(document, lines):
        timing = _find_timing(lines, position)
        if timing is None:
            timing = len(lines) - 1
        position = timing + 1 + len(cue.lines)
        if lines[timing + 1 : position] != cue.lines:
            raise _invalid_cue_error(document, timing)
        for index in range(timing + 1, position):
            if _LOOKS_LIKE_TIMING.search(lines[index]):
                raise _invalid_cue_error(document, index)
        for turn_lines in _split_by_speaker(lines, range(timing + 1, position)):
            yield _read_turn(cue, lines, turn_lines, document.kind)
    skipped = _find_timing(lines, position)
    if skipped is not None:
        raise _invalid_cue_error(document, skipped)


def _find_timing(lines: list[str], start: int) -> int | None:
    """The index of the next line that has a cue's times."""
    return next((index for index in range(start, len(lines)) if "-->" in lines[index]), None)


def _invalid_cue_error(document: Document, index: int) -> NmtError:
    mark = "," if document.kind == "srt" else "."
    return NmtError(
        f"{document.file.name}, line {index + 1} begins no valid cue.",
        f"Write its times as 00:01:02{mark}000 --> 00:01:04{mark}500, with its text on the next line.",
    )


def _split_by_speaker(lines: list[str], cue_lines: range) -> list[range]:
    """The lines of each turn in a cue. A turn ends at a blank line, or where another speaker begins."""
    turns: list[range] = []
    for index in cue_lines:
        if not lines[index].strip():
            continue
        if turns and turns[-1].stop == index and not _NEW_SPEAKER.match(lines[index]):
            turns[-1] = range(turns[-1].start, index + 1)
        else:
            turns.append(range(index, index + 1))
    return turns


def _read_turn(cue: _Cue, lines: list[str], turn_lines: range, kind: str) -> _Turn:
    inlines = _scan("\n".join(lines[turn_lines.start : turn_lines.stop]), kind)
    partners = find_partners(inlines)
    leading, body, trailing = split_edges(inlines, partners)
    for inline in body:
        if inline.kind in ("open", "close") and inline not in partners:
            inline.kind = "point"
    has_new_speaker = bool(_NEW_SPEAKER.match(lines[turn_lines.start]))
    return _Turn(cue, turn_lines, has_new_speaker, leading, body, trailing)


def _scan(text: str, kind: str) -> list[Inline]:
    """The inlines of a turn's text."""
    unescape = html.unescape if kind == "vtt" else str
    plain = _MARKUP.sub("", text)
    inlines = []
    for index, part in enumerate(_MARKUP.split(text)):
        is_markup = index % 2 == 1
        if is_markup:
            inlines.append(_markup_inline(part))
            continue
        for run_index, run in enumerate(_ORNAMENT.split(part)):
            is_ornament = run_index % 2 == 1
            if is_ornament and (plain.startswith(run) or plain.endswith(run)):
                inlines.append(standalone("", run))
            else:
                inlines += text_inlines(run, unescape)
    return inlines


def _markup_inline(raw: str) -> Inline:
    if tag := _TAG_NAME.match(raw):
        return Inline("close" if tag["slash"] else "open", "", raw, tag["name"].lower())
    return standalone(" " if raw == "\n" else "", raw)


def _group_into_sentences(turns: Iterator[_Turn]) -> Iterator[list[_Turn]]:
    """The turns that are translated together. A turn without a letter or a digit is left out."""
    sentence: list[_Turn] = []
    for turn in turns:
        if sentence and not _may_continue(sentence, turn):
            yield sentence
            sentence = []
        if any(map(str.isalnum, turn.text)):
            sentence.append(turn)
        if sentence and turn.ends_sentence:
            yield sentence
            sentence = []
    if sentence:
        yield sentence


def _may_continue(sentence: list[_Turn], turn: _Turn) -> bool:
    if turn.has_new_speaker or len(sentence) == _MAX_TURNS_PER_SENTENCE:
        return False
    return turn.cue.start - sentence[-1].cue.end <= _MAX_PAUSE_SECONDS


def _join_turns(turns: list[_Turn]) -> list[Inline]:
    """The sentence as running text. Its anchors become plain text, and are put back after it has been shared out."""
    sentence: list[Inline] = []
    for turn in turns:
        if sentence:
            sentence.append(Inline("text", " ", " "))
        sentence += [Inline("text", inline.text, "") if is_anchor(inline) else inline for inline in turn.body]
    return sentence


def _to_cue_text(inlines: list[Inline], kind: str) -> str:
    parts = []
    for is_new, run in itertools.groupby(inlines, lambda inline: inline.raw is None):
        if is_new:
            parts.append(_escape("".join(inline.text for inline in run), kind))
        else:
            parts += [inline.raw for inline in run]
    return "".join(parts)


def _escape(text: str, kind: str) -> str:
    """Make new text safe. SRT has no escapes, so there markup and arrows give way to signs that look alike."""
    if kind == "vtt":
        return html.escape(text, quote=False)
    return re.sub(r"<(?![ \d=])", "‹", text).replace("{\\", "(\\").replace("-->", "→")
