"""What a reader is, and how what it yields is turned to run from source to target."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from nmt.corpus.readers.names import pair_in_name
from nmt.documents.parsing.states import DOUBTFUL
from nmt.errors import Argument, Message, NmtError
from nmt.text.inputs import InputFile
from nmt.text.languages import base_language, fits, full_tag, has_region
from nmt.text.lines import LONGEST_LINE, too_long

Sides = tuple[list[str], list[str]]  # some sources, and their targets
Tags = tuple[str | None, str | None]
# Two languages as the file names them, if it does; the text in each; and the file's reason to distrust the pair, or "".
Unit = tuple[Tags, str, str, str]

_PAIRS_SURVEYED = 200
_KEY = re.compile(r"[A-Za-z][\w-]*(?:[._:/][\w-]+)+|[a-z]+(?:[A-Z][a-z]+)+", re.A)  # menu.file.open, ERR_FULL, saveAs


class OtherLanguagesError(NmtError):
    pass


@dataclass(frozen=True)
class Wanted:
    """The direction to read in, as far as it is known. `given` is the share of it that the user stated."""

    source: str | None
    target: str | None
    columns: str | None = None
    given: Tags = (None, None)
    unconfirmed: bool = False  # whether to take fuzzy and unconfirmed translations
    catalogued: frozenset[str] = frozenset()  # the languages that a locale tree has catalogues for
    lookup: bool = False  # for a glossary or a memory, whose user has no options to be advised of

    def names(self) -> Tags:
        """Base languages, unless only their regions tell source from target."""
        name = full_tag if _same_language(self.source, self.target) else base_language
        return self.source and name(self.source), self.target and name(self.target)

    def regions(self) -> list[str]:
        """The user's tags that name a region or a script."""
        return [tag for tag in self.given if tag and has_region(tag)]


Reader = Callable[[InputFile, Wanted, Counter[str]], Iterator[Unit]]  # counts what it skips, by reason


@dataclass
class Part:
    """The pairs of one file, or of two aligned files."""

    name: str
    source: str | None
    target: str | None
    read: Callable[[Counter[str]], Iterator[Sides]]
    skipped: Counter[str] = field(default_factory=Counter)
    within: str = ""  # what the user named: the file, or the archive or folder that holds it
    is_turned: bool = False  # a copy of another part, for the opposite direction, which earns no warnings of its own

    def batches(self) -> Iterator[Sides]:
        """Read from the start, and count `skipped` afresh."""
        self.skipped.clear()
        return self.read(self.skipped)


def part_from_units(file: InputFile, reader: Reader, wanted: Wanted) -> Part:
    """Read as far as it takes to learn the languages."""
    in_name = pair_in_name(file.name, wanted.given)
    complete = functools.cache(lambda tags: _complete(tags, in_name))
    found: dict[Tags, bool | None] = {}
    for tags, first, second, _ in reader(file, wanted, Counter()):
        tags = complete(tags)
        if found.setdefault(tags, is_reversed(tags, wanted)) is not None and first.strip() and second.strip():
            found = {tags: found[tags]}
            break
    fitting = [tags for tags, turn in found.items() if turn is not None]
    if found and not fitting:
        raise other_languages(file.name, [tag for tags in found for tag in tags], wanted)
    settled = settle(fitting[0], wanted) if fitting else wanted
    held = _survey(file, reader, wanted)
    warn_of_regions(file, held, wanted)

    @functools.cache
    def turned(tags: Tags) -> bool | None:
        return None if _other_region(tags, held, wanted) else is_reversed(complete(tags), settled)

    def pairs(skipped: Counter[str]) -> Iterator[tuple[str, str]]:
        taken = keys = 0
        for tags, first, second, reason in reader(file, wanted, skipped):
            turn = turned(tags)
            if max(len(first), len(second)) > LONGEST_LINE:
                raise too_long(f"A text in {file.name}")
            if turn is None:
                skipped["other languages"] += 1
            elif not (first.strip() and second.strip()):
                skipped["untranslated" if first.strip() or second.strip() else "empty"] += 1
            elif reason and not (wanted.unconfirmed and reason in DOUBTFUL):
                skipped[reason] += 1
            else:
                taken += 1
                keys += taken <= _PAIRS_SURVEYED and bool(_KEY.fullmatch(first)) and not _KEY.fullmatch(second)
                yield (second, first) if turn else (first, second)
        if keys > max(1, min(taken, _PAIRS_SURVEYED) / 2):
            file.warn(
                f"{file.name}: most originals look like keys, such as menu.file.open, and not like text. "
                "Export it with the source language's text in their place, or leave it out."
            )
        if not taken and any(skipped[reason] for reason in DOUBTFUL) and not wanted.lookup:
            file.warn(
                Message(
                    f"{file.name} has only fuzzy or unconfirmed translations. ",
                    Argument("unconfirmed", True),
                    " takes them.",
                )
            )

    return Part(file.name, *settled.names(), lambda skipped: in_batches(pairs(skipped)))


def in_batches(pairs: Iterable[tuple[str, str]]) -> Iterator[Sides]:
    sources, targets, size = [], [], 0
    for source, target in pairs:
        sources.append(source)
        targets.append(target)
        size += len(source) + len(target) + 50
        if size > 1_000_000:
            yield sources, targets
            sources, targets, size = [], [], 0
    if sources:
        yield sources, targets


def is_reversed(tags: Tags, wanted: Wanted) -> bool | None:
    """Whether text in these two languages must be turned round, or None if they are not the wanted ones."""
    name = full_tag if _same_language(*tags) and _same_language(wanted.source, wanted.target) else base_language

    def agreement(order: Iterable[str | None]) -> int:
        both = zip(order, (wanted.source, wanted.target), strict=True)
        agreed = [name(tag) == name(want) for tag, want in both if tag and want]
        return len(agreed) if all(agreed) else -1

    forward, backward = agreement(tags), agreement(reversed(tags))
    return None if max(forward, backward) < 0 else backward > forward


def settle(tags: Tags, wanted: Wanted) -> Wanted:
    source, target = reversed(tags) if is_reversed(tags, wanted) else tags
    return Wanted(wanted.source or source, wanted.target or target)


def choose_languages(name: str, tags: Sequence[str], wanted: Wanted, original: str | None = None) -> tuple[int, int]:
    """Pick source and target among a file's languages. `original` is the one that the file calls its source."""

    def find(want: str | None, taken: int | None) -> int | None:
        places = [place for place in range(len(tags)) if place != taken]
        same = [place for place in places if base_language(tags[place]) == base_language(want or "")]
        closeness = {
            place: (full_tag(tags[place]) == full_tag(want or ""), fits(tags[place], want or "")) for place in same
        }
        return max(same, key=closeness.__getitem__, default=None)

    def the_other(taken: int) -> int:
        rest = [place for place in range(len(tags)) if not _same_language(tags[place], tags[taken])]
        choices = {base_language(tags[place]) for place in rest}
        if not rest:  # regions of one language
            rest = [place for place in range(len(tags)) if place != taken]
            choices = {full_tag(tags[place]) for place in rest}
        if len(choices) != 1:
            raise NmtError(f"{name} holds {_listed(tags)}.", Message("Choose two languages with ", _options(), "."))
        return rest[0]

    _stand_ins(name, tags, wanted)  # refuses to guess among several regions
    source = find(wanted.source, None)
    target = find(wanted.target, source)
    if (wanted.source and source is None) or (wanted.target and target is None):
        raise other_languages(name, tags, wanted)
    if source is None:
        source = find(original, target)
        if target is not None and (source is None or _same_language(tags[source], tags[target])):
            source = the_other(target)
    source = source or 0
    return source, the_other(source) if target is None else target


def other_languages(name: str, tags: Iterable[str | None], wanted: Wanted) -> OtherLanguagesError:
    direction = " ".join(f"{word} {tag}" for word, tag in (("from", wanted.source), ("to", wanted.target)) if tag)
    return OtherLanguagesError(
        f"{name} holds {_listed(tags)}, by its content or its name, but pairs {direction} are wanted.",
        Message("Check ", _options(), ", rename it, or leave it out."),
    )


def warn_of_regions(file: InputFile, tags: Sequence[str], wanted: Wanted) -> None:
    for region, instead in _stand_ins(file.name, tags, wanted).items():
        file.warn(
            f"{file.name} has no {region}, so its {_listed([instead])} is read instead. If that is wrong, leave it out."
        )


def _stand_ins(name: str, tags: Sequence[str], wanted: Wanted) -> dict[str, str]:
    """For each region that the user chose and the file lacks, its one form of that language. Several are refused."""
    found = {}
    for option, region in zip((Argument("source"), Argument("target")), wanted.given, strict=True):
        if region and has_region(region) and not any(fits(tag, region) for tag in tags):
            free = (tag for tag in tags if not any(fits(tag, other) for other in wanted.regions()))
            forms = list(dict.fromkeys(full_tag(tag) for tag in free if _same_language(tag, region)))
            if len(forms) > 1:
                raise NmtError(
                    f"{name} has no {region}, but {_listed(forms)}.", Message("Choose one of them with ", option, ".")
                )
            if forms:
                found[region] = forms[0]
    return found


def _survey(file: InputFile, reader: Reader, wanted: Wanted) -> list[str]:
    """The languages that the content names, in as many units as it takes to meet the user's regions."""
    seen: dict[Tags, None] = {}
    missing = wanted.regions()
    for tags, *_ in reader(file, wanted, Counter()) if missing else ():
        if tags not in seen:
            seen[tags] = None
            missing = [region for region in missing if not any(tag and fits(tag, region) for tag in tags)]
            if not missing or not any(tags):
                break
    return [tag for tags in seen for tag in tags if tag]


def _other_region(tags: Tags, held: Sequence[str], wanted: Wanted) -> bool:
    """Whether a unit is in another region than the user's, in a file that holds the user's too."""
    for region in wanted.regions():
        own = [tag for tag in tags if tag and _same_language(tag, region)]
        if (
            own
            and all(has_region(tag) and not fits(tag, region) for tag in own)
            and any(fits(tag, region) for tag in held)
        ):
            return True
    return False


def _options() -> Message:
    return Message(Argument("source"), " and ", Argument("target"))


def _listed(tags: Iterable[str | None]) -> str:
    return ", ".join(list(dict.fromkeys(full_tag(tag)[:20] for tag in tags if tag))[:30]) or "no language"


def _same_language(first: str | None, second: str | None) -> bool:
    return bool(first and second and base_language(first) == base_language(second))


def _complete(tags: Tags, in_name: tuple[str, str] | None) -> Tags:
    """Let the name supply what the content does not say."""
    if not in_name or all(tags):
        return tags
    turn = is_reversed(in_name, Wanted(*tags))
    return tags if turn is None else settle(in_name, Wanted(*tags)).names()
