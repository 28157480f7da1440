"""A catalogue as a tree of entries that know their place in its text, so that an edit leaves all other bytes alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

MAX_DEPTH = 100
_MAX_INDENTATION = 500

KeyPath = tuple[str, ...]


@dataclass(eq=False, slots=True)
class Entry:
    """A key with its value, which is a message, a group of entries, or something else, such as a number.

    The offsets count characters of the file. An item of a list has its index as its key.
    """

    key: str
    start: int
    value_start: int
    value_end: int
    end: int
    text: str | None = None  # A message has this text once the file's escapes are undone.
    children: "list[Entry] | None" = None  # Only a group has these.
    is_list: bool = False
    separator: str = ""  # This stands between two children of a group, with the indentation of the second.
    insert_at: int | None = None  # A group without children gets its first here. Without this, it is replaced whole.
    is_source_only: bool = False  # A translated catalogue does not need this entry, as it needs no description.

    def spelling(self, text: str) -> str:
        """The entry as the file's `text` has it."""
        return text[self.start : self.end]

    def with_value(self, text: str, value: str) -> str:
        """The entry as the file's `text` has it, but with another value."""
        return text[self.start : self.value_start] + value + text[self.value_end : self.end]

    def walk(self, path: KeyPath = ()) -> Iterator[tuple[KeyPath, "Entry"]]:
        """Yield every entry below this one, with the keys that lead to it. Lists of other lengths have other keys."""
        children = self.children or []
        for child in children:
            child_path = (*path, f"{child.key} of {len(children)}" if self.is_list else child.key)
            yield child_path, child
            yield from child.walk(child_path)


def hide_record_ids(root: Entry) -> None:
    """In a list of records, such as go-i18n's `[{"id": "Hello", "translation": "Hello"}]`, an id is no message."""
    for record in root.children or () if root.is_list else ():
        for field in record.children or ():
            if field.key == "id":
                field.text = None


class SpeltEntry(NamedTuple):
    """What is written for one child of a group."""

    spelling: str
    replaces: Entry | None = None  # It takes the place of this child, and so keeps the comments in front of that.


def join_members(text: str, group: Entry, members: Sequence[SpeltEntry]) -> str:
    """The value of a group with these members for its children. A child that none of them replaces is left out."""
    if not group.children:
        if not members:
            return text[group.value_start : group.value_end]
        added = "".join(group.separator + member.spelling for member in members)
        return text[group.value_start : group.insert_at] + added + text[group.insert_at : group.value_end]

    children = group.children
    gap_starts = {child.start: previous.end for previous, child in pairwise(children)}
    parts = [text[group.value_start : children[0].start]]
    for index, (spelling, child) in enumerate(members):
        if index > 0 and child and child.start in gap_starts:
            parts.append(text[gap_starts[child.start] : child.start])
        elif index > 0:
            parts.append(group.separator)
        parts.append(spelling)
    parts.append(text[children[-1].end : group.value_end])
    return "".join(parts)


def insert_members(text: str, group: Entry, changed: dict[Entry, str], added: dict[Entry | None, list[str]]) -> str:
    """The value of a group in which some children are `changed`. The members `added` after None come first."""
    members = [SpeltEntry(spelling) for spelling in added.get(None, ())]
    for child in group.children or ():
        members.append(SpeltEntry(changed[child] if child in changed else child.spelling(text), child))
        members += map(SpeltEntry, added.get(child, ()))
    return join_members(text, group, members)


def space_before(text: str, offset: int) -> str:
    """The line end and the indentation in front of an entry, or the one space or none, if it shares its line."""
    before = text[max(0, offset - _MAX_INDENTATION) : offset]
    space = before[len(before.rstrip()) :]
    if "\n" not in space:
        return space[:1]
    return ("\r\n" if "\r\n" in space else "\n") + space.rpartition("\n")[2]


def line_end_of(text: str) -> str:
    """The line end that a file uses, judging by its first line."""
    return "\r\n" if text[: text.find("\n") + 1].endswith("\r\n") else "\n"
