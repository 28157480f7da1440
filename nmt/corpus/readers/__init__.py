"""Pairs of sentences out of the files that people have: one small reader for each format."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from nmt.corpus.readers.aligned import group_sides, pair_batches, read_aligned
from nmt.corpus.readers.columns import ColumnsError
from nmt.corpus.readers.memory import Rows, from_memory
from nmt.corpus.readers.names import language_in_name, locale_in_path, suffix
from nmt.corpus.readers.part import OtherLanguagesError, Part, Reader, Tags, Wanted, part_from_units
from nmt.corpus.readers.recognition import left_out, reader_for, reader_for_lone_text
from nmt.corpus.readers.sgml import sgml_segments
from nmt.errors import Argument, Call, Hint, Message, MessageLike, NmtError, Topic
from nmt.text.inputs import InputFile, open_inputs
from nmt.text.languages import base_language, fits, has_region

__all__ = [
    "Input",
    "Part",
    "Rows",
    "from_memory",
    "pair_batches",
    "read_pairs",
    "sgml_segments",
    "Call",
    "Hint",
    "Text",
    "Topic",
    "MessageLike",
]

log = logging.getLogger(__name__)


def read_pairs(
    paths: Sequence[Path | InputFile],
    *,
    source: str | None = None,
    target: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    unconfirmed: bool = False,
    lookup: bool = False,
    among_others: bool = False,
) -> list[Part]:
    """One `Part` for each file that holds pairs and for each two line-aligned files, in the order given.

    All parts run in one direction: `source` to `target`, or else that of the first part which names its languages.
    An archive or a folder may also hold other languages than those given, which are left out. With `among_others`,
    so may any file, and nothing is said of it.
    """
    inputs = _needed([member for path in paths for member in open_inputs(path, encoding)], (source, target))
    readers = {file: reader for file in inputs if (reader := reader_for(file)) is not left_out}
    mixed = {file.archive for file, reader in readers.items() if reader}
    sides = {group[0]: group for group in group_sides([file for file in readers if not readers[file]], mixed)}
    catalogued = {language_in_name(file.name) for file in readers if file.archive and suffix(file.name) == "po"}
    stated = Wanted(source, target, columns, (source, target), unconfirmed, lookup=lookup)
    wanted = stated = replace(stated, catalogued=frozenset(base_language(tag) for tag in catalogued if tag))
    parts: list[Part] = []
    foreign: dict[InputFile, OtherLanguagesError] = {}
    unclear: list[ColumnsError] = []
    for file, reader in readers.items():
        try:
            part = _part(file, reader, sides.get(file, []), wanted)
        except ColumnsError as error:
            if not file.archive:
                raise
            unclear.append(error)
            continue
        except OtherLanguagesError as error:
            if among_others:
                continue
            if not file.archive:
                raise
            with suppress(OtherLanguagesError):  # if it fits what the user stated, an earlier member made the choice
                _part(file, reader, sides.get(file, []), stated)
                options = Message(Argument("source"), " and ", Argument("target"))
                raise NmtError(
                    f"{file.archive.name} holds several pairs of languages: {file.name} is not from {wanted.source} "
                    f"to {wanted.target}.",
                    Message("Choose one with ", options, "."),
                ) from error
            foreign[file] = error
            continue
        if part:
            part.within = file.outermost.name
            parts.append(part)
            wanted = replace(wanted, source=wanted.source or part.source, target=wanted.target or part.target)
    if unclear and not (parts or among_others):
        raise unclear[0]
    for problem in unclear:
        log.warning(Message("Left out: ", problem.message))
    _tell_foreign(foreign, parts)
    if not (parts or among_others):
        raise NmtError(
            f"Found no pairs in {', '.join(map(str, paths))}.", "See docs/input-files.md for what can be read."
        )
    for part in parts:
        part.source, part.target = wanted.names()
    return parts


def _needed(inputs: list[InputFile], given: Tags) -> list[InputFile]:
    """Without a compiled catalogue that has its `.po`, or a locale tree's regions other than the one asked for."""
    names = {file.name for file in inputs}
    inputs = [file for file in inputs if suffix(file.name) != "mo" or f"{file.name[:-2]}po" not in names]
    for region in filter(has_region, filter(None, given)):
        locales = {file: locale_in_path(file.name, region) for file in inputs if file.archive}
        chosen = {file.archive for file, tag in locales.items() if tag and fits(tag, region)}
        others = {file for file, tag in locales.items() if tag and not any(fits(tag, own) for own in given if own)}
        inputs = [file for file in inputs if file not in others or file.archive not in chosen]
    return inputs


def _part(file: InputFile, reader: Reader | None, group: list[InputFile], wanted: Wanted) -> Part | None:
    if len(group) > 1:
        return read_aligned(group, wanted)
    if reader := reader or (reader_for_lone_text(file) if group else None):
        return part_from_units(file, reader, wanted)
    if group:
        _without_partner(file)
    return None


def _tell_foreign(foreign: dict[InputFile, OtherLanguagesError], parts: list[Part]) -> None:
    if foreign and not parts:
        raise next(iter(foreign.values()))
    if foreign:
        more = f" and {len(foreign) - 1:,} more" if len(foreign) > 1 else ""
        log.warning(f"Left out, being in other languages: {next(iter(foreign)).name}{more}.")


def _without_partner(file: InputFile) -> None:
    if not file.archive:
        raise NmtError(
            f"{file.name} looks like text in one language.",
            "Give the file with its translations too, line for line. If it is a table, name it .csv or .tsv.",
        )
    log.warning(f"{file.name} is left out: it holds no pairs, and no other file is aligned with it.")
