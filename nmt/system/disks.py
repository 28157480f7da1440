"""Finding the disk that a folder will lie on, checking its room, and putting a size into words."""

import shutil
from collections import Counter
from pathlib import Path

from nmt.errors import MessageLike, NmtError


def nearest_existing(folder: Path) -> Path:
    """The folder itself, or else the nearest one above it that exists."""
    return next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())


def check_disk_space(bytes_by_folder: list[tuple[Path, int]], advice: MessageLike) -> None:
    """Make sure that each disk has room for everything that is to be written to its folders."""
    needed_by_device: Counter[int] = Counter()
    for folder, size in bytes_by_folder:
        existing = nearest_existing(folder)
        device = existing.stat().st_dev
        free = shutil.disk_usage(existing).free
        needed_by_device[device] += size
        needed = needed_by_device[device]
        if size and needed > free:
            raise NmtError(
                f"The disk of {folder} has {format_size(free)} free, and at least {format_size(needed)} is needed.",
                advice,
            )


def format_size(size: float) -> str:
    if size >= 1e9:
        return f"{size / 1e9:.2f} GB"
    if size >= 1e6:
        return f"{size / 1e6:.1f} MB"
    return f"{size / 1e3:.0f} kB"
