"""What a caller can say about the elements and the line breaks in a fragment of HTML or XML."""

from typing import Literal, NamedTuple

# A line break may always end a sentence, or never. With "detect", the text around it decides.
LineBreaks = Literal["split", "ignore", "detect"]


class TagRules(NamedTuple):
    """How a fragment is cut into segments. The three sets hold names of elements."""

    kind: Literal["html", "xml"]
    ignored: frozenset[str] = frozenset()  # What these hold is left as it is.
    splitting: frozenset[str] = frozenset()  # No sentence runs across their tags.
    non_splitting: frozenset[str] = frozenset()  # Their tags are always part of a sentence.
    detects_outline: bool = True  # Otherwise only the splitting elements end sentences.
    line_breaks: LineBreaks = "detect"
