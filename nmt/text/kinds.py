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
    "JSON": "json jsonl ndjson json5 jsonc arb xcstrings ipynb",
    "YAML": "yaml yml",
    "TOML": "toml",
    "XML": "xml resx resw plist stringsdict tmx tbx ttml dfxp svg xaml dita sgm",
    "a table": "csv tsv",
    "a file of keys and values": "properties ini cfg conf strings ftl env rc",
    "subtitles with styles": "ass ssa",
    "source code": "py js jsx mjs ts tsx vue svelte java kt swift c h cc cpp hpp go rs rb php sh bash lua sql css scss "
    "dart scala erb tex mdx rtf",
}
_ITS_LINE = r"[^\n]*+\n"
_KEY = r"[\w.-]{2,}+ ?="
_BEGINNINGS = {
    "po": rf'(?:#{_ITS_LINE}|\n)*+(?:msgctxt "{_ITS_LINE})?msgid "',
    "xliff": r"(?:<\?xml[^>]*+>\s*+)?<xliff\b",
    "srt": r"\d++ *+\n\d++:\d\d:\d\d[,.]\d++ *+-->",
    "vtt": r"WEBVTT\b",
    "html": r"(?:<\?xml[^>]*+>\s*+)?(?i:<!doctype html|<html[\s>])",
    "JSON": r'(?:\[\s*+)?\{\s*+"[^"\n]*+"\s*+:|\[ *+\n\s*+["\[]',
    "XML": r"<\?xml\s|<!DOCTYPE \w|<resources[\s>]",
    "YAML": rf"(?:#{_ITS_LINE}|---\n|\n)*+[\w-]++: *+\n ++[\w-]++:\s",
    "a file of keys and values": rf"(?:[#;]{_ITS_LINE}|\n)*+(?:\[[\w.]++\]\n|{_KEY}{_ITS_LINE}){_KEY}",
    "source code": r"#! ?/\w|<\?php\b|#include [<\"]|(?:using|use|package) [\w.:]++;\n",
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
    extension = Path(name).suffix[1:].lower()
    return next((kind for kind, extensions in kinds.items() if extension in extensions.split()), None)
