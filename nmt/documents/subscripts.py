"""Subscripts and superscripts. A formula such as H₂O passes through a translation as one word."""

import re
from collections.abc import Sequence

from nmt.documents.segments import Partners
from nmt.markup.inline import Inline, standalone

_SCRIPT_NAMES = ("sub", "sup")  # These are the names in HTML.
_MAX_SCRIPT_INLINES = 8
_MAX_WORD_LENGTH = 30
_SCRIPT_TEXT = re.compile(r"\S{1,12}|[\W\d]{1,30}")  # Anything longer is a phrase, and is translated.
_IN_FORMULA = "[A-Za-z0-9µΑ-ω]"
_WORD_BEFORE = re.compile(rf"(?<!{_IN_FORMULA})(?:\d++[.,])?{_IN_FORMULA}++\Z")
_WORD_AFTER = re.compile(rf"{_IN_FORMULA}++")
# A superscript is an exponent or a charge after these. After any other word, it is the mark of a footnote.
_EXPONENT_BASE = re.compile(r".|.*\d.?|\d*(?:[cdkmnµ]m|ft|yd|mi|mc|kg|mol|sin|cos|tan)")
_CHARGE = re.compile(r"\d?[+−-]|[−-]\d")


def join_scripts(inlines: Sequence[Inline], partners: Partners) -> tuple[list[Inline], dict[Inline, list[Inline]]]:
    """Join each formula into a placeholder, and each mark of a footnote into a point.

    Returns the new inlines, and the parts that each joined one was made from. Text that was cut has no `raw`.
    """
    result: list[Inline] = []
    parts_of: dict[Inline, list[Inline]] = {}
    formula = None  # The next inline goes on with this formula, if it touches it.
    index = 0
    while index < len(inlines):
        script = _script_at(inlines, index, partners)
        inline = inlines[index]
        index += len(script) or 1
        if script and formula:
            parts_of[formula] += script
        elif script and (base := _take_base(result, script)):
            formula = Inline("placeholder")
            parts_of[formula] = [base, *script]
            result.append(formula)
        elif script and _is_mark(result, script):
            result.append(standalone("", ""))
            parts_of[result[-1]] = script
        elif script:
            result += script
        elif formula and inline.kind == "text" and (word := _WORD_AFTER.match(inline.text)):
            parts_of[formula].append(Inline("text", word[0]))
            if rest := inline.text[word.end() :]:
                result.append(Inline("text", rest))
                formula = None
        else:
            result.append(inline)
            formula = None

    for joined, parts in parts_of.items():
        if joined.kind == "placeholder":
            joined.text = "".join(part.text for part in parts)
    return result, parts_of


def _script_at(inlines: Sequence[Inline], index: int, partners: Partners) -> list[Inline]:
    """The inlines of the short subscript or superscript that begins at `index`, or an empty list."""
    opening = inlines[index]
    if opening.kind != "open" or opening.name not in _SCRIPT_NAMES:
        return []
    window = list(inlines[index : index + _MAX_SCRIPT_INLINES])
    if partners[opening] not in window:
        return []
    script = window[: window.index(partners[opening]) + 1]
    return script if _SCRIPT_TEXT.fullmatch("".join(inline.text for inline in script)) else []


def _take_base(before: list[Inline], script: list[Inline]) -> Inline | None:
    """If a script makes a formula of the word that it touches, remove that word from `before` and return it."""
    if not before or before[-1].kind != "text":
        return None
    text = before[-1].text
    word = _WORD_BEFORE.search(text, max(0, len(text) - _MAX_WORD_LENGTH))
    if not word or text[: word.start()][-1:].islower():
        return None
    is_charge = _CHARGE.fullmatch("".join(inline.text for inline in script))
    is_link = any(inline.name in ("a", "Link") for inline in script)
    if is_link or not (script[0].name == "sub" or is_charge or _EXPONENT_BASE.fullmatch(word[0])):
        return None
    before[-1:] = [Inline("text", text[: word.start()])] if word.start() else []
    return Inline("text", word[0])


def _is_mark(before: list[Inline], script: list[Inline]) -> bool:
    """Whether a script that is in no formula only hangs on the word before it, as `[1]`, `a` or `TM` does."""
    letters = sum(character.isalpha() for inline in script for character in inline.text)
    return bool(before) and not before[-1].text[-1:].isspace() and letters <= 2
