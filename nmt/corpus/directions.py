"""Reading files in several directions, for one model that translates them all."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, product
from pathlib import Path

from nmt.corpus.readers import InputFile, Part, read_pairs
from nmt.corpus.readers.columns import ColumnsError
from nmt.corpus.readers.part import PairBatch
from nmt.errors import Argument, Message, NmtError
from nmt.text.inputs import open_inputs
from nmt.text.languages import base_language, full_tag, language_with_script

log = logging.getLogger(__name__)

# This is a file's name, and the two sides of its first batch in either order.
_FileOpening = tuple[str, frozenset[tuple[str, ...]]]


def parse_languages(languages: str | None) -> list[str]:
    """The different languages in a list such as `de,fr`, in order."""
    if not isinstance(languages, str | None):
        raise NmtError(
            f"The languages {languages!r} are not a string.",
            Message("Give several as in ", Argument("target", "de,fr"), "."),
        )
    tags = (tag.strip() for tag in re.split("[,;]", languages or ""))
    return list(dict.fromkeys(tag for tag in tags if tag))


def read_directions(
    paths: Sequence[Path | InputFile],
    source: str | None,
    target: str | None,
    *,
    columns: str | None,
    encoding: str | None,
    unconfirmed: bool,
) -> list[Part]:
    """The files' pairs from each source language to each other target language, as far as they have any."""
    sources, targets = parse_languages(source), parse_languages(target)
    if not (sources and targets):
        arguments = Message(Argument("source", "en"), " and ", Argument("target", "de,fr"))
        raise NmtError(Message("With several languages, give both ", arguments, "."))
    codes = _language_codes(sources + targets)
    files = [file for path in paths for file in open_inputs(path, encoding)]

    parts_by_direction: dict[tuple[str, str], list[Part]] = {}
    direction_by_opening: dict[_FileOpening, str] = {}
    for source_tag, target_tag in product(sources, targets):
        source_code, target_code = codes[source_tag], codes[target_tag]
        direction, opposite = (source_code, target_code), (target_code, source_code)
        if source_code == target_code or direction in parts_by_direction:
            continue
        if opposite in parts_by_direction:
            parts_by_direction[direction] = [reverse_part(part) for part in parts_by_direction[opposite]]
            continue
        try:
            parts = read_pairs(
                files,
                source=source_tag,
                target=target_tag,
                skip_other_languages=True,
                columns=columns,
                encoding=encoding,
                unconfirmed=unconfirmed,
            )
        except ColumnsError as error:
            advice = f"With several languages, give it a header that names them, such as {source_tag}, {target_tag}."
            raise NmtError(error.problem, advice) from error
        parts_by_direction[direction] = [replace(part, source=source_code, target=target_code) for part in parts]
        for part in parts:
            _check_unambiguous(part, direction, direction_by_opening)

    parts = list(chain.from_iterable(parts_by_direction.values()))
    for name in dict.fromkeys(file.outermost.name for file in files):
        if not any(name == part.input_name or name in part.name.split(" + ") for part in parts):
            log.warning(f"{name} is left out: it has no pairs from {source} to {target}.")
    return parts


def reverse_part(part: Part) -> Part:
    """A part with the same pairs in the opposite direction."""

    def read(skipped: Counter[str]) -> Iterator[PairBatch]:
        return ((targets, sources) for sources, targets in part.read(skipped))

    return Part(part.name, part.target, part.source, read, input_name=part.input_name, is_reversed=not part.is_reversed)


def add_reversed_parts(parts: Sequence[Part]) -> list[Part]:
    """The parts, followed by a reversed copy of each whose opposite direction is not among them."""
    directions = {(part.source, part.target) for part in parts}
    return [*parts, *(reverse_part(part) for part in parts if (part.target, part.source) not in directions)]


def _language_codes(tags: list[str]) -> dict[str, str]:
    """The code for each tag: its language without the region, unless another of the tags has the same language."""
    variants = Counter(base_language(tag) for tag in set(map(full_tag, tags)))
    return {tag: full_tag(tag) if variants[base_language(tag)] > 1 else language_with_script(tag) for tag in tags}


def _check_unambiguous(part: Part, languages: tuple[str, str], direction_by_opening: dict[_FileOpening, str]) -> None:
    """Note how the part begins, and refuse it if another direction got the same text from the same file.

    A file that names no languages would otherwise pass for any.
    """
    first_batch = frozenset(map(tuple, next(part.batches(), ())))
    if not first_batch:
        return
    direction = " to ".join(languages)
    earlier = direction_by_opening.setdefault((part.name, first_batch), direction)
    if earlier != direction:
        advice = f"Put both languages in its name, as in train.{'-'.join(languages)}.tsv, or in its header"
        raise NmtError(
            f"{part.name} does not say whether it is from {earlier} or from {direction}.",
            Message(advice, ", and give no ", Argument("columns"), "."),
        )
