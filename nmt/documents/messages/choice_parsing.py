"""Reading the choices in a message: ICU's `plural`, `select` and `selectordinal`, and Java's `choice`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from nmt.markup import syntax
from nmt.markup.inline import Inline

MARKUP = "\ufffc"  # This stands for the catalogue's own markup while a message is parsed.
COUNTER = "counter"  # This names the text of a `#` that stands for a plural's number.
JAVA_CHOICE = re.compile(r"\{\s*+(?P<variable>\d++)\s*+,\s*+choice\s*+,")

_MAX_DEPTH = 10
_JAVA_TOKEN = re.compile(rf"'[^']*+'|{syntax.BRACES}|[^'{{}}]++")
_JAVA_BRANCH = re.compile(rf"(?P<limit>\s*+[-\d.∞]++\s*+[#<≤])(?:'[^']*+'|{syntax.BRACES}|[^'{{}}|])*+(?:\||\Z)")


class ChoiceBranch(NamedTuple):
    """One alternative of a choice."""

    selector: str
    space: str  # This comes before the selector.
    opening: str  # This comes after it, as ` {` does.
    parts: "list[MessagePart]"
    sample: int | None = None  # The branch is shown for this number.


@dataclass(eq=False)
class MessageChoice:
    """A choice among branches, with the spelling of its syntax."""

    kind: str
    variable: str
    offset: int
    head: list[Inline]  # This is all that comes before the first branch.
    branches: list[ChoiceBranch]
    tail: str


MessagePart = Inline | MessageChoice


class _MessageText:
    """A message as one string, any stretch of which can be turned back into inlines."""

    def __init__(self, inlines: list[Inline]) -> None:
        self._markup: dict[int, Inline] = {}
        texts = []
        length = 0
        for inline in inlines:
            if inline.kind != "text":
                self._markup[length] = inline
            texts.append(inline.text if inline.kind == "text" else MARKUP)
            length += len(texts[-1])
        self.text = "".join(texts)

    def inlines(self, start: int, end: int) -> list[Inline]:
        return [
            self._markup.get(start + match.start()) or Inline("text", match[0])
            for match in re.finditer(f"{MARKUP}|[^{MARKUP}]+", self.text[start:end])
        ]


class _IcuToken(NamedTuple):
    kind: str  # This is the parser's name for it, or the sign itself if it is syntax.
    text: str
    start: int
    end: int


def parse_icu(inlines: list[Inline]) -> list[MessagePart]:
    """The parts of an ICU message, whose text keeps its spelling. Raises `SyntaxError` if it is not valid."""
    from pyicumessageformat import Parser

    message = _MessageText(inlines)
    found: list[dict[str, str]] = []
    try:  # Angular needs no `other`.
        Parser({"require_other": False, "maximum_depth": _MAX_DEPTH}).parse(message.text, found)
    except ValueError as error:  # An offset has more digits than Python converts.
        raise SyntaxError from error
    tokens = []
    position = 0
    for token in found:
        kind, text = token["type"], token["text"]
        start, position = position, position + len(text)
        if kind != "space":
            tokens.append(_IcuToken(text if kind == "syntax" else kind, text, start, position))
    if "".join(token["text"] for token in found) != message.text:
        raise SyntaxError
    return _read_parts(message, iter(tokens))[0]


def _read_parts(message: _MessageText, tokens: Iterator[_IcuToken]) -> tuple[list[MessagePart], int]:
    """The parts up to the end of a branch or of the message, and the offset after that end."""
    parts: list[MessagePart] = []
    for token in tokens:
        if token.kind == "}":
            return parts, token.end
        if token.kind == "{":
            parts += _read_argument(message, tokens, token.start)
        elif token.kind == "hash":
            parts.append(Inline("text", "#", name=COUNTER))
        else:
            parts += message.inlines(token.start, token.end)
    return parts, len(message.text)


def _read_argument(message: _MessageText, tokens: Iterator[_IcuToken], start: int) -> list[MessagePart]:
    """A choice, or the text of a plain argument such as `{name}`, whose opening brace has been read."""
    fields: dict[str, str] = {}
    branches: list[ChoiceBranch] = []
    head_end = end = start
    for token in tokens:
        if token.kind == "}":
            break
        if token.kind == "selector":
            brace = next(tokens)
            if MARKUP in token.text:
                raise SyntaxError
            space, opening = message.text[end : token.start], message.text[token.end : brace.end]
            parts, end = _read_parts(message, tokens)
            branches.append(ChoiceBranch(token.text, space, opening, parts))
        else:
            fields[token.kind] = token.text
            head_end = end = token.end
    if not branches:
        return [*message.inlines(start, token.end)]
    head, tail = message.inlines(start, head_end), message.text[end : token.end]
    return [MessageChoice(fields["type"], fields["name"], int(fields.get("number", 0)), head, branches, tail)]


def parse_java(inlines: list[Inline]) -> list[MessagePart]:
    """The parts of a message for Java's `MessageFormat`. Raises `SyntaxError` if it is not valid."""
    message = _MessageText(inlines)
    parts: list[MessagePart] = []
    for token in _match_throughout(_JAVA_TOKEN, message.text, 0, len(message.text)):
        head = JAVA_CHOICE.match(message.text, token.start())
        if not head:
            parts += message.inlines(*token.span())
            continue
        branches: list[ChoiceBranch] = []
        for branch in _match_throughout(_JAVA_BRANCH, message.text, head.end(), token.end() - 1):
            text = message.inlines(branch.end("limit"), branch.end() - branch[0].endswith("|"))
            branches.append(ChoiceBranch(branch["limit"], "|" if branches else "", "", [*text]))
        parts.append(MessageChoice("choice", head["variable"], 0, message.inlines(*head.span()), branches, "}"))
    return parts


def _match_throughout(pattern: re.Pattern[str], text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    while start < end:
        match = pattern.match(text, start, end)
        if not match:
            raise SyntaxError
        yield match
        start = match.end()
