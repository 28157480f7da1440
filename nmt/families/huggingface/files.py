"""The files of a checkpoint that transformers saved."""

import hashlib
import json
import re
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from nmt.errors import NmtError
from nmt.store.tensors import Tensors, read_tensors, stamp
from nmt.system import cache_folder
from nmt.system.outputs import writing

CONFIG, CARD = "config.json", "README.md"
TOKENIZER, TOKENIZER_CONFIG, SPECIAL_TOKENS = "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"
# In order of preference. An index names the shards of a large model.
WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
_SHARD = re.compile(r"\w[\w.-]{0,200}")
_REMEDY = "Copy or download it again (in a clone, `git lfs pull`)."

OUTPUT_MATRIX = "lm_head.weight"

# Each of our activations, with its names in `config.json`. An export writes the first.
_ACTIVATIONS = {
    "relu": ["relu"],
    "swish": ["swish", "silu"],
    "gelu": ["gelu"],
    "gelu_tanh": ["gelu_new", "gelu_pytorch_tanh"],
}


def activation_from_hf(name: str) -> str:
    for ours, theirs in _ACTIVATIONS.items():
        if name in theirs:
            return ours
    raise ValueError(f"its activation is {name!r}, not ReLU, swish or GELU")


def activation_to_hf(name: str) -> str:
    return _ACTIVATIONS[name][0]


def read_json(path: Path) -> dict[str, Any]:
    """A file that is not there says nothing."""
    try:
        return {**json.loads(path.read_bytes())} if path.exists() else {}
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise NmtError(f"{path} is damaged ({error}).", "Copy or download it again.") from error


def write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")


def weight_files(folder: Path) -> list[Path]:
    """The files that hold the tensors. A shard may be missing, and there are none if the folder has no weights."""
    first = next((folder / name for name in WEIGHTS if (folder / name).is_file()), None)
    if first is None or first.suffix != ".json":
        return [first] if first else []
    shards = read_json(first).get("weight_map")
    if not isinstance(shards, dict) or not all(isinstance(n, str) and _SHARD.fullmatch(n) for n in shards.values()):
        raise NmtError(f"{first} does not list files of weights in its own folder.", _REMEDY)
    return [folder / name for name in sorted(set(shards.values()))]


def open_tensors(folder: Path) -> Tensors:
    if not (shards := [_open(path) for path in weight_files(folder)]):
        raise NmtError(f"{folder} has neither {WEIGHTS[0]} nor {WEIGHTS[2]}.", "Copy or download the weights too.")
    homes = {name: shard for shard in shards for name in shard}
    shapes = {name: shard.shapes[name] for name, shard in homes.items()}
    return Tensors(shapes, lambda name: homes[name][name], " ".join(shard.stamp for shard in shards))


def _open(path: Path) -> Tensors:
    if not path.is_file():
        raise NmtError(f"{path} is missing, and holds some of the weights.", _REMEDY)
    if path.suffix == ".safetensors":
        return read_tensors(path, remedy=_REMEDY)
    converted = cache_folder() / "converted" / f"{hashlib.sha256(ascii(stamp(path)).encode()).hexdigest()}.safetensors"
    if not converted.exists():
        _convert(path, converted)
    return read_tensors(converted, remedy=f"Remove it, and it is made again from {path}.")


def _convert(pickle: Path, out: Path) -> None:
    """Only torch reads its pickles, so keep a copy that needs none. A tensor with several names keeps the first."""
    import safetensors.torch
    import torch

    try:  # `weights_only` runs none of the file's code
        pickled = torch.load(pickle, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(pickle))
        first = {(tensor.data_ptr(), tensor.shape): name for name, tensor in reversed(pickled.items())}
    except Exception as error:  # a damaged pickle can raise anything
        raise NmtError(f"{pickle} is damaged, or holds more than tensors.", _REMEDY) from error
    with writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
            partial = Path(scratch, out.name)
            try:
                safetensors.torch.save_file({name: pickled[name].contiguous() for name in first.values()}, partial)
            except (safetensors.SafetensorError, RuntimeError) as error:
                raise OSError(str(error)) from error
            partial.replace(out)
