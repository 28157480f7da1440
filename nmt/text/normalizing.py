"""The one way a line is tidied, for training and for translating alike."""

import re
import unicodedata

NO_BREAK_SPACES = "\xa0\u202f"

_CONTROLS = re.compile("\x1b\\[[0-9;]*m|[\x00-\x1f\x7f-\x9f]")  # A terminal's colour code is matched whole.
_SURROGATES = re.compile("[\ud800-\udfff]")
# Soft hyphens, marks of direction and word joiners only guide the layout. Zero-width joiners are spelling.
_LAYOUT_MARKS = re.compile("[\xad\u061c\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_IRREGULAR_SPACE = re.compile(rf"\s\s+|[^\S {NO_BREAK_SPACES}]")
# NFC sorts a run of accents in quadratic time. So a long line is composed in parts, which cut any long run of signs.
_LONG_LINE = 1000
_PART = re.compile(r".*?[^\w\s]{100}|.+", re.S)


def normalize(line: str, *, target: bool = False) -> str:
    """Compose accents (NFC), drop what only guides the layout, and make each run of white space one inner space.

    Control characters count as white space. A `target` keeps a lone no-break space, so that a model can learn it.
    """
    if not line.isprintable():
        line = _LAYOUT_MARKS.sub("", line)
        line = _CONTROLS.sub(" ", line)
        line = _SURROGATES.sub("\ufffd", line)
        line = _IRREGULAR_SPACE.sub(" ", line) if target else " ".join(line.split())
    elif "  " in line:
        line = " ".join(line.split())
    line = line.strip()
    if len(line) > _LONG_LINE and not line.isascii():
        return "".join(unicodedata.normalize("NFC", part) for part in _PART.findall(line))
    return unicodedata.normalize("NFC", line)
