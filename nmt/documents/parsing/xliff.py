"""XLIFF 1.2 and 2.x, and the dialects of Trados, memoQ, Phrase and Wordfast."""

import re

from nmt.documents.parsing.states import doubt
from nmt.documents.parsing.xml_stream import (
    Element,
    child,
    children,
    descendants,
    inherited,
    name_of,
    own,
)

UNITS = {"trans-unit", "unit"}
PHRASE_CODE = re.compile(r"\{(\d+|[biu^_]+)>|<(\d+|[biu^_]+)\}|\{(\d+|j)\}")  # Phrase writes its codes as text

Segment = tuple[Element, Element, str]  # source, target, and the reason to doubt the target


def languages_of(unit: Element) -> tuple[str | None, str | None]:
    if name_of(unit) == "unit":
        return inherited(unit, "srcLang"), inherited(unit, "trgLang")
    return inherited(unit, "source-language"), inherited(unit, "target-language")


def why_no_pair(unit: Element) -> str | None:
    if inherited(unit, "translate") == "no":
        return "not for translation"
    if unit.get("restype") == "x-gettext-domain-header":
        return "catalogue header"
    if any(target.get("equiv-trans") == "no" for target in children(unit, "target")):  # such as part of a sentence
        return "not equivalent"
    return None


def is_phrase(unit: Element) -> bool:
    return any("memsource.com" in namespace for namespace in unit.nsmap.values())


def originals_in(holder: Element) -> dict[str, tuple[str, str]]:
    """The markup that lies apart from its codes: Trados's `tag`, XLIFF 2's `data` and Phrase's `mark`."""
    if name_of(holder) == "tag":
        opening, closing = (
            "".join(part.text or "" for part in holder if name_of(part) in names) for names in (("ph", "bpt"), ("ept",))
        )
        return {holder.get("id"): (opening, closing)}
    parts = [part for group in holder if name_of(group) in ("originalData", "tunit-metadata") for part in group]
    texts = {part.get("id"): part.text if len(part) == 0 else _content(part) for part in parts if name_of(part)}
    return {key: (text, text) for key, text in texts.items() if text}


def segments(unit: Element) -> list[Segment]:
    """A unit is one pair, unless it marks its sentences. Suggestions in `alt-trans` are not translations."""
    if name_of(unit) == "unit":
        parts = children(unit, "segment")
        return [(child(part, "source"), child(part, "target"), _segment_doubt(part)) for part in parts]
    target = child(unit, "target")
    reason = "" if target is None else _unit_doubt(unit, target)
    sources, targets = sentences(child(unit, "seg-source")), sentences(target)
    if sources and targets:  # Trados keeps each sentence's state apart
        reasons = {mark.get("id"): _trados_doubt(mark) for mark in descendants(unit, "seg")}
        return [(text, targets.get(mid), reasons.get(mid) or reason) for mid, text in sources.items()]
    return [(child(unit, "source"), target, reason)]


def sentences(side: Element) -> dict[str | int, Element]:
    marks = [mark for mark in descendants(side, "mrk") if mark.get("mtype") == "seg"]
    return {mark.get("mid", place): mark for place, mark in enumerate(marks)}


def _unit_doubt(unit: Element, target: Element) -> str:
    """XLIFF's own state counts first, then the tool's, and last where the text came from, unless it was edited."""
    if unit.get("approved") == "yes":
        return ""
    if reason := _doubt(target.get("state")):
        return reason
    status, confirmed = own(unit, "status"), own(unit, "confirmed") or own(target, "confirmed")
    if status or confirmed:
        return "unconfirmed" if doubt(status) or confirmed in ("0", "false") else ""
    if target.get("state") or own(unit, "editStatus") == "modified":
        return ""
    return _doubt(target.get("state-qualifier")) or ("unconfirmed" if unit.get("approved") == "no" else "")


def _segment_doubt(segment: Element) -> str:
    return _doubt(segment.get("state")) or _doubt(segment.get("subState", "").partition(":")[2])


def _trados_doubt(mark: Element) -> str:
    if "conf" in mark.attrib:
        return "fuzzy" if doubt(mark.get("conf")) else ""
    return "unconfirmed" if mark.get("origin") in ("source", "mt", "nmt", "tm", "auto-propagated") else ""


def _doubt(state: str | None) -> str:
    reason = "untranslated" if state == "new" else doubt(state or "")
    return "fuzzy" if reason == "rejected" else reason


def _content(mark: Element) -> str:
    return "".join(content.text or "" for content in children(mark, "content"))
