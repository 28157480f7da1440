"""Finding the markup that was typed into plain text: placeholders, addresses, tags, code and layout."""

import functools
import html
import re
from collections.abc import Iterator, Set

import regex

from nmt.markup import syntax
from nmt.markup.inline import Inline, Segment, find_partners, to_plain_text
from nmt.text.normalizing import normalize
from nmt.text.words import is_letter

# These languages write an ordinal number with a full stop.
DOTTED_ORDINALS = frozenset("bs cs da de et fi hr hu is lv nb no pl sk sl sr tr".split())  # noqa: SIM905

# All markup holds one of these. Most lines hold none, and need not wait for the full pattern.
MAY_HOLD_MARKUP = re.compile(r"[%{<&`@#$\\/_\[|\t=*~+;:]|--|   |\.\w|[?!.。…]{4}|\d[A-Za-z\d]{4}")
_MAY_BE_INDENTED = re.compile(r"[\W\d]|[A-Za-z]{1,4}\)")
_INDENTATION = r"[ \t\xa0\u3000]*+"
_EMAIL_QUOTE = r">++(?![^<> ]{1,32}<<|[\d=])"  # A language tag such as `>>de<<` and a comparison are no quotations.
_PLACEHOLDER_SEPARATOR = re.compile("[-/:.,_@#]?")
_UNIT_SUFFIX = re.compile(r"[a-zA-Z]{1,2}\b")
_EXPECTS_WORD = re.compile(r"[\w,:] [\"'“„(]?$")
# Comments, which have no name, and these elements only format the text, and never stand for a word.
_FORMATTING_ELEMENT = re.compile("|wbr|[be]x|[be]pt|[se][cm]|a|b|i|u|s|em|strong|span|font|g")


@functools.cache
def markup_pattern() -> re.Pattern[str]:
    """The pattern that finds any markup, in a group that is named for its sort."""
    sorts = {
        "address": syntax.ADDRESS,
        "code": syntax.CODE,
        "tag": f"{syntax.COMMENT}|{syntax.TAG}",
        "entity": syntax.ENTITY,
        "argument": syntax.PLACEHOLDER,
        "handle": syntax.HANDLE,
        "blob": syntax.BLOB,
        "emoticon": syntax.EMOTICON,
        "bold": syntax.BOLD,
        "colour": syntax.COLOUR,
        "column": syntax.COLUMN,
    }
    return regex.compile("|".join(f"(?P<{sort}>{pattern})" for sort, pattern in sorts.items()))


def scan(segment: Segment, *, dotted_ordinals: bool = False, words: Set[str] = frozenset()) -> Segment:
    """The segment with the markup in its text set apart. As plain text, the result is the same as the input.

    With `dotted_ordinals`, a line that begins with `3.` may begin with a date, and is a list item only if indented.
    The `words` stay text, even if they look like markup.
    """
    indentation = None
    text = segment[0].text if segment and segment[0].kind == "text" else ""
    if end := indentation_end(text, dotted_ordinals):
        indentation = Inline("boundary", " ", text[:end])
        segment = [Inline("text", text[end:]), *segment[1:]]
    if len(segment) > 1 or (segment and MAY_HOLD_MARKUP.search(segment[0].text)):
        segment = read_in_context([part for inline in segment for part in _scan_inline(inline, words)])
    return [indentation, *segment] if indentation else segment


def read_in_context(segment: Segment) -> Segment:
    """Decide by its neighbours what each item of typed markup is, and join the items that are read as one."""
    _mark_bracketing_arguments(segment)
    _demote_unpaired(segment)
    segment = _join_placeholders(_join_empty_elements(segment))
    _mark_elements_as_words(segment)
    _mark_breaks_between_sentences(segment)
    return segment


def indentation_end(text: str, dotted_ordinals: bool = False) -> int:
    """Where the indentation ends, with the bullets, numbers and quotation marks of a list or an email."""
    if not _MAY_BE_INDENTED.match(text):
        return 0
    is_list = not dotted_ordinals or text[0].isspace()
    marker = f"{syntax.BULLET}|{syntax.NUMBERED}" if is_list else syntax.BULLET
    match = re.match(rf"{_INDENTATION}(?:(?:{marker})[ \t\xa0]++|{_EMAIL_QUOTE}|•)*+", text)
    return match.end() if match else 0


def _scan_inline(inline: Inline, words: Set[str]) -> Iterator[Inline]:
    if inline.kind != "text":
        yield inline
        return
    end = 0
    for match in markup_pattern().finditer(inline.text):
        if match[0] in words:
            continue
        if match.start() > end:
            yield Inline("text", inline.text[end : match.start()])
        yield markup_inline(match)
        end = match.end()
    if end < len(inline.text):
        yield Inline("text", inline.text[end:])


def markup_inline(match: re.Match[str]) -> Inline:
    """The inline for a match of `markup_pattern`."""
    raw, sort = match[0], match.lastgroup or ""
    if sort == "tag":
        return tag_inline(raw, (match["name"] or "").lower())
    if sort == "bold":
        precedes_word = match.string[match.end() : match.end() + 1].isalnum()
        return Inline("open" if precedes_word else "close", "", raw, "strong")
    if sort == "column":
        return Inline("boundary", " ", raw)
    if sort in ("emoticon", "colour"):
        return Inline("point", "", raw)
    if sort == "entity":
        return _entity_inline(raw)
    return Inline("placeholder", raw, raw, sort)


def _entity_inline(raw: str) -> Inline:
    character = html.unescape(raw)
    if len(character) != 1:  # An entity that HTML does not know may stand for any word.
        return Inline("placeholder", raw, raw, "entity")
    if character.isspace():
        return Inline("break", " ", raw)
    if not normalize(character):  # The character only guides the layout, as a soft hyphen does.
        return Inline("point", "", raw)
    return Inline("character", character, raw)


def tag_inline(raw: str, name: str) -> Inline:
    """The inline for a tag whose name is given in lower case. A comment has none."""
    if name == "br":
        return Inline("break", " ", raw, name)
    if name in syntax.BLOCK_ELEMENTS:
        return Inline("boundary", " ", raw, name)
    if not name or raw.endswith("/>"):
        return Inline("point", "", raw, name)
    return Inline("close" if raw.startswith("</") else "open", "", raw, name)


def _is_typed(inline: Inline) -> bool:
    """Whether this markup was found in the text. The other kind is a document's own, which is never changed."""
    return isinstance(inline.raw, str)


def _text_at(segment: Segment, index: int) -> str:
    """The text of the inline at `index`, or an empty string if that is markup or lies outside the segment."""
    is_text = 0 <= index < len(segment) and segment[index].kind in ("text", "character")
    return segment[index].text if is_text else ""


def _mark_bracketing_arguments(segment: Segment) -> None:
    """Turn arguments that stand for a pair of tags, as in `%1$sRead more%2$s`, into an `open` and a `close`."""
    opening = None
    for index, inline in enumerate(segment):
        if inline.name != "argument":
            continue
        before, after = _text_at(segment, index - 1)[-1:], _text_at(segment, index + 1)[:1]
        if opening and before.strip() and not is_letter(after):
            opening.kind = "open"
            inline.kind = "close"
        opening = inline if is_letter(after) and not is_letter(before) else None


def _demote_unpaired(segment: Segment) -> None:
    """Turn a tag that has no partner, or that would cross another pair, into a point."""
    tags = [inline for inline in segment if inline.kind in ("open", "close") and _is_typed(inline)]
    opened = {tag.name for tag in tags if tag.kind == "open"}
    closed = {tag.name for tag in tags if tag.kind == "close"}
    for tag in tags:  # A lone `<img>` is taken out first, so that it does not upset the pair around it.
        if tag.name not in opened or tag.name not in closed:
            tag.kind = "point"
    partners = find_partners(segment)
    for tag in tags:
        if tag not in partners:
            tag.kind = "placeholder" if tag.name == "argument" else "point"


def _join_empty_elements(segment: Segment) -> Segment:
    """Join `<x></x>` into one point, like `<x/>`."""
    joined: Segment = []
    for inline in segment:
        if inline.kind == "close" and _is_typed(inline) and joined and joined[-1].kind == "open":
            inline = Inline("point", "", to_plain_text([joined.pop(), inline]), inline.name)
        joined.append(inline)
    return joined


def _join_placeholders(segment: Segment) -> Segment:
    """Join `%s/%s`, `%d%%`, `%dpx` or a row of hashtags into one placeholder."""
    groups: list[Segment] = []
    for inline in segment:
        if _is_typed_placeholder(inline) and groups and _is_typed_placeholder(groups[-1][0]):
            groups[-1].append(inline)
        elif len(groups) > 1 and _are_joined(groups[-2][-1], groups[-1][0], inline):
            separator = groups.pop()
            groups[-1] += [*separator, inline]
        elif inline.kind == "text" and groups and (suffix := _unit_suffix(groups[-1][-1], inline.text)):
            groups[-1].append(Inline("text", suffix))
            groups.append([Inline("text", inline.text[len(suffix) :])])
        else:
            groups.append([inline])
    return [group[0] if len(group) == 1 else _joined_placeholder(group) for group in groups]


def _is_typed_placeholder(inline: Inline) -> bool:
    return inline.kind == "placeholder" and _is_typed(inline)


def _are_joined(first: Inline, between: Inline, last: Inline) -> bool:
    """Whether two placeholders, and the text between them, are to be read as one."""
    if not (_is_typed_placeholder(first) and between.kind == "text" and _is_typed_placeholder(last)):
        return False
    return bool(_PLACEHOLDER_SEPARATOR.fullmatch(between.text)) or (
        between.text == " " and first.name == last.name == "handle"
    )


def _unit_suffix(argument: Inline, text: str) -> str:
    """The one or two letters at the start of `text` that belong to the argument before it, as in `%dpx`."""
    if argument.kind != "placeholder" or argument.name != "argument":
        return ""
    match = _UNIT_SUFFIX.match(text)
    return match[0] if match else ""


def _joined_placeholder(group: Segment) -> Inline:
    has_argument = any(inline.name == "argument" for inline in group)
    raw = to_plain_text(group)
    return Inline("placeholder", raw, raw, "argument" if has_argument else group[0].name)


def _mark_elements_as_words(segment: Segment) -> None:
    """Turn an empty element that stands where a word would, as in `Hello <x id="1"/>!`, into a placeholder."""
    for index, inline in enumerate(segment):
        if inline.kind != "point" or not _is_typed(inline) or _FORMATTING_ELEMENT.fullmatch(inline.name):
            continue
        before, after = _text_at(segment, index - 1)[-3:], _text_at(segment, index + 1)[:2]
        is_subject = index == 0 and after.islower()
        is_word = not is_letter(after[:1]) and (_EXPECTS_WORD.search(before) or is_subject)
        if is_word and not inline.raw.startswith("</"):
            inline.kind = "placeholder"
            inline.text = inline.raw


def _mark_breaks_between_sentences(segment: Segment) -> None:
    """Turn a `<br>` after a full stop into a boundary, since it ends the sentence whatever follows."""
    last_text = ""
    for inline in segment:
        if inline.kind == "break" and inline.name == "br" and last_text.endswith((".", "!", "?")):
            inline.kind = "boundary"
        elif inline.kind == "text":
            last_text = inline.text.rstrip() or last_text
