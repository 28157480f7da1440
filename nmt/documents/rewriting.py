"""Translating a whole document: reading it, having its format rewrite the text, and encoding the result."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from nmt.documents.document import DistinctSegment, Document, MemoryLookup
from nmt.documents.registry import FORMATS
from nmt.documents.segments import SegmentKey
from nmt.documents.tag_rules import TagRules
from nmt.errors import Message, NmtError
from nmt.markup.inline import Segment
from nmt.text.inputs import InputFile, empty_input, input_from_blocks, open_input

MAX_DOCUMENT_BYTES = 100_000_000  # A document is held in memory.
_BYTE_ORDER_MARK = "\ufeff"
# A marked file is decoded as plain `utf-16` or `utf-32`, which would write it back in this machine's byte order.
_CODECS_WITH_BYTE_ORDER = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_UNSPECIFIC_LANGUAGES = ("source", "target", "mul", "und")  # A model names an unknown language, or several, like this.

# This takes the segments, and the line on which each first appears. It returns text, and the codes that it was given.
TranslateSegments = Callable[[list[Segment], list[int]], list[Segment]]


class _FileEncoding(NamedTuple):
    """How a file's text was turned into its bytes."""

    codec: str
    byte_order_mark: str = ""

    def encode(self, text: str, errors: str = "strict") -> bytes | None:
        """The bytes of a text, or None if the codec is unknown or cannot hold the text."""
        try:
            return (self.byte_order_mark + text).encode(self.codec, errors)
        except (ValueError, LookupError):
            return None


def translate_document(
    file: InputFile,
    kind: str,
    translate: TranslateSegments,
    source: str | None,
    target: str | None,
    encoding: str | None = None,
    memory_lookup: MemoryLookup | None = None,
    existing: Path | None = None,
) -> bytes:
    """The document with its text translated, in its own encoding where that can hold the translation.

    It is rewritten twice, first only to collect its segments, so that one call of `translate` gets them all.
    A PO or XLIFF file is first merged with the `existing` one, whose translations stay.
    """
    rewrite = FORMATS[kind].load_rewrite()
    data = _read_bytes(file)
    text = "".join(file.text_chunks())
    source, target = _specific_language(source), _specific_language(target)
    document = Document(file, kind, text, source, target, memory_lookup=memory_lookup)
    file_encoding = _find_encoding(document, data, encoding)
    rewrite(document)
    if existing:
        input_segments = document.segments
        document, file_encoding = _merge_catalogues(document, open_input(existing, encoding), encoding)
        rewrite(document)
        # Problems are reported by their lines in the input, which is the file that the user has.
        for key in document.segments.keys() & input_segments.keys():
            document.segments[key].line = input_segments[key].line
    _fill_translations(document.segments.values(), translate)
    return _rewrite_to_bytes(document, file_encoding, file.warn)


def collect_segments(file: InputFile, kind: str, target: str | None) -> list[Segment]:
    """The segments of a document that a translation into `target` would need."""
    document = Document(file, kind, "".join(file.text_chunks()), None, _specific_language(target))
    FORMATS[kind].load_rewrite()(document)
    return [segment.source for segment in document.segments.values()]


def translate_fragments(
    texts: Sequence[str], rules: TagRules, translate: TranslateSegments, source: str | None, target: str | None
) -> list[str]:
    """Translate strings of HTML or XML in one call of `translate`."""
    from nmt.documents import fragments

    source, target = _specific_language(source), _specific_language(target)
    shared_segments: dict[SegmentKey, DistinctSegment] = {}
    documents = [
        Document(empty_input(f"Text {number}"), rules.kind, text, source, target, shared_segments)
        for number, text in enumerate(texts, 1)
    ]
    for document in documents:
        fragments.rewrite(document, rules)
    _fill_translations(shared_segments.values(), translate)
    return [fragments.rewrite(document, rules) for document in documents]


def _fill_translations(segments: Iterable[DistinctSegment], translate: TranslateSegments) -> None:
    segments = list(segments)
    if not segments:
        return
    translations = translate([segment.source for segment in segments], [segment.line for segment in segments])
    for segment, translation in zip(segments, translations, strict=True):
        segment.translation = translation


def _rewrite_to_bytes(document: Document, encoding: _FileEncoding, warn: Callable[[str], None]) -> bytes:
    """The translated document in `encoding`, or in UTF-8 where its format or its translation rules that out."""
    format = FORMATS[document.kind]
    rewrite = format.load_rewrite()
    text = rewrite(document)
    # Notepad saves files in these ways, and gettext cannot read them.
    is_marked_or_wide = encoding.byte_order_mark or encoding.codec.startswith(("utf-16", "utf-32"))
    if format.takes_utf16 or not is_marked_or_wide:
        data = encoding.encode(text, "xmlcharrefreplace" if format.has_character_references else "strict")
        if data is not None:
            return data
        warn(
            f"{document.file.name} is in {encoding.codec}, which cannot hold the translation, "
            "so that is written as UTF-8."
        )
    # The document may declare its encoding, so it is rewritten once more.
    document.force_utf8 = True
    return rewrite(document).encode()


def _merge_catalogues(new: Document, file: InputFile, encoding: str | None) -> tuple[Document, _FileEncoding]:
    """The catalogue in `file`, brought up to date with `new`, and the encoding of that file."""
    merge = FORMATS[new.kind].load_merge()
    try:
        data = _read_bytes(file)
        old = replace(new, file=file, text="".join(file.text_chunks()), segments={})
        text = merge(new, old)
    except NmtError as error:
        outcome = f"Cannot merge {new.file.name} into {file.name}, which is left as it is. "
        raise NmtError(Message(outcome, error.problem), error.advice) from error
    merged = replace(old, file=input_from_blocks(file.name, iter([text.encode()]), "utf-8"), text=text)
    return merged, _find_encoding(old, data, encoding)


def _read_bytes(file: InputFile) -> bytearray:
    data = bytearray()
    for block in file.blocks():
        data += block
        if len(data) > MAX_DOCUMENT_BYTES:
            raise NmtError(f"{file.name} is larger than {MAX_DOCUMENT_BYTES:,} bytes.", "Split the document.")
    return data


def _find_encoding(document: Document, data: bytearray, named_codec: str | None) -> _FileEncoding:
    """The encoding in which a document's text gives exactly `data`, or else the one that it was read in.

    A file that is all ASCII fits most encodings, so those that the user names and that the file declares come first.
    """
    for codec in (named_codec, document.file.declared_encoding, "utf-8", document.file.codec, *_CODECS_WITH_BYTE_ORDER):
        if not codec:
            continue
        for encoding in (_FileEncoding(codec), _FileEncoding(codec, _BYTE_ORDER_MARK)):
            if encoding.encode(document.text) == data:
                return encoding
    # Some code pages have two codes for one character, so a text need not give the same bytes again.
    codec = document.file.codec
    return _FileEncoding(codec if codec and not codec.startswith("utf") else "utf-8")


def _specific_language(tag: str | None) -> str | None:
    """The tag, unless it stands for no one language and so must not be written into a document."""
    return None if tag in _UNSPECIFIC_LANGUAGES else tag
