"""The XML of WMT's test sets since 2021. Every reference gives pairs; the output of systems does not."""

from collections import Counter
from collections.abc import Iterator

from nmt.corpus.readers.part import Unit, Wanted
from nmt.documents.parsing.xml_stream import Element, child, children, descendants, elements
from nmt.errors import NmtError
from nmt.text.inputs import InputFile

MOST_REFERENCES = 100


def read_wmt_xml(file: InputFile, wanted: Wanted, skipped: Counter[str]) -> Iterator[Unit]:
    for document in elements(file, {"doc"}):
        source, references = child(document, "src"), children(document, "ref")
        if source is None:
            continue
        if "testsuite" in document.attrib:  # no part of the test set proper, for sacreBLEU either
            skipped["test suite"] += len(_segments(source))
            continue
        if len(references) > MOST_REFERENCES:
            raise NmtError(f"{file.name} has a document with more than {MOST_REFERENCES} references.", "Keep fewer.")
        originals = _segments(source)
        for reference in references or [document.makeelement("ref")]:
            tags, translations = (source.get("lang"), reference.get("lang")), dict(_segments(reference))
            for key, text in originals:
                yield tags, text, translations.get(key, ""), ""


def _segments(side: Element) -> list[tuple[str | int, str]]:
    return [(seg.get("id", place), "".join(seg.itertext())) for place, seg in enumerate(descendants(side, "seg"))]
