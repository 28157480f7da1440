"""Parsing CommonMark with GitHub's extensions. pulldown-cmark reports each element with the bytes that it spans."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyromark

EMPHASIS_TAGS = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del"}  # The values are the HTML tags.

_EXTENSIONS = (
    *("TABLES", "FOOTNOTES", "STRIKETHROUGH", "TASKLISTS", "GFM", "MATH", "HEADING_ATTRIBUTES"),
    *("YAML_STYLE_METADATA_BLOCKS", "PLUSES_DELIMITED_METADATA_BLOCKS"),
)
_OPTIONS = pyromark.Options(sum(pyromark.Options[f"ENABLE_{name}"] for name in _EXTENSIONS))
_SPANS = (*EMPHASIS_TAGS, "Link", "Image")
_LEAF_BLOCKS = ("Rule", "TaskListMarker")


class MarkdownEvent(NamedTuple):
    """The start or the end of an element, or the whole of an element that holds no others."""

    edge: str  # This is "Start" or "End", or empty for a whole element.
    name: str
    details: Any  # This is the element's text, or its fields by name, or None.
    start: int  # The parser counts bytes of UTF-8.
    end: int

    @property
    def is_inline(self) -> bool:
        """Whether the element lies within a paragraph, and is not a block."""
        return self.name in _SPANS if self.edge else self.name not in _LEAF_BLOCKS


def parse_events(text: str) -> Iterator[MarkdownEvent]:
    """The events of a Markdown text, in order."""
    # The parser does not see front matter whose lines end in a lone carriage return.
    text = re.sub(r"\r(?!\n)", "\n", text)
    for event, span in pyromark.events_with_range(text, options=_OPTIONS):
        edge = ""
        name, details = _name_and_details(event)
        if name in ("Start", "End"):
            edge = name
            name, details = _name_and_details(details)
        yield MarkdownEvent(edge, name, details, span["start"], span["end"])


def _name_and_details(variant: Any) -> tuple[str, Any]:
    """Unpack a variant of a Rust enum, which arrives as its name, or as a dict from its name to its details."""
    if isinstance(variant, str):
        return variant, None
    return next(iter(variant.items()))
