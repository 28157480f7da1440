"""SRT and WebVTT. A sentence that spans cues is translated whole, and shared out by the lengths of their texts."""

import html
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import regex

from nmt.documents.segments import Document, peel, words
from nmt.errors import NmtError
from nmt.markup.inline import STANDALONE, Inline, pair, standalone
from nmt.text.scripts import HAN, KANA

_LONGEST_PAUSE = 2.0  # seconds within a sentence
_MOST_CUES = 6  # in one segment, since automatic captions have no punctuation

_MARKUP = re.compile(r"(</?[A-Za-z][^<>\n]*>|<\d[\d:.]*>|\{\\[^{}\n]*\}|\n)")
_TIMING = re.compile(r"\d:\d\d[.,:]\d+\s*-+\s*>|->\s*\d+:\d\d")
_SPEAKER = re.compile(r"(?:<[^<>]*>|\{\\[^{}]*\})*?(?:[-–—](?!\d)|<v[ .])")
_ORNAMENT = re.compile(r"(^(?:[-–—](?!\d)|[♪♫]+|>>|&gt;&gt;)\s*|(?<![\s♪♫])\s*+[♪♫]++$)")
_FINISHED = re.compile(r"(?<!\.\.)[.!?。！？؟।)\]♪♫][\"'”“’»」]*$")
_WORD = regex.compile(rf"\s+|[{HAN}{KANA}][^\w\s]*|[^\s{HAN}{KANA}]+")


@dataclass
class _Turn:
    """What one speaker says in one cue."""

    lines: range  # where it lies in the file
    start: float
    end: float
    continues: bool  # whether it may go on with the sentence before it
    before: list[Inline] = field(default_factory=list)
    inner: list[Inline] = field(default_factory=list)
    after: list[Inline] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.inner)


def rewrite(document: Document) -> str:
    parts = re.split(r"(\r*\n|\r)", document.text)
    lines, ends = parts[::2], [*parts[1::2], ""]
    output = [line + end for line, end in zip(lines, ends, strict=True)]
    for turns in _sentences(_turns(document, lines)):
        spoken = [piece for turn in turns for piece in (Inline("text", " ", " "), *turn.inner)][1:]
        spoken = [Inline("text", piece.text, "") if _is_anchor(piece) else piece for piece in spoken]
        pieces = document.translate(spoken, turns[0].lines.start + 1)
        if any(piece.raw is None for piece in pieces):
            shares = _balanced(_share(pieces, [len(turn.text) for turn in turns], repeat=True))
            for turn, share in zip(turns, shares, strict=True):
                text = _written([*turn.before, *_with_anchors(share, turn.inner), *turn.after], document.kind)
                output[turn.lines.start : turn.lines.stop] = [""] * len(turn.lines)
                output[turn.lines.start] = text.replace("\n", ends[turn.lines.start]) + ends[turn.lines[-1]]
    return "".join(output)


def _cues(document: Document, lines: list[str]) -> Iterator[tuple[float, float, list[str]]]:
    """The parsers pass over some cues that they cannot read. `_turns` then finds the line."""
    if document.kind == "srt":
        import srt

        text = "\n".join(lines)
        try:
            for cue in srt.parse(text if text.strip() else ""):
                yield cue.start.total_seconds(), cue.end.total_seconds(), cue.content.split("\n") if cue.content else []
        except srt.SRTParseError as error:
            place = text.count("\n", 0, error.expected_start)
            raise _broken(document, place + lines[place].strip().isdecimal()) from None
    elif not lines[0].startswith("WEBVTT"):
        raise NmtError(f"{document.file.name}, line 1: a WebVTT file begins with WEBVTT.", "Add that line.")
    else:
        import webvtt

        for caption in webvtt.from_string("\n".join(lines)).captions:
            yield caption.start_in_seconds, caption.end_in_seconds, caption.lines


def _turns(document: Document, lines: list[str]) -> Iterator[_Turn]:
    cues, place = _cues(document, lines), 0
    for start, end, content in cues:
        timing = next((number for number in range(place, len(lines)) if "-->" in lines[number]), len(lines) - 1)
        place = timing + 1 + len(content)
        if lines[timing + 1 : place] != content:
            raise _broken(document, timing)
        spoken = dict.fromkeys(number for number in range(timing + 1, place) if lines[number].strip())
        firsts = {number for number in spoken if number - 1 not in spoken or _SPEAKER.match(lines[number])}
        for number in filter(lambda number: _TIMING.search(lines[number]), spoken):
            raise _broken(document, number)
        for first in sorted(firsts):
            stop = next(number for number in itertools.count(first + 1) if number in firsts or number not in spoken)
            turn = _Turn(range(first, stop), start, end, continues=not _SPEAKER.match(lines[first]))
            pieces = _pieces("\n".join(lines[first:stop]), document.kind)
            turn.before, turn.inner, turn.after = peel(pieces, partners := pair(pieces))
            for piece in turn.inner:
                if piece.kind in ("open", "close") and piece not in partners:
                    piece.kind = "point"
            yield turn
    for number in range(place, len(lines)):
        if "-->" in lines[number]:
            raise _broken(document, number)


def _broken(document: Document, place: int) -> NmtError:
    mark = "," if document.kind == "srt" else "."
    return NmtError(
        f"{document.file.name}, line {place + 1} begins no valid cue.",
        f"Write its times as 00:01:02{mark}000 --> 00:01:04{mark}500, with its text on the next line.",
    )


def _pieces(text: str, kind: str) -> list[Inline]:
    pieces = []
    for place, part in enumerate(_MARKUP.split(text)):
        if place % 2 == 0:
            for number, some in enumerate(_ORNAMENT.split(part)):
                edge = number % 2 and _is_at_edge(text, some)
                pieces += [standalone("", some)] if edge else words(some, html.unescape if kind == "vtt" else str)
        elif name := re.match(r"<(/?)([A-Za-z]+)", part):
            pieces.append(Inline("close" if name[1] else "open", "", part, name[2].lower()))
        else:
            pieces.append(standalone(" " * (part == "\n"), part))
    return pieces


def _is_at_edge(text: str, ornament: str) -> bool:
    plain = _MARKUP.sub("", text)
    return plain.startswith(ornament) or plain.endswith(ornament)


def _sentences(turns: Iterator[_Turn]) -> Iterator[list[_Turn]]:
    group: list[_Turn] = []
    for turn in turns:
        if group and (not turn.continues or turn.start - group[-1].end > _LONGEST_PAUSE or len(group) == _MOST_CUES):
            yield group
            group = []
        if any(map(str.isalnum, turn.text)):
            group.append(turn)
        if group and (_FINISHED.search(turn.text) or any("♪" in piece.raw for piece in turn.after)):
            yield group
            group = []
    if group:
        yield group


def _is_anchor(piece: Inline) -> bool:
    """A line end, or the time of a word: these keep their place in their cue, and not in the sentence."""
    return piece.kind in STANDALONE and bool(re.match(r"\n|<\d", piece.raw))


def _share(pieces: list[Inline], weights: list[int], repeat: bool = False) -> list[list[Inline]]:
    """Cut between words, near to proportion and best at a pause. With too few words, `repeat` shows the last again."""
    atoms = [
        atom
        for piece in pieces
        for atom in ([Inline("text", word) for word in _WORD.findall(piece.text)] if piece.kind == "text" else [piece])
    ]
    offsets = list(itertools.accumulate((len(atom.text) for atom in atoms), initial=0))
    shown = [place for place, atom in enumerate(atoms) if atom.text.strip()]
    places = {}  # where a cut may be, and what is said before it
    for last, following in itertools.pairwise(shown):
        spaces = [place for place in range(last + 1, following) if atoms[place].text]
        if spaces or (following == last + 1 and atoms[following].text[0] >= "\u3040"):
            places[spaces[0] if spaces else following] = atoms[last].text
    cuts = [0]
    for number, reach in enumerate(itertools.accumulate(weights[:-1]), 2):
        ideal, free = offsets[-1] * reach / max(1, sum(weights)), [place for place in places if place > cuts[-1]]
        free = free[: max(1, len(free) - (len(weights) - number))]  # leave a word for each later share
        if free:
            cuts.append(
                min(free, key=lambda place: abs(offsets[place] - ideal) - 8 * (not places[place][-1].isalnum()))
            )
    shares = [atoms[start:stop] for start, stop in itertools.pairwise([*cuts, len(atoms)])]
    again = [atom for atom in shares[-1] if atom.kind == "text"] if repeat else []
    return shares + [again] * (len(weights) - len(shares))


def _balanced(shares: list[list[Inline]]) -> Iterator[list[Inline]]:
    """Close in each cue the styles that run on, and open them again in the next."""
    partners, opened = pair([piece for share in shares for piece in share]), list[Inline]()
    for share in shares:
        reopened = opened.copy()
        for piece in share:
            opened = [*opened, piece] if piece.kind == "open" else opened[: -1 if piece.kind == "close" else None]
        yield [*reopened, *_without_first_space(share), *(partners[piece] for piece in reversed(opened))]


def _without_first_space(share: list[Inline]) -> list[Inline]:
    return list(itertools.dropwhile(lambda piece: piece.text.isspace(), share))


def _with_anchors(share: list[Inline], original: list[Inline]) -> list[Inline]:
    anchors = [piece for piece in original if _is_anchor(piece)]
    weights = [0]
    for piece in original:
        weights[-1:] = [weights[-1], 0] if _is_anchor(piece) else [weights[-1] + len(piece.text)]
    result, *others = _share(share, weights)
    for anchor, other in zip(anchors, others, strict=True):
        if anchor.raw != "\n":
            result += anchor, *other
        elif other:
            result += anchor, *_without_first_space(other)
    return result


def _written(pieces: list[Inline], kind: str) -> str:
    """SRT has no escapes, so there what would be markup or a cue's times gives way to signs that look alike."""
    text = ""
    for new, group in itertools.groupby(pieces, lambda piece: piece.raw is None):
        part = "".join(piece.text if new else piece.raw for piece in group)
        if new and kind == "srt":
            part = re.sub(r"<(?![ \d=])", "‹", part).replace("{\\", "(\\").replace("-->", "→")
        text += html.escape(part, quote=False) if new and kind == "vtt" else part
    return text
