"""The checksum of each file in a folder that we wrote, by which an edit or damage shows."""

import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypedDict

from nmt.system.records import read_record, write_record

FORMAT_VERSION = 1
NAME = "nmt-files.json"


class _Manifest(TypedDict):
    sha256: dict[str, str]


def write(folder: Path) -> None:
    write_record(folder / NAME, FORMAT_VERSION, {"sha256": digests(folder, sorted(p.name for p in folder.iterdir()))})


def read(folder: Path) -> dict[str, str] | None:
    """The SHA-256 of each file, by name. The first release wrote no manifest."""
    if not (folder / NAME).exists():
        return None
    return read_record(folder / NAME, FORMAT_VERSION, _Manifest)["sha256"]


def altered(folder: Path, written: dict[str, str]) -> list[str]:
    """Those of the files that are missing, or are not as they were written."""
    found = digests(folder, (name for name in written if (folder / name).is_file()))
    return [name for name in written if found.get(name) != written[name]]


def digests(folder: Path, names: Iterable[str]) -> dict[str, str]:
    def digest(name: str) -> tuple[str, str]:
        with (folder / name).open("rb") as file:
            return name, hashlib.file_digest(file, "sha256").hexdigest()

    with ThreadPoolExecutor(4) as threads:
        return dict(threads.map(digest, names))
