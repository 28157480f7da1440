"""The syntax that sites add to CommonMark, which the parser would take for text, or for the wrong elements.

No one parser knows all of it, and those that know some do not say where it lies. So each piece is masked by CommonMark
of the same length and the same shape. For example, an admonition holds what is indented below it, as a list item does:

    !!! note "Read *this*"          -  # ,,,,,Read *this*,

        The body.                       The body.

The parser reads the masked copy, and every byte of the result is taken from the page itself.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import regex

from nmt.documents.markdown.events import parse_events
from nmt.documents.templates import find_template_code
from nmt.markup import syntax
from nmt.markup.inline import Kind

SHORTCODE_STARTS = ("{{<", "{{%")
MYST_TITLED = "admonition|note|tip|hint|important|warning|caution|danger|dropdown|tab-item|card|grid-item-card"

# A mask begins with one of these, and is filled up with a sign that means nothing to the parser.
_CONTAINER = "-  # "
_LEAF = "# "
_FILLER = ","
_CODE_FILLER = "`"  # This hides code from the patterns here, and the parser never sees it.
_CODE_EVENTS = ("CodeBlock", "Code", "InlineMath", "DisplayMath")

_LINE_START = r"^(?:[ \t>]|(?:[-*+]|\d{1,9}[.)])[ \t])*+"  # This passes the markers of quotations and lists.
_LINE_END = r"[ \t]*+(?=\r?$)"
_ATTRIBUTE_LIST = r"\{(?::|[ \t]*+(?:[.#][^\W\d]|#\d|[\w-]++=|-[ \t]*+\}))[^{}\n]*+\}"
_SCISSORS = r"(?<!-)-++8<-++"  # This includes a file in a page of MkDocs.
# Attributes or more colons may follow a title, or stand in its place.
_DIRECTIVE_TITLE = r"""(?![:{]|[\w-]++=["'])(?P<title>.*?[^\s:])(?: ++\{[^{}\n]*+\})?[ :]*+"""


def _line(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"{_LINE_START}(?P<syntax>{pattern}){_LINE_END}", re.M)


def _lines_between(opening: str, closing: str) -> str:
    return rf"{opening}(?s:(?!{closing}|{opening}).)*+{closing}"


# These lines have a title, or imply one. Each is listed with the beginning of its mask.
_TITLED_LINES = [
    (_line(r'(?:!!!|\?\?\?\+?|===[+!]{0,2})[\w -]*+(?<= )"(?P<title>.*)"'), _CONTAINER),
    (_line(r"(?:!!!|\?\?\?\+?) ?(?P<type>[\w-]++)(?: ++[\w-]++)*+"), _CONTAINER),
    (_line(r"/{3,} *+(?!html\b|[\w-]*caption\b)[\w-]++ *+\| *+(?P<title>.*\S)"), _LEAF),
    (_line(r"/{3,} *+(?P<type>note|attention|caution|danger|error|tip|hint|important|warning)"), _LEAF),
    (_line(r":{3,} *+[\w-]++\[(?P<title>.*)\](?:\{[^{}\n]*+\})?"), _LEAF),
    (_line(rf":{{3,}} *+(?:[\w-]++|\{{(?:{MYST_TITLED})\}}) ++{_DIRECTIVE_TITLE}"), _LEAF),
    (_line(r"(?:(?<=>)|(?<=> ))\[![\w|-]++\][+-]?(?: ++(?P<title>.*\S))?"), _LEAF),  # This is a callout.
    (_line(r"\*\[[^\[\]\n]++\] ?: *+(?P<title>.*\S)?"), _LEAF),  # This defines an abbreviation.
]
# These lines have no text, and are masked as blank lines.
_EMPTY_LINES = _line(
    r":{3,} *+\{\w[\w-]*+\}.*+(?:\n[ \t]*+:[\w-]++:.*+)*+"  # MyST lists options below the fence.
    r"|:{3,}.*+"
    r"|/{3,} *+(?:[\w-]++ *+(?:\|.*+)?)?"
    rf"|(?:{_ATTRIBUTE_LIST})++"
    rf"|;?{_SCISSORS} ++[\"'].*+|<<< .*+"
    r"|\([\w:./-]++\)="  # This is a label in MyST.
    r"|\[!(?:(?i:include) *+\[|code-|div |VIDEO ).*+"  # These are DocFX's.
    r"|\[TOC\]|\[\[_?(?i:toc)_?\]\]"
    r'|\[=++ *+\d[\d./% ]*+(?:"[^"\n]*+" *+)?\](?:\{.*+)?'  # This is a progress bar.
    r"|<(?![^<>\n]*translate)\w++(?=[^<>\n]*\smarkdown\b(?!=[\"']?0))[^<>\n]*+>"  # This element holds Markdown.
)
_DEFINITION_MARKER = re.compile(r"^([ \t>]*+)[:~](?=[ \t]++\S)", re.M)
_LITERAL_LINES = _line(
    "|".join(
        [
            _lines_between(_SCISSORS, _SCISSORS),
            _lines_between(r"\$\$", r"\$\$"),
            _lines_between(r"\\\[(?=\s)", r"\\\]"),
            r"\\begin\{\w++\*?\}.*+(?:\n[ \t]*+\S.*+)*+",
            # Docusaurus reads these as JavaScript, up to the next blank line.
            r"(?<![^\n])(?:import (?:[{'\"*]|\w++(?:,| from ['\"]))|export (?:const|function|default) )"
            r".*+(?:\n[ \t]*+\S.*+)*+",
        ]
    )
)

# These enclose text, which is the group that has the pair's name.
_PAIRS = re.compile(
    r"(?<![\\!])\[\[[^\[\]|\n]++\|(?P<wiki_link>[^\[\]\n]++)\]\](?!\()"
    r"|(?<![\\=])==(?![\s=])(?P<mark>(?:[^=\n]|=(?!=)|\n(?![ \t>]*+\r?\n))++)(?<!\s)==(?!=)"
    r"|(?<![\\^])\^\^(?![\s^])(?P<insertion>(?:[^^\n]|\n(?![ \t>]*+\r?\n))++)(?<!\s)\^\^"
    r"|(?<!\\)\{(?:\+\+|--|==)(?P<revision>[^{}]+?)(?:\+\+|--|==)\}"  # This is CriticMarkup.
    r"|(?<!\\)\^\[(?P<inline_note>[^\[\]]++)\](?![(\[])"
    # Python-Markdown allows spaces in the name of a linked file, and many editors allow a size after that of a picture.
    r"|(?<![\\\]])!?\[(?P<loose_link>[^\[\]\n]++)\]\([\w./-]++ [\w ./-]*?(?:\.[a-z]{2,4}(?:#[\w-]++)?|=\d*+x\d*+)\)"
    rf"|(?<![\\!\]])\[(?P<bracketed_span>[^\[\]]++)\](?={_ATTRIBUTE_LIST})"
)
_KEY = r"""(?:[\w-]++|"[^"\n]{1,40}+"|'[^'\n]{1,40}+')"""
_SCRIPT = r"(?:[\w+,.-]|\\ )++"
_WORDS = re.compile(
    rf"(?P<attributes>\\?(?:{_ATTRIBUTE_LIST})++)"
    r"|(?<!\\)(?:"
    r"(?P<embed>!\[\[[^\[\]\n]++\]\](?![(\[]))"
    r"|(?P<wiki_link>\[\[[^\[\]\n]++\]\](?![(\[]))"
    r"|(?P<citation>(?<![!\]])\[(?:[^\[\]@\n]{0,40} )?-?@\w[^\[\]]*+\](?![(\[:]))"
    rf"|(?P<keys>(?<![\w+])\+\+{_KEY}(?:\+{_KEY}){{0,9}}+\+\+)"
    r"|(?P<emoji>(?<!:)(?::(?:[a-z][\w+-]*+|[+-]1|100):){1,20}+(?![\w:]))"
    rf"|(?P<script>(?:\b\w{{1,3}})?(?:(?<=\w)~{_SCRIPT}~(?!~)\w*+|(?<![\[^])\^{_SCRIPT}\^(?!\^)\w*+)++)"
    r"|(?P<formula>\\\((?=[^\s()]\\\)|(?:(?!\\[()]).)*?(?:[=^_]|\\[A-Za-z]))(?:(?!\\[()]).)++\\\))"
    r"|(?P<comment>(?<!\S)%%(?:[^%]|%(?!%))++%%(?!\S)|\{/\*[^{}]*+(?<=\*/)\}|\{>>[^{}]*+(?<=<<)\})"
    r"|(?P<expression>\{(?![^{}]*?[a-z] [a-z]++ [a-z])[^{}|\n]*+\})"  # Braces hold code, unless they hold prose.
    r"|(?P<block_id>(?<!\S)\^[A-Za-z\d-]++(?=[ \t]*+\r?$))"
    r"|(?P<footnote>\[\^[^\s\[\]]++\](?![:(\[]))"
    r"|(?P<tag>^#++(?=[^\W\d])(?:(?<=##)|[\w/-]++))"  # A backslash would undo a tag, or a heading without its space.
    r")",
    re.M,
)
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("attributes", "embed", "comment", "footnote"), "point"),
    **dict.fromkeys(("block_id", "tag"), "boundary"),
}
_URL = regex.compile(syntax.URL)
_ENDS_URL = re.compile(r"\](?=[(\[])|\||\*\*|~~")
_EMPHASIS_END = re.compile(r"[_~\\]{1,3}$")  # At the end of an address, this is left for the parser to judge.
_BARRED_LINE = re.compile(r"^[ \t>]*+(?:\||\+[-=:]{3}).*+\n?", re.M)
_BAR = re.compile(r"(?<!\\)\||\n")
# A block would end a table, so a line before a row does not count as a line of its own.
_REST_OF_LINE = re.compile(r"[ \t]*+\r?(?:\n|\Z)(?![ \t>]*+\|)")
_NON_BLANK = re.compile(r"[^\n]")


class SiteSpan(NamedTuple):
    """A stretch of a page that must keep its bytes, and the part that it plays in a sentence."""

    start: int
    end: int
    kind: Kind
    name: str = ""
    implied_title: str = ""  # A block without a title shows its type.


class MaskedPage(NamedTuple):
    """A page, and the copy of it that the parser is to read."""

    text: str
    masked: str
    spans: list[SiteSpan]  # They are in the order of their starts, and one may lie within another.

    def unmask(self, value: str, start: int, end: int) -> str:
        """What the page has for a value that the parser found last between two offsets."""
        offset = self.masked.rfind(value, start, end)
        return value if offset < 0 else self.text[offset : offset + len(value)]


def mask_site_syntax(text: str, body_start: int) -> MaskedPage:
    """Find the sites' syntax in a page. What comes before `body_start` is masked as blank lines."""
    masker = _Masker("\n" * body_start + re.sub(r"\r(?!\n)", "\n", text[body_start:]))
    masker.mask_blocks()
    masker.hide_code()
    masker.mask_templates()
    masker.mask_inlines()
    return MaskedPage(text, masker.masked, sorted(masker.spans, key=lambda span: (span.start, -span.end)))


class _Masker:
    """Masks one sort of syntax after another, so that a later pattern finds nothing inside an earlier one's match."""

    def __init__(self, text: str) -> None:
        self.masked = text
        self.spans: list[SiteSpan] = []
        self._searched = text  # This is the masked text without its code.
        self._masks: list[tuple[int, str]] = []  # Each of these will be written at its offset.

    def mask_blocks(self) -> None:
        """Mask the lines that decide what is code. Within code, these masks do no harm."""
        for pattern, beginning in _TITLED_LINES:
            for match in pattern.finditer(self._searched):
                self._mask_titled_line(match, beginning)
            self._apply_masks()
        for match in _EMPTY_LINES.finditer(self._searched):
            self._masks.append((match.start("syntax"), _NON_BLANK.sub(" ", match["syntax"])))
            self.spans.append(SiteSpan(*match.span("syntax"), "boundary", "attributes"))
        self._apply_masks()
        self.masked = self._searched = _DEFINITION_MARKER.sub(r"\1-", self.masked)

    def hide_code(self) -> None:
        """Keep the later patterns out of code, formulas and addresses in angle brackets."""
        code = []
        for event in parse_events(self.masked):
            is_autolink = event.name == "Link" and event.edge == "Start" and self.masked[event.start] == "<"
            if is_autolink or (event.name in _CODE_EVENTS and event.edge != "End"):
                filler = _NON_BLANK.sub(_CODE_FILLER, self.masked[event.start : event.end])
                code.append((event.start, filler))
        self._searched = _overwrite(self.masked, code)

    def mask_templates(self) -> None:
        """Mask what is code to a site. A value is masked by letters, since it may be a word or part of an address."""
        for match in _LITERAL_LINES.finditer(self._searched):
            self._mask(SiteSpan(*match.span("syntax"), "boundary"), _LEAF)
        self._apply_masks()
        text = self._searched
        for start, end, is_value in find_template_code(text):
            has_own_line = begins_line(text, start) and _REST_OF_LINE.match(text, end)
            may_be_block = not is_value or text.startswith((*SHORTCODE_STARTS, "<?"), start)
            if has_own_line and may_be_block:
                self._mask(SiteSpan(start, end, "boundary", "template"), _LEAF)
            elif is_value:
                self._mask(SiteSpan(start, end, "placeholder", "template"), filler="x")
            else:
                self._mask(SiteSpan(start, end, "boundary", "template"))
        self._apply_masks()

    def mask_inlines(self) -> None:
        for match in _URL.finditer(_ENDS_URL.sub(lambda sign: " " * len(sign[0]), self._searched)):
            self.spans.append(SiteSpan(match.start(), match.end(), "placeholder", "address"))
            self._masks.append((match.start(), "x" * len(_EMPHASIS_END.sub("", match[0]))))
        self._apply_masks()
        for match in _PAIRS.finditer(self._searched):
            name = match.lastgroup or ""
            self._mask(SiteSpan(match.start(), match.start(name), "open", name))
            self._mask(SiteSpan(match.end(name), match.end(), "close", name))
        self._apply_masks()
        for match in _WORDS.finditer(self._searched):
            self._mask(SiteSpan(match.start(), match.end(), _kind_of_word(match), match.lastgroup or ""))
        self._apply_masks()
        self.spans += _bars(self._searched)

    def _mask_titled_line(self, match: re.Match[str], beginning: str) -> None:
        start, end = match.span("syntax")
        groups = match.groupdict()
        if groups.get("title"):
            self._mask(SiteSpan(start, match.start("title"), "boundary", "block"), beginning)
            self._mask(SiteSpan(match.end("title"), end, "boundary"))
        else:
            self._mask(SiteSpan(start, end, "boundary", "block", groups.get("type", "").capitalize()), beginning)
        self.spans.append(SiteSpan(match.end(), match.end() + 1, "boundary"))  # No line is joined to this one.

    def _mask(self, span: SiteSpan, beginning: str = "", filler: str = _FILLER) -> None:
        if length := span.end - span.start:
            self.spans.append(span)
            self._masks.append((span.start, beginning[:length].ljust(length, filler)))

    def _apply_masks(self) -> None:
        self.masked = _overwrite(self.masked, self._masks)
        self._searched = _overwrite(self._searched, self._masks)
        self._masks = []


def _overwrite(text: str, masks: list[tuple[int, str]]) -> str:
    """The text with each mask written at its offset. The masks are in order, and do not overlap."""
    parts = []
    end = 0
    for start, mask in masks:
        parts += [text[end:start], mask]
        end = start + len(mask)
    return "".join(parts) + text[end:]


def begins_line(text: str, offset: int) -> bool:
    """Whether nothing but indentation and the markers of quotations comes before an offset in its line."""
    while offset and text[offset - 1] in " \t>":
        offset -= 1
    return offset == 0 or text[offset - 1] == "\n"


def _kind_of_word(match: re.Match[str]) -> Kind:
    """An emoji or an icon stands for a word only after another word. At the start of a text, it is a bullet."""
    if match.lastgroup == "emoji":
        before = match.string[max(0, match.start() - 2) : match.start()]
        return "placeholder" if before[:1].isalpha() else "point"
    return _KINDS.get(match.lastgroup or "", "placeholder")


def _bars(text: str) -> Iterator[SiteSpan]:
    """The bars and line ends of what may be kramdown's or Pandoc's table, which the parser takes for a paragraph."""
    for line in _BARRED_LINE.finditer(text):
        for bar in _BAR.finditer(text, line.start(), line.end()):
            yield SiteSpan(*bar.span(), "boundary")
