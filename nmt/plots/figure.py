"""A matplotlib figure on which all text is drawn as it is written."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nmt.errors import Argument, Message, NmtError, import_extra
from nmt.system.outputs import atomic_file

log = logging.getLogger(__name__)

SUFFIXES = (".png", ".svg")
_SETTINGS = {
    "text.parse_math": False,  # two dollar signs would start a formula
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",  # leave the text to the viewer, whose fonts know more scripts
}


@contextmanager
def figure_in(out: Path, width: float, height: float) -> Iterator[Any]:
    """Yield a figure of this many inches to draw on, then write it to `out`."""
    if (suffix := out.suffix.lower()) not in SUFFIXES:
        raise NmtError(Message(Argument("out"), f" is {out}."), f"Give a name that ends in {' or '.join(SUFFIXES)}.")
    matplotlib = import_extra("matplotlib", "plot", "Drawing a picture")
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        figure = Figure((width, height), layout="constrained")
        yield figure
        with atomic_file(out) as file:
            figure.savefig(file, format=suffix[1:], dpi=120)
    if suffix == ".png" and any(str(warning.message).startswith("Glyph") for warning in caught):
        log.warning("matplotlib's font lacks some of these characters, so %s shows boxes. Write an .svg instead.", out)


def label(text: str) -> str:
    """Spell out the characters that have no shape, and that SVG may not hold."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
