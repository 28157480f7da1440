"""Two files whose lines translate each other."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator

from nmt.corpus.readers import sgml
from nmt.corpus.readers.names import role_in_name, side_in_name, sides_in_names
from nmt.corpus.readers.part import (
    Part,
    Sides,
    Wanted,
    choose_languages,
    in_batches,
    is_reversed,
    other_languages,
    settle,
    warn_of_regions,
)
from nmt.errors import NmtError
from nmt.text.inputs import InputFile
from nmt.text.languages import has_region


def pair_batches(
    sources: Iterable[list[str]], targets: Iterable[list[str]], source_name: str, target_name: str
) -> Iterator[Sides]:
    """Pair two streams of batches line for line. Blank lines after the end of the other side are ignored."""
    sources, targets = filter(None, sources), filter(None, targets)
    left: list[str] = []
    right: list[str] = []
    count = 0
    while True:
        left, right = left or next(sources, []), right or next(targets, [])
        size = min(len(left), len(right))
        if not size:
            break
        yield left[:size], right[:size]
        left, right, count = left[size:], right[size:], count + size
    extra, rest = (left, sources) if left else (right, targets)
    surplus, blank = 0, True
    while extra:
        surplus, blank = surplus + len(extra), blank and not "".join(extra).strip()
        extra = next(rest, [])
    if not blank:
        counts = (count + surplus, count) if left else (count, count + surplus)
        raise NmtError(
            f"{source_name} has {counts[0]:,} lines and {target_name} has {counts[1]:,}. "
            "Each line must translate the same line of the other file: look for a line that was split or removed."
        )


def group_sides(files: list[InputFile], mixed: Container[InputFile | None] = ()) -> list[list[InputFile]]:
    """Bring together the files that are named alike, and pair the others in the order given.

    The order inside an archive means nothing, so there only a lone two are paired, and not if it is `mixed` with
    files of pairs.
    """
    named = defaultdict(list)
    for file in files:
        stem, language = side_in_name(file.name)
        rest, role = role_in_name(stem)
        named[re.sub(r"[-._](src|ref)$", "", stem) if language else rest if role else file].append(file)
    groups = [group for group in named.values() if len(group) > 1]
    others = defaultdict(list)
    for group in named.values():
        if len(group) == 1:
            others[group[0].archive].append(group[0])
    for archive, lone in others.items():
        size = 1 if archive and (len(lone) > 2 or archive in mixed) else 2
        groups += [lone[start : start + size] for start in range(0, len(lone), size)]
    return groups


def read_aligned(files: list[InputFile], wanted: Wanted) -> Part:
    if len(files) > 2:
        languages = [side_in_name(file.name)[1] or "" for file in files]
        files = [files[place] for place in choose_languages(f"{side_in_name(files[0].name)[0]}.*", languages, wanted)]
    first, second = files
    segmented = sgml.is_sgml(first.sample()), sgml.is_sgml(second.sample())
    if any(segmented) and not all(segmented):
        raise NmtError(f"Only one of {first.name} and {second.name} is SGML.", "Give both sides in one format.")
    if all(segmented) and sgml.is_reference(first) and not sgml.is_reference(second):
        first, second = second, first
    tags = sides_in_names(first.name, second.name, wanted.given)
    if first.archive and not all(segmented):  # the user chose no order
        roles = role_in_name(first.name)[1], role_in_name(second.name)[1]
        if roles == ("target", "source"):
            first, second = second, first
            tags = sides_in_names(first.name, second.name, wanted.given)
        elif roles != ("source", "target") and not all(tags):
            first.warn(f"{first.name} is read as the source, being first. To choose, unpack both and name them.")
    if all(segmented):
        tags = sgml.language(first) or tags[0], sgml.language(second) or tags[1]
    turn = is_reversed(tags, wanted)
    if turn is None:
        raise other_languages(f"{first.name} with {second.name}", tags, wanted)
    source, target = (second, first) if turn else (first, second)
    for file, tag in zip((first, second), tags, strict=True):
        if tag and has_region(tag):  # a name such as train.pt says nothing against pt-BR
            warn_of_regions(file, [tag], wanted)

    def read(_: object) -> Iterator[Sides]:
        if all(segmented):
            return in_batches(sgml.pair_segments(source, target))
        return pair_batches(source.batches(), target.batches(), source.name, target.name)

    return Part(f"{source.name} + {target.name}", *settle(tags, wanted).names(), read)
