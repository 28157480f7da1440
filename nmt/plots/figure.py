"""Making and saving a matplotlib figure on which all text is drawn as it is written."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nmt.errors import Argument, Message, NmtError, import_extra
from nmt.system.outputs import atomic_file

log = logging.getLogger(__name__)

_DPI = 120
_SUFFIXES = (".png", ".svg")
_RC_PARAMS = {
    "text.parse_math": False,  # Two dollar signs would start a formula.
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",  # This leaves the text to the viewer, whose fonts know more scripts.
}
_MISSING_GLYPH = "Glyph"  # matplotlib's warning about a character that its font lacks begins with this word.


@contextmanager
def saving_figure(out: Path, width: float, height: float) -> Iterator[Any]:
    """Yield a figure to draw on, and then write it to `out`. The width and the height are in inches."""
    suffix = out.suffix.lower()
    if suffix not in _SUFFIXES:
        raise NmtError(Message(Argument("out"), f" is {out}."), f"Give a name that ends in {' or '.join(_SUFFIXES)}.")
    matplotlib = import_extra("matplotlib", "plot", "Drawing a picture")
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_RC_PARAMS), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", _MISSING_GLYPH)
        figure = Figure((width, height), layout="constrained")
        yield figure
        with atomic_file(out) as file:
            figure.savefig(file, format=suffix.removeprefix("."), dpi=_DPI)
    if suffix == ".png" and any(str(warning.message).startswith(_MISSING_GLYPH) for warning in caught):
        log.warning("matplotlib's font lacks some of these characters, so %s shows boxes. Write an .svg instead.", out)


def escape_label(text: str) -> str:
    """Escape the characters that have no glyph, and that SVG may not hold."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
