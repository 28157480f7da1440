"""Documents that can be written back. A format's module rewrites the text of a file through a `Document`."""

import itertools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from nmt.documents.registry import FORMATS
from nmt.documents.segments import Document, Entry, Recall, Translate
from nmt.errors import Message, NmtError
from nmt.text.inputs import InputFile, only_name, open_input, spooled

LARGEST = 100_000_000  # bytes: a document is held in memory


def translate_document(
    file: InputFile,
    kind: str,
    translate: Translate,
    source: str | None,
    target: str | None,
    encoding: str | None = None,
    recall: Recall | None = None,
    existing: Path | None = None,
) -> bytes:
    """The document with its text translated, in its own encoding where that can hold the translation.

    It is rewritten twice, first only to collect its segments, so that one call of `translate` gets them all.
    A PO or XLIFF file is first merged with the `existing` one, whose translations stay.
    """
    format = FORMATS[kind]
    rewrite = format.function()
    data = _read(file)
    document = Document(file, kind, "".join(file.texts()), _language(source), _language(target), recall=recall)
    codec, mark = _encoding_of(document, data, encoding)
    rewrite(document)
    if existing:
        in_the_input = document.entries
        document, codec, mark = _merged(document, open_input(existing, encoding), encoding)
        rewrite(document)
        for key in document.entries.keys() & in_the_input.keys():
            document.entries[key].line = in_the_input[key].line
    _fill(document.entries.values(), translate)
    text = rewrite(document)

    if not format.takes_utf16 and (
        mark or codec.startswith(("utf-16", "utf-32"))
    ):  # as Notepad saves, and gettext cannot read
        document.in_utf8 = True
        return rewrite(document).encode()
    written = _encoded(mark + text, codec, "xmlcharrefreplace" if format.has_character_references else "strict")
    if written is None:
        file.warn(
            f"{document.file.name} is in {codec}, which cannot hold the translation, so that is written as UTF-8."
        )
        document.in_utf8 = True
    return rewrite(document).encode() if written is None else written


def translate_fragments(
    texts: Sequence[str],
    kind: str,
    ignored: Collection[str],
    translate: Translate,
    source: str | None,
    target: str | None,
) -> list[str]:
    """As `translate_document`, for strings of `html` or `xml`."""
    from nmt.documents import html, xml

    def rewrite(document: Document) -> str:
        return xml.rewrite(document, ignored) if kind == "xml" else html.rewrite(document)

    entries: dict[tuple, Entry] = {}
    documents = [
        Document(only_name(f"Text {number}"), kind, text, _language(source), _language(target), entries)
        for number, text in enumerate(texts, 1)
    ]
    for document in documents:
        rewrite(document)
    _fill(entries.values(), translate)
    return list(map(rewrite, documents))


def _fill(entries: Iterable[Entry], translate: Translate) -> None:
    entries = list(entries)
    if entries:
        translations = translate([entry.segment for entry in entries], [entry.line for entry in entries])
        for entry, translation in zip(entries, translations, strict=True):
            entry.translation = translation


def _merged(new: Document, file: InputFile, encoding: str | None) -> tuple[Document, str, str]:
    """The catalogue in `file`, brought up to date with `new`, and its encoding."""
    merge = FORMATS[new.kind].function("merge", "nmt.documents.merging")
    try:
        data = _read(file)
        old = replace(new, file=file, text="".join(file.texts()), entries={})
        text = merge(new, old)
    except NmtError as error:
        outcome = f"Cannot merge {new.file.name} into {file.name}, which is left as it is. "
        raise NmtError(Message(outcome, error.problem), error.advice) from error
    merged = replace(old, file=spooled(file.name, iter([text.encode()]), "utf-8"), text=text)
    return merged, *_encoding_of(old, data, encoding)


def _read(file: InputFile) -> bytearray:
    data = bytearray()
    for block in file.blocks():
        data += block
        if len(data) > LARGEST:
            raise NmtError(f"{file.name} is larger than {LARGEST:,} bytes.", "Split the document.")
    return data


def _encoding_of(document: Document, data: bytearray, given: str | None) -> tuple[str, str]:
    """The codec and the byte order mark. A file that is all ASCII fits most, so what it declares comes first."""
    codecs = filter(None, (given, document.file.declared, "utf-8", "utf-16-le", "utf-16-be", document.file.codec))
    ways = itertools.product(codecs, ("", "\ufeff"))
    return next(((codec, mark) for codec, mark in ways if _encoded(mark + document.text, codec) == data), ("utf-8", ""))


def _encoded(text: str, codec: str, errors: str = "strict") -> bytes | None:
    try:
        return text.encode(codec, errors)
    except (ValueError, LookupError):
        return None


def _language(tag: str | None) -> str | None:
    """Not the names that a model has for a language that is unknown, or is one of several."""
    return None if tag in ("source", "target", "mul", "und") else tag
