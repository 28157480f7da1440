"""gettext catalogues. polib parses them, some entries at a time."""

import gettext
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from nmt.errors import NmtError
from nmt.text.inputs import InputFile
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


def parse(file: InputFile, some: list[Statement]) -> Any:
    """polib's catalogue of these whole entries."""
    import polib

    def unescaped(found: re.Match[str]) -> str:
        try:
            spelt = found[1] and found[0].encode().decode("unicode_escape").encode("latin-1")
            return polib.escape(spelt.decode(charset)) if spelt else found[0]
        except (ValueError, LookupError):
            raise NmtError(
                f"{file.name}: the escapes {found[0][:40]} spell no text in its charset.",
                "Correct `charset=` in its header.",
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


def statements(file: InputFile) -> Iterator[Statement]:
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


def _broken(file: InputFile, line: int) -> NmtError:
    return NmtError(f"{file.name}, line {line} is not valid in a PO file. `msgfmt --check` says what is wrong.")


def plural_forms(rule: str) -> list[int] | None:
    """The form that a `Plural-Forms` header gives each number from 0 to 199, unless it is no rule."""
    try:
        form = gettext.c2py(rule.partition("plural=")[2].partition(";")[0])  # accepts arithmetic only
        return [int(form(number)) for number in range(200)]
    except (ValueError, ArithmeticError, SyntaxError):
        return None
