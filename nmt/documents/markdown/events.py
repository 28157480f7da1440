"""Parsing CommonMark with GitHub's extensions. pulldown-cmark reports each element with the place where it lies."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import pyromark

EMPHASIS_TAGS = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del"}  # The values are the HTML tags.

_EXTENSIONS = ("TABLES", "FOOTNOTES", "STRIKETHROUGH", "TASKLISTS", "MATH")
_OPTIONS = pyromark.Options(sum(pyromark.Options[f"ENABLE_{name}"] for name in _EXTENSIONS))
_SPANS = (*EMPHASIS_TAGS, "Link", "Image")
_LEAF_BLOCKS = ("Rule", "TaskListMarker")
_BEGINS_CHARACTER = bytes(not 0x80 <= byte < 0xC0 for byte in range(256))  # This is a table for the bytes of UTF-8.


class MarkdownEvent(NamedTuple):
    """The start or the end of an element, or the whole of an element that holds no others."""

    edge: str  # This is "Start" or "End", or empty for a whole element.
    name: str
    details: Any  # This is the element's text, or its fields by name, or None.
    start: int
    end: int

    @property
    def is_inline(self) -> bool:
        """Whether the element lies within a paragraph, and is not a block."""
        return self.name in _SPANS if self.edge else self.name not in _LEAF_BLOCKS


def parse_events(text: str) -> Iterator[MarkdownEvent]:
    """The events of a Markdown text, in order."""
    offsets = _character_offsets(text)

    def resolve_elsewhere(link: Any) -> tuple[str, str] | None:
        """Take `[text][label]` for a link even without a definition, since a site may supply that."""
        end = offsets[link["span"]["end"]] + (len("[]") if link["link_type"] == "Collapsed" else 0)
        begins_another_link = text.startswith(("[", "("), end)
        return ("", "") if link["link_type"] in ("Reference", "Collapsed") and not begins_another_link else None

    for event, span in pyromark.events_with_range(text, options=_OPTIONS, broken_link_callback=resolve_elsewhere):
        edge = ""
        name, details = _name_and_details(event)
        if name in ("Start", "End"):
            edge = name
            name, details = _name_and_details(details)
        yield MarkdownEvent(edge, name, details, offsets[span["start"]], offsets[span["end"]])


def parse_definitions(text: str) -> Iterator[MarkdownEvent]:
    """The definitions of reference links, in order. They have no events among the others."""
    offsets = _character_offsets(text)
    for definition in pyromark.reference_definitions(text, options=_OPTIONS).values():
        span = definition["span"]
        yield MarkdownEvent("", "Definition", definition, offsets[span["start"]], offsets[span["end"]])


def _character_offsets(text: str) -> Sequence[int]:
    """The offset in characters for each offset in bytes of UTF-8, which is what the parser counts."""
    if text.isascii():
        return range(len(text) + 1)
    return array("I", accumulate(text.encode().translate(_BEGINS_CHARACTER), initial=0))


def _name_and_details(variant: Any) -> tuple[str, Any]:
    """Unpack a variant of a Rust enum, which arrives as its name, or as a dict from its name to its details."""
    if isinstance(variant, str):
        return variant, None
    return next(iter(variant.items()))
