"""Recognising files that must not be translated line by line, by their extension or by their first lines."""

import re
from pathlib import Path

from nmt.documents.registry import FORMATS, extension_of

# Translating these line by line would destroy them. `.cs`, `.pl` and `.ml` are left out, since they name languages too.
_STRUCTURED = {
    "JSON": "json jsonl ndjson json5 jsonc arb resjson xcstrings ipynb",
    "YAML": "yaml yml",
    "TOML": "toml",
    "XML": "xml resx resw plist stringsdict tmx tbx ttml dfxp svg xsd rss atom xaml dita sgm",
    "a table": "csv tsv",
    "a file of keys and values": "properties ini cfg conf strings ftl env rc",
    "subtitles with styles": "ass ssa",
    "source code": "py js jsx mjs ts tsx vue svelte java kt swift c h cc cpp hpp go rs rb php sh bash lua sql css scss "
    "cxx cjs ps1 bat r dart scala erb tex mdx rtf",
}
_ITS_LINE = r"[^\n]*+\n"
_GAP = rf"(?: *+(?:[#;]|//|/?\*){_ITS_LINE}| *+\n)"  # This is a comment or a blank line.
_KEY = r"(?:[a-z][\w.-]*+|[A-Z]++_\w++)"  # A label in prose begins with a capital.
# The speakers of a conversation take turns, and keys never repeat.
_THREE_KEYS = rf"(?P<a>{_KEY}): {_ITS_LINE}(?!(?P=a):)(?P<b>{_KEY}): {_ITS_LINE}(?!(?P=a):|(?P=b):){_KEY}:\s"
_SECTION_OR_PAIR = rf"(?:\[[\w.]++\]\n|{_KEY} ?={_ITS_LINE})"
_FIRST_STATEMENT = (
    r"using [A-Z][\w.]*+;|namespace [A-Z][\w.]*+\s*+[{;]|use (?:strict|warnings|\w++::[\w:]++);|package [\w.:]++;"
    r"|import [a-z_][\w.]*+\n(?:\n|import |from )|from [\w.]++ import \w|def \w++\("
)
_BEGINNINGS = {
    "JSON": r'(?:\[\s*+)?\{\s*+"[^"\n]*+"\s*+:|\[\s*+"[^"\n]*+"\s*+[,\]]',
    "XML": r"<\?xml\s|<!DOCTYPE \w|<resources[\s>]",
    "YAML": rf"(?:---\n|{_GAP})*+(?:{_KEY}: *+\n{_GAP}*+ ++(?:{_KEY}:|- {_KEY}:)\s|{_THREE_KEYS})",
    "a table": r'"?\w++"?(?P<mark>[,;])"?[^\W\d]\w*+"?(?:(?P=mark)"?\w++"?)*+\n[^\n]*(?P=mark)',
    "a file of keys and values": rf'{_GAP}*+(?:{_SECTION_OR_PAIR}{_GAP}*+{_KEY} ?=|"[^"\n]++" = ".*";)',
    "source code": rf"#! ?/\w|<\?php\b|#include [<\"]|{_GAP}*+(?:{_FIRST_STATEMENT})",
}
_COMPRESSED = (".gz", ".bz2", ".xz")


def structure_of(name: str | Path) -> str | None:
    """What a file's extension says it is, if that is something which cannot be written back."""
    extension = extension_of(name)
    return next((structure for structure, known in _STRUCTURED.items() if extension in known.split()), None)


def recognize(beginning: str) -> str | None:
    """The kind of document, or the structure, that a text plainly begins as."""
    beginning = beginning.lstrip()
    patterns = {kind: format.beginning for kind, format in FORMATS.items()} | _BEGINNINGS
    return next((kind for kind, pattern in patterns.items() if pattern and re.match(pattern, beginning)), None)


def uncompressed(path: Path) -> Path:
    """`de.po` for `de.po.gz`."""
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path
