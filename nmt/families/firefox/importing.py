"""Opening a model from Marian's own files."""

import re
from pathlib import Path

from nmt.errors import NmtError
from nmt.families.exporting.folder import exported_metadata
from nmt.families.firefox import ALPHA, BEAM
from nmt.families.firefox import vocabulary as vocabulary_files
from nmt.families.firefox.binary import open_unpacked, read_binary
from nmt.families.firefox.checkpoint import damage_error
from nmt.families.firefox.folder import find_vocabularies, languages_in_name
from nmt.families.firefox.names import from_marian_layout
from nmt.families.firefox.npz import read_npz
from nmt.families.firefox.options import MarianOptions, UnsupportedOptionsError, read_options
from nmt.families.firefox.vocabulary import FirefoxVocabulary
from nmt.families.huggingface.files import read_json
from nmt.store.models import ModelMetadata, TrainedModel
from nmt.system.records import DamagedFileError

_METADATA = "metadata.json"
_LANGUAGE = re.compile(r"[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{2,8}){0,2}")
_LONGEST_SOURCE = 128  # Firefox breaks a sentence after this many pieces.
_MAX_VOCABULARY_BYTES = 64 << 20
_MAX_TIED_DEPTH = 100


def import_model(file: Path, given_as: Path) -> TrainedModel:
    """The model whose weights are in `file`. The user has named that file or its folder, as `given_as`."""
    checkpoint = read_npz(file) if file.suffix == ".npz" else read_binary(file)
    exported = exported_metadata(file.parent)
    languages = exported.languages if exported else _read_languages(file)
    try:
        options = read_options(checkpoint.options)
        if options.enc_depth + options.dec_depth > len(checkpoint.tensors) + _MAX_TIED_DEPTH:
            raise ValueError("its configuration has more layers than its weights have")
        paths = find_vocabularies(file, languages)
        vocabulary = _read_vocabulary(*paths)
        config = options.to_config(has_two_vocabularies=vocabulary.source_size is not None)
        weights = from_marian_layout(checkpoint.tensors, config, options)
    except UnsupportedOptionsError as error:
        problem = f"nmt cannot run {file}, since these options change its network: {error}."
        raise NmtError(problem, "Translate with Marian itself.") from error
    except ValueError as error:
        raise damage_error(file, error) from error
    _check_sizes(vocabulary, paths, options, file)
    metadata = exported or ModelMetadata(
        source_language=languages[0],
        target_language=languages[1],
        longest_source=_LONGEST_SOURCE,
        beam=BEAM,
        alpha=ALPHA,
    )
    return TrainedModel(config, weights, vocabulary, metadata, given_as)


def _read_languages(file: Path) -> tuple[str | None, str | None]:
    """The languages in the file's name, or else those in the `metadata.json` that Mozilla puts beside a model."""
    if all(languages := languages_in_name(file)):
        return languages
    metadata = read_json(file.parent / _METADATA)
    source, target = metadata.get("sourceLanguage"), metadata.get("targetLanguage")
    if all(isinstance(code, str) and _LANGUAGE.fullmatch(code) for code in (source, target)):
        return source, target
    return None, None


def _read_vocabulary(source_path: Path, target_path: Path) -> FirefoxVocabulary:
    contents = {path: _read_sentencepiece(path) for path in (source_path, target_path)}
    files = {vocabulary_files.MODEL: contents[target_path]}
    if contents[source_path] != contents[target_path]:
        files[vocabulary_files.SOURCE_MODEL] = contents[source_path]
    try:
        return FirefoxVocabulary(files)
    except (OSError, RuntimeError, ValueError, KeyError) as error:
        cause = error if type(error) is ValueError else "it is no SentencePiece model that Marian could use"
        problem = f"{' or '.join(map(str, contents))} cannot be read: {cause}."
        raise DamagedFileError(problem, "Copy or download it again.") from error


def _read_sentencepiece(path: Path) -> bytes:
    with open_unpacked(path) as file:
        content = file.read(_MAX_VOCABULARY_BYTES + 1)
        if len(content) > _MAX_VOCABULARY_BYTES:
            raise ValueError(f"it has over {_MAX_VOCABULARY_BYTES >> 20} MiB, which no vocabulary has")
    return content


def _check_sizes(vocabulary: FirefoxVocabulary, paths: tuple[Path, Path], options: MarianOptions, file: Path) -> None:
    sizes = (vocabulary.source_size or len(vocabulary), len(vocabulary))
    for path, size, rows in zip(paths, sizes, options.dim_vocabs, strict=True):
        if size != rows:
            problem = f"{path} has {size:,} pieces, and {file.name} was trained with {rows:,}."
            raise NmtError(problem, "Put the model's own vocabulary beside it.")
