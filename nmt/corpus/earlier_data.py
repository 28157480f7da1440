"""Keeping prepared data that is replaced, so that the runs which were trained on it can still resume and be scored."""

import os
import shutil
from pathlib import Path

from nmt.corpus.prepared import FORMAT_VERSION, RECORD
from nmt.store.folders import earlier_folder
from nmt.system import manifest
from nmt.system.outputs import atomic_folder
from nmt.system.records import read_record


def keep_earlier_data(folder: Path, new_folder: Path) -> Path | None:
    """Keep the data in `folder` for the runs that need it, before that in `new_folder` replaces it, and say where.

    Runs may lie anywhere, so there is no telling that none needs it. Hard links spare the time and room for a copy.
    """
    if not (folder / RECORD).is_file():
        return None
    old, new = (read_record(path / RECORD, FORMAT_VERSION)["fingerprint"] for path in (folder, new_folder))
    if old == new:
        return None
    with atomic_folder(earlier_folder(folder, old)) as partial:
        for name in (manifest.NAME, *(manifest.read(folder) or ())):
            try:
                os.link(folder / name, partial / name)
            except OSError:  # Some file systems have no hard links.
                shutil.copy(folder / name, partial / name)
    return earlier_folder(folder, old)
