"""What every part stands on: safe writing, stored records, the machine's cores, and the files that we ship."""

import os
from collections.abc import Callable
from pathlib import Path

# A progress callback receives the name of the stage, the amount that is done, and the total if that is known.
Progress = Callable[[str, int, int | None], None]


def ignore_progress(stage: str, done: int, total: int | None) -> None:
    """The `Progress` of a caller who gave none."""


def shipped_folder(name: str) -> Path:
    """The folder `recipes` or `data`, which lies inside the package once installed, and beside it in a checkout."""
    package = Path(__file__).parent.parent
    if (package / "shipped").is_dir():
        return package / "shipped" / name
    return package.parent / name


def data_folder() -> Path:
    """The folder for what nmt keeps on a user's behalf, and could not make again."""
    return Path(os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")) / "nmt"


def cache_folder() -> Path:
    """The folder for files that nmt can download or compute again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nmt"
