"""Finding the disk that a folder will lie on, and putting a size into words."""

from pathlib import Path


def nearest_existing(folder: Path) -> Path:
    """The folder itself, or else the nearest one above it that exists."""
    return next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())


def format_size(size: float) -> str:
    if size >= 1e9:
        return f"{size / 1e9:.2f} GB"
    if size >= 1e6:
        return f"{size / 1e6:.1f} MB"
    return f"{size / 1e3:.0f} kB"
