"""The kinds of folder that hold a user's work, and which files belong to each. No output may replace such a file."""

import glob
import os
import re
from pathlib import Path
from typing import NamedTuple

from nmt.system import manifest

EARLIER_DATA = "earlier-data"  # This subfolder of prepared data keeps what was replaced, for the runs that need it.
_FINGERPRINT_DIGITS = 12

_VOCABULARY = r"vocabulary\.json|(target_)?vocab\.json|[^/]*\.(spm|model)"
_MODEL = rf"{_VOCABULARY}|(model|optimizer)\.(json|safetensors)"
_RUN = rf"{_MODEL}|run\.json|recipe\.yaml|log\.jsonl|checkpoints(/step-\d+)?|model-at-\d+"
_DATA = rf"{_VOCABULARY}|prepared\.json|(dropped|cleaned)\.jsonl|(train|valid|test)\.(source|target)\.(ids|offsets|txt)"
_PRETRAINED = rf"{_VOCABULARY}|[^/]*(config|vocabulary|tokenizer|index|map)\.json|[^/]*\.(safetensors|bin)|README\.md"


class _FolderKind(NamedTuple):
    name: str
    markers: tuple[str, ...]  # A folder is of this kind if it has a file whose name matches one of these.
    members: str  # This pattern matches the paths within it that belong to it.


_KINDS = [
    _FolderKind("run", ("run.json",), _RUN),
    _FolderKind("model", ("model.json",), _MODEL),
    _FolderKind("prepared data", ("prepared.json",), _DATA),
    _FolderKind("export", ("nmt-export.json",), rf"{_PRETRAINED}|nmt-export\.json"),
    _FolderKind("model", ("tokenizer_config.json", "source.spm", "pytorch_model.bin", "model.bin"), _PRETRAINED),
    _FolderKind("model", ("model.*.bin", "model.*.bin.gz", "model*.npz"), r"[^/]*\.(bin|spm|npz)(\.gz)?"),
]


def earlier_folder(data_folder: Path, fingerprint: str) -> Path:
    """Where the prepared data with this fingerprint lies, once other data has replaced it in `data_folder`."""
    return data_folder / EARLIER_DATA / fingerprint[:_FINGERPRINT_DIGITS]


def owner_of(path: Path) -> str | None:
    """The run, model or data that `path` belongs to, or would be taken to belong to, in words, or else None."""
    # The path is tried both as given and resolved, since the hub's cache is made of links.
    for place in (Path(os.path.abspath(path)), Path(os.path.realpath(path))):
        for folder in place.parents[:2]:
            member = place.relative_to(folder).as_posix()
            for kind in _KINDS:
                is_member = re.fullmatch(f"{kind.members}|{manifest.NAME}", member, re.IGNORECASE)
                if is_member and any(glob.glob(marker, root_dir=folder) for marker in kind.markers):
                    return f"the {kind.name} in {folder}"
    return None
