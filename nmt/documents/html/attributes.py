"""Rewriting a start tag: the attributes that a person sees are translated, and the language is changed."""

import html
import re

from nmt.documents.document import Document, has_new_text
from nmt.documents.html.elements import names
from nmt.documents.html.events import HtmlEvent, HtmlSource
from nmt.documents.html.text import scan_text, to_html
from nmt.markup.inline import Inline
from nmt.text.languages import base_language

LANGUAGE_ATTRIBUTES = ("lang", "xml:lang")
_VISIBLE = names(
    "abbr alt label placeholder summary title aria-braillelabel aria-brailleroledescription aria-colindextext "
    "aria-description aria-label aria-placeholder aria-roledescription aria-rowindextext aria-valuetext"
)
# Common scripts show these in a tooltip or a dialogue. They count only where they look like prose.
_SHOWN_BY_SCRIPTS = names(
    "data-bs-content data-bs-original-title data-bs-title data-confirm data-disable-with data-original-title "
    "data-placeholder data-tippy-content data-tooltip data-turbo-confirm"
)
# Search engines and previews of links show the `content` of these.
_VISIBLE_METADATA = names(
    "description headline keywords og:description og:image:alt og:title twitter:description twitter:image:alt "
    "twitter:title"
)

_ATTRIBUTE = re.compile(
    r"""(?<=[\s"'/])(?P<name>[^\s/>="']++)"""
    r"\s*+=\s*+"
    r"""(?P<value>"[^"]*+"|'[^']*+'|[^\s>]*+)"""
)
# This matches the text of an option that holds nothing else.
_OPTION_TEXT = re.compile(r"[^<]*+(?=</?(?:option|optgroup|select|datalist)\b)", re.I)


def rewrite_tag(document: Document, source: HtmlSource, tag: HtmlEvent, line: int) -> str:
    """The translation of a start tag. `<html>` always gets a language."""
    parts = []
    position = tag.start
    if tag.name == "html" and document.target and "lang" not in tag.attributes:
        position += len("<html")
        parts += [source.text[tag.start : position], f' lang="{html.escape(document.target)}"']

    for attribute in _ATTRIBUTE.finditer(source.masked, position, tag.end):
        name = attribute["name"].lower()
        start, end = attribute.span("value")
        quote = attribute["value"][:1] if attribute["value"].startswith(("'", '"')) else ""
        start, end = start + len(quote), end - len(quote)
        value = source.text[start:end]
        if name in LANGUAGE_ATTRIBUTES:
            if document.target and _is_source_language(document, tag, value) and not source.codes_between(start, end):
                parts += [source.text[position:start], html.escape(document.target)]
                position = end
        elif _is_visible(document, tag, name, line):
            inlines = document.translate(list(scan_text(value, source.codes_between(start, end), start)), line)
            if has_new_text(inlines):
                added_quote = "" if quote else '"'
                parts += [source.text[position:start], added_quote, to_html(inlines, quote or '"'), added_quote]
                position = end
    return "".join([*parts, source.text[position : tag.end]])


def submits_its_text(tag: HtmlEvent) -> bool:
    """Whether this is an option that has no value, not even one that a framework binds."""
    return tag.name == "option" and not any("value" in name for name in tag.attributes)


def option_value(document: Document, source: HtmlSource, tag: HtmlEvent, line: int) -> str | None:
    """The attribute that lets an option submit what it did once its text is translated.

    It is empty if the text does not change, and None if the option holds more than text and values.
    """
    text = _OPTION_TEXT.match(source.masked, tag.end)
    if not text:
        return None
    inlines = list(scan_text(source.text[tag.end : text.end()], source.codes_between(*text.span()), tag.end))
    if any(inline.kind == "boundary" for inline in inlines):
        return None
    if not has_new_text(document.translate(inlines, line)):
        return ""
    value = "".join(map(_as_value, inlines)).strip(" ")
    return f' value="{value}"'


def _as_value(inline: Inline) -> str:
    """A part of an option's text as a browser submits it, with single spaces."""
    if inline.kind != "text":
        return inline.raw
    return re.sub(r"[ \t\n\r\f]+", " ", inline.raw).replace('"', "&quot;")


def _is_source_language(document: Document, tag: HtmlEvent, language: str) -> bool:
    if tag.name in ("html", "body"):
        return True
    return document.source is not None and base_language(language) == base_language(document.source)


def _is_visible(document: Document, tag: HtmlEvent, name: str, line: int) -> bool:
    """Whether a person sees this attribute, and nothing else depends on its value."""
    attributes = tag.attributes
    if name in _VISIBLE:
        return not (tag.name == "link" and "hreflang" in attributes)  # That title is in the other page's language.
    if name in _SHOWN_BY_SCRIPTS:
        value = attributes.get(name) or ""
        return "<" not in value and (" " in value or value.istitle())
    if (tag.name, name) == ("meta", "content"):
        return any((attributes.get(key) or "").lower() in _VISIBLE_METADATA for key in ("name", "property", "itemprop"))
    if (tag.name, name) == ("input", "value"):
        control = (attributes.get("type") or "").lower()
        if control == "submit" and attributes.get("name"):
            document.note("left for being submitted by a form", line)
            return False
        return control in ("submit", "button", "reset")
    return False
