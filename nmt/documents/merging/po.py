"""Merging PO files as `msgmerge` does. The template decides the messages, their order, references and format flags."""

import itertools
import re
from collections import defaultdict, deque
from dataclasses import dataclass, replace

from nmt.documents.parsing.po import parse, statements
from nmt.documents.po import entries
from nmt.documents.segments import Document
from nmt.errors import NmtError
from nmt.text.inputs import spooled

_OBSOLETE = re.compile(r"^\s*#~ ?(\|?)")
_EXTRACTED = ("#.", "#:")  # A program wrote these comments, and writes them again for each template.
_CREATION_DATE = re.compile(r'(?<=POT-Creation-Date:)[^"\\\n]*')


@dataclass(frozen=True)
class _CatalogueEntry:
    key: tuple[str | None, str]  # These are its context and its original.
    plural: str
    is_translated: bool
    is_obsolete: bool
    comments: list[str]  # These and the next two are lines of the file, without any `#~`.
    original: list[str]
    translation: list[str]

    @property
    def flags(self) -> list[str]:
        lines = (line[2:] for line in self.comments if line.startswith("#,"))
        return [flag.strip() for line in lines for flag in line.split(",") if flag.strip()]

    @property
    def by_people(self) -> list[str]:
        return [line for line in self.comments if not line.startswith((*_EXTRACTED, "#,", "#|"))]

    def starting(self, *prefixes: str) -> list[str]:
        return [line for line in self.comments if line.startswith(prefixes)]


def merge(new: Document, old: Document) -> str:
    """A message that the template no longer has becomes obsolete (`#~`), and comes back when it returns."""
    (new_header, template, _), (header, existing, trailing) = _read(new), _read(old)
    template = [message for message in template if not message.is_obsolete]
    if not template and existing:
        raise NmtError(f"{new.file.name} has no messages.", "Extract them again.")
    unused: dict[tuple, deque[_CatalogueEntry]] = defaultdict(deque)
    for message in sorted(existing, key=lambda message: message.is_obsolete):
        unused[message.key].append(message)
    merged = [_updated(unused[each.key].popleft(), each) if unused[each.key] else each for each in template]
    dated = _dated(header, new_header) if header and new_header else header or new_header
    if dated == header and merged == [message for message in existing if not message.is_obsolete]:
        return old.text

    left = {id(message) for messages in unused.values() for message in messages}
    gone = [message for message in existing if id(message) in left and (message.is_translated or message.by_people)]
    messages = [*([dated] if dated else []), *merged]
    blocks = [[*message.comments, *message.original, *message.translation] for message in messages]
    blocks += [*map(_as_obsolete, gone), *([trailing] if trailing else [])]
    end = "\r\n" if "\r\n" in old.text else "\n"
    return end.join(end.join(block) + end for block in blocks)


def _updated(old: _CatalogueEntry, new: _CatalogueEntry) -> _CatalogueEntry:
    """The old message's translation, state and comments, with what the template now says about it."""
    if new.is_translated and not old.is_translated:
        return replace(new, comments=[*(line for line in old.by_people if line not in new.comments), *new.comments])
    flags = [flag for flag in new.flags if flag != "fuzzy"]
    same_flags = flags == [flag for flag in old.flags if flag != "fuzzy"]
    if old.plural == new.plural and same_flags and old.starting(*_EXTRACTED) == new.starting(*_EXTRACTED):
        return replace(old, is_obsolete=False)
    if "fuzzy" in old.flags or (old.is_translated and old.plural != new.plural):
        flags.insert(0, "fuzzy")
    flag_line = [f"#, {', '.join(flags)}"] if flags else []
    comments = [*old.by_people, *new.starting(*_EXTRACTED), *flag_line, *old.starting("#|")]

    translation = old.translation
    if new.plural and not old.plural:
        translation = [translation[0].replace("msgstr", "msgstr[0]", 1), *translation[1:]]
    elif old.plural and not new.plural:  # The other forms have no place left but a comment.
        first, *others = re.split(r"\n(?=\s*msgstr)", "\n".join(translation))
        translation = re.sub(r"msgstr\s*\[\s*\d\s*\]", "msgstr", first, count=1).split("\n")
        comments[:0] = [f"# {line}" for form in others for line in form.split("\n") if old.is_translated]
    return replace(new, comments=comments, translation=translation)


def _dated(header: _CatalogueEntry, template: _CatalogueEntry) -> _CatalogueEntry:
    date = _CREATION_DATE.search("\n".join(template.translation))
    if not date:
        return header
    return replace(header, translation=[_CREATION_DATE.sub(lambda _: date[0], line) for line in header.translation])


def _as_obsolete(message: _CatalogueEntry) -> list[str]:
    previous = [f"#~{line[1:]}" for line in message.starting("#|")]
    body = [f"#~ {line}" for line in (*message.original, *message.translation)]
    return [*message.by_people, *message.starting("#,"), *previous, *body]


def _read(document: Document) -> tuple[_CatalogueEntry | None, list[_CatalogueEntry], list[str]]:
    """The header, the other messages, and the comments after the last. Obsolete ones are read without their marks."""
    marked = ["", *re.split(r"\r*\n" if "\n" in document.text else "\r", document.text)]
    rows = [_OBSOLETE.sub(lambda mark: "#|" if mark[1] else "", row) for row in marked]
    text = "\n".join(rows[1:])
    file = spooled(document.file.name, iter([text.encode()]), "utf-8")
    starts = list(itertools.accumulate((len(row) + 1 for row in rows), initial=-1))

    def offset(place: tuple[int, int]) -> int:
        return starts[place[0]] + place[1]

    def lines(start: int, stop: int) -> list[str]:
        return [line.strip() for line in text[start:stop].split("\n") if line.strip()]

    found = list(statements(file))
    parsed = (entry for entry in parse(file, found) if entry.msgid)
    header, messages, position = None, [], 0
    for group in entries(found):
        start, end = offset(group[0].start), offset(group[-1].end)
        middle = offset(next(statement.start for statement in group if statement.text.startswith("msgstr")))
        parts = lines(position, start), lines(start, middle), lines(middle, end)
        line, position = group[0].start[0], end
        is_obsolete = marked[line] != rows[line]
        if not any(statement.text == 'msgid ""' for statement in group):
            entry = next(parsed)
            is_translated = bool(entry.msgstr or any(entry.msgstr_plural.values()))
            messages.append(
                _CatalogueEntry((entry.msgctxt, entry.msgid), entry.msgid_plural, is_translated, is_obsolete, *parts)
            )
        elif header is None and group[0].text == 'msgid ""' and not is_obsolete:
            header = _CatalogueEntry((None, ""), "", True, False, *parts)
        else:
            is_translated = group[-1].text != 'msgstr ""'
            messages.append(_CatalogueEntry((group[0].text, ""), "", is_translated, is_obsolete, *parts))
    return header, messages, lines(position, len(text))
