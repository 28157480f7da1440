"""Documents that can be written back. A format's module rewrites the text of a file through a `Document`."""

import importlib
import itertools
from collections.abc import Collection, Sequence
from pathlib import Path

from nmt.errors import NmtError
from nmt.formats.documents.segments import Document, Recall, Segment, Translate
from nmt.formats.inputs import only_name, open_input
from nmt.text.kinds import KINDS, kind_of

LARGEST = 100_000_000  # bytes: a document is held in memory

__all__ = ["KINDS", "kind_of", "translate_document", "translate_fragments"]


def translate_document(
    path: Path,
    kind: str,
    translate: Translate,
    source: str | None,
    target: str | None,
    encoding: str | None = None,
    recall: Recall | None = None,
) -> bytes:
    """The document with its text translated, in its own encoding where that can hold the translation.

    It is rewritten twice, first only to collect its segments, so that one call of `translate` gets them all.
    """
    file = open_input(path, encoding)
    data = bytearray()
    for block in file.blocks():
        data += block
        if len(data) > LARGEST:
            raise NmtError(f"{file.name} is larger than {LARGEST:,} bytes. Split the document.")
    rewrite = importlib.import_module(f"{__name__}.{'subtitles' if kind in ('srt', 'vtt') else kind}").rewrite
    document = Document(file, kind, "".join(file.texts()), _language(source), _language(target), recall=recall)
    rewrite(document)
    segments: list[Segment] = [list(segment) for segment in document.translations]
    document.translations = dict(zip(document.translations, translate(segments) if segments else [], strict=True))
    text = rewrite(document)

    # A file that is all ASCII fits most of these, so what it declares comes first.
    codecs = filter(None, (encoding, file.declared, "utf-8", "utf-16-le", "utf-16-be", "cp1252", "utf-32"))
    ways = (
        way for way in itertools.product(codecs, ("", "\ufeff")) if _encoded(way[1] + document.text, way[0]) == data
    )
    codec, mark = next(ways, ("utf-8", ""))
    if kind == "po" and (mark or codec.startswith(("utf-16", "utf-32"))):  # as Notepad saves, and gettext cannot read
        document.in_utf8 = True
        return rewrite(document).encode()
    written = _encoded(mark + text, codec, "xmlcharrefreplace" if kind in ("html", "xliff") else "strict")
    if written is None:
        file.warn(f"{file.name} is in {codec}, which cannot hold the translation, so that is written as UTF-8.")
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
    from nmt.formats.documents import html, xml

    def rewrite(document: Document) -> str:
        return xml.rewrite(document, ignored) if kind == "xml" else html.rewrite(document)

    translations: dict[tuple, Segment] = {}
    documents = [
        Document(only_name(f"Text {number}"), kind, text, _language(source), _language(target), translations)
        for number, text in enumerate(texts, 1)
    ]
    for document in documents:
        rewrite(document)
    translations |= zip(list(translations), translate(list(translations.values())), strict=True)
    return list(map(rewrite, documents))


def _encoded(text: str, codec: str, errors: str = "strict") -> bytes | None:
    try:
        return text.encode(codec, errors)
    except (ValueError, LookupError):
        return None


def _language(tag: str | None) -> str | None:
    """Not the names that a model has for a language that is unknown, or is one of several."""
    return None if tag in ("source", "target", "mul", "und") else tag
