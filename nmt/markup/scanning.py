"""Finding the markup that was typed into plain text: placeholders, addresses, tags, code and layout."""

import functools
import html
import re
from collections.abc import Iterator

import regex

from nmt.markup import syntax
from nmt.markup.inline import Inline, Segment, pair, written
from nmt.text.normalizing import normalize
from nmt.text.words import is_letter

# All markup holds one of these. Most lines hold none, and need not wait for the full pattern.
_HINT = re.compile(r"[%{<&`@#$\\/_\[|\t=*~+;:]|--|   |\.\w|[?!.。…]{4}|\d[A-Za-z\d]{4}")
_MAY_BE_INDENTED = re.compile(r"[\W\d]|[A-Za-z]{1,4}\)")
_JOINT = re.compile("[-/:.,_@#]?")
_SUFFIX = re.compile(r"[a-zA-Z]{1,2}\b")
_AWAITING_WORD = re.compile(r"[\w,:] [\"'“„(]?$")
_NEVER_WORDS = re.compile("|wbr|[be]x|[be]pt|[se][cm]|a|b|i|u|s|em|strong|span|font|g")


@functools.cache
def markup_pattern() -> re.Pattern[str]:
    """Finds any markup, in a group that is named for its sort."""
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


def scan(segment: Segment, *, dotted_ordinals: bool = False) -> Segment:
    """The segment with the markup in its text set apart. Written out, it is the same as before.

    With `dotted_ordinals`, a line that begins with `3.` may begin with a date, and is a list item only if indented.
    """
    indentation = None
    text = segment[0].text if segment and segment[0].kind == "text" else ""
    if _MAY_BE_INDENTED.match(text) and (end := _indentation_end(text, dotted_ordinals)):
        indentation = Inline("boundary", " ", text[:end])
        segment = [Inline("text", text[end:]), *segment[1:]]
    if len(segment) > 1 or (segment and _HINT.search(segment[0].text)):
        segment = [found for inline in segment for found in _scan_inline(inline)]
        _mark_bracketing_arguments(segment)
        _demote_unpaired(segment)
        segment = _join_placeholders(_join_empty_elements(segment))
        _mark_elements_as_words(segment)
        _mark_breaks_between_sentences(segment)
    return [indentation, *segment] if indentation else segment


def _indentation_end(text: str, dotted_ordinals: bool) -> int:
    """Where the indentation ends, with the bullets, numbers and quotation marks of a list or an email."""
    is_list = not dotted_ordinals or text[0].isspace()
    marker = f"{syntax.BULLET}|{syntax.NUMBERED}" if is_list else syntax.BULLET
    found = re.match(rf"[ \t\xa0\u3000]*+(?:(?:{marker})[ \t\xa0]++|>++(?![^<> ]{{1,32}}<<|[\d=])|•)*+", text)
    return found.end() if found else 0


def _scan_inline(inline: Inline) -> Iterator[Inline]:
    if inline.kind != "text":
        yield inline
        return
    end = 0
    for found in markup_pattern().finditer(inline.text):
        if found.start() > end:
            yield Inline("text", inline.text[end : found.start()])
        yield _inline_of(found)
        end = found.end()
    if end < len(inline.text):
        yield Inline("text", inline.text[end:])


def _inline_of(found: re.Match[str]) -> Inline:
    raw, sort = found[0], found.lastgroup or ""
    if sort == "tag":
        return _tag(raw, (found["name"] or "").lower())
    if sort == "bold":
        return Inline("open" if found.string[found.end() : found.end() + 1].isalnum() else "close", "", raw, "strong")
    if sort == "column":
        return Inline("boundary", " ", raw)
    if sort in ("emoticon", "colour"):
        return Inline("point", "", raw)
    if sort == "entity" and len(meaning := html.unescape(raw)) == 1:
        if meaning.isspace():
            return Inline("break", " ", raw)
        return Inline("character", meaning, raw) if normalize(meaning) else Inline("point", "", raw)
    return Inline("placeholder", raw, raw, sort)


def _tag(raw: str, name: str) -> Inline:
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


def _text_at(segment: Segment, place: int) -> str:
    is_text = 0 <= place < len(segment) and segment[place].kind in ("text", "character")
    return segment[place].text if is_text else ""


def _mark_bracketing_arguments(segment: Segment) -> None:
    """In `%1$sRead more%2$s`, the two arguments stand for a pair of tags."""
    opening = None
    for place, inline in enumerate(segment):
        if inline.name != "argument":
            continue
        before, after = _text_at(segment, place - 1)[-1:], _text_at(segment, place + 1)[:1]
        if opening and before.strip() and not is_letter(after):
            opening.kind, inline.kind = "open", "close"
        opening = inline if is_letter(after) and not is_letter(before) else None


def _demote_unpaired(segment: Segment) -> None:
    """A tag that has no partner, or that would cross another pair, becomes a point."""
    tags = [inline for inline in segment if inline.kind in ("open", "close") and _is_typed(inline)]
    opened, closed = ({tag.name for tag in tags if tag.kind == kind} for kind in ("open", "close"))
    for tag in tags:  # A lone `<img>` is taken out first, so that it does not upset the pair around it.
        if tag.name not in opened or tag.name not in closed:
            tag.kind = "point"
    partners = pair(segment)
    for tag in tags:
        if tag not in partners:
            tag.kind = "placeholder" if tag.name == "argument" else "point"


def _join_empty_elements(segment: Segment) -> Segment:
    """`<x></x>` is one point, as `<x/>` is."""
    joined: Segment = []
    for inline in segment:
        if inline.kind == "close" and _is_typed(inline) and joined and joined[-1].kind == "open":
            inline = Inline("point", "", written([joined.pop(), inline]), inline.name)
        joined.append(inline)
    return joined


def _join_placeholders(segment: Segment) -> Segment:
    """`%s/%s`, `%d%%`, `%dpx` and a row of hashtags are one placeholder each."""
    groups: list[Segment] = []
    for inline in segment:
        if _is_typed_placeholder(inline) and groups and _is_typed_placeholder(groups[-1][0]):
            groups[-1].append(inline)
        elif len(groups) > 1 and _are_joined(groups[-2][-1], groups[-1][0], inline):
            joint = groups.pop()
            groups[-1] += [*joint, inline]
        elif inline.kind == "text" and groups and (suffix := _suffix_of(groups[-1][-1], inline.text)):
            groups[-1].append(Inline("text", suffix))
            groups.append([Inline("text", inline.text[len(suffix) :])])
        else:
            groups.append([inline])
    return [group[0] if len(group) == 1 else _one_placeholder(group) for group in groups]


def _is_typed_placeholder(inline: Inline) -> bool:
    return inline.kind == "placeholder" and _is_typed(inline)


def _are_joined(first: Inline, between: Inline, last: Inline) -> bool:
    if not (_is_typed_placeholder(first) and between.kind == "text" and _is_typed_placeholder(last)):
        return False
    return bool(_JOINT.fullmatch(between.text)) or (between.text == " " and first.name == last.name == "handle")


def _suffix_of(argument: Inline, text: str) -> str:
    found = _SUFFIX.match(text) if argument.kind == "placeholder" and argument.name == "argument" else None
    return found[0] if found else ""


def _one_placeholder(group: Segment) -> Inline:
    has_argument = any(inline.name == "argument" for inline in group)
    return Inline("placeholder", written(group), written(group), "argument" if has_argument else group[0].name)


def _mark_elements_as_words(segment: Segment) -> None:
    """An empty element that stands where a word would, as in `Hello <x id="1"/>!`, is a placeholder."""
    for place, inline in enumerate(segment):
        if inline.kind != "point" or not _is_typed(inline) or _NEVER_WORDS.fullmatch(inline.name):
            continue
        before, after = _text_at(segment, place - 1)[-3:], _text_at(segment, place + 1)[:2]
        is_subject = place == 0 and after.islower()
        is_word = not is_letter(after[:1]) and (_AWAITING_WORD.search(before) or is_subject)
        if is_word and not inline.raw.startswith("</"):
            inline.kind, inline.text = "placeholder", inline.raw


def _mark_breaks_between_sentences(segment: Segment) -> None:
    """A `<br>` after a full stop ends the sentence, whatever follows."""
    last_text = ""
    for inline in segment:
        if inline.kind == "break" and inline.name == "br" and last_text.endswith((".", "!", "?")):
            inline.kind = "boundary"
        elif inline.kind == "text":
            last_text = inline.text.rstrip() or last_text
