"""Which of the files in a folder are the model and its vocabularies, and which languages their names stand for."""

import logging
import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from nmt.errors import NmtError
from nmt.families.huggingface.files import CONFIG

log = logging.getLogger(__name__)

_RELEASED = "model.*.bin"
# These are in order of preference. Training leaves the best checkpoint by each of its measures, beside the latest.
_MODELS = (
    *(_RELEASED, "model.bin", "final.*.npz", "*.best-chrf.npz", "*.best-bleu-detok.npz", "*.best-bleu.npz"),
    *("*.best-*.npz", "model.npz", "*.npz"),
)
_NOT_MODELS = (".optimizer.npz", ".orig.npz")  # The second has the weights without their smoothing.
# Mozilla's names join two codes, of which one is English, as in `model.ende.intgemm.alphas.bin`.
_OTHER_LANGUAGE = "([a-z]{2,3}(?:[-_][A-Za-z]{2,4})?)"
_PAIR = re.compile(rf"model\.(?:(en)-?{_OTHER_LANGUAGE}|{_OTHER_LANGUAGE}-?(en))\.")
_LISTED_VOCABULARY = re.compile(r"^ {0,8}- (?:.*/)?([^/\n]+\.spm)$", re.MULTILINE)
_MAX_RECORD_CHARACTERS = 10_000
_MAX_NAMES_LISTED = 5


def is_model_file(path: Path) -> bool:
    return _plain_name(path).endswith((".bin", ".npz")) and os.path.isfile(path)


def find_model_file(path: Path) -> Path | None:
    """The file of weights that `path` is or holds, or None if it is nothing of Marian's."""
    if is_model_file(path):
        return path
    files = {name: file for name, file in _list_files(path).items() if not name.endswith(_NOT_MODELS)}
    for pattern in (_RELEASED,) if CONFIG in files else _MODELS:  # CTranslate2 has a model.bin too.
        matches = [file for name, file in files.items() if fnmatchcase(name, pattern)]
        if len(matches) > 1:
            raise NmtError(f"{path} holds several models: {_listing(matches)}.", "Name the file of one of them.")
        if matches:
            if sum(name.endswith(".npz") for name in files) > 1 and pattern != _RELEASED:
                log.info("Using %s.", matches[0])
            return matches[0]
    return None


def find_vocabularies(model: Path, languages: tuple[str | None, str | None]) -> tuple[Path, Path]:
    """The source's and the target's SentencePiece model, which are the same file for most models."""
    folder, neighbours = model.parent, _list_files(model.parent)
    tables = [name for name in neighbours if fnmatchcase(name, "*vocab*.yml")]
    if tables and not any(fnmatchcase(name, "*vocab*.spm") for name in neighbours):
        raise NmtError(
            f"{model} takes its ids from {tables[0]}, and nmt reads only Marian's SentencePiece vocabularies.",
            "For an OPUS-MT model, use its copy on the Hugging Face hub, such as Helsinki-NLP/opus-mt-en-de.",
        )
    files = {name: file for name, file in neighbours.items() if name.endswith(".spm")}
    trained_with = _vocabularies_in_record(folder / f"{model.name}.decoder.yml")
    if len(trained_with) == 2 and all(name in files for name in trained_with):
        return files[trained_with[0]], files[trained_with[1]]
    source, target = languages
    files = _of_the_models_pair(files, model.name, neighbours)
    for source_pattern, target_pattern in (("src*", "trg*"), (f"*.{source}.spm", f"*.{target}.spm")):
        sources = [file for name, file in files.items() if fnmatchcase(name, source_pattern)]
        targets = [file for name, file in files.items() if fnmatchcase(name, target_pattern)]
        if len(sources) == len(targets) == 1:
            return sources[0], targets[0]
    if len(files) == 1 and not min(files).startswith(("src", "trg")):
        [shared] = files.values()
        return shared, shared
    advice = "Put its vocab.spm beside it, or its srcvocab.spm and trgvocab.spm if it has two."
    if not files:
        raise NmtError(f"{folder} has no vocabulary for {model.name}.", advice)
    raise NmtError(
        f"{folder} does not have exactly one vocabulary for each side: {_listing(list(files.values()))}.", advice
    )


def languages_in_name(model: Path) -> tuple[str | None, str | None]:
    match = _PAIR.match(model.name)
    if not match:
        return None, None
    source, target = (code.replace("_", "-") for code in match.groups() if code)
    return source, target


def _of_the_models_pair(vocabularies: dict[str, Path], model: str, neighbours: Iterable[str]) -> dict[str, Path]:
    """One folder may hold the files of several pairs, whose vocabularies all have the same size."""
    pair = _pair_in(model)
    if own := {name: file for name, file in vocabularies.items() if pair and _pair_in(name) == pair}:
        return own
    # Some models share one vocabulary with the opposite direction. Its two separate ones would be the wrong way round.
    opposite = (pair[2:] + "en") if pair.startswith("en") else ("en" + pair[:-2])
    others = {_pair_in(name) for name in neighbours if _PAIR.match(name)} - {opposite}
    return {
        name: file
        for name, file in vocabularies.items()
        if _pair_in(name) not in others and not (_pair_in(name) == opposite and name.startswith(("src", "trg")))
    }


def _pair_in(name: str) -> str:
    """The second part of one of Mozilla's names, such as `ende`."""
    return name.split(".")[1] if name.count(".") > 1 else ""


def _vocabularies_in_record(path: Path) -> list[str]:
    """The names of the vocabularies in the settings that Marian's training writes beside a checkpoint, if it did."""
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            return _LISTED_VOCABULARY.findall(file.read(_MAX_RECORD_CHARACTERS))
    except OSError:
        return []


def _list_files(folder: Path) -> dict[str, Path]:
    """The files by their names without `.gz`. One that has been unpacked stands for its packed twin."""
    try:
        files = sorted((path for path in folder.iterdir() if not path.name.startswith(".")), reverse=True)
    except OSError:
        return {}
    return {_plain_name(file): file for file in files if os.path.isfile(file)}


def _plain_name(path: Path) -> str:
    return path.name if path.name.endswith(".npz.gz") else path.name.removesuffix(".gz")


def _listing(files: list[Path]) -> str:
    names = sorted(file.name for file in files)
    return ", ".join(names[:_MAX_NAMES_LISTED]) + (", …" if len(names) > _MAX_NAMES_LISTED else "")
