"""Reading and writing the text of a cue, as runs that each know the styles in force."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from nmt.documents.document import Document
from nmt.text.languages import base_language

_MAX_OPEN_STYLES = 20  # Any further tag counts as a point.
_STYLE_NAMES = ("b", "c", "em", "font", "i", "lang", "ruby", "s", "span", "strong", "u", "v")

# The tags of a style may be written again for each line, so their patterns have a greatest length.
_READING = r"(?:<rp>.</rp>)?<rt\b[^<>\n]{0,500}+>[^<\n]{0,500}+(?:</rt>)?(?:<rp>.</rp>)?"
_DIRECTION_MARK = "&lrm;|&rlm;|[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]"
_TOKENS = {
    "break": r"\n|(?i:<br */?>)|\\N",
    "ruby_end": rf"{_READING}</ruby>",
    "reading": _READING,
    "tag": r"</?[A-Za-z][^<>\n]{0,500}+>|< {1,9}/? ?[biu] ?>|\{/?[biu]\}",
    "switch": r"\{\\[bisu][01]\}",  # ASS begins italics with `{\i1}`, and ends them with `{\i0}`.
    "time": r"<\d[\d:.]*+>|\{\\[kK][fo]?\d++\}",  # This tells when a word is spoken or sung.
    "point": rf"\{{(?:\\|[A-Za-z]:)[^{{}}\n]*+\}}|{_DIRECTION_MARK}",  # An example is `{\an8}`.
    "hard_space": r"(?<![\w:])(?:\\h)++",
    "entity": r"&#?\w{1,100}+;",
}
_TOKEN = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _TOKENS.items()))
_TAG_NAME = re.compile(r"^. *(/?) *([a-z]+)")
_LANGUAGE_TAG = re.compile(r"<lang\S*+\s++(?P<language>[^\s>]++)")
# The edges of new text count too, since what stands beside it might complete the markup.
_SYNTAX = re.compile(r"<(?![ \d=])|<(?=[^<>]*+>)|\{(?=\\|/?[biu]\}|[A-Za-z]:|$)|\\(?=N|$)|^>")
_LOOKALIKES = {"<": "‹", ">": "›", "{": "(", "\\": "∖"}


@dataclass(eq=False, slots=True)
class CueStyle:
    """A pair of tags in a cue. A file may leave out the closing tag, and then the style lasts to the end of the cue."""

    name: str
    opening: str
    closing: str
    is_closed: bool = False
    is_foreign: bool = False  # The tag marks its text as being in a language other than the source.


class CueRun(NamedTuple):
    """A stretch of a cue that has the same styles throughout."""

    kind: Literal["text", "break", "time", "point"]
    text: str  # This is what a viewer reads. Only a run of the kind "text" has any.
    raw: str | None  # This is how the file spells the run. New text has None.
    styles: tuple[CueStyle, ...] = ()

    @property
    def is_blank(self) -> bool:
        return not self.text.strip()

    @property
    def has_word(self) -> bool:
        return any(map(str.isalnum, self.text))

    @property
    def is_foreign(self) -> bool:
        return any(style.is_foreign for style in self.styles)


def text_of(runs: Sequence[CueRun]) -> str:
    return "".join([run.text for run in runs])


def text_runs(text: str, styles: tuple[CueStyle, ...]) -> Iterator[CueRun]:
    """The runs of a text that holds no markup. The white space at either end is a run apart."""
    stripped = text.strip()
    parts = text.partition(stripped) if stripped else (text,)
    return (CueRun("text", part, part, styles) for part in parts if part)


def read_runs(text: str, document: Document, line: int) -> list[CueRun]:
    """The runs of a cue's text, which begins on `line`."""
    runs: list[CueRun] = []
    styles: tuple[CueStyle, ...] = ()
    position = 0
    for token in _TOKEN.finditer(text):
        sort, raw = token.lastgroup, token[0]
        if sort == "entity" and document.kind == "srt":
            continue
        runs += text_runs(text[position : token.start()], styles)
        position = token.end()
        if sort in ("reading", "ruby_end"):
            document.note("left for being a ruby annotation", line)
        if sort in ("tag", "switch", "ruby_end"):
            styles = _read_tag(token, styles, runs, document)
        elif sort == "entity":
            runs.append(CueRun("text", html.unescape(raw), raw, styles))
        elif sort == "hard_space":
            runs.append(CueRun("text", " ", raw, styles))
        elif sort == "break":
            runs.append(CueRun("break", "", raw, styles))
        else:
            runs.append(CueRun("time" if sort == "time" else "point", "", raw, styles))
    runs += text_runs(text[position:], styles)
    _keep_empty_styles(styles, runs)
    return runs


def write_runs(runs: list[CueRun], kind: str) -> str:
    """The text of a cue, with a tag wherever the styles change."""
    parts = []
    open_styles: tuple[CueStyle, ...] = ()
    for (styles, is_new), group in groupby(runs, lambda run: (run.styles, run.raw is None)):
        closed, opened = style_changes(open_styles, styles)
        parts += [style.closing for style in closed] + [style.opening for style in opened]
        open_styles = styles
        if is_new:
            parts.append(_escape(text_of(list(group)), kind))
        else:
            parts += [run.raw or "" for run in group]
    parts += [style.closing for style in reversed(open_styles) if style.is_closed]
    return "".join(parts)


def style_changes(old: Sequence[CueStyle], new: Sequence[CueStyle]) -> tuple[Sequence[CueStyle], Sequence[CueStyle]]:
    """The styles to close and then those to open, in order, to get from the `old` ones to the `new`."""
    kept = 0
    while kept < min(len(old), len(new)) and old[kept] is new[kept]:
        kept += 1
    return old[kept:][::-1], new[kept:]


def _read_tag(
    token: re.Match[str], styles: tuple[CueStyle, ...], runs: list[CueRun], document: Document
) -> tuple[CueStyle, ...]:
    """The styles that are in force after a tag. A tag that neither begins nor ends one is added to `runs`."""
    raw = token[0]
    if token.lastgroup == "ruby_end":
        name, is_closing, closing = "ruby", True, raw
    elif token.lastgroup == "switch":
        name, is_closing, closing = raw[2], raw[3] == "0", raw.replace("1", "0")
    else:
        slash, name = _TAG_NAME.findall(raw.lower())[0]
        is_closing, closing = bool(slash), "" if name == "v" else f"</{name}>"

    namesake = next((style for style in reversed(styles) if style.name == name), None)
    if namesake and (is_closing or name == "v"):  # A voice also ends where the next one begins.
        _keep_empty_styles(styles, runs)
        styles = tuple(style for style in styles if style is not namesake)
        if is_closing:
            namesake.closing, namesake.is_closed = raw, True
            return styles
    if is_closing or name not in _STYLE_NAMES or len(styles) == _MAX_OPEN_STYLES:
        runs.append(CueRun("point", "", raw, styles))
        return styles
    return (*styles, _with_language(CueStyle(name, raw, closing), document))


def _keep_empty_styles(styles: tuple[CueStyle, ...], runs: list[CueRun]) -> None:
    """Add an empty run if the innermost style has none, since its tags would otherwise not be written."""
    if styles and not (runs and styles[-1] in runs[-1].styles):
        runs.append(CueRun("point", "", "", styles))


def _with_language(style: CueStyle, document: Document) -> CueStyle:
    """Make a `<lang>` tag for the source name the target. A tag for another language marks its text as foreign."""
    tag = _LANGUAGE_TAG.match(style.opening)
    if not tag or not document.source:
        return style
    if base_language(tag["language"]) != base_language(document.source):
        style.is_foreign = True
    elif document.target:
        style.opening = f"{style.opening[: tag.start('language')]}{document.target}>"
    return style


def _escape(text: str, kind: str) -> str:
    """Make new text safe. What has no escape, as in all of SRT, gives way to a sign that looks alike."""
    if kind == "vtt":
        text = html.escape(text, quote=False)
    return _SYNTAX.sub(lambda sign: _LOOKALIKES[sign[0]], text.replace("-->", "→"))
