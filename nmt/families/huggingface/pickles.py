"""Reading `pytorch_model.bin`. Only torch can, so its tensors are copied once into a safetensors file in the cache.

A copy's name is a hash of the pickle's path, followed by one of its content. A note beside it saves hashing the content
again while the pickle's size and times stay the same.
"""

import hashlib
import json
import logging
import os
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from nmt.errors import NmtError
from nmt.store.tensors import Tensors, read_tensors, stat_signature
from nmt.system import cache_folder
from nmt.system.outputs import atomic_file

log = logging.getLogger(__name__)

DOWNLOAD_AGAIN = "Copy or download it again (in a clone, `git lfs pull`)."
_KEY_LENGTH = 24


def open_pickle(path: Path) -> Tensors:
    copy = _copy_path(path)
    if not copy.exists():
        tensors = _load(path)
        try:
            _save(tensors, copy)
        except OSError as error:
            log.warning(
                f"{path} is read with torch each time, since a copy cannot be written to {copy.parent} "
                f"({error.strerror or error}). XDG_CACHE_HOME can name another place."
            )
            shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
            return Tensors(shapes, lambda name: tensors[name].detach().float().numpy().copy(), stat_signature(path))
        _remove_stale_copies(copy)
    return read_tensors(copy, advice=f"Remove it, and it is made again from {path}.")


def _copy_path(pickle: Path) -> Path:
    key = hashlib.sha256(os.fsencode(pickle.resolve())).hexdigest()[:_KEY_LENGTH]
    note_path = cache_folder() / "converted" / f"{key}.json"
    note, signature = _read_note(note_path), stat_signature(pickle)
    if note.get("signature") != signature:
        try:
            with pickle.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").hexdigest()[:_KEY_LENGTH]
        except OSError as error:
            raise NmtError(f"{pickle} cannot be read ({error.strerror}).", DOWNLOAD_AGAIN) from error
        note = {"pickle": str(pickle.resolve()), "signature": signature, "content": content}
        with suppress(NmtError, OSError), atomic_file(note_path) as file:  # A container's cache may be read-only.
            file.write(json.dumps(note).encode())
    return note_path.with_name(f"{key}-{note['content']}.safetensors")


def _read_note(path: Path) -> dict[str, str]:
    """A note that is missing or damaged counts as empty."""
    try:
        note = json.loads(path.read_bytes())
        return {key: str(note[key]) for key in ("pickle", "signature", "content")}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _load(pickle: Path) -> dict[str, Any]:
    """The tensors of a pickle. One that has several names is given once, under the first."""
    import torch

    try:
        # With `weights_only`, none of the code in the file is run.
        tensors = torch.load(pickle, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(pickle))
        first_names = {(tensor.data_ptr(), tensor.shape): name for name, tensor in reversed(tensors.items())}
    except Exception as error:  # A damaged pickle can raise anything.
        raise NmtError(f"{pickle} is damaged, or holds more than tensors.", DOWNLOAD_AGAIN) from error
    return {name: tensors[name] for name in first_names.values()}


def _save(tensors: dict[str, Any], out: Path) -> None:
    import safetensors.torch

    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        partial = Path(scratch, out.name)
        try:
            safetensors.torch.save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, partial)
        except (safetensors.SafetensorError, RuntimeError) as error:
            raise OSError(str(error)) from error
        partial.replace(out)


def _remove_stale_copies(newest: Path) -> None:
    """Remove each other copy whose pickle has changed or is gone, or that has no note to say whose it is."""
    for copy in set(newest.parent.glob("*.safetensors")) - {newest}:
        key, _, content = copy.stem.partition("-")
        note_path = copy.with_name(f"{key}.json")
        note = _read_note(note_path)
        with suppress(OSError):
            if not os.path.exists(note.get("pickle", "")):
                note_path.unlink(missing_ok=True)
                copy.unlink()
            elif note["content"] != content:
                copy.unlink()
