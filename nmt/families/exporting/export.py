"""Write a model for another tool."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nmt.errors import NmtError, named
from nmt.families.exporting.folder import claim_export
from nmt.families.loading import open_model


@dataclass(frozen=True)
class Exported:
    folder: Path
    files: list[Path]


def export(model: str | Path | None = None, *, to: Literal["ctranslate2", "huggingface"], out: str | Path) -> Exported:
    """Write a model, by default the newest run's, into a folder that works without nmt."""
    if to not in ("ctranslate2", "huggingface"):
        raise NmtError(f"{named('to', to)} is not a format. Give ctranslate2 or huggingface.")
    with claim_export(Path(out), model) as folder:
        importlib.import_module(f"nmt.families.exporting.{to}").export(open_model(model), folder)
    return Exported(Path(out), sorted(Path(out).iterdir()))
