"""Attention as one HTML file, which shows every weight and needs no other file."""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np

from nmt.plots.attention import AttentionMap, Selection, SentenceAttention
from nmt.system.outputs import atomic_file

_TEMPLATE = Path(__file__).with_suffix(".html")


def write_page(attention: SentenceAttention, out: Path, selection: Selection) -> None:
    """Write a page that holds all the attention maps, and opens on `selection`."""
    attention.check_selection(selection)
    data = {
        "sentence": attention.sentence,
        "translation": attention.translation,
        "maps": {kind: _encode_map(attention_map) for kind, attention_map in attention.maps.items()},
        **selection._asdict(),
    }
    embedded = json.dumps(data).replace("<", "\\u003c")  # With no "<", no text can end the element that holds it.
    with atomic_file(out) as file:
        file.write(_TEMPLATE.read_bytes().replace(b"{{data}}", embedded.encode()))


def _encode_map(attention_map: AttentionMap) -> dict[str, Any]:
    """A map as the page's script reads it, with each weight rounded to one byte and the bytes in base64."""
    layers, heads, *_ = attention_map.weights.shape
    quantized = np.rint(255 * attention_map.weights).astype(np.uint8)
    return {
        "queries": attention_map.queries,
        "keys": attention_map.keys,
        "layers": layers,
        "heads": heads,
        "weights": base64.b64encode(quantized.tobytes()).decode(),
    }
