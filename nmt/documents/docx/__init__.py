"""Word documents. A paragraph whose text has changed gets new runs, and all else stays as it is."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from nmt.documents.document import Document, has_new_text
from nmt.documents.docx.controls import ContentControls
from nmt.documents.docx.fields import OpenFields
from nmt.documents.docx.reading import ParagraphReader
from nmt.documents.docx.writing import ParagraphWriter
from nmt.documents.office.package import OfficePackage, namespace_of
from nmt.documents.office.runs import translate_runs
from nmt.documents.parsing.xml_stream import Element, local_name
from nmt.documents.plain_text import multiline_inlines
from nmt.errors import NmtError
from nmt.markup.inline import to_plain_text

_NAMESPACES = (
    "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}",
    "{http://purl.oclc.org/ooxml/wordprocessingml/main}",
)
_PARTS_WITH_PARAGRAPHS = ("header", "footer", "footnotes", "endnotes", "comments")
_UNTRANSLATED_PARTS = ("chart", "chartEx", "diagramData", "aFChunk", "oleObject", "package")
# A person reads or hears these attributes. The `string` of a `textpath` is a watermark.
_TEXT_ATTRIBUTES = {
    "docPr": ("descr", "title"),
    "cNvPr": ("descr", "title"),
    "shape": ("alt",),
    "textpath": ("string",),
    "hyperlink": ("w:tooltip",),
    "listItem": ("w:displayText",),
    "tblCaption": ("w:val",),
    "tblDescription": ("w:val",),
}


def rewrite(document: Document) -> bytes:
    """The document with its body, headers, footers, notes and comments translated."""
    package = OfficePackage(document.file)
    main_part = package.main_part()
    links = package.links(main_part)
    if any(link.kind in ("worksheet", "slideMaster") for link in links):
        raise NmtError(f"{document.file.name} is a workbook or slides, and no Word document.", "Correct its extension.")
    if count := sum(link.kind in _UNTRANSLATED_PARTS for link in links):
        document.file.warn(f"In {document.file.name}: {count:,} left for being a chart, a diagram or an embedded file.")

    paragraph_numbers = itertools.count(1)
    other_parts = [link.part for link in links if link.kind in _PARTS_WITH_PARAGRAPHS]
    for part in dict.fromkeys([main_part, *other_parts]):
        _rewrite_part(document, package, part, paragraph_numbers)
    return package.to_bytes()


def _rewrite_part(document: Document, package: OfficePackage, part: str, paragraph_numbers: Iterator[int]) -> None:
    paragraphs = package.parse(part, ("p",))
    if not paragraphs:
        return
    root = paragraphs[0].getroottree().getroot()
    w = namespace_of(root)
    if w not in _NAMESPACES:
        raise NmtError(f"{document.file.name}/{part} is not in the format of Word.", "Save the file as .docx.")

    controls = ContentControls(root)
    writer = ParagraphWriter(package, root, document.target)
    # A field may run over many paragraphs, but not into a text box that one of them holds.
    fields_by_text_box: dict[Element, OpenFields] = defaultdict(OpenFields)
    has_changed = False
    number = 1
    for element in list(root.iter(f"{w}p", *(f"{{*}}{name}" for name in _TEXT_ATTRIBUTES))):
        if element.tag != f"{w}p":
            has_changed |= _translate_attributes(document, element, w, number)
            continue
        number = next(paragraph_numbers)
        fields = fields_by_text_box[next(element.iterancestors(f"{w}txbxContent"), None)]
        inlines = ParagraphReader(document, fields, controls, number).read(element)
        if translation := translate_runs(document, inlines, number):
            writer.write(element, translation)
            has_changed = True
    if has_changed:
        controls.unbind_translated()
        package.replace(part, root)


def _translate_attributes(document: Document, element: Element, w: str, number: int) -> bool:
    """Translate the attributes of an element that hold text, and return whether any has changed."""
    has_changed = False
    for name in _TEXT_ATTRIBUTES[local_name(element)]:
        attribute = name.replace("w:", w)
        inlines = document.translate(list(multiline_inlines(element.get(attribute, ""))), number)
        if has_new_text(inlines):
            element.set(attribute, to_plain_text(inlines))
            has_changed = True
    return has_changed
