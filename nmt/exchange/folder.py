"""The folder that an export fills."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from nmt.errors import NmtError
from nmt.store.models import ABOUT_FIELDS, About, TrainedModel
from nmt.system import manifest
from nmt.system.claims import claim_folder
from nmt.system.records import read_record, write_record
from nmt.vocabulary import VOCABULARY_RECORD

FORMAT_VERSION = 1
RECORD = "nmt-export.json"
_FIELDS = {"files": list[str], "about": ABOUT_FIELDS}

# The model card of the first release, which noted no checksums. Its date alone would not show an edit in a copy.
_FIRST_CARD = re.compile(
    r"---\n(language:\n(- \S+\n){1,2})?library_name: transformers\npipeline_tag: translation\n"
    r"tags:\n- translation\n- marian\n---\n\n# Translation (model|from \S+ to \S+)\n\n"
    r"A Transformer of .* pieces\. Exported by nmt 0\.1\.0\.\n\n## Use\n\n```python\n(.*\n){6}```\n"
    r"(\n## Scores\n\nOn validation data, .* differs a little\.\n\n(\|.*\|\n){3})?"
    r"(\n## Recipe\n\n```yaml\n[^`]*```\n)?"
)


def claim_export(out: Path, model: str | Path | None) -> AbstractContextManager[Path]:
    return claim_folder(out, [model], RECORD, FORMAT_VERSION, _unedited_files)


@contextmanager
def export_folder(folder: Path, model: TrainedModel) -> Iterator[Path]:
    """Start a folder with the files of the model's vocabulary, and end it with our record."""
    model.vocabulary.save(folder)
    (folder / VOCABULARY_RECORD).unlink()  # only nmt reads it
    yield folder
    files = sorted(path.name for path in folder.iterdir())
    write_record(folder / RECORD, FORMAT_VERSION, {"files": files, "about": replace(model.about, licence=None).record})


def exported_about(folder: Path) -> About | None:
    """What an export of ours noted about its model, for which the other format has no place."""
    if not (folder / RECORD).is_file():
        return None
    return About.read(read_record(folder / RECORD, FORMAT_VERSION, _FIELDS)["about"], folder / RECORD)


def _unedited_files(folder: Path) -> list[str]:
    """Those of an export that has no manifest."""
    try:
        names = manifest.no_newer(
            folder / RECORD, [RECORD, *read_record(folder / RECORD, FORMAT_VERSION, _FIELDS)["files"]]
        )
    except NmtError:
        return []
    if "README.md" in names and not _FIRST_CARD.fullmatch((folder / "README.md").read_text("utf-8", "replace")):
        names.remove("README.md")
    return names
