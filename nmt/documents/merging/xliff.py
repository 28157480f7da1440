"""Merging XLIFF files. The new file decides the units and their order, and the old one has their translations."""

import copy
import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from itertools import takewhile

from lxml import etree

from nmt.documents.parsing.inline_codes import inline_text
from nmt.documents.parsing.xliff import languages_of, segments
from nmt.documents.parsing.xml_stream import Element, child, children, descendants, name_of
from nmt.documents.segments import Document
from nmt.documents.xliff import units_of, written
from nmt.errors import NmtError

_PARTS = ("segment", "ignorable")
_AFTER_NOTES = ("group", "trans-unit", "unit", "originalData", *_PARTS)
_SHOWN = ("equiv", "disp")  # The attributes that say what a code stands for begin so.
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
        raise NmtError(f"{old.file.name} is not XLIFF of the same version.", "Name another place for the translation.")
    for source, target in set(map(languages_of, earlier)):
        old.check_target(target if target != source else None)

    root, old_root = units[0].getroottree().getroot(), earlier[0].getroottree().getroot()
    matches = _match(units, earlier)
    taken = set(matches.values())
    left = [unit for unit in earlier if unit not in taken and (_is_translated(unit) or _notes(unit))]
    _keep_what_lies_around(old_root, root)
    by_id, last_of_file = {}, {}
    for unit in units:
        file, name = _file_of(unit), unit.get("id")
        by_id[file, name] = last_of_file[file] = _updated(matches[unit], unit) if unit in matches else unit
    for unit in left:
        file, name = _file_of(unit), unit.get("id")
        if name and (file, name) in by_id:
            _note_earlier_translation(by_id[file, name], unit)
        elif file in last_of_file:
            last_of_file[file] = _add_after(last_of_file[file], copy.deepcopy(unit))
        else:
            last_of_file[file] = _add_with_its_file(root, unit)
    return written(root.getroottree(), old)


def _match(units: list[Element], earlier: list[Element]) -> dict[Element, Element]:
    sources = {unit: _source_of(unit) for unit in (*units, *earlier)}
    keys: list[Callable[[Element], Hashable]] = [
        lambda unit: (_file_of(unit), unit.get("id"), sources[unit]),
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


def _sources(unit: Element) -> list[Element]:
    holders = [unit] if name_of(unit) == "trans-unit" else [part for part in unit if name_of(part) in _PARTS]
    return [source for holder in holders for source in children(holder, "source")]


def _source_of(unit: Element) -> Hashable:
    """The text and the codes, however the source is indented or cut into segments."""
    sources = _sources(unit)
    inner = (code for source in sources for code in source.iterdescendants())
    codes = tuple((name_of(code), code.get("id")) for code in inner if name_of(code) not in ("", "mrk", "sm", "em"))
    return tuple("".join(text for source in sources for text in source.itertext()).split()), codes


def _updated(old: Element, new: Element) -> Element:
    """Put the old unit in the place of the new one, unless only the new one has a translation."""
    if _is_translated(new) and not _is_translated(old):
        kept, other = new, old
    else:
        kept, other = copy.deepcopy(old), new
        kept.attrib.update({key: new.get(key) for key in _ABOUT_THE_SOURCE if key in new.attrib})
        _update_details(kept, new)
        kept.tail = new.tail
        new.getparent().replace(new, kept)
    _copy_notes(other, kept)
    known = {comment.text for comment in _comments_before(kept)}
    for comment in _comments_before(old)[::-1]:
        if comment.text not in known:
            kept.addprevious(copy.deepcopy(comment))
    return kept


def _update_details(unit: Element, new: Element) -> None:
    """Where the unit is used, and what each of its codes stands for, are as the new file says."""
    for group, new_group in zip(children(unit, "context-group"), children(new, "context-group"), strict=False):
        if group.get("purpose") == new_group.get("purpose") == "location":
            group[:] = map(copy.deepcopy, new_group)
    codes = {(code.tag, code.get("id")): code for source in _sources(new) for code in source.iterdescendants()}
    data = {(each.tag, each.get("id")): each for each in descendants(new, "data")}
    for element in unit.iterdescendants():
        key = element.tag, element.get("id")
        if key in data:
            element.text = data[key].text
        elif key[1] and key in codes:
            element.attrib.update({name: value for name, value in codes[key].items() if name.startswith(_SHOWN)})


def _comments_before(unit: Element) -> list[Element]:
    """The XML comments right before a unit, the nearest first."""
    return list(takewhile(lambda each: each.tag is etree.Comment, unit.itersiblings(preceding=True)))


def _is_translated(unit: Element) -> bool:
    """Some tools export a copy of each source as its target. A copy counts only if it has a state."""
    for source, target, _ in segments(unit):
        if target is not None and (len(target) or inline_text(target).strip()):
            has_state = "state" in target.attrib or "state" in target.getparent().attrib
            if has_state or inline_text(target) != inline_text(source):
                return True
    return False


def _file_of(unit: Element) -> str | None:
    """Version 2 tells its files apart by `id`, and version 1.2 by `original`."""
    return next((_name_of_file(each) for each in unit.iterancestors() if name_of(each) == "file"), None)


def _name_of_file(file: Element) -> str | None:
    return file.get("id") or file.get("original")


def _notes(holder: Element) -> list[Element]:
    return [note for parent in (holder, *children(holder, "notes")) for note in children(parent, "note")]


def _copy_notes(holder: Element, other: Element) -> None:
    known = {note.text for note in _notes(other)}
    for note in _notes(holder):
        if note.text not in known:
            _add_note(other, copy.deepcopy(note))


def _note_earlier_translation(unit: Element, earlier: Element) -> None:
    _copy_notes(earlier, unit)
    for source, target, _ in segments(earlier):
        if inline_text(target).strip():
            note = _element(unit, "note")
            note.text = f"Earlier, “{inline_text(source).strip()}” was translated as “{inline_text(target).strip()}”."
            _add_note(unit, note)


def _add_note(holder: Element, note: Element) -> None:
    """Version 2 has notes together in `notes`. They come before the units or the segments that they are about."""
    if name_of(holder) == "trans-unit":
        _add_after(holder[-1], note)
        return
    note.tail, first = None, next((part for part in holder if name_of(part) in _AFTER_NOTES), None)
    if holder.getroottree().getroot().get("version", "1").startswith("1"):
        holder.insert(len(holder) if first is None else holder.index(first), note)
    elif (notes := child(holder, "notes")) is not None:
        notes.append(note)
    else:
        holder.insert(len(holder) if first is None else holder.index(first), notes := _element(holder, "notes"))
        notes.tail = holder.text
        notes.append(note)


def _element(like: Element, name: str) -> Element:
    return like.makeelement(etree.QName(etree.QName(like).namespace, name), nsmap=like.nsmap)


def _add_after(previous: Element, new: Element) -> Element:
    """Add an element with the indentation of the one before it."""
    earlier = previous.getprevious()
    new.tail, previous.tail = previous.tail, previous.getparent().text if earlier is None else earlier.tail
    previous.addnext(new)
    return new


def _add_with_its_file(root: Element, unit: Element) -> Element:
    """Add a unit whose whole file is gone, in a copy of that file which holds no other."""
    file = copy.deepcopy(next(each for each in unit.iterancestors() if name_of(each) == "file"))
    body = file if name_of(unit) == "unit" else child(file, "body")
    body[:] = [*(part for part in body if name_of(part) not in _AFTER_NOTES), copy.deepcopy(unit)]
    _add_after(root[-1], file)
    return body[-1]


def _keep_what_lies_around(old: Element, new: Element) -> None:
    """Outside the units there is the target language, and people comment: on a file, on a group, and in `doc-info`."""
    if (comments := child(old, "doc-info")) is not None:
        new[:] = [copy.deepcopy(comments), *(part for part in new if name_of(part) != "doc-info")]
    if "trgLang" in old.attrib:
        new.set("trgLang", old.get("trgLang"))
    files = {_name_of_file(file): file for file in children(new, "file")}
    for file in children(old, "file"):
        if (counterpart := files.get(_name_of_file(file))) is None:
            continue
        if "target-language" in file.attrib:
            counterpart.set("target-language", file.get("target-language"))
        _copy_notes(file, counterpart)
        if (header := child(file, "header")) is not None and child(counterpart, "header") is None:
            counterpart.insert(0, copy.deepcopy(header))
        elif header is not None:
            _copy_notes(header, child(counterpart, "header"))
        groups = {(group.get("id"), group.get("resname")): group for group in descendants(counterpart, "group")}
        for group in descendants(file, "group"):
            if (same := groups.get((group.get("id"), group.get("resname")))) is not None:
                _copy_notes(group, same)
