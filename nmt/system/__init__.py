"""What every part stands on: safe writing, stored records, the machine's cores, and the files that we ship."""

import os
from collections.abc import Callable
from pathlib import Path

Progress = Callable[[str, int, int | None], None]  # is told the stage, how much is done, and the total if known


def shipped(folder: str) -> Path:
    """Find `recipes` or `data`: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / "shipped" / folder if (package / "shipped").is_dir() else package.parent / folder


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nmt"
