"""A line as words, spaces and what must not be translated."""

import html
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from nmt.formats.documents.segments import Code, Segment
from nmt.text.normalizing import normalize

_UNSPACED = "\u2e80-\u9fff\uf900-\ufaff"  # where any character may begin a word
LETTER = rf"[^\s!-/:-@\[-`{{-~¡-©«-´¶-¹»-¿\u2010-\u2bff\uff01-\uff20।؟،{_UNSPACED}]"  # or a digit, or an accent
UNIT = re.compile(rf"{LETTER}+|\S")  # a word, or a sign

_CONVERSION = (
    r"%(?:\d+\$|\([^()]{1,64}\)|<[a-z]\w*>)?[-+#0']*+(?:\d+|\*)?(?:\.(?:\d+|\*))?"
    r"(?:(?:hh|ll|[hlLzjt])?[diouxXeEfFgGcrsp@]|<PRI\w+>)"
)
_NAMED = rf"(?!{_CONVERSION}%)%[A-Za-z_]\w++(?!{_CONVERSION})%"  # `%count%` is no `%c`, but `%ld%%` is `%ld`
PRINTF = rf"(?!{_NAMED}){_CONVERSION}"
_BRACES = r"\{[^{}]*+\}"
for _ in range(6):  # ICU's choices nest
    _BRACES = rf"\{{(?:[^{{}}]++|{_BRACES})*+\}}"
_ADDRESS = rf"[^\s<>\"`“”«»{_UNSPACED}\uff01-\uff20()]"
_URL = rf"(?i:(?:https?|ftps?|file|wss?)://|www\.|mailto:)(?:{_ADDRESS}|\({_ADDRESS}*+\))+(?<![.,;:!?'’\]*])"
_EMAIL = r"(?a:(?<![\w.+-]))(?:[\w.+-]{1,64}+@[\w-]++(?:\.[\w-]++)+)".replace(r"[\w", r"[A-Za-z0-9_À-ÿ")
_OPTION = r"(?<![^\s\"'“„«‘(\[|/>])--[a-z][a-z\d]++(?:[-_][a-z\d]++)*+(?:=\w++)?+(?!\w|--)"  # of a command: `--dry-run`
_ATTRIBUTES = r"""(?:\s(?:"[^"]{0,2000}+"|'[^'<]*+'|[^<>])*+)?"""
PROTECTED = re.compile(
    rf"(?P<code><(?P<element>code|kbd|samp|var|ph|script|style){_ATTRIBUTES}>.{{1,2000}}?</(?P=element)>"
    rf"|(?<!`)(?P<ticks>`{{1,3}})[^`].{{0,2000}}?(?P=ticks)|{_OPTION})"
    rf"|(?P<address><(?:{_URL}|{_EMAIL})>|{_URL}|{_EMAIL})"
    rf"|(?P<tag><!--.{{0,2000}}?-->|</?(?P<name>[A-Za-z][\w:.-]*+|\d++(?=/?>)){_ATTRIBUTES}/?>)"
    r"|(?P<entity>&(?:[A-Za-z][\w.]*+|#\d{1,7}|#[xX][\da-fA-F]{1,6});)"
    # After a digit, a sign that runs on into a word is a percentage: `20%of`.
    rf"|(?P<placeholder>%%|{_NAMED}|(?<!\d){_CONVERSION}|{_CONVERSION}(?![A-Za-z])|%L?[1-9](?!\d)"
    rf"|(?<!\d)%[A-Za-z](?![A-Za-z])|[%$#]?{_BRACES}|\[X\d+X\])"
)
_BLOCKS = re.compile("p|div|li|[uod]l|d[dt]|t[dhr]|table|tbody|thead|h[1-6r]|blockquote|section|option|title", re.I)
_NEVER_WORDS = re.compile("|wbr|[be]x|[be]pt|[se][cm]|a|b|i|u|s|em|strong|span|font|g", re.I)
_PICTURES = "\u2600-\u27bf\U0001f000-\U0001faff"
_RUN = re.compile(  # emoji; a word, path or formula without the punctuation around it; any other character
    rf"(?P<pictures>[{_PICTURES}][{_PICTURES}\u200d\ufe0f]*)"
    rf"|(?![(\"'“„«])[^{_PICTURES}{_UNSPACED}]*[^{_PICTURES}{_UNSPACED}.,;:!?)\"'”»]|."
)
_JOINT = re.compile("[-/:.,_@#]?")

Kind = Literal["text", "space", "word", "character", "open", "close", "point", "break", "block"]


@dataclass(eq=False)
class Token:
    """The model reads a stand-in for a `word` and the meaning of a `character`. Of the kinds after those it reads
    nothing, but for a space in place of a `break`, and no sentence runs across a `block`."""

    kind: Kind
    original: str | Code
    shown: str = ""  # what the model reads
    name: str | int = ""  # a tag's, or a code's id
    partner: "Token | None" = None
    word: int = 0  # the one of the line that it is in
    start: int = 0  # where `shown` lies in the text that was last made of it

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.start + len(self.shown)

    @property
    def text(self) -> str:
        return self.original if isinstance(self.original, str) else self.original.text


def tokenize(segment: Segment, protect: bool) -> list[Token]:
    tokens: list[Token] = []
    for item in segment:
        tokens += _scan(item, protect) if isinstance(item, str) else [_code(item)]
    if any(token.kind not in ("text", "space") for token in tokens):
        _bracketing_placeholders(tokens)
        _pair(tokens)
        tokens = _joined(list(_empty_elements(tokens)))
        for before, token in pairwise(token for token in tokens if token.kind in ("text", "break")):
            if token.kind == "break" and token.name == "br" and before.shown[-1:] in ".!?":
                token.kind = "block"
    return _numbered(tokens)


def with_unreadable_kept(tokens: list[Token], is_readable: Callable[[str], bool]) -> list[Token]:
    """Also protect emoji, and words with a character that the vocabulary lacks. A model would drop or garble them."""
    kept: list[Token] = []
    for token in tokens:
        if token.kind != "text" or (is_readable(token.shown) and not re.search(f"[{_PICTURES}]", token.text)):
            kept.append(token)
            continue
        for run in _RUN.finditer(token.text):
            if not run["pictures"] and is_readable(normalize(run[0])):
                kept += _words(run[0])
            else:
                kept.append(Token("word" if any(map(str.isalnum, run[0])) else "point", run[0]))
    return _numbered(kept)


def _numbered(tokens: list[Token]) -> list[Token]:
    for token, word in zip(tokens, word_numbers(token.text for token in tokens), strict=True):
        token.word = word
    return tokens


def word_numbers(texts: Iterable[str]) -> Iterator[int]:
    """For each of `texts`, which word of them all together it begins in."""
    begun, within = 0, False
    for text in texts:
        yield begun - within
        if text:
            begun += len(text.split()) - (within and not text[0].isspace())
            within = not text[-1].isspace()


def is_letter(character: str) -> bool:
    return character.isalnum() and character < "\u2e80"


def _scan(text: str, protect: bool) -> Iterator[Token]:
    end = 0
    for found in PROTECTED.finditer(text) if protect else ():
        yield from _words(text[end : found.start()])
        yield _protected(found)
        end = found.end()
    yield from _words(text[end:])


def _words(text: str) -> Iterator[Token]:
    for run in re.findall(r"\s+|\S+", text):
        yield Token("space", run, " ") if run.isspace() else Token("text", run, normalize(run))


def _protected(found: re.Match[str]) -> Token:
    original, name = found[0], (found["name"] or "").lower()
    if found["entity"] and (meaning := html.unescape(original)) != original and (len(meaning) == 1):
        shown = normalize(meaning)
        return (
            Token("break", original, " ")
            if meaning.isspace()
            else Token("character" if shown else "point", original, shown)
        )
    if not found["tag"]:
        return Token("word", original, name=found.lastgroup or "")
    if name == "br" or _BLOCKS.fullmatch(name):
        return Token("break" if name == "br" else "block", original, " ", name)
    return Token(
        "point" if not name or original[-2] == "/" else "close" if original[1] == "/" else "open", original, name=name
    )


def _code(code: Code) -> Token:
    if code.kind != "alone":
        return Token(code.kind, code, name=code.id)
    return (
        Token("break", code, " ")
        if code.text.isspace()
        else Token("word" if code.text else "point", code, name=code.id)
    )


def _bracketing_placeholders(tokens: list[Token]) -> None:
    """In `%1$sRead more%2$s` they stand for tags."""
    opening = None
    for place, token in enumerate(tokens):
        if token.name == "placeholder":
            before, after = (tokens[n].shown if 0 <= n < len(tokens) else "" for n in (place - 1, place + 1))
            starts_word = is_letter(after[:1]) and not is_letter(before[-1:])
            if opening and before.strip() and not is_letter(after[:1]):
                opening.kind, token.kind = "open", "close"
            opening = token if starts_word else None


def _pair(tokens: list[Token]) -> None:
    """A tag that has no partner, or would cross another pair, is a point. A document's codes always have theirs."""
    opened: list[Token] = []
    for token in tokens:
        if token.kind == "open":
            opened.append(token)
        elif token.kind == "close":
            reach = range(1, len(opened) + 1 if isinstance(token.name, int) else min(len(opened), 20) + 1)
            depth = next((n for n in reach if opened[-n].name == token.name or isinstance(opened[-n].name, int)), 0)
            if depth and opened[-depth].name == token.name:
                token.partner, opened[-depth].partner = opened[-depth], token
                del opened[-depth:]
    for token in tokens:
        if token.kind in ("open", "close") and not token.partner:
            token.kind = "word" if token.name == "placeholder" else "point"


def _empty_elements(tokens: list[Token]) -> Iterator[Token]:
    """One that stands where a word would, as in `Hello <x id="1"/>!`, is translated as a word."""
    kept: list[Token] = []
    for token in tokens:
        if kept and token.partner is kept[-1] and isinstance(token.original, str):
            token = Token("point", kept.pop().text + token.text, name=token.name)
        kept.append(token)
    for place, token in enumerate(kept):
        if token.kind == "point" and not _NEVER_WORDS.fullmatch(str(token.name)) and token.text[:2] != "</":
            before = "".join(other.shown for other in kept[max(0, place - 3) : place])
            after = "".join(other.shown for other in kept[place + 1 : place + 3])
            if not is_letter(after[:1]) and (
                re.search(r"[\w,:] [\"'“„(]?$", before) or (not place and after[:2].islower())
            ):
                token.kind = "word"
        yield token


def _joined(tokens: list[Token]) -> list[Token]:
    """`%s/%s`, `%d%%` and `%dpx` are one word each."""
    kept: list[Token] = []
    for token in tokens:
        kept.append(token)
        for count in (2, 3):
            run = kept[-count:]
            if len(run) == count and all(isinstance(one.original, str) for one in run) and _one_word(run):
                kept[-count:] = [Token("word", "".join(one.text for one in run), name="placeholder")]
                break
        else:
            follows = len(kept) > 1 and (kept[-2].kind, kept[-2].name, token.kind) == ("word", "placeholder", "text")
            if follows and (ending := re.match(r"[a-zA-Z]{1,2}\b", token.text)):
                kept[-2].original = kept[-2].text + ending[0]
                kept[-1:] = _words(token.text[ending.end() :])
    return kept


def _one_word(run: list[Token]) -> bool:
    first, *between, last = run
    return first.kind == last.kind == "word" and all(
        one.kind == "text" and _JOINT.fullmatch(one.text) for one in between
    )
