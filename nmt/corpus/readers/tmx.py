"""Translation memories (TMX 1.1 to 1.4b) and term bases (TBX 2 and 3): units that hold any number of languages."""

import functools
import re
from collections import Counter
from collections.abc import Iterator

from nmt.corpus.readers.part import Tags, Unit, Wanted, choose_languages
from nmt.documents.parsing.inline_codes import inline_text, spacing
from nmt.documents.parsing.states import doubt_under
from nmt.documents.parsing.xml_stream import XML_LANG, Element, children, descendants, elements, name_of
from nmt.text.inputs import InputFile
from nmt.text.languages import base_language, fits, full_tag, has_region

_UNITS_SURVEYED = 1000
_VARIANTS = {"tu": "tuv", "termEntry": "langSet", "conceptEntry": "langSec"}
_OMEGAT_CODE = re.compile(r"</?([a-z]+)\d+/?>")  # OmegaT writes its codes as text
_TERM_RANKS = {"preferred": 0, "deprecated": 2, "superseded": 2, "notrecommended": 2, "obsolete": 2, "forbidden": 2}


def read_tmx(file: InputFile, wanted: Wanted, skipped: Counter[str]) -> Iterator[Unit]:
    omegat = 'creationtool="omegat' in file.sample().lower()
    for tags, unit, sides in _units(file, wanted, skipped):
        texts, reason = ["", ""], ""
        for place, holder in enumerate((*sides, unit)):
            for part in () if holder is None else holder:
                if (kind := name_of(part)) == "prop":
                    reason = reason or doubt_under(part.get("type", ""), part.text or "")
                elif kind == "seg" and place < 2:
                    texts[place] = inline_text(part)
        if omegat:
            texts = [_OMEGAT_CODE.sub(lambda code: spacing(f"<{code[1]}>"), text) for text in texts]
        yield tags, texts[0], texts[1], reason


def read_tbx(file: InputFile, wanted: Wanted, skipped: Counter[str]) -> Iterator[Unit]:
    """Each synonym in the source language gives a pair with the best term in the target language."""
    for tags, _, (source, target) in _units(file, wanted, skipped):
        best = min(descendants(target, "term"), key=_term_rank, default=None)
        for term in descendants(source, "term") or [None]:
            yield tags, inline_text(term), inline_text(best), "rejected" if _term_rank(best) == 2 else ""


def _term_rank(term: Element) -> int:
    notes = [] if term is None else descendants(term.getparent(), "termNote")
    said = "".join(note.text or "" for note in notes if re.search("status|authori", note.get("type", ""), re.I))
    return max((rank for word, rank in _TERM_RANKS.items() if word in said.lower().replace(" ", "")), default=1)


def _units(file: InputFile, wanted: Wanted, skipped: Counter[str]) -> Iterator[tuple[Tags, Element, list[Element]]]:
    """Each unit that has one of the two chosen languages, with its variants in those."""
    tags, original = _survey(file, wanted)
    if not tags:
        return
    source, target = (tags[place] for place in choose_languages(file.name, tags, wanted, original))

    @functools.lru_cache(1000)
    def rank(spelling: str) -> tuple[int, int]:
        """Which side a variant can fill, and how well. Another region will do unless the user chose this one."""
        tag = full_tag(spelling)
        if tag in (source, target):
            return int(tag == target), 2
        for side, chosen in enumerate((source, target)):
            insisted = has_region(tag) and any(fits(chosen, own) and not fits(tag, own) for own in wanted.regions())
            if base_language(tag) == base_language(chosen) and not insisted:
                return side, int(base_language(source) != base_language(target))
        return 0, 0

    for unit in elements(file, _VARIANTS):
        sides, ranks = [None, None], [0, 0]
        for variant in children(unit, _VARIANTS[name_of(unit)]):
            side, fit = rank(_language(variant))
            if fit > ranks[side]:
                sides[side], ranks[side] = variant, fit
        if any(ranks):
            yield (source, target), unit, sides
        else:
            skipped["other languages"] += 1


def _survey(file: InputFile, wanted: Wanted) -> tuple[list[str], str | None]:
    """The languages of the first units, or of as many as it takes to meet the wanted ones, and the source language."""
    tags: dict[str, None] = {}
    original = None
    missing = {base_language(tag) for tag in (wanted.source, wanted.target) if tag} | set(wanted.regions())
    for count, element in enumerate(elements(file, {"header", *_VARIANTS})):
        if original in (None, "*all*"):
            original = element.get("srclang") or element.getroottree().getroot().get(XML_LANG)
        variants = children(element, _VARIANTS.get(name_of(element), "tuv"))
        for tag in map(full_tag, filter(None, map(_language, variants))):
            if tag not in tags:
                tags[tag] = None
                missing = {want for want in missing if not fits(tag, want)}
        if count >= _UNITS_SURVEYED and len(tags) > 1 and not missing:
            break
    # The language of the original comes first, so that `en` means en-US in a memory translated from en-US.
    return sorted(tags, key=lambda tag: tag != full_tag(original or "")), original


def _language(variant: Element) -> str:
    return variant.get(XML_LANG) or variant.get("lang") or ""
