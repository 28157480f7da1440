"""The text between two tags or in an attribute: cutting it into inlines, and writing it again."""

import html
import re
from collections.abc import Iterable, Iterator

import regex

from nmt.documents.plain_text import text_inlines
from nmt.documents.templates import TemplateCode, delimited, escape_template_syntax
from nmt.markup import syntax
from nmt.markup.inline import Inline, standalone

# Svelte, ICU and format strings have code in single braces. A name between escaped braces must stay escaped for them.
_ESCAPED_NAME = r"&(?:#123|#x7[bB]|lbrace|lcub);\w++(?:\}|&(?:#125|#x7[dD]|rbrace|rcub);)"
_CHOICE_EDGE = rf"{syntax.ICU_CHOICE.pattern}|\}}"  # A choice that runs through tags is cut from the prose around it.
# MathJax and KaTeX draw the TeX between these delimiters.
_TEX_DELIMITERS = [(r"\\\(", r"\\\)"), (r"\\\[", r"\\\]"), (r"\$\$", r"\$\$"), (r"\\begin\{", r"\\end\{[\w*]++\}")]
_TEX = "|".join(f"(?s:{delimited(*pair)})" for pair in _TEX_DELIMITERS)
_MAY_BE_CODE = re.compile(f"({_TEX}|[%#]?{syntax.BRACES}|{_ESCAPED_NAME}|{_CHOICE_EDGE})")
_PLACEHOLDER = regex.compile(f"{_TEX}|{syntax.PLACEHOLDER}|{_ESCAPED_NAME}")  # Prose in braces is none.
_SVELTE_BLOCK = re.compile(r"\{[#:/][a-z]")


def scan_text(raw: str, codes: Iterable[TemplateCode], offset: int = 0, is_translated: bool = True) -> Iterator[Inline]:
    """The inlines of a text that begins at `offset`, with the template code in it as markup."""
    position = 0
    for code in codes:
        yield from _scan_prose(raw[position : code.start - offset], is_translated)
        position = code.end - offset
        source = raw[code.start - offset : position]
        # A statement that is only shown, as in `<code>`, does not end the sentence around it.
        yield Inline("placeholder" if code.is_value or not is_translated else "boundary", source, source)
    yield from _scan_prose(raw[position:], is_translated)


def to_html(inlines: Iterable[Inline], quote: str = "") -> str:
    """Join inlines into HTML, escaping the new text. `quote` is the mark around an attribute's value."""
    parts = [""]
    for inline in inlines:
        if inline.raw is None:
            text = escape_template_syntax(html.escape(inline.text, quote=False), parts[-1])
            parts.append(text.replace(quote, html.escape(quote)) if quote else text)
        elif inline.raw:
            parts.append(inline.raw)
    return "".join(parts)


def _scan_prose(raw: str, is_translated: bool) -> Iterator[Inline]:
    for index, part in enumerate(_MAY_BE_CODE.split(raw)):
        is_code = index % 2 == 1 and _PLACEHOLDER.fullmatch(part)
        if not is_code:
            for inline in text_inlines(part, html.unescape):
                yield inline if is_translated or inline.text.isspace() else standalone(inline.text, inline.raw)
        elif _SVELTE_BLOCK.match(part):
            yield Inline("boundary", part, part)
        else:
            is_choice = is_translated and syntax.ICU_CHOICE.match(part)
            yield Inline("placeholder", html.unescape(part), part, "choice" if is_choice else "")
