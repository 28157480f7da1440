"""The kinds of file, by extension or by their first lines. Telling them apart must not wait for parsers to load."""

import re
from pathlib import Path

_DOCUMENTS = {
    "po": "po pot",
    "xliff": "xlf xliff sdlxliff mqxliff mxliff txlf",
    "srt": "srt",
    "vtt": "vtt",
    "html": "html htm xhtml",
    "markdown": "md markdown",
    "prose": "",
}
KINDS = tuple(_DOCUMENTS)
CATALOGUES = ("po", "xliff")  # People translate in these files, so one that exists is merged and never replaced.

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
    "po": rf'(?:#{_ITS_LINE}|\n)*+(?:msgctxt "{_ITS_LINE})?msgid "',
    "xliff": r"(?:<\?xml[^>]*+>\s*+)?<xliff\b",
    "srt": r"\d++ *+\n\d++:\d\d:\d\d[,.]\d++ *+-->",
    "vtt": r"WEBVTT\b",
    "html": r"(?:<\?xml[^>]*+>\s*+)?(?i:<!doctype html|<html[\s>])",
    "JSON": r'(?:\[\s*+)?\{\s*+"[^"\n]*+"\s*+:|\[\s*+"[^"\n]*+"\s*+[,\]]',
    "XML": r"<\?xml\s|<!DOCTYPE \w|<resources[\s>]",
    "YAML": rf"(?:---\n|{_GAP})*+(?:{_KEY}: *+\n{_GAP}*+ ++(?:{_KEY}:|- {_KEY}:)\s|{_THREE_KEYS})",
    "a table": r'"?\w++"?(?P<mark>[,;])"?[^\W\d]\w*+"?(?:(?P=mark)"?\w++"?)*+\n[^\n]*(?P=mark)',
    "a file of keys and values": rf'{_GAP}*+(?:{_SECTION_OR_PAIR}{_GAP}*+{_KEY} ?=|"[^"\n]++" = ".*";)',
    "source code": rf"#! ?/\w|<\?php\b|#include [<\"]|{_GAP}*+(?:{_FIRST_STATEMENT})",
}
_COMPRESSED = (".gz", ".bz2", ".xz")


def kind_of(name: str | Path) -> str | None:
    """The kind of document that a file's extension stands for, if any."""
    return _by_extension(name, _DOCUMENTS)


def structure_of(name: str | Path) -> str | None:
    """What a file's extension says it is, if that is something which cannot be written back."""
    return _by_extension(name, _STRUCTURED)


def recognize(beginning: str) -> str | None:
    """The kind of document, or the structure, that a text plainly begins as."""
    beginning = beginning.lstrip()
    return next((kind for kind, pattern in _BEGINNINGS.items() if re.match(pattern, beginning)), None)


def uncompressed(path: Path) -> Path:
    """`de.po` for `de.po.gz`."""
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path


def _by_extension(name: str | Path, kinds: dict[str, str]) -> str | None:
    _, dot, extension = Path(name).name.lower().rpartition(".")
    return next((kind for kind, extensions in kinds.items() if dot and extension in extensions.split()), None)
