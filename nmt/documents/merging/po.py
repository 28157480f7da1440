"""Merging PO files as `msgmerge` does. The template decides the messages, their order, references and format flags."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

from nmt.documents.document import Document
from nmt.documents.parsing.po import Position, is_filled, is_header, line_offsets, read_entries
from nmt.errors import NmtError
from nmt.text.inputs import input_from_blocks

_OBSOLETE_MARK = re.compile(r"^\s*#~ ?(?P<previous>\|?)")
_CREATION_DATE = re.compile(r'(?<=POT-Creation-Date:)[^"\\\n]*')

# These prefixes begin the kinds of comment. Any other comment was written by a translator.
_EXTRACTED = ("#.", "#:")  # A program wrote these comments, and writes them again for each template.
_FLAGS = "#,"
_PREVIOUS_ORIGINAL = "#|"


@dataclass(frozen=True, slots=True)
class _CatalogueEntry:
    """An entry of a PO file. Its comments, original and translation are lines of the file, without any `#~`."""

    key: tuple[str | None, str]  # These are the entry's context and its original.
    msgid_plural: str
    is_translated: bool
    is_obsolete: bool
    comments: list[str]
    original: list[str]
    translation: list[str]

    @property
    def flags(self) -> list[str]:
        lines = (line.removeprefix(_FLAGS) for line in self.comments_with(_FLAGS))
        return [flag.strip() for line in lines for flag in line.split(",") if flag.strip()]

    @property
    def format_flags(self) -> list[str]:
        """The flags that a template decides, which are all but `fuzzy`."""
        return [flag for flag in self.flags if flag != "fuzzy"]

    @property
    def translator_comments(self) -> list[str]:
        return [line for line in self.comments if not line.startswith((*_EXTRACTED, _FLAGS, _PREVIOUS_ORIGINAL))]

    def comments_with(self, prefix: str | tuple[str, ...]) -> list[str]:
        return [line for line in self.comments if line.startswith(prefix)]

    def lines(self) -> list[str]:
        return [*self.comments, *self.original, *self.translation]

    def obsolete_lines(self) -> list[str]:
        """The entry's lines once it is obsolete, which leaves out the extracted comments."""
        previous = [f"#~{line.removeprefix('#')}" for line in self.comments_with(_PREVIOUS_ORIGINAL)]
        body = [f"#~ {line}" for line in (*self.original, *self.translation)]
        return [*self.translator_comments, *self.comments_with(_FLAGS), *previous, *body]


class _PoFile(NamedTuple):
    """The entries of a PO file, including the obsolete ones."""

    header: _CatalogueEntry | None
    entries: list[_CatalogueEntry]
    trailing_comments: list[str]

    @property
    def active_entries(self) -> list[_CatalogueEntry]:
        return [entry for entry in self.entries if not entry.is_obsolete]


def merge(new: Document, old: Document) -> str:
    """The text of the `old` catalogue, brought up to date with the `new` template.

    A message that the template no longer has becomes obsolete (`#~`), and comes back when it returns.
    """
    template, existing = _read_catalogue(new), _read_catalogue(old)
    if not template.active_entries and existing.entries:
        raise NmtError(f"{new.file.name} has no messages.", "Extract them again.")
    merged, unmatched = _merge_entries(existing.entries, template.active_entries)
    header = _merge_headers(existing.header, template.header)
    if header == existing.header and merged == existing.active_entries:
        return old.text

    blocks = [header.lines()] if header else []
    blocks += [entry.lines() for entry in merged]
    blocks += [entry.obsolete_lines() for entry in unmatched if entry.is_translated or entry.translator_comments]
    if existing.trailing_comments:
        blocks.append(existing.trailing_comments)
    line_end = "\r\n" if "\r\n" in old.text else "\n"
    return line_end.join(line_end.join(block) + line_end for block in blocks)


def _merge_entries(
    existing: list[_CatalogueEntry], template: list[_CatalogueEntry]
) -> tuple[list[_CatalogueEntry], list[_CatalogueEntry]]:
    """The template's entries with the existing translations, and the existing entries that matched none of them."""
    candidates: dict[tuple[str | None, str], list[_CatalogueEntry]] = defaultdict(list)  # The best comes last.
    for entry in sorted(existing, key=lambda entry: entry.is_obsolete)[::-1]:
        candidates[entry.key].append(entry)
    merged = []
    for entry in template:
        matches = candidates.get(entry.key)
        merged.append(_merge_entry(matches.pop(), entry) if matches else entry)
    unmatched_ids = {id(entry) for entries in candidates.values() for entry in entries}
    return merged, [entry for entry in existing if id(entry) in unmatched_ids]


def _merge_entry(old: _CatalogueEntry, new: _CatalogueEntry) -> _CatalogueEntry:
    """The old entry's translation, state and comments, with what the template now says about it."""
    if new.is_translated and not old.is_translated:
        old_comments = [line for line in old.translator_comments if line not in new.comments]
        return replace(new, comments=[*old_comments, *new.comments])

    flags = new.format_flags
    extracted = new.comments_with(_EXTRACTED)
    has_same_plural = old.msgid_plural == new.msgid_plural
    if has_same_plural and old.format_flags == flags and old.comments_with(_EXTRACTED) == extracted:
        return replace(old, is_obsolete=False)

    if "fuzzy" in old.flags or (old.is_translated and not has_same_plural):
        flags.insert(0, "fuzzy")
    comments = [*old.translator_comments, *extracted]
    if flags:
        comments.append(f"{_FLAGS} {', '.join(flags)}")
    comments += old.comments_with(_PREVIOUS_ORIGINAL)

    translation = old.translation
    if new.msgid_plural and not old.msgid_plural:
        translation = [translation[0].replace("msgstr", "msgstr[0]", 1), *translation[1:]]
    elif old.msgid_plural and not new.msgid_plural:
        first_form, *other_forms = re.split(r"\n(?=\s*msgstr)", "\n".join(translation))
        translation = re.sub(r"msgstr\s*\[\s*\d\s*\]", "msgstr", first_form, count=1).split("\n")
        if old.is_translated:  # The other forms have no place left but a comment.
            comments = [f"# {line}" for form in other_forms for line in form.split("\n")] + comments
    return replace(new, comments=comments, translation=translation)


def _merge_headers(old: _CatalogueEntry | None, new: _CatalogueEntry | None) -> _CatalogueEntry | None:
    """The old header with the template's creation date, or whichever header there is."""
    if not old or not new:
        return old or new
    date = _CREATION_DATE.search("\n".join(new.translation))
    if not date:
        return old
    return replace(old, translation=[_CREATION_DATE.sub(lambda _: date[0], line) for line in old.translation])


def _read_catalogue(document: Document) -> _PoFile:
    """Parse a catalogue. The marks of its obsolete entries are removed first, so that those are parsed too."""
    marked_lines = ["", *re.split(r"\r*\n" if "\n" in document.text else "\r", document.text)]
    lines = [_OBSOLETE_MARK.sub(lambda mark: "#|" if mark["previous"] else "", line) for line in marked_lines]
    text = "\n".join(lines[1:])
    offsets = line_offsets(lines)

    def offset_of(position: Position) -> int:
        line_number, column = position
        return offsets[line_number] + column

    def lines_between(start: int, stop: int) -> list[str]:
        return [line.strip() for line in text[start:stop].split("\n") if line.strip()]

    file = input_from_blocks(document.file.name, iter([text.encode()]), "utf-8")
    header = None
    entries = []
    previous_end = 0
    for group, polib_entry in read_entries(file):
        start = offset_of(group[0].start)
        msgstr_start = offset_of(next(statement.start for statement in group if statement.is_translation))
        end = offset_of(group[-1].end)
        line_number, _ = group[0].start
        is_obsolete = marked_lines[line_number] != lines[line_number]
        is_file_header = header is None and is_header(group) and not is_obsolete

        if polib_entry is None:
            key = (None if is_file_header else group[0].text), ""
            msgid_plural = ""
        else:
            key = polib_entry.msgctxt, polib_entry.msgid
            msgid_plural = polib_entry.msgid_plural
        is_translated = is_file_header or any(map(is_filled, group))
        entry = _CatalogueEntry(
            key,
            msgid_plural,
            is_translated,
            is_obsolete,
            comments=lines_between(previous_end, start),
            original=lines_between(start, msgstr_start),
            translation=lines_between(msgstr_start, end),
        )
        if is_file_header:
            header = entry
        else:
            entries.append(entry)
        previous_end = end
    return _PoFile(header, entries, trailing_comments=lines_between(previous_end, len(text)))
