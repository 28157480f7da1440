"""One HTML file that shows every attention weight, and needs nothing else."""

import base64
import json
from pathlib import Path

import numpy as np

from nmt.plots.attention import Recording, Selection
from nmt.system.outputs import atomic_file


def write_page(attention: Recording, out: Path, selection: Selection) -> None:
    """The page opens on `selection`."""
    attention.select(selection)
    maps = {
        kind: {
            "queries": queries,
            "keys": keys,
            "layers": weights.shape[0],
            "heads": weights.shape[1],
            "weights": base64.b64encode(np.rint(255 * weights).astype(np.uint8).tobytes()).decode(),
        }
        for kind, (queries, keys, weights) in attention.maps.items()
    }
    data = {"sentence": attention.sentence, "translation": attention.translation, "maps": maps} | selection._asdict()
    embedded = json.dumps(data).replace("<", "\\u003c")  # with no "<", no text can end the element that holds it
    with atomic_file(out) as file:
        file.write(Path(__file__).with_suffix(".html").read_bytes().replace(b"{{data}}", embedded.encode()))
