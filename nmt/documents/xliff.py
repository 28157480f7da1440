"""XLIFF 1.2 and 2. Empty targets are filled, and marked for review in the way of the tool that wrote the file."""

import copy
import re

from lxml import etree

from nmt.documents.document import Document
from nmt.documents.parsing.inline_codes import inline_text
from nmt.documents.parsing.xliff import UNIT_NAMES, sentence_marks, unit_languages, why_not_a_pair
from nmt.documents.parsing.xml_stream import (
    MAX_PROLOGUE_BYTES,
    XML_LANG,
    Element,
    any_attribute,
    child,
    children,
    descendants,
    inherited_attribute,
    local_name,
    parse_elements,
)
from nmt.documents.xliff_inlines import clear_content, read_inlines, write_inlines
from nmt.errors import NmtError
from nmt.text.languages import base_language

_LOCKED_VALUES = ("true", "yes", "1", "locked")
_PROLOGUE = re.compile(r"\A\s*(?:<\?xml.*?\?>\s*)?", re.S)
_LINE_END_SAMPLE = 10_000  # A file's kind of line end is judged by this many characters.

_MAX_OUTER_COMMENTS = 1000  # lxml takes quadratic time to write the comments and instructions around the root.
_MAX_ATTRIBUTES = 200  # lxml takes quadratic time to list an element's attributes.
# Names, and the values of these attributes, are read again for every unit or sentence that they apply to.
_SETTINGS = ("translate", "srcLang", "trgLang", "source-language", "target-language", "status")
_MAX_NAME_LENGTH = 200


def rewrite(document: Document) -> str:
    """The file with the targets of its untranslated units filled in. Locked and approved units are left alone."""
    units = parse_units(document)
    if not units:
        raise NmtError(f"{document.file.name} has no XLIFF units to translate.", "Export it as XLIFF 1.2 or 2.")
    for unit in units:
        _check_and_set_languages(document, unit)
        if why_not_a_pair(unit) or any_attribute(unit, "locked") in _LOCKED_VALUES or unit.get("approved") == "yes":
            continue
        translate_unit = _translate_version_2_unit if is_version_2(unit) else _translate_version_1_unit
        try:
            translate_unit(document, unit)
        except ValueError as error:  # lxml reads a name whose prefix is not declared, but refuses to write one.
            problem = f"{document.file.name}, line {unit.sourceline}: the unit is not valid XML ({error!s:.100})."
            raise NmtError(problem, "Declare the namespace of each prefix.") from error
    return to_xliff(root_of(units[0]), document)


def parse_units(document: Document) -> list[Element]:
    """The units of a document, still attached to the whole tree. XML of another kind has none."""
    data = document.text.lstrip().encode()
    blocks = data[:MAX_PROLOGUE_BYTES], data[MAX_PROLOGUE_BYTES:]  # An overlong prologue is then never parsed in full.
    units = list(parse_elements(document.file.name, blocks, UNIT_NAMES, "utf-8", keep_tree=True))
    if not units or local_name(root_of(units[0])) != "xliff":
        return []
    root = root_of(units[0])
    outer_comments = [*root.itersiblings(preceding=True), *root.itersiblings()]
    if len(outer_comments) > _MAX_OUTER_COMMENTS:
        problem = f"{document.file.name} has more than {_MAX_OUTER_COMMENTS:,} comments outside its <xliff>."
        raise NmtError(problem, "Remove them.")
    for element in root.iter(etree.Element):
        _check_element(document, element)
    return units


def to_xliff(root: Element, document: Document) -> str:
    """A tree as text, with the declaration and the line ends that the document has."""
    text = etree.tostring(root.getroottree(), encoding="unicode")
    if "\r\n" in document.text[:_LINE_END_SAMPLE]:
        text = text.replace("\n", "\r\n")
    prologue = _PROLOGUE.findall(document.text)[0]
    trailing_space = document.text[len(document.text.rstrip()) :]
    return prologue + text + trailing_space


def root_of(element: Element) -> Element:
    return element.getroottree().getroot()


def is_version_2(unit: Element) -> bool:
    """Whether a unit is a `unit` of version 2, and not a `trans-unit` of version 1.2."""
    return local_name(unit) == "unit"


def enclosing_files(unit: Element) -> list[Element]:
    """The `file` elements around a unit, the nearest first. A valid document has exactly one."""
    return [ancestor for ancestor in unit.iterancestors() if local_name(ancestor) == "file"]


def insert_after(previous: Element, new: Element) -> Element:
    """Insert an element with the indentation of the one before it, and return the new element."""
    sibling = previous.getprevious()
    indentation = previous.getparent().text if sibling is None else sibling.tail
    new.tail = previous.tail
    previous.tail = indentation
    previous.addnext(new)
    return new


def _check_element(document: Document, element: Element) -> None:
    """Refuse an element with too many attributes, or with an overlong name or setting."""
    if len(element.attrib) > _MAX_ATTRIBUTES:
        problem = f"{document.file.name}, line {element.sourceline}: a tag has over {_MAX_ATTRIBUTES} attributes."
        raise NmtError(problem, "Remove the unused ones.")
    attributes = {key.rpartition("}")[2]: value for key, value in element.items()}
    settings = (attributes.get(name, "") for name in _SETTINGS)
    longest = max(local_name(element), *attributes, *settings, key=len)
    if len(longest) > _MAX_NAME_LENGTH:
        raise NmtError(
            f"{document.file.name}, line {element.sourceline}: "
            f"{longest[:20]}… is longer than {_MAX_NAME_LENGTH} characters.",
            "Shorten it.",
        )


def _check_and_set_languages(document: Document, unit: Element) -> None:
    """Compare a unit's languages with the model's, and give the unit's file a target language if it has none."""
    source, target = unit_languages(unit)
    if source and document.source and base_language(source) != base_language(document.source):
        document.file.warn(
            f"{document.file.name} says that its source is {source[:20]}, and the model reads {document.source}. "
            "If the file is right, use another model."
        )
    if target and target != source:  # Some extractors write the source's language twice.
        document.check_target(target)
    elif document.target and is_version_2(unit):
        root_of(unit).set("trgLang", document.target)
    elif document.target:
        for file in enclosing_files(unit):
            file.set("target-language", document.target)


def _translate_version_2_unit(document: Document, unit: Element) -> None:
    for segment in children(unit, "segment"):
        source, target = child(segment, "source"), child(segment, "target")
        state = segment.get("state")
        if state != "final" and _needs_translation(source, target, is_marked_untranslated=state == "initial"):
            _fill_target(document, source, _prepare_target(document, target, after=source))
            segment.attrib.update({"state": "translated", "subState": "nmt:needs-review"})


def _translate_version_1_unit(document: Document, unit: Element) -> None:
    source, target = child(unit, "source"), child(unit, "target")
    state = "" if target is None else target.get("state", "")
    if state in ("final", "signed-off"):
        return
    is_untranslated = _needs_translation(source, target, is_marked_untranslated=state in ("new", "needs-translation"))
    segmented_source = child(unit, "seg-source")
    if sentence_marks(segmented_source):
        _translate_sentences(document, unit, segmented_source, is_untranslated)
    elif is_untranslated:
        target = _prepare_target(document, target, after=source if segmented_source is None else segmented_source)
        _fill_target(document, source, target)
        _mark_for_review(unit, target)


def _translate_sentences(document: Document, unit: Element, segmented_source: Element, is_untranslated: bool) -> None:
    """Translate a unit of version 1.2 whose `seg-source` marks its sentences."""
    sources = sentence_marks(segmented_source)
    trados_states = {state.get("id"): state for state in descendants(unit, "seg")}
    target = child(unit, "target")
    if is_untranslated and not sentence_marks(target):
        # The target gets the same marks as the source, with nothing in them.
        target = _prepare_target(document, target, after=segmented_source)
        target.text = segmented_source.text
        target[:] = map(copy.deepcopy, segmented_source)
        for mark in sentence_marks(target).values():
            clear_content(mark)

    pending = {
        mark_id: mark
        for mark_id, mark in sentence_marks(target).items()
        if mark_id in sources and _needs_translation(sources[mark_id], mark, is_marked_untranslated=is_untranslated)
    }
    for mark_id, mark in pending.items():
        trados_state = trados_states.get(mark_id)
        if trados_state is None or trados_state.get("locked") not in _LOCKED_VALUES:
            _fill_target(document, sources[mark_id], mark)
            _mark_for_review(unit, target, trados_state)


def _mark_for_review(unit: Element, target: Element, trados_state: Element = None) -> None:
    """Record in a unit of version 1.2 that a machine translated it. Trados has a state for each sentence."""
    if trados_state is None:
        target.attrib.update({"state": "needs-review-translation", "state-qualifier": "mt-suggestion"})
    else:
        trados_state.attrib.update({"conf": "Draft", "origin": "mt"})
    for attribute in unit.attrib:
        if attribute.endswith("}status") and unit.get(attribute) == "NotStarted":  # This is memoQ's state.
            unit.set(attribute, "PreTranslated")


def _needs_translation(source: Element, target: Element, *, is_marked_untranslated: bool) -> bool:
    """Whether there is a source, and the target is either empty or a copy that is marked as untranslated."""
    if source is None or not (len(source) or (source.text or "").strip()):
        return False
    target_text = inline_text(target).strip()
    if target_text:
        return is_marked_untranslated and target_text == inline_text(source).strip()
    # A source of nothing but codes is done once the target has codes too.
    target_has_codes = target is not None and len(target) > 0
    return not target_has_codes or bool(inline_text(source).strip())


def _prepare_target(document: Document, target: Element, *, after: Element) -> Element:
    """The target with its language up to date. If there is none, one is inserted `after` the source."""
    if target is None:
        target = etree.SubElement(after.getparent(), re.sub("(seg-)?source$", "target", after.tag))
        target.attrib.update({name: value for name, value in after.items() if name.endswith("}space")})
        insert_after(after, target)
    if document.target and XML_LANG in target.attrib:
        target.set(XML_LANG, inherited_attribute(target, "target-language") or document.target)
    return target


def _fill_target(document: Document, source: Element, target: Element) -> None:
    has_codes = len(source) > 0
    memory_match = None if has_codes else document.memory_match(source.text or "")
    write_inlines(target, memory_match or document.translate(read_inlines(source), source.sourceline or 1))
