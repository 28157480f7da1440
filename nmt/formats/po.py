"""gettext catalogues. polib parses them, some entries at a time."""

import gettext
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from nmt.errors import NmtError
from nmt.formats.inputs import Input
from nmt.formats.names import language_in_name, pair_in_name
from nmt.formats.part import Tags, Unit, Wanted
from nmt.text.languages import base_language
from nmt.text.lines import LONGEST_LINE, too_long

_TOKEN = re.compile(
    r"(?P<keyword>(?:domain|msgctxt|msgid_plural|msgid)\b|msgstr\b(?:\s*\[\s*\d\s*\])?)"
    r'|"(?P<string>(?:[^"\\]++|\\.)*+)"|(?P<comment>#.*)|\S'
)
# Escaped bytes, which polib would leave as text. In Shift JIS, a letter may end their character.
_BYTE = r"(?:[0-7]{1,3}|x[0-9a-fA-F]{2}|a)[@-\[\]-~]?"
_ESCAPES = re.compile(rf"\\(?:({_BYTE}(?:\\{_BYTE})*)|.)")


class Statement(NamedTuple):
    text: str
    start: tuple[int, int]  # a line, from 1, and a column
    end: tuple[int, int]


def read_po(file: Input, wanted: Wanted, skipped: Counter[str]) -> Iterator[Unit]:
    tags = None
    for catalogue in _catalogues(file):
        if tags is None:
            tags = _languages(file, catalogue.metadata, wanted)
            rule = plural_forms(catalogue.metadata.get("Plural-Forms", ""))
            singular, plural = (rule[1], rule[5]) if rule else (0, 1)  # in Arabic they are not the first two
        for entry in filter(lambda entry: entry.msgid, catalogue):
            reason = "fuzzy" if entry.fuzzy else ""
            if entry.msgid_plural and any((forms := entry.msgstr_plural).values()):
                yield tags, entry.msgid, forms.get(singular, ""), reason
                if not reason or wanted.unconfirmed:  # a skipped entry counts once
                    yield tags, entry.msgid_plural, forms.get(plural, ""), reason
            else:
                yield tags, entry.msgid, entry.msgstr, reason


def _catalogues(file: Input) -> Iterator[Any]:
    some: list[Statement] = []
    size = 0
    for statement in statements(file):
        if size > 100_000 and some[-1].text.startswith("msgstr") and not statement.text.startswith("msgstr"):
            yield parse(file, some)
            some, size = [], 0
        some.append(statement)
        size += len(statement.text)
        if size > 2 * LONGEST_LINE:
            raise too_long(f"{file.name}, line {statement.start[0]}: an entry")
    yield parse(file, some)


def parse(file: Input, some: list[Statement]) -> Any:
    """polib's catalogue of these whole entries."""
    import polib

    def unescaped(found: re.Match[str]) -> str:
        try:
            spelt = found[1] and found[0].encode().decode("unicode_escape").encode("latin-1")
            return polib.escape(spelt.decode(charset)) if spelt else found[0]
        except (ValueError, LookupError):
            raise NmtError(
                f"{file.name}: the escapes {found[0][:40]} spell no text in its charset. "
                "Correct `charset=` in its header."
            ) from None

    charset = (file.declared or "CHARSET").replace("CHARSET", "utf-8")  # as a template has it
    if some and not some[-1].text.startswith("msgstr"):
        raise _broken(file, some[-1].start[0])
    try:  # The first line is empty, so that polib cannot take the text for the name of a file.
        text = "\n".join(["", *(statement.text for statement in some), ""])
        return polib.pofile(_ESCAPES.sub(unescaped, text), encoding="utf-8")
    except (OSError, ValueError, IndexError) as error:
        found = re.search(r"line (\d+)", str(error))
        raise _broken(file, some[min(int(found[1]) - 2, len(some) - 1) if found else -1].start[0]) from error


def statements(file: Input) -> Iterator[Statement]:
    """Each keyword with its whole string. gettext takes any layout, and polib only one to a line.

    Of the comments, some of which polib refuses, only the flag `fuzzy` is kept. Domains only group entries.
    """
    start, end, keyword, text, fuzzy = (0, 0), (0, 0), "domain", None, False
    for number, line in enumerate(itertools.chain(file.lines(), ["domain"]), 1):
        for token in _TOKEN.finditer(line):
            if comment := token["comment"]:  # an obsolete entry takes its flag with it
                fuzzy = (fuzzy or (comment[:2] in ("#,", "#=") and "fuzzy" in comment)) and comment[:2] != "#~"
            elif token["string"] is not None:
                text, end = (text or "") + token["string"], (number, token.end())
                if len(text) > LONGEST_LINE:
                    raise too_long(f"{file.name}, line {number}: an entry")
            elif not token["keyword"] or (text is None and start[0]):
                raise _broken(file, start[0] if token["keyword"] else number)
            else:
                if keyword != "domain":
                    yield Statement(f'{keyword} "{text}"', start, end)
                if fuzzy and keyword.startswith(("msgstr", "domain")) and token[0] in ("msgctxt", "msgid"):
                    yield Statement("#, fuzzy", (number, 0), (number, 0))
                    fuzzy = False
                start, keyword, text = (number, token.start()), "".join(token[0].split()), None


def _broken(file: Input, line: int) -> NmtError:
    return NmtError(f"{file.name}, line {line} is not valid in a PO file. `msgfmt --check` says what is wrong.")


def _languages(file: Input, header: dict[str, str], wanted: Wanted) -> Tags:
    """By gettext's convention the originals are English, unless the header, the name or the user says otherwise."""
    source, target = header.get("X-Source-Language") or None, header.get("Language") or None
    if pair_in_name(file.name):
        return source, target
    target = target or language_in_name(file.name)
    translated = {base_language(target or ""), *(wanted.catalogued if file.archive else ())}
    others = [tag for tag in wanted.given if tag and base_language(tag) not in translated]
    english = not others if target else not wanted.given[0]
    return source or ("en" if english and translated != {"en"} else None), target


def plural_forms(rule: str) -> list[int] | None:
    """The form that a `Plural-Forms` header gives each number from 0 to 199, unless it is no rule."""
    try:
        form = gettext.c2py(rule.partition("plural=")[2].partition(";")[0])  # accepts arithmetic only
        return [int(form(number)) for number in range(200)]
    except (ValueError, ArithmeticError, SyntaxError):
        return None
