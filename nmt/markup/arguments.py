"""Keeping a format string valid: its arguments in their order, and no sign that would begin another."""

import re
from collections.abc import Iterator

from nmt.markup import syntax
from nmt.markup.inline import Inline, Segment
from nmt.markup.scanning import markup_pattern

_POSITIONAL_OR_ESCAPE = re.compile(f"%%|{syntax.POSITIONAL_PRINTF}|{syntax.POSITIONAL_BRACES}")
_PERCENT_SIGN = re.compile(r"(?P<digit>\d\s?)?%(?!\(\w+\)s)")  # The percent sign that begins a stand-in is left out.


def is_printf_format(segment: Segment) -> bool:
    """Whether a segment has a printf argument, so that a percent sign in its translation must be doubled."""
    return any(inline.name == "argument" and re.search(syntax.PRINTF, inline.surface) for inline in segment)


def drop_invented_markup(text: str, source: str, is_format: bool) -> str:
    """Remove from a translation the markup and the signs of markup that its source does not have.

    A model that has seen placeholders writes them unasked, and a stray `%` or brace breaks a format string.
    """

    def drop_if_invented(match: re.Match[str]) -> str:
        is_syntax = match.lastgroup in ("argument", "tag", "entity") or match[0][0] in "<`"
        return "" if is_syntax and match[0] not in source else match[0]

    def drop_unless_percentage(match: re.Match[str]) -> str:
        """The words "50 percent" may rightly become "50 %"."""
        if not match["digit"]:
            return ""
        return f"{match[0]}%" if is_format else match[0]

    text = markup_pattern().sub(drop_if_invented, text)
    # The translation may have as many of these signs as the source has. A new ampersand is only a word for "and".
    limited_signs = "{}<&" if "&" in source else "{}<"
    for sign in limited_signs:
        *allowed, rest = text.split(sign, source.count(sign))
        text = sign.join([*allowed, rest.replace(sign, "")])
    if not _PERCENT_SIGN.search(source):
        text = _PERCENT_SIGN.sub(drop_unless_percentage, text)
    return re.sub(" +", " ", text).strip()


def arguments_are_reordered(translation: Segment, source: Segment) -> bool:
    """Whether arguments that a program fills by their position, such as `%s` and `{}`, have changed places."""
    source_order = [inline.raw for inline in source if _positional_arguments(inline)]
    translation_order = [inline.raw for inline in translation if _positional_arguments(inline)]
    return source_order != translation_order


def restore_argument_order(translation: Segment, source: Segment) -> Segment:
    """The translation with its positional arguments in the order of the source."""
    placeholders = filter(_is_positional_placeholder, source)
    reordered = [next(placeholders, inline) if _is_positional_placeholder(inline) else inline for inline in translation]
    # A tag cannot trade places, but it may hold such an argument too.
    arguments = (argument for inline in source for argument in _positional_arguments(inline))
    return [_replace_arguments(inline, arguments) if _positional_arguments(inline) else inline for inline in reordered]


def _positional_arguments(inline: Inline) -> list[str]:
    """The positional arguments in markup that was typed into the text. The `%20a` of an address is none."""
    if not isinstance(inline.raw, str) or inline.name == "address":
        return []
    return [argument for argument in _POSITIONAL_OR_ESCAPE.findall(inline.raw) if argument != "%%"]


def _is_positional_placeholder(inline: Inline) -> bool:
    return inline.kind == "placeholder" and bool(_positional_arguments(inline))


def _replace_arguments(inline: Inline, arguments: Iterator[str]) -> Inline:
    """A copy of an inline, whose positional arguments are replaced by the next ones from `arguments`."""
    raw = _POSITIONAL_OR_ESCAPE.sub(lambda match: "%%" if match[0] == "%%" else next(arguments, match[0]), inline.raw)
    return Inline(inline.kind, inline.text, raw, inline.name)
