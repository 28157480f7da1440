"""Fragments of HTML or XML, such as a server's clients send, with the caller's rules for their elements."""

import html
import re
from collections.abc import Collection, Iterator

from nmt.documents import xml
from nmt.documents.document import Document
from nmt.documents.html import HtmlScanner, to_html
from nmt.documents.html.reading import cut_as_read
from nmt.documents.plain_text import LINE_END, Unescape, multiline_inlines, text_inlines
from nmt.documents.tag_rules import LineBreaks, TagRules
from nmt.markup.inline import STANDALONE, Inline, standalone, to_plain_text

_WORD_END = re.compile(r"[\w.,:;!?)]")


def rewrite(document: Document, rules: TagRules) -> str:
    """The fragment with its text translated."""
    if rules.kind == "xml":
        prologue, inlines = xml.scan(document)
    else:
        rules = _for_html(rules)
        prologue, inlines = "", HtmlScanner(document, rules.ignored).scan(document.text, line=1)
        _pair_block_tags(inlines, rules)
        if rules.detects_outline:
            inlines = cut_as_read(inlines, document.source, rules.non_splitting | rules.ignored)

    inlines = list(_with_line_breaks(_join_ignored(inlines, rules.ignored), rules.line_breaks))
    if rules.kind == "xml" and rules.detects_outline:
        xml.mark_outline(inlines, rules.non_splitting)
    for inline in inlines:
        if inline.name in rules.splitting:
            inline.kind = "boundary"
    _mark_ignored_as_words(inlines, rules.ignored)
    write = xml.to_xml if rules.kind == "xml" else to_html
    return prologue + write(document.translate(inlines, 1))


def _for_html(rules: TagRules) -> TagRules:
    """In HTML, names ignore case, and a line break is only a space."""
    return rules._replace(
        ignored=frozenset(map(str.lower, rules.ignored)),
        splitting=frozenset(map(str.lower, rules.splitting)),
        non_splitting=frozenset(map(str.lower, rules.non_splitting)),
        line_breaks="split" if rules.line_breaks == "split" else "ignore",
    )


def _pair_block_tags(inlines: list[Inline], rules: TagRules) -> None:
    """HTML's scanner makes boundaries of the tags of blocks. Those that the rules name become a pair instead."""
    for inline in inlines:
        is_named = inline.name in rules.ignored or inline.name in rules.non_splitting
        if inline.kind == "boundary" and inline.name and (is_named or not rules.detects_outline):
            if inline.raw.endswith("/>"):
                inline.kind = "point"
            else:
                inline.kind = "close" if inline.raw.startswith("</") else "open"


def _join_ignored(inlines: list[Inline], ignored: Collection[str]) -> list[Inline]:
    """Make one inline of each ignored element, with all that it holds."""
    result: list[Inline] = []
    start = 0  # The outermost ignored element begins at this index of the result.
    depth = 0  # This many elements of its name are open.
    for inline in inlines:
        result.append(inline)
        if not depth and inline.kind == "open" and inline.name in ignored:
            start = len(result) - 1
            depth = 1
        elif depth and inline.name == result[start].name and inline.kind in ("open", "close"):
            depth += 1 if inline.kind == "open" else -1
            if not depth:
                element = result[start:]
                text = "".join(part.text for part in element)
                result[start:] = [standalone(text, to_plain_text(element), inline.name)]
    return result


def _with_line_breaks(inlines: list[Inline], line_breaks: LineBreaks) -> Iterator[Inline]:
    """The inlines, with a boundary for each line break that ends a sentence."""
    for inline in inlines:
        if inline.kind != "text":
            yield inline
            continue
        unescape = str if inline.name == xml.CDATA_TEXT else html.unescape
        for part in _cut_lines(inline.raw, unescape, line_breaks):
            part.name = inline.name
            yield part


def _cut_lines(raw: str, unescape: Unescape, line_breaks: LineBreaks) -> Iterator[Inline]:
    if line_breaks == "ignore":
        yield from text_inlines(raw, unescape)
    elif line_breaks == "detect":
        yield from multiline_inlines(raw, unescape)
    else:
        for index, part in enumerate(LINE_END.split(raw)):
            is_line_end = index % 2 == 1
            yield from [Inline("boundary", "", part)] if is_line_end else text_inlines(part, unescape)


def _mark_ignored_as_words(inlines: list[Inline], ignored: Collection[str]) -> None:
    """Turn an ignored element such as `<x/>` into a placeholder, unless it touches a word and so stands for a tag."""
    texts = ["", *(inline.text for inline in inlines), ""]
    for before, inline, after in zip(texts[:-2], inlines, texts[2:], strict=True):
        is_ignored_element = inline.kind in STANDALONE and inline.name in ignored
        if is_ignored_element and not _WORD_END.match(before[-1:]) and not after[:1].isalnum():
            inline.kind = "placeholder"
            inline.text = inline.text or "X"
