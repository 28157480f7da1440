"""Reading and writing the files of a checkpoint in the format of transformers."""

import json
import re
from pathlib import Path
from typing import Any

from nmt.errors import NmtError
from nmt.families.huggingface.pickles import DOWNLOAD_AGAIN, open_pickle
from nmt.store.tensors import Tensors, read_tensors

CONFIG = "config.json"
CARD = "README.md"
TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
SPECIAL_TOKENS = "special_tokens_map.json"
ADDED_TOKENS = "added_tokens.json"

_SAFETENSORS = "model.safetensors"
_PICKLE = "pytorch_model.bin"
# These are in order of preference. An index names the shards of a large model.
WEIGHTS = (_SAFETENSORS, f"{_SAFETENSORS}.index.json", _PICKLE, f"{_PICKLE}.index.json")
_SHARD_NAME = re.compile(r"\w[\w.-]{0,200}")  # This allows no path, so an index cannot point outside its folder.

OUTPUT_MATRIX = "lm_head.weight"

# Each of our activations has one or more names in `config.json`. An export writes the first.
_ACTIVATIONS = {
    "relu": ["relu"],
    "swish": ["swish", "silu"],
    "gelu": ["gelu"],
    "gelu_tanh": ["gelu_new", "gelu_pytorch_tanh"],
}


def activation_from_hf(hf_name: str) -> str:
    """Our name for an activation in `config.json`. One that we do not have raises `ValueError`."""
    for name, hf_names in _ACTIVATIONS.items():
        if hf_name in hf_names:
            return name
    raise ValueError(f"its activation is {hf_name!r}, not ReLU, swish or GELU")


def activation_to_hf(name: str) -> str:
    """The name in `config.json` for one of our activations."""
    return _ACTIVATIONS[name][0]


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON object. A missing file counts as an empty one."""
    try:
        if not path.exists():
            return {}
        return {**json.loads(path.read_bytes())}  # Unpacking raises `TypeError` for anything but an object.
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise NmtError(f"{path} is damaged ({error}).", "Copy or download it again.") from error


def write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")


def weight_files(folder: Path) -> list[Path]:
    """The files that hold the tensors. A shard may be missing, and there are none if the folder has no weights."""
    for name in WEIGHTS:
        path = folder / name
        if path.is_file():
            return _shard_files(path) if path.suffix == ".json" else [path]
    return []


def _shard_files(index: Path) -> list[Path]:
    """The files that an index of shards names."""
    weight_map = read_json(index).get("weight_map")
    if not isinstance(weight_map, dict) or not all(_is_shard_name(name) for name in weight_map.values()):
        raise NmtError(f"{index} does not list files of weights in its own folder.", DOWNLOAD_AGAIN)
    return [index.parent / name for name in sorted(set(weight_map.values()))]


def _is_shard_name(name: object) -> bool:
    return isinstance(name, str) and _SHARD_NAME.fullmatch(name) is not None


def open_tensors(folder: Path) -> Tensors:
    """Open all the weights of a checkpoint as one lazy mapping, under the names that transformers gives them."""
    shards = [_open_shard(path) for path in weight_files(folder)]
    if not shards:
        raise NmtError(f"{folder} has neither {_SAFETENSORS} nor {_PICKLE}.", "Copy or download the weights too.")
    shard_by_name = {name: shard for shard in shards for name in shard}
    shapes = {name: shard.shapes[name] for name, shard in shard_by_name.items()}
    return Tensors(shapes, lambda name: shard_by_name[name][name], " ".join(shard.file_signature for shard in shards))


def _open_shard(path: Path) -> Tensors:
    if not path.is_file():
        raise NmtError(f"{path} is missing, and holds some of the weights.", DOWNLOAD_AGAIN)
    if path.suffix == ".safetensors":
        return read_tensors(path, advice=DOWNLOAD_AGAIN)
    return open_pickle(path)
