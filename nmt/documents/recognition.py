"""Recognising files that must not be translated line by line, by their extension or by their first lines."""

import re
from pathlib import Path

from nmt.documents.registry import FORMATS, extension_of, kind_of
from nmt.text.inputs import InputFile

# Translating these line by line would destroy them. `.cs`, `.pl` and `.ml` are left out, since they name languages too.
_EXTENSIONS_OF_STRUCTURE = {
    "JSON": "jsonl ndjson json5 jsonc resjson ipynb",
    "TOML": "toml",
    "XML": "xml resx resw plist stringsdict tmx tbx ttml dfxp svg xsd rss atom xaml dita sgm",
    "a file of keys and values": "ini cfg conf strings ftl env rc",
    "subtitles with styles": "ass ssa",
    "source code": "py js jsx mjs ts tsx vue svelte java kt swift c h cc cpp hpp go rs rb php sh bash lua sql css scss "
    "cxx cjs ps1 bat r dart scala erb tex mdx rtf",
}
_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")

_REST_OF_LINE = r"[^\n]*+\n"
_COMMENT_OR_BLANK = rf"(?: *+(?:[#;]|//|/?\*){_REST_OF_LINE}| *+\n)"
_KEY = r"(?:[a-z][\w.-]*+|[A-Z]++_\w++)"  # A label in prose begins with a capital, and is no key.

_JSON_OBJECT = r'(?:\[\s*+)?\{\s*+"[^"\n]*+"\s*+:'
_JSON_STRING_ARRAY = r'\[\s*+"[^"\n]*+"\s*+[,\]]'

_YAML_NESTED_KEY = rf"{_KEY}: *+\n{_COMMENT_OR_BLANK}*+ ++(?:{_KEY}:|- {_KEY}:)\s"
# The speakers of a conversation take turns, whereas keys never repeat.
_YAML_THREE_KEYS = (
    rf"(?P<first>{_KEY}): {_REST_OF_LINE}"
    rf"(?!(?P=first):)(?P<second>{_KEY}): {_REST_OF_LINE}"
    rf"(?!(?P=first):|(?P=second):){_KEY}:\s"
)

_TABLE_HEADER = r'"?\w++"?(?P<delimiter>[,;])"?[^\W\d]\w*+"?(?:(?P=delimiter)"?\w++"?)*+\n'
_TABLE_ROW = r"[^\n]*(?P=delimiter)"

_SECTION_OR_ASSIGNMENT = rf"(?:\[[\w.]++\]\n|{_KEY} ?={_REST_OF_LINE})"
_TWO_INI_LINES = rf"{_SECTION_OR_ASSIGNMENT}{_COMMENT_OR_BLANK}*+{_KEY} ?="
_APPLE_STRINGS_LINE = r'"[^"\n]++" = ".*";'

_FIRST_STATEMENT = (
    r"using [A-Z][\w.]*+;|namespace [A-Z][\w.]*+\s*+[{;]"  # These are C#.
    r"|use (?:strict|warnings|\w++::[\w:]++);|package [\w.:]++;"  # These are Perl, Rust and Java.
    r"|import [a-z_][\w.]*+\n(?:\n|import |from )|from [\w.]++ import \w|def \w++\("  # These are Python.
)

_BEGINNING_OF_STRUCTURE = {
    "JSON": f"{_JSON_OBJECT}|{_JSON_STRING_ARRAY}",
    "XML": r"<\?xml\s|<!DOCTYPE \w|<resources[\s>]",
    "YAML": rf"(?:---\n|{_COMMENT_OR_BLANK})*+(?:{_YAML_NESTED_KEY}|{_YAML_THREE_KEYS})",
    "a table": _TABLE_HEADER + _TABLE_ROW,
    "a file of keys and values": f"{_COMMENT_OR_BLANK}*+(?:{_TWO_INI_LINES}|{_APPLE_STRINGS_LINE})",
    "source code": rf"#! ?/\w|<\?php\b|#include [<\"]|{_COMMENT_OR_BLANK}*+(?:{_FIRST_STATEMENT})",
}
# A file of one of these structures may be a document of this format, which its first lines cannot show.
KIND_OF_STRUCTURE = {"JSON": "json", "YAML": "yaml", "a table": "csv", "a file of keys and values": "properties"}


def structure_of(name: str | Path) -> str | None:
    """What a file's extension says it is, if that is something which cannot be written back."""
    extension = extension_of(name)
    for structure, extensions in _EXTENSIONS_OF_STRUCTURE.items():
        if extension in extensions.split():
            return structure
    return None


def recognize(beginning: str) -> str | None:
    """The kind of document, or the structure, that a text plainly begins as."""
    beginning = beginning.lstrip()
    patterns = {kind: format.beginning for kind, format in FORMATS.items()} | _BEGINNING_OF_STRUCTURE
    return next((kind for kind, pattern in patterns.items() if pattern and re.match(pattern, beginning)), None)


def kind_of_file(file: InputFile) -> str | None:
    """The format that a file's name shows. Where that is not enough, its beginning must agree."""
    kind = kind_of(uncompressed(Path(file.name)))
    if kind and FORMATS[kind].shares_extension and recognize(file.sample()) != kind:
        return None
    return kind


def uncompressed(path: Path) -> Path:
    """The path without a suffix of compression, so `de.po` for `de.po.gz`."""
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSION_SUFFIXES else path
