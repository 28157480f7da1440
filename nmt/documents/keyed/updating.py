"""Adding to a translated catalogue the messages that it lacks. All that it has keeps its bytes."""

import re
from collections import defaultdict
from dataclasses import replace

from nmt.documents.document import Document
from nmt.documents.keyed.catalogue import KeyedCatalogue, TargetEntry
from nmt.documents.keyed.entries import Entry, insert_members, line_end_of
from nmt.errors import NmtError


def translate_catalogue(source: KeyedCatalogue, existing: Document | None) -> str:
    """The translated file. If there is an `existing` one, it is that, with its missing and empty messages filled in."""
    source.document.check_source(source.language)
    if existing is None:
        return source.translate()
    with source.document.merging_into(existing.file):
        old = type(source)(existing)
        existing.check_target(old.language)
    old_texts = _translations(old)
    # People begin a language by copying the source, and such a file holds no translation yet.
    has_one_language = len({stored.language for stored in old.stored_texts()}) == 1
    is_copy = has_one_language and old_texts == _translations(source)
    text = _Update(source, old, is_copy).entry(old.root, TargetEntry(source.root.key, source.root))
    if not is_copy and text != old.document.text:
        with source.document.merging_into(old.document.file):
            _check_nothing_is_lost(old, old_texts, text)
    return text


def _translations(catalogue: KeyedCatalogue) -> set[tuple[tuple[str, ...], str]]:
    return {(stored.key, stored.text.strip()) for stored in catalogue.stored_texts() if stored.text.strip()}


def _check_nothing_is_lost(old: KeyedCatalogue, old_texts: set[tuple[tuple[str, ...], str]], text: str) -> None:
    """Read the result again. An entry may need what its new file lacks, such as an anchor or an entity."""
    advice = "Lay it out like the source, or remove it to start afresh."
    try:
        new_texts = _translations(type(old)(replace(old.document, text=text)))
    except NmtError as error:
        raise NmtError(f"With the new entries it would not parse: {error.problem}", advice) from error
    if not old_texts <= new_texts:
        raise NmtError("The new entries would change those that it has.", advice)


class _Update:
    """One walk through the old catalogue and the source, side by side."""

    def __init__(self, source: KeyedCatalogue, old: KeyedCatalogue, is_copy: bool) -> None:
        self.source = source
        self.old = old
        self.is_copy = is_copy
        self.text = old.document.text
        self.line_end = line_end_of(self.text)

    def entry(self, old: Entry, target: TargetEntry, groups: tuple[Entry, Entry] | None = None) -> str:
        """What an old entry becomes. `groups` holds the source's entry and the old one, unless they are the roots."""
        new = target.source
        takes_children = bool(old.children) or old.insert_at is not None
        if new.children and takes_children and new.is_list == old.is_list:
            if not new.is_list or len(new.children) == len(old.children or ()):
                return old.with_value(self.text, self._group(old, new))
            self._note("left because the existing list has another length", new)
        elif not (new.children or new.text):
            pass
        elif old.children == [] or (old.text is not None and (self.is_copy or not old.text.strip())):
            return self._fill(old, self._fit(self.source.translate_content(target, self.old), groups))
        elif old.text is None or new.text is None:
            self._note("left because the existing entry is of another kind", new)
        elif old.text == new.text and any(map(str.isalpha, old.text)):
            self._note("left because the existing translation is the same as the source", new)
        return old.spelling(self.text)

    def _group(self, old: Entry, new: Entry) -> str:
        """The value of an old group. A new entry follows the one that it follows in the source."""
        old_children = {child.key: child for child in old.children or ()}
        changed: dict[Entry, str] = {}
        added: dict[Entry | None, list[str]] = defaultdict(list)
        previous = None
        for target in self.source.target_entries(new, self.old):
            if target.key in old_children:
                previous = old_children[target.key]
                changed[previous] = self.entry(previous, target, (new, old))
            elif not target.source.is_source_only:
                added[previous].append(self._fit(self.source.translate_entry(target, self.old), (new, old)))
        return insert_members(self.text, old, changed, added)

    def _fill(self, old: Entry, value: str) -> str:
        """An empty entry with a value. A comment after it would become part of a value of several lines."""
        comment = self.text[old.value_end : old.end].strip()
        if old is self.old.root or not comment or "\n" not in value:
            return old.with_value(self.text, value)
        indentation = self.text[self.text.rfind("\n", 0, old.start) + 1 : old.start]
        head = self.text[old.start : old.value_start]
        return comment + self.line_end + " " * len(indentation) + head + value

    def _fit(self, spelling: str, groups: tuple[Entry, Entry] | None) -> str:
        """Give text from the source the line ends and the indentation of the old file."""
        spelling = re.sub(r"\r?\n", self.line_end, spelling)
        if not (groups and self.source.can_reindent and all("\n" in group.separator for group in groups)):
            return spelling
        source_indentation, old_indentation = (group.separator.rpartition("\n")[2] for group in groups)
        return re.sub(rf"\n{source_indentation}(?![\r\n])", f"\n{old_indentation}", spelling)

    def _note(self, what: str, entry: Entry) -> None:
        document = self.source.document
        document.note(what, document.line_at(entry.start))
