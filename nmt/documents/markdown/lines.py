"""Where a reader sees a sentence end within a paragraph: at some of its line ends, and as in HTML."""

from itertools import pairwise

from nmt.documents.html.reading import cut_as_read
from nmt.markup.inline import Inline


def cut_paragraph(paragraph: list[Inline], language: str | None) -> list[Inline]:
    """The inlines with a boundary wherever the text reads as two things."""
    line_ends = [index for index, inline in enumerate(paragraph) if inline.name == "SoftBreak"]
    lines = [paragraph[start + 1 : stop] for start, stop in pairwise([-1, *line_ends, len(paragraph)])]
    for index, (line, following) in zip(line_ends, pairwise(lines), strict=True):
        is_heading = _bold_length(line) == len(line) and _text_of(following)[:1].isupper()
        if is_heading or _begins_with_label(following):
            paragraph[index].kind = "boundary"
    own_pairs = {inline.name for inline in paragraph if inline.kind == "open" and not inline.raw.startswith("<")}
    return cut_as_read(paragraph, language, unsplit=own_pairs)


def _begins_with_label(line: list[Inline]) -> bool:
    """Whether a line begins like `**Price:**` or `**Price**:`."""
    length = _bold_length(line)
    return length > 0 and (_text_of(line[:length]).endswith(":") or _text_of(line[length:]).startswith(":"))


def _bold_length(line: list[Inline]) -> int:
    """The number of inlines in the bold text with which a line begins."""
    if not line or (line[0].kind, line[0].name) != ("open", "Strong"):
        return 0
    return next((number for number, inline in enumerate(line[1:], 2) if inline.name == "Strong"), 0)


def _text_of(inlines: list[Inline]) -> str:
    return "".join(inline.text for inline in inlines)
