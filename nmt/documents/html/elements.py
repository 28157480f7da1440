"""What HTML's elements mean for a translation."""

import re

Attributes = dict[str, str | None]


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These only change how their words look, and may begin in the middle of a word.
FORMATTING_ELEMENTS = names("b big del em font i ins mark s small strike strong sub sup u")
_INLINE_ELEMENTS = FORMATTING_ELEMENTS | names(
    "a abbr acronym bdi bdo br button cite code data dfn img input kbd label math meter nobr output picture progress q "
    "rp rt ruby samp slot source span svg time tt var wbr"
)
_OTHER_ELEMENTS = names(
    "address area article aside audio base blockquote body canvas caption center col colgroup datalist dd details "
    "dialog dir div dl dt embed fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head header "
    "hgroup hr html iframe legend li link main map marquee menu meta nav noframes noscript object ol optgroup option p "
    "param pre script search section select style summary table tbody td template textarea tfoot th thead title tr "
    "track ul video xmp"
)
VOID_ELEMENTS = names("area base br col embed hr img input link meta param source track wbr")
VERBATIM_ELEMENTS = names("code kbd math pre rt samp script style svg textarea tt var")
# The end tags of these elements may be left out. Each is listed with the start tags that end it.
ENDED_BY = {
    "p": names(
        "address article aside blockquote div dl fieldset figure footer form h1 h2 h3 h4 h5 h6 header hr main nav ol "
        "p pre section table ul li dt dd td th tr"
    ),
    "li": names("li"),
    "option": names("option optgroup"),
    "tr": names("tr tbody tfoot"),
    **dict.fromkeys(("dt", "dd"), names("dt dd")),
    **dict.fromkeys(("td", "th"), names("td th tr tbody tfoot")),
}

# A link to a person or a tag must go on showing it. The last two hold a formula and the source of a diagram.
_UNTRANSLATED_CLASSES = names("notranslate mention hashtag katex mermaid")
_ICON_FONT = re.compile(r"(?:material|google)-(?:icons?|symbols?)")
_ICON = re.compile(r"(?:\A|[-_])icons?\Z")
_BLOCK_STYLE = re.compile(r"display\s*+:\s*+(?:block|flex|grid|list-item|table)", re.I)
_BLOCK_CLASSES = names("block d-block")  # These are the names in Tailwind and in Bootstrap.


def is_custom(name: str) -> bool:
    """Whether a page or its framework has defined this element. One with a prefix, such as `c:if`, is a statement."""
    return name not in _INLINE_ELEMENTS and name not in _OTHER_ELEMENTS and ":" not in name


def is_inline(name: str) -> bool:
    """Whether an element can be part of a sentence."""
    return name in _INLINE_ELEMENTS or is_custom(name)


def is_shown_as_block(attributes: Attributes) -> bool:
    """Whether an element's own style gives it a line to itself."""
    style = attributes.get("style") or ""
    return bool(_BLOCK_STYLE.search(style)) or not _BLOCK_CLASSES.isdisjoint(_classes(attributes))


def is_icon(name: str, attributes: Attributes) -> bool:
    """Whether an element may hold the name of an icon, which a font draws as a picture."""
    classes = _classes(attributes)
    if any(map(_ICON_FONT.match, classes)):
        return True
    return bool(_ICON.search(name)) or (name in ("i", "span") and any(map(_ICON.search, classes)))


def translate_setting(attributes: Attributes) -> bool | None:
    """Whether an element asks to be translated, or None if it does not say. A `translate` without a value means yes."""
    setting = (attributes.get("translate", "inherit") or "yes").lower()
    if setting in ("yes", "no"):
        return setting == "yes"
    return None if _UNTRANSLATED_CLASSES.isdisjoint(_classes(attributes)) else False


def _classes(attributes: Attributes) -> list[str]:
    return (attributes.get("class") or "").split()
