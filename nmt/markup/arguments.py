"""Keeping a format string valid: its arguments in their order, and no sign that would begin another."""

import re
from collections.abc import Iterator

from nmt.markup import syntax
from nmt.markup.inline import Inline, Segment
from nmt.markup.scanning import markup_pattern

PRINTF_SIGNS = re.compile(f"%%|{syntax.PRINTF}|%")
BRACE_SIGNS = re.compile(rf"\{{\{{|\}}\}}|{syntax.BRACES}|[{{}}]")

_POSITIONAL = re.compile(f"%%|{syntax.POSITIONAL_PRINTF}|{syntax.POSITIONAL_BRACES}")
_PERCENT = re.compile(r"(\d\s?)?%(?!\(\w+\)s)")  # This is a percent sign that begins no stand-in.


def is_printf_format(segment: Segment) -> bool:
    return any(inline.name == "argument" and re.search(syntax.PRINTF, inline.written) for inline in segment)


def without_inventions(text: str, source: str, is_format: bool) -> str:
    """A model that has seen placeholders writes them unasked, and a stray `%` or brace breaks a format string."""

    def kept(found: re.Match[str]) -> str:
        is_syntax = found.lastgroup in ("argument", "tag", "entity") or found[0][0] in "<`"
        return "" if is_syntax and found[0] not in source else found[0]

    def percent(found: re.Match[str]) -> str:
        """The words "50 percent" may become "50 %"."""
        if not found[1]:
            return ""
        return f"{found[0]}%" if is_format else found[0]

    text = markup_pattern().sub(kept, text)
    for sign in "{}<&" if "&" in source else "{}<":
        *allowed, rest = text.split(sign, source.count(sign))
        text = sign.join([*allowed, rest.replace(sign, "")])
    if not _PERCENT.search(source):
        text = _PERCENT.sub(percent, text)
    return re.sub(" +", " ", text).strip()


def changed_order(translation: Segment, source: Segment) -> bool:
    """Whether arguments that a program fills by their position, such as `%s` and `{}`, have changed places."""
    before, after = ([inline.raw for inline in side if _positional(inline)] for side in (source, translation))
    return before != after


def in_source_order(translation: Segment, source: Segment) -> Segment:
    """The translation with its positional arguments in the order of the source."""
    placeholders = (inline for inline in source if inline.kind == "placeholder" and _positional(inline))
    swapped = [
        next(placeholders, inline) if inline.kind == "placeholder" and _positional(inline) else inline
        for inline in translation
    ]
    # A tag cannot trade places, but it may hold such an argument too.
    wanted = (argument for inline in source for argument in _positional(inline))
    return [_refilled(inline, wanted) if _positional(inline) else inline for inline in swapped]


def escape_stray_signs(text: str, original: str, signs: re.Pattern[str]) -> str:
    """Double each of `signs` that the original does not have, which is how a format string escapes them."""
    known = {*signs.findall(original), "%%", "{{", "}}"}

    def escaped(found: re.Match[str]) -> str:
        if found[0] in known:
            return found[0]
        return re.sub("%" if found[0].startswith("%") else "[{}]", r"\g<0>\g<0>", found[0])

    return signs.sub(escaped, text)


def number_arguments(text: str, original: str, *, can_number: bool) -> str:
    """Where the printf arguments have changed places, number them as `%2$s`, or else put them back in order."""
    positional = re.compile(syntax.POSITIONAL_PRINTF)
    before, after = (list(filter(positional.fullmatch, PRINTF_SIGNS.findall(side))) for side in (original, text))
    if before == after or sorted(before) != sorted(after):
        return text
    left = dict(enumerate(before, 1))

    def placed(found: re.Match[str]) -> str:
        if not positional.fullmatch(found[0]):
            return found[0]
        if not can_number:
            return left.pop(min(left))
        number = next(number for number, argument in left.items() if argument == found[0])
        return f"%{number}${left.pop(number)[1:]}"

    return PRINTF_SIGNS.sub(placed, text)


def _positional(inline: Inline) -> list[str]:
    """The positional arguments in a piece of typed markup. The `%20a` of an address is none."""
    if not isinstance(inline.raw, str) or inline.name == "address":
        return []
    return [argument for argument in _POSITIONAL.findall(inline.raw) if argument != "%%"]


def _refilled(inline: Inline, wanted: Iterator[str]) -> Inline:
    raw = _POSITIONAL.sub(lambda found: "%%" if found[0] == "%%" else next(wanted, found[0]), inline.raw)
    return Inline(inline.kind, inline.text, raw, inline.name)
