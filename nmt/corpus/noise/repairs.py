"""Faults that show in a pair by itself: garbled characters, stray markup and tokenised text."""

import html
import re
from html.entities import html5

from nmt.markup.syntax import BLOCK_ELEMENTS, COMMENT, ENTITY, TAG

# In UTF-8 that was read in a code page, a character for a first byte is followed by one for a later byte.
_FIRST_BYTES = "Â-ôĂĹ√РС"
_LATER_BYTES = "\x80-\xbf\u0152-\u0192\u02c6-\u02dd\u0402-\u040f\u0452-\u045f\u2013-\u2122"
_MAYBE_MISDECODED = re.compile(f"[{_FIRST_BYTES}][{_LATER_BYTES}]")
_SIGNS = "<&@▁\ufffd"
_SIGN_OF_A_FAULT = re.compile(f"[{_SIGNS}{_LATER_BYTES}](?:(?<=[{_SIGNS}])|(?<=[{_FIRST_BYTES}].))")
_GARBLED = re.compile(
    "Ã[¡-ª¬-º¼-¿Ÿœ„]"  # An accented letter in UTF-8 was read as Windows-1252.
    "|â€"  # So was a curly quote or a dash.
    "|Ð[°-º¼-¿]"  # So was a Cyrillic letter.
    "|\ufffd"  # A decoder replaced bytes that it could not read.
)
_SUBWORD_MARK = re.compile(
    r"\w@@ "  # This is the mark of subword-nmt.
    r"|▁\w"  # This is the mark of SentencePiece.
    r"| &apos;\w"  # Moses escapes apostrophes.
)

_TAG = re.compile(TAG)
_ENTITY = re.compile(ENTITY)
_HIDDEN = re.compile(rf"{COMMENT}|<(script|style)\b(?:(?!<\1).){{0,2000}}?</\1>", re.I)  # Pages do not show these.
_BREAKING_ELEMENTS = BLOCK_ELEMENTS | {"br"}
# A lone `<file>` or `<Enter>` is text, but these are markup even without attributes or a closing tag.
_PLAINLY_HTML = frozenset({"b", "br", "div", "em", "hr", "i", "li", "p", "span", "strong", "td", "tr", "u", "ul"})
_HTML = _PLAINLY_HTML | BLOCK_ELEMENTS | {"a", "body", "center", "font", "html", "img", "small", "sub", "sup"}
_XML_ESCAPES = frozenset({"&amp;", "&lt;", "&gt;"})
_MAX_ESCAPINGS = 2  # Crawled text is often escaped twice, as in `&amp;quot;`.


def may_be_faulty(line: str) -> bool:
    """A quick screen. If it says no of both sides, the functions below would find nothing in the pair."""
    if line.rstrip().endswith((" .", " ?", " !")):
        return True
    if line.isascii():
        return "<" in line or "&" in line or "@" in line
    return _SIGN_OF_A_FAULT.search(line) is not None


def fix_encoding(line: str) -> str:
    """The line as it was before it was decoded wrongly, as far as ftfy can tell."""
    if not _MAYBE_MISDECODED.search(line):
        return line
    import ftfy

    return ftfy.fix_encoding(line)


def is_garbled(line: str) -> bool:
    return _GARBLED.search(line) is not None


def is_tokenized(line: str) -> bool:
    """Whether a line has the marks of subwords, or punctuation that stands apart from its words."""
    line = line.rstrip()
    return (line.endswith(" .") and line[-3:-2].isalnum()) or _is_surely_tokenized(line)


def may_be_mistyped(source: str, target: str) -> bool:
    """Whether a pair shows no more of a tokeniser than a space before the full stop of one side."""
    if is_tokenized(source) and is_tokenized(target):
        return False
    return not (_is_surely_tokenized(source) or _is_surely_tokenized(target))


def remove_stray_markup(source: str, target: str) -> tuple[str, str]:
    """The pair without the tags and entities that are there by accident. Those that both sides have are meant."""
    if not _shared_elements(source, target):
        for _ in range(_MAX_ESCAPINGS):
            meant = _XML_ESCAPES.intersection(_ENTITY.findall(source)).intersection(_ENTITY.findall(target))
            source, target = _unescape(source, meant), _unescape(target, meant)
    if not (_HIDDEN.search(source) and _HIDDEN.search(target)):
        source, target = _HIDDEN.sub(" ", source), _HIDDEN.sub(" ", target)
    shared = _shared_elements(source, target)
    stray_in_source, stray_in_target = _markup_elements(source) - shared, _markup_elements(target) - shared
    if stray_in_source - _HTML and stray_in_target - _HTML:  # The tags are translated, as `<laugh/>` is by `<lachen/>`.
        return source, target
    return _remove_tags(source, stray_in_source), _remove_tags(target, stray_in_target)


def _is_surely_tokenized(line: str) -> bool:
    # French has a space before a question mark and an exclamation mark, but not before a comma.
    if line.rstrip().endswith((" .", " ?", " !")) and " , " in line:
        return True
    return _SUBWORD_MARK.search(line) is not None


def _shared_elements(source: str, target: str) -> set[str]:
    source_names, target_names = ({tag["name"].lower() for tag in _TAG.finditer(line)} for line in (source, target))
    return source_names & target_names


def _unescape(line: str, meant: frozenset[str]) -> str:
    def replacement(entity: re.Match[str]) -> str:
        is_known = entity[0].startswith("&#") or entity[0][1:] in html5
        return html.unescape(entity[0]) if is_known and entity[0] not in meant else entity[0]

    return _ENTITY.sub(replacement, line)


def _markup_elements(line: str) -> set[str]:
    """The names of the line's tags that are surely markup."""
    return {tag["name"].lower() for tag in _TAG.finditer(line) if _is_markup(tag)}


def _remove_tags(line: str, stray: set[str]) -> str:
    def replacement(tag: re.Match[str]) -> str:
        name = tag["name"].lower()
        if name not in stray:
            return tag[0]
        is_before_a_stop = line.startswith((".", ",", "?", "!"), tag.end())
        separates_words = name in _BREAKING_ELEMENTS or tag[0].endswith("/>")
        return " " if separates_words and not is_before_a_stop else ""

    return _TAG.sub(replacement, line)


def _is_markup(tag: re.Match[str]) -> bool:
    return tag[0].startswith("</") or tag[0].endswith("/>") or "=" in tag[0] or tag["name"].lower() in _PLAINLY_HTML
