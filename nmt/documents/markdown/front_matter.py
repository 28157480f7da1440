"""The YAML, TOML or plain keys at the top of a page. Only the values that a site shows as text are translated."""

import json
import re
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from nmt.documents.document import Document
from nmt.documents.markdown.strings import string_inlines
from nmt.documents.templates import escape_template_syntax
from nmt.documents.yaml_scalars import spell_scalar
from nmt.markup.inline import Inline

# Keys are compared in small letters, without `_` and `-`. Just the Docs finds a page's parents by their titles.
_TEXT_KEYS = frozenset(
    "title subtitle linktitle shorttitle menutitle navtitle sidebartitle sidebarlabel paginationlabel seotitle "  # noqa: SIM905
    "metatitle description metadescription summary excerpt abstract intro lead tagline text details caption alt "
    "heading subheading headline parent grandparent".split()
)
_MAX_LENGTH = 100_000  # The parser of YAML is slow.

# Between two rules, a comment of YAML would be a heading. So front matter must go on to a key.
_YAML = (
    r"---[ \t]*+\n(?:[ \t]*+(?:#.*+)?\n)*+"
    r"""(?=[ \t]*+(?:[\w$@.:-]+(?: [\w-]++){0,2}?|"[^"\n]*+"|'[^'\n]*+') *+:\s|\{)"""
    r"(?:.*+\n)*?(?:---|\.\.\.)[ \t]*+$"
)
_ONLY_COMMENTS = r"---[ \t]*+\n(?:#(?!#).*+\n)*+---[ \t]*+$"
_TOML = r"\+\+\+[ \t]*+\n(?:.*+\n)*?\+\+\+[ \t]*+$"
# Pelican and MultiMarkdown have two or more keys before the first blank line, with no rules around them.
_BARE_KEYS = r"(?i:title): .++(?:\n(?:[\w-]++:| {4}).*+)++(?=\n[ \t]*+$|\Z)"
_FRONT_MATTER = re.compile(rf"\n*+(?:{_YAML}|{_ONLY_COMMENTS}|{_TOML}|{_BARE_KEYS})", re.M)
_BARE_VALUE = re.compile(r"^(?P<key>[\w-]++):[ \t]*+(?P<value>[^\r\n]*+(?:\r?\n {4}[^\r\n]*+)*+)", re.M)

_TOML_STRING = r'''"""(?:[^"\\]|\\.|"{1,2}+(?!"))*+"{3,5}|"(?:[^"\\]|\\.)*+"''' + r"""|'{3}.*?'{3,5}|'[^']*+'"""
_TOML_TOKEN = re.compile(rf"#[^\n]*+|(?:(?<![\w-])(?P<key>[\w-]++)[ \t]*+=[ \t]*+)?(?P<string>{_TOML_STRING})", re.S)
# A value's lines are joined, except before an item, at a blank line, and at the end of a sentence.
_LINE_THAT_STAYS = re.compile(r"(\n(?:[ \t]*+(?:[-*+]|\d++\.) |[ \t\r]*+\n)|(?<=[.:!?])\r?\n)")


class _Value(NamedTuple):
    """A string that is to be translated."""

    start: int
    end: int
    text: str
    style: str | None  # This is the sign that begins the string, or None for YAML's plain style.


def find_front_matter(text: str) -> str:
    """The beginning of a page up to the end of its front matter, or an empty string."""
    match = _FRONT_MATTER.match(text.replace("\r\n", " \n").replace("\r", "\n"))
    return text[: match.end()].rstrip("\r") if match else ""


def translate_front_matter(document: Document, front_matter: str) -> str:
    """The front matter with its titles and descriptions translated."""
    if not front_matter:
        return ""
    if not front_matter.lstrip().startswith(("---", "+++")):
        return _BARE_VALUE.sub(lambda entry: _translate_bare_entry(document, entry), front_matter)
    start = len(front_matter) - len(front_matter.lstrip()) + len("---")
    content = front_matter[start : len(front_matter.rstrip()) - len("---")]
    if len(content) > _MAX_LENGTH:
        document.note(f"left as front matter of more than {_MAX_LENGTH:,} characters", 1)
        return front_matter
    try:
        values = list(_toml_values(content) if front_matter[start - 1] == "+" else _yaml_values(content))
    except (yaml.YAMLError, ValueError, RecursionError):
        document.note("left as front matter that does not parse", 1)
        return front_matter

    parts = [front_matter[:start]]
    position = 0
    line = 1 + parts[0].count("\n")
    for value in values:
        line += content.count("\n", position, value.start)
        raw = content[value.start : value.end]
        parts += [content[position : value.start], _translate_value(document, value, raw, line)]
        line += raw.count("\n")
        position = value.end
    return "".join(parts) + front_matter[start + position :]


def _is_text_key(key: str) -> bool:
    return key.lower().replace("_", "").replace("-", "") in _TEXT_KEYS


def _translate_bare_entry(document: Document, entry: re.Match[str]) -> str:
    if not _is_text_key(entry["key"]):
        return entry[0]
    value = entry["value"]
    return entry[0].removesuffix(value) + _translate_text(document, value, document.line_at(entry.start()))


def _yaml_values(content: str) -> Iterator[_Value]:
    key = ""
    previous = None
    tokens: Iterator[Any] = yaml.scan(content, yaml.SafeLoader)  # A scanned token always has its marks.
    for token in tokens:
        start, end = token.start_mark.index, token.end_mark.index
        if isinstance(token, yaml.AnchorToken):
            continue
        if isinstance(token, yaml.ScalarToken):
            is_string = token.style or _is_plain_string(token.value)
            if isinstance(previous, yaml.KeyToken):
                key = token.value
            elif isinstance(previous, yaml.ValueToken) and is_string and _is_text_key(key):
                yield _Value(start, end, token.value, token.style)
        previous = token


def _toml_values(content: str) -> Iterator[_Value]:
    tomllib.loads(content)  # The parser does not say where a value lies, but the pattern can rely on its check.
    for token in _TOML_TOKEN.finditer(content):
        if token["key"] and _is_text_key(token["key"]):
            yield _Value(*token.span("string"), tomllib.loads(f"value = {token['string']}")["value"], '"')


def _translate_value(document: Document, value: _Value, raw: str, line: int) -> str:
    if value.style in ("|", ">"):  # A block has no escapes, so it is translated as the file has it.
        header = raw.splitlines(keepends=True)[0]
        return header + _translate_text(document, raw[len(header) :], line)
    text = _translate_text(document, value.text, line)
    if text == value.text:
        return raw
    if value.style != '"':
        return spell_scalar(text, raw)
    return json.dumps(text, ensure_ascii=False)  # A string of JSON is also one of YAML and of TOML.


def _translate_text(document: Document, text: str, line: int) -> str:
    inlines = []
    for index, part in enumerate(_LINE_THAT_STAYS.split(text)):
        inlines += [Inline("boundary", "", part)] if index % 2 else string_inlines(part)
    result = ""
    for inline in document.translate(inlines, line):
        result += inline.raw or escape_template_syntax(inline.text, result)
    return result


def _is_plain_string(text: str) -> bool:
    """Whether YAML reads a text without quotes as a string, and not as a number, a date or a truth value."""
    return yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False)).endswith(":str")
