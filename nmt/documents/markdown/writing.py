"""Writing a translated paragraph as Markdown, so that its markup still works and none of its text becomes markup."""

import re
from itertools import pairwise

from nmt.documents.document import has_new_text
from nmt.documents.markdown.events import EMPHASIS_TAGS, parse_events
from nmt.documents.templates import escape_template_syntax
from nmt.markup.inline import Inline

# Python-Markdown shows a backslash before any other sign, so the others are written as character references.
_ESCAPED_BY_BACKSLASH = "\\`*_[]()>#+-.!|"
_NAMED_REFERENCES = {"<": "&lt;", "&": "&amp;"}
_MARKUP_SIGN = (
    r"[\\*`\[\]|]"
    r"|<(?! )"
    r"|(?<![^\W_])_|_(?![^\W_])"  # An underscore is harmless only inside a word.
    r"|&(?=#?\w+;)"  # This would begin an entity.
    r"|(?<=\s)#(?=#*\s*$)"  # This would close a heading.
    r"|\+(?=\+[\w\"\'])|:(?=(?:[a-z][\w+-]*+|[+-]1):)|=(?==)|%(?=%)"  # These begin keys, emoji, marks and comments.
)
_PAIRED_SIGNS = "$~^"  # These enclose a formula, a deletion or a superscript, so one alone is harmless.
_BLOCK_MARKER = re.compile(r"\s*+(?:\d{1,9}(?=[.)](?:\s|$))|(?=[#>=:+~-]|!!!|\?\?\?|///))")  # The marker follows.
_AFTER_ADDRESS = re.compile(r"[.,:;!?)\"']*+(?:\s|$)")  # An autolinker takes anything else for a part of the address.
_SPACED_PAIRS = (*EMPHASIS_TAGS, "mark", "insertion")  # These work only if no space lies just inside them.


def to_markdown(inlines: list[Inline], *, at_line_start: bool = True) -> str:
    """Join the inlines of a paragraph into Markdown.

    Whether `*` marks emphasis depends on its neighbours. Where it would not, HTML's tags are written instead.
    """
    if not has_new_text(inlines):
        return "".join(inline.raw for inline in inlines)
    inlines = _move_spaces_out_of_emphasis(inlines)
    intended = [inline.name for inline in inlines if inline.name in EMPHASIS_TAGS]
    if not intended:
        return _join(inlines, at_line_start)
    # Images are emptied for the check, because they may hold emphasis of their own.
    events = parse_events(_join(inlines, at_line_start=True, empty_images=True))
    parsed = [event.name for event in events if event.name in EMPHASIS_TAGS]
    return _join(inlines, at_line_start, emphasis_as_html=parsed != intended)


def _move_spaces_out_of_emphasis(inlines: list[Inline]) -> list[Inline]:
    result: list[Inline] = []
    for inline in inlines:
        parts = _split_off_spaces(inline.text) if inline.raw is None else [inline]
        for part in parts:
            index = len(result)
            while index and _is_space_inside_emphasis(result[index - 1], part):
                index -= 1
            result.insert(index, part)
    return result


def _split_off_spaces(text: str) -> list[Inline]:
    return [Inline("text", part) for part in re.split(r"(^\s+|(?<!\s)\s++$)", text) if part]


def _is_space_inside_emphasis(first: Inline, second: Inline) -> bool:
    """Whether two neighbours are the start of an emphasis and a new space, or a new space and the end of one."""
    if first.kind == "open":
        marker, space = first, second
    elif second.kind == "close":
        marker, space = second, first
    else:
        return False
    return marker.name in _SPACED_PAIRS and space.raw is None and space.text.isspace()


def _join(
    inlines: list[Inline], at_line_start: bool, *, emphasis_as_html: bool = False, empty_images: bool = False
) -> str:
    signs = _signs_to_escape("".join(inline.surface for inline in inlines))
    parts: list[str] = []
    for previous, inline in pairwise([Inline("boundary", "", ""), *inlines]):
        before = parts[-1] if parts else ""
        if inline.raw is None:
            addition = _escape(inline.text, signs, before, at_line_start)
            if previous.name == "address" and not _AFTER_ADDRESS.match(addition):
                addition = " " + addition
        elif emphasis_as_html and inline.name in EMPHASIS_TAGS:
            tag = EMPHASIS_TAGS[inline.name]
            addition = f"</{tag}>" if inline.kind == "close" else f"<{tag}>"
            addition += inline.raw.lstrip("*_~")  # An attribute list may follow.
        elif empty_images and inline.raw.startswith("!["):
            addition = "![]()"
        else:
            # The end of a link has a text if it must now spell out the link's label.
            addition = inline.text if inline.kind == "close" and inline.text else inline.raw
            if previous.raw is None and addition.startswith("[") and before.endswith("!"):
                parts[-1] = before[:-1] + "\\!"  # The link would otherwise become an image.
            elif previous.raw is None and inline.name == "address" and before[-1] not in " (\"'":
                addition = " " + addition
        parts.append(addition)
        at_line_start = inline.name.endswith("Break") or (at_line_start and addition.isspace())
    return "".join(parts)


def _signs_to_escape(paragraph: str) -> re.Pattern[str]:
    paired = [sign for sign in _PAIRED_SIGNS if paragraph.count(sign) > 1]
    if not re.search(r"\S\$", paragraph):  # Nothing can end a formula in "$5 and $10".
        paired = [sign for sign in paired if sign != "$"]
    return re.compile("|".join([_MARKUP_SIGN, *map(re.escape, paired)]))


def _escape(text: str, signs: re.Pattern[str], before: str, at_line_start: bool) -> str:
    """New text, in which no sign is read as markup. `before` is what the output has just before it."""
    offsets = {sign.start() for sign in signs.finditer(text)}
    if at_line_start and (marker := _BLOCK_MARKER.match(text)):
        offsets.add(marker.end())
    if before.endswith("]") and text.startswith(("(", ":")):
        offsets.add(0)
    if offsets:
        text = "".join(_escape_sign(sign) if offset in offsets else sign for offset, sign in enumerate(text))
    return escape_template_syntax(text, before)


def _escape_sign(sign: str) -> str:
    if sign in _ESCAPED_BY_BACKSLASH:
        return "\\" + sign
    return _NAMED_REFERENCES.get(sign, f"&#{ord(sign)};")
