"""Reading files in several directions, for one model that translates them all."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, product
from pathlib import Path
from typing import Any

from nmt.corpus.readers import InputFile, Part, read_pairs
from nmt.corpus.readers.columns import ColumnsError
from nmt.corpus.readers.part import Sides
from nmt.errors import Argument, Message, NmtError
from nmt.text.inputs import open_inputs
from nmt.text.languages import base_language, full_tag

log = logging.getLogger(__name__)


def listed(languages: str | None) -> list[str]:
    """`de,fr` names two."""
    if not isinstance(languages, str | None):
        raise NmtError(
            f"The languages {languages!r} are not a string.",
            Message("Give several as in ", Argument("target", "de,fr"), "."),
        )
    return list(dict.fromkeys(filter(None, map(str.strip, re.split("[,;]", languages or "")))))


def read_directions(
    paths: Sequence[Path | InputFile], source: str | None, target: str | None, **how: Any
) -> list[Part]:
    """The files' pairs from each source to each other target, as far as they have any."""
    sources, targets = listed(source), listed(target)
    if not (sources and targets):
        raise NmtError(
            Message(
                "With several languages, give both ",
                Argument("source", "en"),
                " and ",
                Argument("target", "de,fr"),
                ".",
            )
        )
    tags = {*map(full_tag, sources + targets)}
    bases = Counter(map(base_language, tags))
    code = {tag: full_tag(tag) if bases[base_language(tag)] > 1 else base_language(tag) for tag in sources + targets}
    files = [file for path in paths for file in open_inputs(path, how["encoding"])]
    found: dict[tuple[str, str], list[Part]] = {}
    openings: dict[tuple[str, frozenset[tuple[str, ...]]], str] = {}
    for one, other in product(sources, targets):
        pair = code[one], code[other]
        if pair[0] == pair[1] or pair in found:
            continue
        if pair[::-1] in found:
            found[pair] = list(map(turned, found[pair[::-1]]))
            continue
        try:
            parts = read_pairs(files, source=one, target=other, among_others=True, **how)
        except ColumnsError as error:
            way_out = f"With several languages, give it a header that names them, such as {one}, {other}."
            raise NmtError(error.problem, way_out) from error
        found[pair] = [replace(part, source=pair[0], target=pair[1]) for part in parts]
        for part in parts:  # a file that names no languages would pass for any
            opening, direction = frozenset(map(tuple, next(part.batches(), ()))), " to ".join(pair)
            if opening and (earlier := openings.setdefault((part.name, opening), direction)) != direction:
                raise NmtError(
                    f"{part.name} does not say whether it is from {earlier} or from {direction}.",
                    Message(
                        f"Put both languages in its name, as in train.{'-'.join(pair)}.tsv, or in its header, and "
                        "give no ",
                        Argument("columns"),
                        ".",
                    ),
                )
    parts = list(chain(*found.values()))
    for name in dict.fromkeys(file.outermost.name for file in files):
        if not any(name == part.within or name in part.name.split(" + ") for part in parts):
            log.warning(f"{name} is left out: it has no pairs from {source} to {target}.")
    return parts


def turned(part: Part) -> Part:
    def read(skipped: Counter[str]) -> Iterator[Sides]:
        return ((targets, sources) for sources, targets in part.read(skipped))

    return Part(part.name, part.target, part.source, read, within=part.within, is_turned=not part.is_turned)


def both_ways(parts: Sequence[Part]) -> list[Part]:
    known = {(part.source, part.target) for part in parts}
    return [*parts, *(turned(part) for part in parts if (part.target, part.source) not in known)]
