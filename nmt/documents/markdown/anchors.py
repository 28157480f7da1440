"""Links to headings. A site makes a heading's anchor from its text, so a translated heading needs its old anchor."""

import html
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import unquote

import regex

from nmt.documents.document import Document
from nmt.documents.markdown.events import parse_definitions, parse_events
from nmt.documents.markdown.site_syntax import SHORTCODE_STARTS, MaskedPage
from nmt.markup.inline import Inline

_HREF = re.compile(r"""\shref\s*+=\s*+["']?([^\s"'<>]++)""", re.I)
_HTML_ID = re.compile(r"""\s(?:id|name)\s*+=\s*+["']?([^\s"'<>]++)""", re.I)
_LISTED_ID = re.compile(r"""(?:[\s{:]#|\sid=["']?)([^\s"'{}]++)""")  # This lies in an attribute list.
_TEMPLATE_LINK = re.compile(r"""\{\{[<%] *+(?:rel)?ref ++"([^"]*+)" *+[>%]\}\}|\{% *+link ++([^\s%]++) *+%\}""")
_TAG = re.compile(r"<[^<>]*+>")
_NOT_IN_GITHUB_SLUG = regex.compile(r"[^\w -]")


class Slugs(NamedTuple):
    """The anchors that sites make from a heading, before they number those that are repeated."""

    github: str  # Docusaurus, Hugo and Jekyll make the same.
    python_markdown: str

    @classmethod
    def of(cls, heading: list[Inline]) -> "Slugs":
        with_emoji = "".join(inline.raw if inline.name == "emoji" else _visible(inline) for inline in heading)
        text = "".join(_visible(inline) for inline in heading if inline.name != "emoji")
        text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
        return cls(
            _NOT_IN_GITHUB_SLUG.sub("", with_emoji.strip().lower()).replace(" ", "-"),
            re.sub(r"[-\s]+", "-", re.sub(r"[^\w\s-]", "", text).strip().lower()),
        )

    @classmethod
    def of_html(cls, heading: str) -> "Slugs":
        """Python-Markdown gives no anchor to a heading in HTML."""
        text = html.unescape(_TAG.sub("", heading))
        return cls(cls.of([Inline("text", text)]).github, "")


class Heading(NamedTuple):
    """A heading that has no id of its own."""

    part: int  # The heading's text is this part of the output.
    old: Slugs
    new: Slugs
    is_html: bool = False


def has_own_id(heading: list[Inline]) -> bool:
    return any(inline.name == "attributes" and _LISTED_ID.search(inline.raw) for inline in heading)


def link_destinations(page: MaskedPage) -> Iterator[str]:
    """The destinations of a page's links. For a link that Hugo or Jekyll fills in, this is the file that it names."""
    for event in chain(parse_events(page.masked), parse_definitions(page.masked)):
        is_inline_link = event.name == "Link" and event.edge == "Start" and not event.details["id"]
        if is_inline_link or event.name == "Definition":
            destination = event.details["dest_url" if is_inline_link else "dest"]
            yield _TEMPLATE_LINK.sub(r"\1\2", page.unmask(destination, event.start, event.end))
        elif event.name in ("Html", "InlineHtml"):
            yield from map(html.unescape, _HREF.findall(page.text, event.start, event.end))


def keep_anchors(document: Document, page: MaskedPage, headings: list[Heading], output: list[str]) -> None:
    """Give each heading in the `output` those of its old anchors that it has lost, and that some link needs."""
    if all(heading.old == heading.new for heading in headings):
        return
    has_shortcodes = any(page.text.startswith(SHORTCODE_STARTS, span.start) for span in page.spans)
    is_hugo = has_shortcodes or page.text.startswith("+++")
    for heading, anchors in _lost_anchors(headings, _needed_fragments(document, page)).items():
        index = heading.part
        if is_hugo and not heading.is_html and not output[index].endswith("}"):  # By default, Hugo drops HTML.
            output[index] += f" {{#{anchors.pop(0)}}}"
        output[index] = "".join(f'<a id="{anchor}"></a>' for anchor in anchors) + output[index]


def _visible(inline: Inline) -> str:
    return "" if inline.kind == "close" else inline.text


def _needed_fragments(document: Document, page: MaskedPage) -> set[str]:
    """What follows `#` in the links to this page, unless an element has that as its id."""
    fragments = set(document.linked_anchors)
    for destination in link_destinations(page):
        path, _, fragment = destination.partition("#")
        if not path or PurePath(unquote(path)).stem == PurePath(document.file.name).stem:
            fragments.add(fragment)
    ids = set()
    for event in parse_events(page.masked):
        if event.name in ("Html", "InlineHtml"):
            ids.update(_HTML_ID.findall(page.text, event.start, event.end))
    for span in page.spans:
        if span.name == "attributes":
            ids.update(_LISTED_ID.findall(page.text, span.start, span.end))
    return {unquote(fragment) for fragment in fragments if fragment} - ids


def _lost_anchors(headings: list[Heading], fragments: set[str]) -> dict[Heading, list[str]]:
    """The anchors that each heading must be given."""
    lost: dict[Heading, list[str]] = defaultdict(list)
    needed = {fragment.lower() for fragment in fragments}  # GitHub ignores the case of a link.
    known = set()
    for field, separator in enumerate("-_"):
        old_anchors = _numbered((heading.old[field] for heading in headings), separator)
        new_anchors = _numbered((heading.new[field] for heading in headings), separator)
        for heading, old, new in zip(headings, old_anchors, new_anchors, strict=True):
            known.add(old)
            if old in needed and old != new:
                needed.remove(old)
                lost[heading].append(old)

    # Other sites differ from these two in what they make of the signs between the words.
    by_letters = {_letters(heading.old.github): heading for heading in reversed(headings)}
    for fragment in sorted(fragments):
        match = by_letters.get(_letters(fragment))
        if match and match.old != match.new and fragment.lower() not in known and re.fullmatch(r"[\w.:-]+", fragment):
            lost[match].append(fragment)
    return lost


def _numbered(slugs: Iterable[str], separator: str) -> Iterator[str]:
    """The slugs, with a number after each that is taken."""
    repeats: Counter[str] = Counter()
    taken = set()
    for slug in slugs:
        anchor = slug
        while anchor in taken:
            repeats[slug] += 1
            anchor = f"{slug}{separator}{repeats[slug]}"
        taken.add(anchor)
        yield anchor


def _letters(slug: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", slug.lower())))
