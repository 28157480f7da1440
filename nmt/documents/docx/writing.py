"""Writing a translated paragraph, with new runs around the elements that it had."""

import copy
from itertools import count, groupby

import langcodes
from lxml import etree

from nmt.documents.docx.reading import NO_BREAK_HYPHEN, KeptElement, RunHolder, content_of, range_mark
from nmt.documents.office.package import OfficePackage, discard, namespace_of
from nmt.documents.office.runs import XML_SPACE, RunFormat, is_run_text
from nmt.documents.parsing.xml_stream import Element
from nmt.markup.inline import Inline
from nmt.text.languages import standard_tag

_EAST_ASIAN_SCRIPTS = ("Hans", "Hant", "Jpan", "Kore")
_RIGHT_TO_LEFT_SCRIPTS = ("Arab", "Hebr", "Syrc", "Thaa")
# The schema has these in this order.
_LAST_RUN_PROPERTIES = ("rtl", "cs", "em", "lang", "eastAsianLayout", "specVanish", "oMath")
_MAX_ID_DIGITS = 9


class ParagraphWriter:
    """Writes the paragraphs of a part."""

    def __init__(self, package: OfficePackage, root: Element, target: str | None) -> None:
        self._package = package
        self._w = namespace_of(root)
        ids = (node.get(f"{self._w}id", "") for node in root.iter(etree.Element))
        numbers = (int(text) for text in ids if text.isdecimal() and len(text) <= _MAX_ID_DIGITS)
        self._unused_ids = count(max(numbers, default=0) + 1)
        self._language = _likely_language(target)

    def write(self, paragraph: Element, inlines: list[Inline]) -> None:
        """Replace all that a paragraph holds."""
        holders = [inline.raw for inline in inlines if inline.kind == "open" and isinstance(inline.raw, RunHolder)]
        reused = {holder.element for holder in holders}
        reused.update(kept.element for inline in inlines if isinstance(inline.raw, list) for kept in inline.raw)
        old_parents = [paragraph, *(holder.content for holder in holders)]
        outdated = [element for parent in old_parents for element in content_of(parent) if element not in reused]

        parents = [paragraph]
        for shared, group in groupby(_with_ranges_in_order(inlines), _format_or_holder):
            if isinstance(shared, RunFormat):
                self._add_text(parents[-1], "".join(inline.text for inline in group), shared)
            elif shared is None:
                self._add_kept(parents[-1], [kept for inline in group for kept in inline.raw])
            elif shared.kind == "open":
                parents[-1].append(shared.raw.element)
                parents.append(shared.raw.content)
            else:
                parents.pop()
        for element in outdated:
            discard(element)

    def _add_text(self, parent: Element, text: str, run_format: RunFormat) -> None:
        run = self._add_run(parent, run_format)
        if self._language:
            self._set_language(run, self._language)
        for index, part in enumerate(text.split(NO_BREAK_HYPHEN)):
            if index:
                etree.SubElement(run, f"{self._w}noBreakHyphen")
            if part:
                etree.SubElement(run, f"{self._w}t", {XML_SPACE: "preserve"}).text = part

    def _add_kept(self, parent: Element, kept_elements: list[KeptElement]) -> None:
        """Elements that shared a run share one again, as far as they are still neighbours."""
        run = None
        last_format = None
        for element, run_format in kept_elements:
            if run_format is None:
                parent.append(element)
            else:
                # Runs without properties cannot be told apart, and each part of a field needs a run of its own.
                if run is None or run_format is not last_format or run_format.properties is None:
                    run = self._add_run(parent, run_format)
                run.append(element)
            last_format = run_format

    def _add_run(self, parent: Element, run_format: RunFormat) -> Element:
        self._package.count_added(run_format.size)
        run = etree.SubElement(parent, f"{self._w}r")
        if run_format.properties is not None:
            run.append(copy.deepcopy(run_format.properties))
            for change in run.iter(f"{self._w}rPrChange"):  # Each copy of a tracked change needs an id of its own.
                change.set(f"{self._w}id", str(next(self._unused_ids)))
        return run

    def _set_language(self, run: Element, language: langcodes.Language) -> None:
        """Word keeps three languages for a run, and chooses among them by the script."""
        w = self._w
        properties = run[0] if len(run) else etree.SubElement(run, f"{w}rPr")
        for outdated in list(properties.iterchildren(f"{w}rtl", f"{w}lang")):
            properties.remove(outdated)
        attribute = "eastAsia" if language.script in _EAST_ASIAN_SCRIPTS else "val"
        if language.script in _RIGHT_TO_LEFT_SCRIPTS:
            attribute = "bidi"
            self._add_property(properties, "rtl")
        self._add_property(properties, "lang").set(w + attribute, f"{language.language}-{language.territory}")

    def _add_property(self, properties: Element, name: str) -> Element:
        """Add a property at its place. Extensions and tracked changes come after all those of the schema."""
        later_names = (*_LAST_RUN_PROPERTIES[_LAST_RUN_PROPERTIES.index(name) + 1 :], "rPrChange")
        later_tags = [self._w + later for later in later_names]
        element = etree.SubElement(properties, self._w + name)
        for sibling in properties.iterchildren(etree.Element):
            if sibling.tag in later_tags or not sibling.tag.startswith(self._w):
                sibling.addprevious(element)
                break
        return element


def _likely_language(tag: str | None) -> langcodes.Language | None:
    """The language with its usual script and region, since Word has its dictionaries by region."""
    if not tag or not langcodes.tag_is_valid(standard_tag(tag)):
        return None
    return langcodes.Language.get(standard_tag(tag)).maximize()


def _format_or_holder(inline: Inline) -> RunFormat | Inline | None:
    """What neighbours must share to be written together: the format of text, or None for kept elements."""
    if is_run_text(inline):
        return inline.raw
    return inline if isinstance(inline.raw, RunHolder) else None


def _with_ranges_in_order(inlines: list[Inline]) -> list[Inline]:
    """Ranges that cross each other were translated as separate points, so one may now end before it starts."""
    result = list(inlines)
    end_indices: dict[str, int] = {}
    for index, inline in enumerate(inlines):
        mark = range_mark(inline)
        if mark and not mark.is_start:
            end_indices[mark.range] = index
        elif mark and mark.range in end_indices:
            end_index = end_indices.pop(mark.range)
            result[index], result[end_index] = result[end_index], inline
    return result
