"""Merging XLIFF files. The new file decides the units and their order, and the old one has their translations."""

import copy
import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from itertools import takewhile

from lxml import etree

from nmt.documents.document import Document
from nmt.documents.keyed.entries import line_end_of
from nmt.documents.parsing.inline_codes import inline_text
from nmt.documents.parsing.xliff import segment_pairs
from nmt.documents.parsing.xml_stream import Element, child, children, descendants, local_name
from nmt.documents.xliff.languages import units_for_target
from nmt.documents.xliff.tree import (
    CONTENT_ELEMENTS,
    UNIT_PARTS,
    add_note,
    enclosing_files,
    insert_after,
    is_version_2,
    new_element,
    parse_units,
    root_of,
)
from nmt.errors import NmtError

_PROLOGUE = re.compile(r"\A\s*(?:<\?xml.*?\?>\s*)?", re.S)
_MARKERS = ("mrk", "sm", "em")  # These annotate a source, and are no codes of its original.
_DISPLAY_ATTRIBUTE_PREFIXES = ("equiv", "disp")  # Such attributes say what a code stands for.
_SOURCE_ATTRIBUTES = ("id", "resname", "name", "translate", "maxwidth", "maxbytes", "maxheight", "size-unit")

_UnitId = tuple[str | None, str | None]  # These are the name of a unit's file, and its id within that file.


def merge(new: Document, old: Document) -> str:
    """The text of the `new` file, with the translations and the notes of the `old` one.

    A unit is matched by its id and source, or else by its source. XLIFF has no way to mark one as obsolete, so a
    translated unit that the new file lacks stays as it is, at the end of its file. If another source has taken its id,
    its translation becomes a note of that unit.
    """
    new_units, old_units = parse_units(new), parse_units(old)
    if not old_units and re.search(r"<(\w+:)?xliff\b", old.text):
        return new.text
    if not old_units or local_name(old_units[0]) != local_name(new_units[0]):
        raise NmtError(f"{old.file.name} is not XLIFF of the same version.", "Name another place for the translation.")
    units_for_target(old, old_units)

    root = root_of(new_units[0])
    matches = _match_units(new_units, old_units)
    matched = set(matches.values())
    orphans = [unit for unit in old_units if unit not in matched and (_is_translated(unit) or _notes_of(unit))]
    _copy_outside_units(root_of(old_units[0]), root)
    unit_by_id: dict[_UnitId, Element] = {}
    last_unit_of_file: dict[str | None, Element] = {}
    for unit in new_units:
        file_name, unit_id = _file_name_of(unit), unit.get("id")
        merged = _merge_unit(matches[unit], unit) if unit in matches else unit
        unit_by_id[file_name, unit_id] = merged
        last_unit_of_file[file_name] = merged
    _add_orphans(root, orphans, unit_by_id, last_unit_of_file)
    return _to_xliff(root, old, root_of(old_units[0]))


def _to_xliff(root: Element, old: Document, old_root: Element) -> str:
    """A tree as text, with the old file's declaration and line ends. If it says the same, it is that file's text."""
    text = etree.tostring(root.getroottree(), encoding="unicode")
    if text == etree.tostring(old_root.getroottree(), encoding="unicode"):
        return old.text
    prologue = _PROLOGUE.findall(old.text)[0]
    trailing_space = old.text[len(old.text.rstrip()) :]
    return prologue + text.replace("\n", line_end_of(old.text)) + trailing_space


def _match_units(new_units: list[Element], old_units: list[Element]) -> dict[Element, Element]:
    """The old unit for each new unit that has one. Stricter keys are tried first, and no old unit is used twice."""
    source_keys = {unit: _source_key(unit) for unit in (*new_units, *old_units)}
    key_functions: list[Callable[[Element], Hashable]] = [
        lambda unit: (_file_name_of(unit), unit.get("id"), source_keys[unit]),
        lambda unit: (unit.get("id"), source_keys[unit]),
        lambda unit: source_keys[unit],
    ]
    matches: dict[Element, Element] = {}
    for key in key_functions:
        matched = set(matches.values())
        candidates: dict[Hashable, list[Element]] = defaultdict(list)
        for unit in reversed(old_units):
            if unit not in matched:
                candidates[key(unit)].append(unit)
        for unit in new_units:
            if unit not in matches and candidates.get(key(unit)):
                matches[unit] = candidates[key(unit)].pop()
    return matches


def _sources_of(unit: Element) -> list[Element]:
    parents = [part for part in unit if local_name(part) in UNIT_PARTS] if is_version_2(unit) else [unit]
    return [source for parent in parents for source in children(parent, "source")]


def _source_key(unit: Element) -> Hashable:
    """The words and the codes of a unit's source, however that is indented or cut into segments."""
    sources = _sources_of(unit)
    words = "".join(text for source in sources for text in source.itertext()).split()
    elements = (element for source in sources for element in source.iterdescendants())
    codes = [(local_name(code), code.get("id")) for code in elements if local_name(code) not in ("", *_MARKERS)]
    return " ".join(words), tuple(codes)


def _merge_unit(old: Element, new: Element) -> Element:
    """Put the old unit in the place of the new one, unless only the new one has a translation.

    Returns the unit that is in the tree afterwards, which has the notes and the comments of both.
    """
    if _is_translated(new) and not _is_translated(old):
        merged = new
        _copy_notes(old, merged)
    else:
        merged = copy.deepcopy(old)
        _update_source_details(merged, new)
        merged.tail = new.tail
        new.getparent().replace(new, merged)
        _copy_notes(new, merged)
    known_comments = {comment.text for comment in _comments_before(merged)}
    for comment in reversed(_comments_before(old)):
        if comment.text not in known_comments:
            merged.addprevious(copy.deepcopy(comment))
    return merged


def _update_source_details(unit: Element, new: Element) -> None:
    """Take from the new unit its name and limits, where it is used, and what each of its codes stands for."""
    unit.attrib.update({name: new.get(name) for name in _SOURCE_ATTRIBUTES if name in new.attrib})
    for group, new_group in zip(children(unit, "context-group"), children(new, "context-group"), strict=False):
        if group.get("purpose") == new_group.get("purpose") == "location":
            group[:] = map(copy.deepcopy, new_group)
    new_codes = {(code.tag, code.get("id")): code for source in _sources_of(new) for code in source.iterdescendants()}
    new_data = {(data.tag, data.get("id")): data for data in descendants(new, "data")}
    for element in unit.iterdescendants():
        key = element.tag, element.get("id")
        if key in new_data:
            element.text = new_data[key].text
        elif element.get("id") and key in new_codes:
            for name, value in new_codes[key].items():
                if name.startswith(_DISPLAY_ATTRIBUTE_PREFIXES):
                    element.set(name, value)


def _comments_before(unit: Element) -> list[Element]:
    """The XML comments right before a unit, the nearest first."""
    return list(takewhile(lambda sibling: sibling.tag is etree.Comment, unit.itersiblings(preceding=True)))


def _is_translated(unit: Element) -> bool:
    """Whether a unit has a translation. Some tools export each source as its target, so a copy needs a state."""
    for source, target, _ in segment_pairs(unit):
        if target is not None and (len(target) or inline_text(target).strip()):
            has_state = "state" in target.attrib or "state" in target.getparent().attrib
            if has_state or inline_text(target) != inline_text(source):
                return True
    return False


def _file_name_of(unit: Element) -> str | None:
    files = enclosing_files(unit)
    return _file_name(files[0]) if files else None


def _file_name(file: Element) -> str | None:
    """What tells a `file` from the others, which is `id` in version 2 and `original` in version 1.2."""
    return file.get("id") or file.get("original")


def _add_orphans(
    root: Element,
    orphans: list[Element],
    unit_by_id: dict[_UnitId, Element],
    last_unit_of_file: dict[str | None, Element],
) -> None:
    """Preserve the old units that people have worked on, and that match no new unit."""
    for orphan in orphans:
        file_name, unit_id = _file_name_of(orphan), orphan.get("id")
        if unit_id and (file_name, unit_id) in unit_by_id:
            _note_earlier_translation(unit_by_id[file_name, unit_id], orphan)
        elif file_name in last_unit_of_file:
            last_unit_of_file[file_name] = insert_after(last_unit_of_file[file_name], copy.deepcopy(orphan))
        else:
            last_unit_of_file[file_name] = _add_with_its_file(root, orphan)


def _add_with_its_file(root: Element, unit: Element) -> Element:
    """Add a unit whose whole file is gone, in a copy of that file which holds no other. Returns the added unit."""
    file = copy.deepcopy(enclosing_files(unit)[0])
    body = file if is_version_2(unit) else child(file, "body")
    body[:] = [*(part for part in body if local_name(part) not in CONTENT_ELEMENTS), copy.deepcopy(unit)]
    insert_after(root[-1], file)
    return body[-1]


def _notes_of(element: Element) -> list[Element]:
    return [note for parent in (element, *children(element, "notes")) for note in children(parent, "note")]


def _copy_notes(origin: Element, destination: Element) -> None:
    """Copy the notes that `destination` does not have yet."""
    known_notes = {note.text for note in _notes_of(destination)}
    for note in _notes_of(origin):
        if note.text not in known_notes:
            add_note(destination, copy.deepcopy(note))


def _note_earlier_translation(unit: Element, old_unit: Element) -> None:
    _copy_notes(old_unit, unit)
    for source, target, _ in segment_pairs(old_unit):
        if translation := inline_text(target).strip():
            note = new_element("note", like=unit)
            note.text = f"Earlier, “{inline_text(source).strip()}” was translated as “{translation}”."
            add_note(unit, note)


def _copy_outside_units(old_root: Element, new_root: Element) -> None:
    """Copy what lies outside the units: the target language, and comments on files, on groups and in `doc-info`."""
    doc_info = child(old_root, "doc-info")
    if doc_info is not None:
        new_root[:] = [copy.deepcopy(doc_info), *(part for part in new_root if local_name(part) != "doc-info")]
    if "trgLang" in old_root.attrib:
        new_root.set("trgLang", old_root.get("trgLang"))
    new_files = {_file_name(file): file for file in children(new_root, "file")}
    for old_file in children(old_root, "file"):
        if _file_name(old_file) in new_files:
            _copy_file_details(old_file, new_files[_file_name(old_file)])


def _copy_file_details(old_file: Element, new_file: Element) -> None:
    if "target-language" in old_file.attrib:
        new_file.set("target-language", old_file.get("target-language"))
    _copy_notes(old_file, new_file)

    old_header, new_header = child(old_file, "header"), child(new_file, "header")
    if old_header is not None:
        if new_header is None:
            new_file.insert(0, copy.deepcopy(old_header))
        else:
            _copy_notes(old_header, new_header)

    new_groups = {(group.get("id"), group.get("resname")): group for group in descendants(new_file, "group")}
    for old_group in descendants(old_file, "group"):
        new_group = new_groups.get((old_group.get("id"), old_group.get("resname")))
        if new_group is not None:
            _copy_notes(old_group, new_group)
