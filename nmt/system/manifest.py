"""The manifest of a folder that nmt wrote. It holds the checksum of each file, which reveals edits and damage."""

import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypedDict

from nmt.system.records import read_record, write_record

FORMAT_VERSION = 1
NAME = "nmt-files.json"
_HASHING_THREADS = 4


class _Manifest(TypedDict):
    sha256: dict[str, str]


def write(folder: Path) -> None:
    """Write a manifest of all the files that are in `folder`."""
    names = sorted(path.name for path in folder.iterdir())
    write_record(folder / NAME, FORMAT_VERSION, {"sha256": compute_checksums(folder, names)})


def read(folder: Path) -> dict[str, str] | None:
    """The recorded SHA-256 of each file by name, or None if there is no manifest. The first release wrote none."""
    if not (folder / NAME).exists():
        return None
    return read_record(folder / NAME, FORMAT_VERSION, _Manifest)["sha256"]


def altered_files(folder: Path, recorded: dict[str, str]) -> list[str]:
    """The names of the files in `recorded` that are missing, or no longer have their recorded checksum."""
    actual = compute_checksums(folder, (name for name in recorded if (folder / name).is_file()))
    return [name for name in recorded if actual.get(name) != recorded[name]]


def compute_checksums(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """Compute the SHA-256 of each named file in `folder`."""

    def hash_file(name: str) -> tuple[str, str]:
        with (folder / name).open("rb") as file:
            return name, hashlib.file_digest(file, "sha256").hexdigest()

    with ThreadPoolExecutor(_HASHING_THREADS) as threads:
        return dict(threads.map(hash_file, names))
