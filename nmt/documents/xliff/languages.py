"""Which units of an XLIFF file are for the model's target language."""

from nmt.documents.document import Document
from nmt.documents.parsing.xliff import segment_pairs, unit_languages
from nmt.documents.parsing.xml_stream import XML_LANG, Element, children
from nmt.documents.xliff.tree import enclosing_files, is_version_2, root_of
from nmt.text.languages import base_language, is_written_alike


def units_for_target(document: Document, units: list[Element]) -> list[Element]:
    """The units that name the model's target language or none. A file that has no such unit is refused.

    Where a file names no language, its targets may. One document may hold files for several languages.
    """
    own_languages = [_language_of_targets(unit) for unit in units]
    language_of_file: dict[Element, str] = {}
    for unit, own_language in zip(units, own_languages, strict=True):
        source, _ = unit_languages(unit)
        document.check_source(source)
        if language := declared_target(unit) or own_language:
            language_of_file.setdefault(language_holder(unit), language)

    chosen = []
    other_language = None
    for unit, own_language in zip(units, own_languages, strict=True):
        languages = filter(None, (language_of_file.get(language_holder(unit)), own_language))
        wrong = [each for each in languages if document.target and not is_written_alike(each, document.target)]
        if wrong:
            other_language = wrong[0]
            document.note("left for having another target language", unit.sourceline)
        else:
            chosen.append(unit)
    if not chosen:
        document.check_target(other_language)
    return chosen


def declared_target(unit: Element) -> str | None:
    """The target language of a unit's file, if it has one."""
    source, target = unit_languages(unit)
    return None if _repeats_source(target, source) else target


def language_holder(unit: Element) -> Element:
    """The element that names a unit's target language."""
    files = [] if is_version_2(unit) else enclosing_files(unit)
    return files[0] if files else root_of(unit)


def _language_of_targets(unit: Element) -> str | None:
    source, _ = unit_languages(unit)
    targets = [target for _, target, _ in segment_pairs(unit)] if is_version_2(unit) else children(unit, "target")
    languages = (target.get(XML_LANG) for target in targets if target is not None)
    return next((language for language in languages if not _repeats_source(language, source)), None)


def _repeats_source(target: str | None, source: str | None) -> bool:
    """Whether a target language says nothing. Some extractors write the source's language there, or its first part."""
    return not target or bool(source and target.lower() in (source.lower(), base_language(source)))
