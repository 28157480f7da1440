"""Pairs from XLIFF 1.2 and 2.x, and from the dialects of Trados, memoQ, Phrase and Wordfast."""

from collections import ChainMap, Counter
from collections.abc import Iterator

from nmt.corpus.readers.names import language_in_name, pair_in_name
from nmt.corpus.readers.part import Unit, Wanted
from nmt.documents.parsing.inline_codes import Originals, inline_text, spacing
from nmt.documents.parsing.xliff import PHRASE_CODE, UNITS, is_phrase, languages_of, originals_in, segments, why_no_pair
from nmt.documents.parsing.xml_stream import XML_LANG, Element, elements, name_of
from nmt.text.inputs import InputFile


def read_xliff(file: InputFile, wanted: Wanted, skipped: Counter[str]) -> Iterator[Unit]:
    in_name = None if pair_in_name(file.name) else language_in_name(file.name)
    defined: dict[str, tuple[str, str]] = {}
    for unit in elements(file, {*UNITS, "tag"}):
        if name_of(unit) == "tag":
            defined |= originals_in(unit)
        elif reason := why_no_pair(unit):
            skipped[reason] += 1
        else:
            originals, (first, second) = ChainMap(originals_in(unit), defined), languages_of(unit)
            for source, target, reason in segments(unit):
                tags = first, second or (None if target is None else target.get(XML_LANG)) or in_name
                yield tags, _text(source, unit, originals), _text(target, unit, originals), reason


def _text(side: Element, unit: Element, originals: Originals) -> str:
    text = inline_text(side, originals)
    if "{" in text and is_phrase(unit):
        return PHRASE_CODE.sub(lambda code: " " if code[3] == "j" else spacing(*originals.get(code[3], ())), text)
    return text
