"""Strings in a page that hold no Markdown: the titles of links and pictures, and the values of the front matter."""

import html
import re

from nmt.documents.document import Document, has_new_text
from nmt.documents.plain_text import Unescape, text_inlines
from nmt.documents.templates import escape_template_syntax, find_template_code
from nmt.markup.inline import Inline

_OPENING_QUOTES = {'"': '"', "'": "'", ")": "("}
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])|&#?\w++;|\n[ \t>]*+")  # A quotation's markers may run through a title.
_SYNTAX_IN_TITLE = re.compile(r"[\\|<`*]|&(?=#?\w+;)")


def string_inlines(raw: str, unescape: Unescape = str) -> list[Inline]:
    """The inlines of a string that may hold template code."""
    inlines = []
    position = 0
    for start, end, is_value in find_template_code(raw):
        inlines += text_inlines(raw[position:start], unescape)
        inlines.append(Inline("placeholder" if is_value else "boundary", raw[start:end], raw[start:end]))
        position = end
    return inlines + text_inlines(raw[position:], unescape)


def translate_title(document: Document, markup: str, line: int) -> str:
    """Translate the title at the end of some markup, such as `[label]: a.png "Title"`."""
    body = markup.rstrip()
    closing = body[-1:]
    opening = _OPENING_QUOTES.get(closing)
    if not opening:
        return markup
    start = body.rfind(opening, 0, -1)
    while start > 0 and not body[start - 1].isspace():
        start = body.rfind(opening, 0, start)
    title = body[start + 1 : -1]
    if start <= 0 or title.startswith(":"):  # Docsify takes such a title for an option.
        return markup

    inlines = document.translate(string_inlines(title, _unescape), line)
    if not has_new_text(inlines):
        return markup
    result = markup[: start + 1]
    for inline in inlines:
        result += inline.raw or escape_template_syntax(_escape(inline.text, opening + closing), result)
    return result + markup[len(body) - 1 :]


def _unescape(raw: str) -> str:
    return _ESCAPE.sub(lambda match: match[1] or (" " if match[0][0] == "\n" else html.unescape(match[0])), raw)


def _escape(text: str, quotes: str) -> str:
    """Python-Markdown reads no backslash before a quote, so a title gets character references."""
    text = _SYNTAX_IN_TITLE.sub(lambda sign: f"&#{ord(sign[0])};", text)
    return text.translate({ord(quote): f"&#{ord(quote)};" for quote in quotes})
