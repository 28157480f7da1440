"""Matching the languages that a file holds with the direction that was requested."""

from collections.abc import Iterable, Sequence

from nmt.corpus.readers.request import LanguageTags, ReadRequest
from nmt.errors import Argument, Message, NmtError
from nmt.text.inputs import InputFile
from nmt.text.languages import base_language, fits, full_tag, has_region, language_with_script

SOURCE_AND_TARGET = Message(Argument("source"), " and ", Argument("target"))

_MAX_LISTED_TAGS = 30
_MAX_LISTED_TAG_LENGTH = 20


class OtherLanguagesError(NmtError):
    """A file holds other languages than the requested ones."""


def other_languages_error(name: str, tags: Iterable[str | None], direction: LanguageTags) -> OtherLanguagesError:
    """The error for a file that holds the languages `tags`, where `direction` was requested."""
    source, target = direction
    requested = " ".join(f"{word} {tag}" for word, tag in (("from", source), ("to", target)) if tag)
    return OtherLanguagesError(
        f"{name} holds {_listing(tags)}, by its content or its name, but pairs {requested} are wanted.",
        Message("Check ", SOURCE_AND_TARGET, ", rename it, or leave it out."),
    )


def language_names(direction: LanguageTags) -> LanguageTags:
    """The codes to call two languages by. A region is dropped, unless it alone distinguishes source from target."""
    source, target = direction
    spell = full_tag if _same_language(source, target) else language_with_script
    source_name = spell(source) if source else source
    target_name = spell(target) if target else target
    return source_name, target_name


def needs_swap(languages: LanguageTags, direction: LanguageTags) -> bool | None:
    """Whether texts in these two languages must be swapped to run in `direction`. None means neither order fits."""
    only_regions_differ = _same_language(*languages) and _same_language(*direction)
    spell = full_tag if only_regions_differ else base_language

    def count_matches(order: Iterable[str | None]) -> int:
        """The number of sides whose languages are known and agree, or -1 if a side disagrees."""
        sides = zip(order, direction, strict=True)
        matches = [spell(tag) == spell(requested) for tag, requested in sides if tag and requested]
        return len(matches) if all(matches) else -1

    forward = count_matches(languages)
    backward = count_matches(reversed(languages))
    if forward < 0 and backward < 0:
        return None
    return backward > forward


def resolve_direction(languages: LanguageTags, direction: LanguageTags) -> LanguageTags:
    """Fill in the sides that `direction` leaves open from the two languages of a file."""
    file_source, file_target = reversed(languages) if needs_swap(languages, direction) else languages
    source, target = direction
    return source or file_source, target or file_target


def choose_languages(
    name: str, tags: Sequence[str], request: ReadRequest, original: str | None = None
) -> tuple[int, int]:
    """The indexes of the source and the target among `tags`, the languages of a file that may hold many.

    `original` is the language that the file itself calls its source.
    """
    _substitute_regions(name, tags, request)  # This raises an error rather than guess among several regions.
    requested_source, requested_target = request.direction
    source = _closest_tag(tags, requested_source, excluded=None)
    target = _closest_tag(tags, requested_target, excluded=source)
    if (requested_source and source is None) or (requested_target and target is None):
        raise other_languages_error(name, tags, request.direction)

    if source is None:
        source = _closest_tag(tags, original, excluded=target)
        if target is not None and (source is None or _same_language(tags[source], tags[target])):
            source = _only_other_language(name, tags, target)
    if source is None:
        source = 0
    if target is None:
        target = _only_other_language(name, tags, source)
    return source, target


def _closest_tag(tags: Sequence[str], language: str | None, excluded: int | None) -> int | None:
    """The index of the tag that best matches a language, or None if no tag names that language in any region."""
    language = language or ""

    def closeness(index: int) -> tuple[bool, bool]:
        return full_tag(tags[index]) == full_tag(language), fits(tags[index], language)

    candidates = [
        index for index, tag in enumerate(tags) if index != excluded and base_language(tag) == base_language(language)
    ]
    return max(candidates, key=closeness, default=None)


def _only_other_language(name: str, tags: Sequence[str], chosen: int) -> int:
    """The index of the language besides `tags[chosen]`. If there are several, the user has to choose."""
    others = [index for index, tag in enumerate(tags) if not _same_language(tag, tags[chosen])]
    choices = {base_language(tags[index]) for index in others}
    if not others:  # The file holds only regions of one language.
        others = [index for index in range(len(tags)) if index != chosen]
        choices = {full_tag(tags[index]) for index in others}
    if len(choices) != 1:
        raise NmtError(f"{name} holds {_listing(tags)}.", Message("Choose two languages with ", SOURCE_AND_TARGET, "."))
    return others[0]


def warn_of_missing_regions(file: InputFile, tags: Sequence[str], request: ReadRequest) -> None:
    """Warn if the file lacks a region that the user named, so that another form of the language is read instead."""
    for region, substitute in _substitute_regions(file.name, tags, request).items():
        file.warn(
            f"{file.name} has no {region}, so its {_listing([substitute])} is read instead. "
            "If that is wrong, leave it out."
        )


def _substitute_regions(name: str, tags: Sequence[str], request: ReadRequest) -> dict[str, str]:
    """For each region that the user named and the file lacks, the file's only form of that language.

    A file with several such forms is refused.
    """
    substitutes = {}
    for side, region in zip(("source", "target"), request.stated_direction, strict=True):
        if not region or not has_region(region) or any(fits(tag, region) for tag in tags):
            continue
        unclaimed = (tag for tag in tags if not any(fits(tag, stated) for stated in request.stated_regions()))
        forms = list(dict.fromkeys(full_tag(tag) for tag in unclaimed if _same_language(tag, region)))
        if len(forms) > 1:
            advice = Message("Choose one of them with ", Argument(side), ".")
            raise NmtError(f"{name} has no {region}, but {_listing(forms)}.", advice)
        if forms:
            substitutes[region] = forms[0]
    return substitutes


def is_other_region(languages: LanguageTags, file_tags: Sequence[str], request: ReadRequest) -> bool:
    """Whether a pair is in another region than the user named, in a file that holds the named region too."""
    for region in request.stated_regions():
        forms = [tag for tag in languages if tag and _same_language(tag, region)]
        is_elsewhere = bool(forms) and all(has_region(tag) and not fits(tag, region) for tag in forms)
        if is_elsewhere and any(fits(tag, region) for tag in file_tags):
            return True
    return False


def _same_language(first: str | None, second: str | None) -> bool:
    """Whether both tags are known and name one language, whatever their regions."""
    return bool(first and second and base_language(first) == base_language(second))


def _listing(tags: Iterable[str | None]) -> str:
    """The distinct tags for a message. They come from the file, so both their length and their number are limited."""
    distinct = list(dict.fromkeys(full_tag(tag)[:_MAX_LISTED_TAG_LENGTH] for tag in tags if tag))
    return ", ".join(distinct[:_MAX_LISTED_TAGS]) or "no language"
