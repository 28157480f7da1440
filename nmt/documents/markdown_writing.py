"""Writing a translated paragraph as Markdown, so that its markup still works and none of its text becomes markup."""

import re

from nmt.documents.document import has_new_text
from nmt.documents.markdown_events import EMPHASIS_TAGS, parse_events
from nmt.markup.inline import Inline

_NEEDS_ESCAPE = re.compile(
    r"[\\*`\[\]<|~]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # An underscore is harmless only inside a word.
    r"|&(?=#?\w+;)"  # This would begin an entity.
    r"|\$(?=\S)"  # This would begin a formula.
    r"|(?<=\s)#(?=#*\s*$)"  # This would close a heading.
)
# This matches what comes before a sign that would begin a list, a heading or another block.
_BEFORE_BLOCK_MARKER = re.compile(r"^(\s*\d{1,9}(?=[.)](?:\s|$))|\s*(?=[#>=:+-]))")
_UNESCAPED_BANG_AT_END = re.compile(r"(?<!\\)(\\\\)*!$")
_MAX_LOOKBACK = 99  # Looking no further back for backslashes keeps the time linear.


def to_markdown(inlines: list[Inline]) -> str:
    """Join the inlines of a paragraph into Markdown.

    Whether `*` marks emphasis depends on its neighbours. Where it would not, HTML's tags are written instead.
    """
    if not has_new_text(inlines):
        return "".join(inline.raw for inline in inlines)
    inlines = _move_spaces_out_of_emphasis(inlines)
    intended = [inline.name for inline in inlines if inline.name in EMPHASIS_TAGS]
    # Images are emptied for the check, because they may hold emphasis of their own.
    events = parse_events(_join(inlines, empty_images=True))
    parsed = [event.name for event in events if event.name in EMPHASIS_TAGS]
    return _join(inlines, emphasis_as_html=parsed != intended)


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
    return marker.name in EMPHASIS_TAGS and space.raw is None and space.text.isspace()


def _join(inlines: list[Inline], *, emphasis_as_html: bool = False, empty_images: bool = False) -> str:
    text = ""
    at_line_start = True
    for inline in inlines:
        if inline.raw is None:
            addition = _escape(inline.text, at_line_start, after_bracket=text.endswith("]"))
        elif emphasis_as_html and inline.name in EMPHASIS_TAGS:
            tag = EMPHASIS_TAGS[inline.name]
            addition = f"</{tag}>" if inline.kind == "close" else f"<{tag}>"
        elif empty_images and inline.raw.startswith("!["):
            addition = "![]()"
        else:
            # The end of a link has a text if it must now spell out the link's label.
            addition = inline.text if inline.kind == "close" and inline.text else inline.raw
            if addition.startswith("[") and _UNESCAPED_BANG_AT_END.search(text[-_MAX_LOOKBACK:]):
                text = text[:-1] + "\\!"  # The link would otherwise become an image.
        text += addition
        at_line_start = inline.name.endswith("Break") or (at_line_start and addition.isspace())
    return text


def _escape(text: str, at_line_start: bool, after_bracket: bool) -> str:
    """New text, with a backslash before every sign that would be read as markup."""
    text = _NEEDS_ESCAPE.sub(r"\\\g<0>", text)
    if at_line_start:
        text = _BEFORE_BLOCK_MARKER.sub(r"\1\\", text)
    if after_bracket and text.startswith(("(", ":")):
        text = "\\" + text
    return text
