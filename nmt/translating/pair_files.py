"""Loading a glossary or a translation memory, from a file of source and target pairs or from a mapping."""

import functools
import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from nmt.errors import Argument, Hint, Message, MessageLike, NmtError, Topic
from nmt.text.languages import public_code, short_codes
from nmt.vocabulary.direction import Direction

log = logging.getLogger(__name__)

TextPairs = Iterable[Any]  # Each is a source and a target. A memory's pairs from files also have their details.
Lookup = TypeVar("Lookup")  # This is a `Glossary` or a `TranslationMemory`.

# A model may use these names for an unknown language or for a group of languages, but no file does.
_UNSPECIFIC_CODES = ("source", "target", "mul", "und")


class PairFileError(NmtError):
    """A glossary or a memory cannot be read. `argument` says which of the two it is."""

    def __init__(self, problem: MessageLike, advice: MessageLike = "", argument: str = "") -> None:
        super().__init__(problem, advice)
        self.argument = argument


def load_pairs(build: Callable[[TextPairs], Lookup], value: Any, argument: str, direction: Direction) -> Lookup:
    """Build a glossary or a memory from the value of the option `argument`: None, a mapping, or files of pairs.

    The result is cached, and is built again only after the mapping or a file has changed.
    """
    if value is None:
        return build(())
    if _is_mapping_of_strings(value):
        return _from_mapping(build, tuple(value.items()))
    paths, versions = _find_files(value, argument)
    try:
        return _from_files(build, tuple(paths), versions, argument == "memory", file_language_codes(direction))
    except NmtError as error:
        advice = error.advice
        if "columns" in error.arguments or "encoding" in error.arguments:
            advice = Message(advice, Hint(Topic.CONVERT_A_PAIR_FILE))
        raise PairFileError(error.problem, advice, argument) from error


def check_pair_files(options: Mapping[str, Any]) -> None:
    """Refuse a glossary or a memory whose files are not there, which can be told without a model."""
    for argument in ("glossary", "memory"):
        value = options.get(argument)
        if value is not None and not _is_mapping_of_strings(value):
            _find_files(value, argument)


def _find_files(value: Any, argument: str) -> tuple[list[Path], tuple[object, ...]]:
    """The paths that an option names, and their versions."""
    paths = paths_of(value)
    if not paths:
        problem = Message(Argument(argument), " is not a path, several paths, or a mapping from strings to strings.")
        raise NmtError(problem, "Give one of them.")
    try:
        return paths, file_versions(paths)
    except OSError as error:
        problem = Message(Argument(argument, error.filename), f": {error.strerror}.")
        raise PairFileError(problem, "Name a file of pairs.", argument) from error


def paths_of(value: Any) -> list[Path] | None:
    """The one path or the several that an option names, or None if its value is something else."""
    items = value if isinstance(value, list | tuple) else [value]
    return list(map(Path, items)) if all(isinstance(item, str | os.PathLike) for item in items) else None


def file_versions(paths: Iterable[Path]) -> tuple[object, ...]:
    """A value that changes whenever one of the files does, or a file in one of the folders."""
    files = (
        file for path in paths for file in (sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path])
    )
    return tuple((status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size) for status in map(os.stat, files))


def file_language_codes(direction: Direction) -> tuple[str | None, str | None]:
    """The source and target languages as files spell them. A language that is not known is None."""
    vocabulary = direction.vocabulary
    return _file_code(direction.source, vocabulary.sources), _file_code(direction.target, vocabulary.targets)


def _file_code(code: str | None, model_codes: Sequence[str]) -> str | None:
    if code in model_codes:
        code = public_code(short_codes(model_codes)[model_codes.index(code)])
    return None if code in _UNSPECIFIC_CODES else code


def _is_mapping_of_strings(value: object) -> bool:
    if not isinstance(value, Mapping):
        return False
    return all(isinstance(source, str) and isinstance(target, str) for source, target in value.items())


@functools.lru_cache(4)
def _from_mapping(build: Callable[[TextPairs], Any], pairs: TextPairs) -> Any:
    return build(pairs)


@functools.lru_cache(16)
def _cache_for(*_key: object) -> dict[object, Any]:
    """The place for what was built from some files, by their versions. It holds one version at most."""
    return {}


def _from_files(
    build: Callable[[TextPairs], Any],
    paths: tuple[Path, ...],
    versions: object,
    as_memory: bool,
    languages: tuple[str | None, str | None],
) -> Any:
    """Read files of pairs, unless they have been read in these `versions`."""
    from nmt.corpus.readers import read_pairs

    cache = _cache_for(build, paths, languages)
    if (built := cache.get(versions)) is not None:
        return built
    cache.clear()
    source, target = languages
    parts = read_pairs(paths, source=source, target=target, lookup=True, as_memory=as_memory)
    pairs = (pair for part in parts for pair in part.detailed_pairs())
    cache[versions] = built = build(pairs if as_memory else (pair[:2] for pair in pairs))
    if not built:
        log.warning(
            "%s has no confirmed pair of a source and a translation, so it changes nothing.",
            " + ".join(map(str, paths)),
        )
    return built
