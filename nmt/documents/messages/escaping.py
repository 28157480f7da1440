"""Writing translated text into a message, so that nothing in it is read as syntax."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from nmt.markup import syntax
from nmt.markup.inline import Inline

_SIGNS_OF_MARKUP = "<>`*|[]\\#;"
_TAG_START = re.compile(r"<++(?=[\w/!]|$)")
_LONE_AMPERSAND = re.compile(rf"(?!{syntax.ENTITY})&")
# In ICU's messages an apostrophe before a sign begins a quotation. Angular and Flutter would show a doubled one.
_QUOTING_APOSTROPHE = re.compile(r"'(?![\w .,])|^'")

# A word must not touch these, or it would lengthen a variable's name or undo the markup of reStructuredText.
_OPEN_END = re.compile(r"(?:\$\w++|[`*|]_{0,2})\Z")
_OPEN_NUMBER = re.compile(r"%L?\d\Z")
_OPEN_START = re.compile(r"[`*|]|:\w")


class TextEscaper:
    """Makes a model's text safe for one message. A sign is escaped where it can be, and is otherwise dropped."""

    def __init__(self, source: list[Inline], escapes: Mapping[str, str], directives: Sequence[re.Pattern[str]]) -> None:
        text = "".join(inline.text for inline in source if inline.kind == "text")
        markup = "".join(inline.raw for inline in source if inline.kind != "text" and isinstance(inline.raw, str))
        signs = "{}" + "".join(sign for sign in _SIGNS_OF_MARKUP if sign in markup)
        dropped = {sign: "" for sign in signs if sign not in text and sign not in escapes}
        if "&" in text:  # An entity ends with a semicolon.
            dropped.pop(";", None)
        self._dropped = str.maketrans(dropped)
        self._drops_tags = "<" not in text
        self._doubles_ampersands = "&" in escapes
        self._escapes = str.maketrans({sign: escape for sign, escape in escapes.items() if sign != "&"})
        self._directives = directives

    def escape(self, text: str) -> str:
        text = text.translate(self._dropped)
        if self._drops_tags:
            text = _TAG_START.sub("", text)
        if self._doubles_ampersands:
            text = _LONE_AMPERSAND.sub("&&", text)
        for directive in self._directives:  # Without an escape, a space after its first sign undoes a directive.
            text = directive.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)
        return text.translate(self._escapes)


def without_quoting_apostrophes(text: str) -> str:
    """The text with a typographic apostrophe wherever a plain one could begin a quotation in ICU's syntax."""
    return _QUOTING_APOSTROPHE.sub("’", text)


def part_words_from_markup(inlines: list[Inline]) -> list[Inline]:
    """Put a space wherever a word touches markup that it would change."""
    result = inlines[:1]
    for before, after in pairwise(inlines):
        if _must_be_parted(before, after):
            result.append(Inline("text", " "))
        result.append(after)
    return result


def _must_be_parted(before: Inline, after: Inline) -> bool:
    if before.kind in ("placeholder", "close") and isinstance(before.raw, str) and after.kind == "text":
        lengthens_number = _OPEN_NUMBER.search(before.raw) and after.text[:1].isdigit()
        return bool(lengthens_number or (_OPEN_END.search(before.raw) and re.match(r"\w", after.text)))
    if after.kind in ("placeholder", "open") and isinstance(after.raw, str) and before.kind == "text":
        return before.text[-1:].isalnum() and bool(_OPEN_START.match(after.raw))
    return False
