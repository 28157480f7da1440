"""Finding what is not text in a message: placeholders, literal escapes, and the markup of documentation."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum, auto
from itertools import groupby
from typing import NamedTuple

from nmt.documents.messages.format_strings import APPLE_VARIABLE
from nmt.documents.messages.settings import SHORTCUT
from nmt.documents.plain_text import multiline_inlines, text_inlines
from nmt.markup.inline import Inline, to_plain_text
from nmt.markup.scanning import MAY_HOLD_MARKUP, markup_inline, markup_pattern, read_in_context

_ROLE = r"(?<![\w:]):[\w.+-]++(?::[\w.+-]++){0,2}:"
_TITLE = r"(?P<text>[^`<>]*[^`<>\s])"
_POD_TEXT = r"(?:[^<>]++|(?<=[A-Z])<(?:[^<>]++|(?<=[A-Z])<[^<>]*+>)*+>){1,100}+"
_NO_HTML = r"(?!/|br ?/?>|(?:b|em|strong|su[bp])>|\w++ \w++=)"  # `Plan B<br>` is not POD.

# Each of these encloses text to translate. They are from reStructuredText, POD, Markdown and BBCode.
_PAIRS = [
    re.compile(pattern)
    for pattern in (
        rf"{_ROLE}`{_TITLE}\s++<[^`<>]++>`",
        rf"(?<![\w`])`{_TITLE}\s++<[^`<>]++>`__?",
        r"(?<![\w*])\*(?P<text>[^\W\d_][^*]*+)(?<=[\w.!?])\*(?![\w*])",
        r"(?<!\w)_(?P<text>[^\W\d_][^_]*+)(?<=[a-z.!?])_(?!\w)",
        rf"(?<![A-Z])[BIS]<(?![-<]){_NO_HTML}(?P<text>{_POD_TEXT})>(?!\(\d)",
        r"(?<![A-Z])L<(?P<text>[^<>|]++)\|[^<>]++>",
        r"[!^]?\[(?P<text>[^\[\]]++)\]\((?:inflect: true|%\(\w++\)s|[^()\s])++\)",
        r"\[(?P<name>[a-z]++)(?:=[^\[\]]*+)?\](?P<text>[^\[\]]++)\[/(?P=name)\]",
    )
]
_PLACEHOLDER = re.compile(
    "|".join(
        [
            APPLE_VARIABLE,
            r"(?<!\w)\[/?[a-z_][\w.]*+(?:=[^\[\]\s]*+)?\](?![(_])",  # A game writes `[player]`.
            rf"{_ROLE}`[^`]++`",
            r"""(?<![^\s("'“‘>|]):[A-Za-z]\w++""",  # Laravel and Drupal write `:name`.
            r"@(?:\.\w++)?:(?:\w++(?:[.-]\w++)*+|\([\w.-]++\))",  # Vue links to another message like this.
            r"(?<!\w)__[A-Za-z\d]++(?:_[A-Za-z\d]++)*+__",  # The older i18next writes `__name__`.
            r"(?<!\w)(?:_[A-Z]++)++_(?!\w)",  # DataTables writes `_TOTAL_`.
            r"(?<![\w`])`[^`]++`__?|\[[\w#*]++\]_|(?<![\w|])\|\w[\w-]*+\|_{0,2}(?![\w|])",  # These are references.
            rf"(?<![A-Z])(?:[BCFIL]<< (?:(?!<<).){{1,300}}? >>|[BCEFILSXZ]<{_NO_HTML}{_POD_TEXT}>(?:\(\d\w*+\))?)",
            r"(?<![\w`])`[^`'\s]++'(?!\w)",  # GNU's programs quote a name like this.
            r"\(\*[^()]*+\)",  # A file dialog has filters such as `(*.png *.jpg)`.
        ]
    )
)
_SEPARATOR = re.compile(
    "|".join(
        [
            ";;",  # Qt parts its filters like this.
            r"\|{4}|(?<=[.!?])\||(?<=\w)\|(?=[A-Z][a-z]*+ |[%:{])",  # Symfony and others part their plural forms.
            r"(?:^|\|) ?[\[\]](?:-?\d++|-Inf|\*), ?(?:\d++|\+?Inf|\*)[\[\]]",  # A form may be for a range of numbers.
            r"(?:^|\];)\(\d++(?:-(?:\d++|inf))?\)\[|\];$",  # i18next spells a range like this.
        ]
    )
)
# A desktop file lists keywords, each with a semicolon, and `apple|apples` are two plural forms.
_WORD_LIST = re.compile(r"(?:[^;&\s][^;&\[]*+;){2,}|(?P<singular>[\w ]++)\|(?P=singular)e?s")
_SEMICOLON_OR_BAR = re.compile("[;|]")

# These are found before a message is cut at its line ends and tabs, since they hold some.
_SPREAD_MARKUP = re.compile(
    "|".join(
        [
            r"<(?P<element>style|script)\b[^<>]*+>(?=[^<\n]*+\n)[^<]*+</(?P=element)>|<!DOCTYPE[^<>]*+>",
            r"""<[A-Za-z](?=[^<>\n]*+\n)[\w:.-]*+(?:\s++[\w:.-]++(?:="[^"<]*+"|='[^'<]*+'))++\s*+/?>""",
            rf"\t{SHORTCUT}\Z",  # A menu takes its shortcut from there.
        ]
    )
)
# A message such as `<no name>` or `<Unknown>` is no tag.
_BRACKETED_LABEL = re.compile(r"<(?!(?:html|body|span|code|strong)>)(?P<text>[A-Za-z]++(?: [a-z]++)++|[A-Za-z]{4,}+)>")

_LITERAL_ESCAPE = re.compile(r"""(?P<gap>(?:\\[nrt])++)|\\u[0-9a-fA-F]{4}|\\[\\"']""")
_OTHER_BACKSLASH = re.compile(r"""\b[A-Z]:\\|[A-Z%]\\[nrt][a-z]|(?<!\S)\\\\\w|\\[^nrtu\\"']""")  # A path has one.
_CONTINUATION = re.compile(r""" ?[a-z]|["'”]""")


class _Rank(IntEnum):
    """The sorts of markup. Where two finds are equally long, the first sort wins."""

    PAIR = auto()
    PLACEHOLDER = auto()
    SEPARATOR = auto()
    GENERAL = auto()  # Any line of text may have this.


class _Found(NamedTuple):
    """A stretch of text that is markup."""

    start: int
    end: int
    rank: _Rank
    match: re.Match[str]


def find_markup(
    inlines: Sequence[Inline], placeholders: Sequence[re.Pattern[str]], *, keeps_line_ends: bool = False
) -> list[Inline]:
    """The inlines with the markup in their text set apart. The `raw` of what is found is its spelling."""
    if len(inlines) == 1 and (label := _BRACKETED_LABEL.fullmatch(inlines[0].text)) and inlines[0].kind == "text":
        return [Inline("open", "", "<", "pair"), *text_inlines(label["text"]), Inline("close", "", ">", "pair")]
    found: list[Inline] = []
    parts = _split_text(_split_at_spread_markup(inlines))
    if keeps_line_ends:
        parts = map(_line_end_as_break, parts)
    for is_text, group in groupby(parts, lambda inline: inline.kind == "text"):
        run = list(group)
        found += _scan_text(to_plain_text(run), placeholders) if is_text else run

    result: list[Inline] = []
    # The translator finds an entity again, and shows the model its character.
    for is_text, group in groupby(read_in_context(found), lambda inline: inline.kind in ("text", "character")):
        run = list(group)
        result += text_inlines(to_plain_text(run)) if is_text else run
    return result


def _split_at_spread_markup(inlines: Sequence[Inline]) -> Iterator[Inline]:
    for inline in inlines:
        if inline.kind != "text":
            yield inline
            continue
        position = 0
        for match in _SPREAD_MARKUP.finditer(inline.text):
            yield Inline("text", inline.text[position : match.start()])
            tag = markup_pattern().fullmatch(match[0])
            yield markup_inline(tag) if tag else Inline("boundary", "", match[0])
            position = match.end()
        yield Inline("text", inline.text[position:])


def _split_text(inlines: Iterable[Inline]) -> Iterator[Inline]:
    """Cut the text at its line ends and tabs, whether they are real or spelt with a backslash."""
    for is_text, run in groupby(inlines, lambda inline: inline.kind == "text"):
        if not is_text:
            yield from run
            continue
        text = "".join(inline.text for inline in run)
        position = 0
        for escape in () if _OTHER_BACKSLASH.search(text) else _LITERAL_ESCAPE.finditer(text):
            yield from multiline_inlines(text[position : escape.start()])
            position = escape.end()
            if not escape["gap"]:
                yield Inline("placeholder", escape[0], escape[0])
            elif escape[0] == r"\n" and _CONTINUATION.match(text, position):
                yield Inline("break", " ", escape[0])
            else:
                yield Inline("boundary", "", escape[0])
        yield from multiline_inlines(text[position:])


def _line_end_as_break(inline: Inline) -> Inline:
    is_line_end = inline.kind == "text" and "\n" in inline.text
    return Inline("break", " ", inline.text) if is_line_end else inline


def _scan_text(text: str, placeholders: Sequence[re.Pattern[str]]) -> Iterator[Inline]:
    position = 0
    for start, end, rank, match in _find_all(text, placeholders):
        if start > position:
            yield Inline("text", text[position:start])
        position = end
        raw = text[start:end]
        if rank == _Rank.GENERAL:
            yield markup_inline(match)
        elif rank == _Rank.SEPARATOR:
            yield Inline("boundary", "", raw)
        elif rank == _Rank.PAIR:
            yield Inline("open", "", text[start : match.start("text")], "pair")
            yield from _scan_text(match["text"], placeholders)
            yield Inline("close", "", text[match.end("text") : end], "pair")
        else:
            is_escape = raw == 2 * raw[0] or raw.startswith("'")
            is_argument = match.re in placeholders and not is_escape
            yield Inline("placeholder", raw, raw, "argument" if is_argument else "markup")
    if position < len(text):
        yield Inline("text", text[position:])


def _find_all(text: str, placeholders: Sequence[re.Pattern[str]]) -> list[_Found]:
    """The markup in a text. What lies inside other markup, as `%s` may in a tag or an address, is part of that."""
    patterns = [(_Rank.PLACEHOLDER, pattern) for pattern in placeholders]
    if MAY_HOLD_MARKUP.search(text):
        patterns += [
            *((_Rank.PAIR, pattern) for pattern in _PAIRS),
            (_Rank.PLACEHOLDER, _PLACEHOLDER),
            (_Rank.SEPARATOR, _SEMICOLON_OR_BAR if _WORD_LIST.fullmatch(text) else _SEPARATOR),
            (_Rank.GENERAL, markup_pattern()),
        ]
    candidates = [_Found(*match.span(), rank, match) for rank, pattern in patterns for match in pattern.finditer(text)]
    chosen: list[_Found] = []
    for found in sorted(candidates, key=lambda found: (found.start, -found.end, found.rank)):
        if text.endswith("\n", 0, found.start) and found.match[0].isspace():
            continue  # This is the indentation of a wrapped line, and no gap between columns.
        if not chosen or found.start >= chosen[-1].end:
            chosen.append(found)
        elif found.end > chosen[-1].end and found.match.re in placeholders:  # No directive may be cut in two.
            chosen[-1] = found._replace(start=chosen[-1].start)
    return chosen
