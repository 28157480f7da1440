"""Merging XLIFF files. The new file decides the units and their order, and the old one has their translations."""

import copy
import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable

from lxml import etree

from nmt.errors import NmtError
from nmt.formats.codes import inline_text
from nmt.formats.documents.segments import Document
from nmt.formats.documents.xliff import units_of, written
from nmt.formats.markup import Element, child, children, descendants, name_of
from nmt.formats.xliff import languages_of, segments

_PARTS = ("segment", "ignorable")
_ABOUT_THE_SOURCE = ("id", "resname", "name", "translate", "maxwidth", "maxbytes", "maxheight", "size-unit")


def merge(new: Document, old: Document) -> str:
    """A unit is matched by its id and source, or else by its source. XLIFF has no way to mark one as obsolete.

    A translated unit that the new file lacks therefore stays as it is, at the end of its file. If another source has
    taken its id, its translation becomes a note of that unit.
    """
    units, earlier = units_of(new), units_of(old)
    if not earlier and re.search(r"<(\w+:)?xliff\b", old.text):
        return new.text
    if not earlier or name_of(earlier[0]) != name_of(units[0]):
        raise NmtError(f"{old.file.name} is not XLIFF of the same version. Name another place for the translation.")
    for source, target in set(map(languages_of, earlier)):
        old.check_target(target if target != source else None)

    tree, old_tree = units[0].getroottree(), earlier[0].getroottree()
    matches = _match(units, earlier)
    taken = set(matches.values())
    left = [unit for unit in earlier if unit not in taken and (_is_translated(unit) or _notes(unit))]
    places = {unit: (_file_of(unit).get("original"), unit.get("id")) for unit in (*units, *left)}
    by_place, last_of_file = {}, {}
    for unit in units:
        kept = _updated(matches[unit], unit) if unit in matches else unit
        by_place[places[unit]] = last_of_file[places[unit][0]] = last = kept
    for unit in left:
        place = places[unit]
        if unit.get("id") and place in by_place:
            _note_earlier_translation(by_place[place], unit)
        else:
            last_of_file[place[0]] = _add_after(last_of_file.get(place[0], last), copy.deepcopy(unit))
    _keep_what_lies_around(old_tree.getroot(), tree.getroot())
    return written(tree, old)


def _match(units: list[Element], earlier: list[Element]) -> dict[Element, Element]:
    sources = {unit: _source_of(unit) for unit in (*units, *earlier)}
    keys: list[Callable[[Element], Hashable]] = [
        lambda unit: (_file_of(unit).get("original"), unit.get("id"), sources[unit]),
        lambda unit: (unit.get("id"), sources[unit]),
        lambda unit: sources[unit],
    ]
    matches: dict[Element, Element] = {}
    for key in keys:
        taken, unused = set(matches.values()), defaultdict[Hashable, deque[Element]](deque)
        for unit in earlier:
            if unit not in taken:
                unused[key(unit)].append(unit)
        for unit in units:
            if unit not in matches and unused[key(unit)]:
                matches[unit] = unused[key(unit)].popleft()
    return matches


def _source_of(unit: Element) -> Hashable:
    """The text and the codes, however the source is indented or cut into segments."""
    holders = [unit] if name_of(unit) == "trans-unit" else [part for part in unit if name_of(part) in _PARTS]
    sources = [source for holder in holders for source in children(holder, "source")]
    inner = (code for source in sources for code in source.iterdescendants())
    codes = tuple((name_of(code), code.get("id")) for code in inner if name_of(code) not in ("", "mrk", "sm", "em"))
    return tuple("".join(text for source in sources for text in source.itertext()).split()), codes


def _updated(old: Element, new: Element) -> Element:
    """Put the old unit in the place of the new one, unless only the new one has a confirmed translation."""
    if not _is_translated(old) or (_is_confirmed(new) and not _is_confirmed(old)):
        kept, other = new, old
    else:
        kept, other = copy.deepcopy(old), new
        kept.attrib.update({key: new.get(key) for key in _ABOUT_THE_SOURCE if key in new.attrib})
        _update_locations(kept, new)
        kept.tail = new.tail
        new.getparent().replace(new, kept)
    known = {note.text for note in _notes(kept)}
    for note in _notes(other):
        if note.text not in known:
            _add_note(kept, copy.deepcopy(note))
    return kept


def _update_locations(unit: Element, new: Element) -> None:
    for group, new_group in zip(children(unit, "context-group"), children(new, "context-group"), strict=False):
        if group.get("purpose") == new_group.get("purpose") == "location":
            group[:] = map(copy.deepcopy, new_group)


def _is_translated(unit: Element) -> bool:
    targets = (target for _, target, _ in segments(unit) if target is not None)
    return any(len(target) or inline_text(target).strip() for target in targets)


def _is_confirmed(unit: Element) -> bool:
    return all(inline_text(target).strip() and not doubt for _, target, doubt in segments(unit))


def _file_of(unit: Element) -> Element:
    return next((each for each in unit.iterancestors() if name_of(each) == "file"), unit.getparent())


def _notes(holder: Element) -> list[Element]:
    return [note for parent in (holder, *children(holder, "notes")) for note in children(parent, "note")]


def _note_earlier_translation(unit: Element, earlier: Element) -> None:
    for note in _notes(earlier):
        if note.text not in {known.text for known in _notes(unit)}:
            _add_note(unit, copy.deepcopy(note))
    for source, target, _ in segments(earlier):
        if inline_text(target).strip():
            note = _element(unit, "note")
            note.text = f"Earlier, “{inline_text(source).strip()}” was translated as “{inline_text(target).strip()}”."
            _add_note(unit, note)


def _add_note(unit: Element, note: Element) -> None:
    """Version 1.2 has a unit's notes at its end. Version 2 has them together, before its data and its segments."""
    if name_of(unit) == "trans-unit":
        _add_after(unit[-1], note)
        return
    if (notes := child(unit, "notes")) is None:
        first = next(part for part in unit if name_of(part) in ("originalData", *_PARTS))
        first.addprevious(notes := _element(unit, "notes"))
        notes.tail = unit.text
    note.tail = None
    notes.append(note)


def _element(like: Element, name: str) -> Element:
    return like.makeelement(etree.QName(etree.QName(like).namespace, name), nsmap=like.nsmap)


def _add_after(previous: Element, new: Element) -> Element:
    """Add an element with the indentation of the one before it."""
    earlier = previous.getprevious()
    new.tail, previous.tail = previous.tail, previous.getparent().text if earlier is None else earlier.tail
    previous.addnext(new)
    return new


def _keep_what_lies_around(old: Element, new: Element) -> None:
    """People comment outside the units too: in a file's notes, and in Trados's `doc-info`."""
    if (comments := child(old, "doc-info")) is not None:
        new[:] = [copy.deepcopy(comments), *(part for part in new if name_of(part) != "doc-info")]
    files = {file.get("original"): file for file in children(new, "file")}
    for file in children(old, "file"):
        if (counterpart := files.get(file.get("original"))) is None:
            continue
        for holder in (*children(file, "header"), *children(file, "notes")):
            if (place := child(counterpart, name_of(holder))) is None:
                skeletons = len(children(counterpart, "skeleton"))
                counterpart.insert(skeletons, copy.deepcopy(holder))
            else:
                known = {note.text for note in descendants(place, "note")}
                place.extend(copy.deepcopy(note) for note in children(holder, "note") if note.text not in known)
