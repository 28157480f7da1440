"""Translating a message with choices. The text around a choice moves into its branches, so that each is a sentence."""

import functools
import math
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from nmt.documents.document import Document
from nmt.documents.messages.choice_parsing import (
    COUNTER,
    ChoiceBranch,
    MessageChoice,
    MessagePart,
    parse_icu,
    parse_java,
)
from nmt.documents.messages.choice_plurals import categories_differ, with_target_categories
from nmt.documents.messages.format_strings import MessageSyntax
from nmt.documents.messages.ordinals import ORDINAL_ENDING, restore_counter
from nmt.documents.messages.sentences import SampleNumbers, translate_sentences
from nmt.documents.segments import has_letter
from nmt.markup.inline import Inline

NOT_VALID = "left for a choice that does not parse"
TOO_LARGE = "left for having too many choices inside each other"

_MAX_GROWTH = 30  # A message may become this many times as long.
_JAVA_SIGNS = str.maketrans("'|#<≤", "’    ")  # A branch in Java can hold none of these as it stands.
_QUOTED_SIGN = re.compile(r"'[{}#|]")


class _Extent(NamedTuple):
    """How much text some parts hold."""

    length: float  # They have this many characters as they stand.
    sentences: float  # They can be read in this many ways.
    longest: float  # The longest reading has this many characters.


class _Scope(NamedTuple):
    """What is known inside a branch."""

    samples: SampleNumbers = SampleNumbers()
    choice: MessageChoice | None = None  # This is the innermost choice.
    ordinal: int | None = None  # This is a number for the `#` of an ordinal.


def translate_choices(
    document: Document, inlines: list[Inline], line: int, syntax: MessageSyntax, *, is_java: bool
) -> list[Inline]:
    """Translate a message that has choices. If nothing changes, that very list comes back."""
    parse = parse_java if is_java else parse_icu
    try:
        source = parse(inlines)
    except SyntaxError:
        document.note(NOT_VALID, line)
        return inlines
    parts = with_target_categories(document, source)
    formats = tuple(name for name in syntax.formats if name != "java")
    syntax = syntax._replace(formats=(*formats, "java" if is_java else "icu"))
    translator = _ChoiceTranslator(document, line, syntax)
    room = _MAX_GROWTH * translator.extent(source).length
    if translator.extent(parts).length > room:
        document.note(TOO_LARGE, line)
        return inlines

    translation = translator.translate(parts, _Scope(), room)
    if not translator.has_translated and not categories_differ(document, source):
        return inlines
    try:
        parse(translation)
    except SyntaxError:
        document.note(NOT_VALID, line)
        return inlines
    if _tags_nest(inlines) and not _tags_nest(translation):  # A tag began in one branch and ended in another.
        document.note(NOT_VALID, line)
        return inlines
    return translation


@dataclass
class _ChoiceTranslator:
    """Translates the parts of one message."""

    document: Document
    line: int
    syntax: MessageSyntax
    has_translated: bool = False

    def __post_init__(self) -> None:
        self._choice_extent = functools.cache(self._measure_choice)

    def translate(self, parts: list[MessagePart], scope: _Scope, room: float) -> list[Inline]:
        """The translation of some parts, which moving text may make as long as `room`."""
        choices = [part for part in parts if isinstance(part, MessageChoice)]
        extent = self.extent(parts)
        has_hash = any(isinstance(part, Inline) and part.name != COUNTER and "#" in part.text for part in parts)
        can_move = self.syntax.has_icu_quotes or not has_hash
        if choices and can_move and extent.sentences * extent.longest <= room:
            outermost = min(choices, key=lambda choice: choice.kind != "select")  # A `#` means nothing in a `select`.
            if whole := _move_inside(parts, outermost, scope):
                return self._translate_choice(whole, scope, math.inf)

        # A choice that stays among the text is a placeholder in it.
        inlines = [Inline("placeholder", "{…}", part) if isinstance(part, MessageChoice) else part for part in parts]
        is_in_java_branch = scope.choice is not None and scope.choice.kind == "choice"
        translation = self._translate_ordinal(inlines, scope) or self._translate_text(inlines, scope)
        result: list[Inline] = []
        for inline in translation:
            if isinstance(inline.raw, MessageChoice):
                share = self._choice_extent(inline.raw).length / extent.length
                result += self._translate_choice(inline.raw, scope, room * share)
            elif is_in_java_branch and inline.kind == "text" and translation is not inlines:
                result.append(Inline("text", re.sub("'+", "'", inline.text).translate(_JAVA_SIGNS)))
            else:
                result.append(inline)
        return result

    def extent(self, parts: list[MessagePart]) -> _Extent:
        extents = [
            self._choice_extent(part)
            if isinstance(part, MessageChoice)
            else _Extent(len(part.text) + 1, 1, len(part.text) + 1)
            for part in parts
        ]
        lengths, sentences, longest = zip(_Extent(1, 1, 1), *extents, strict=True)
        return _Extent(sum(lengths), math.prod(sentences), sum(longest))

    def _measure_choice(self, choice: MessageChoice) -> _Extent:
        """A choice counts as at least two readings, since even one branch nests the rest more deeply."""
        extents = [self.extent(branch.parts) for branch in choice.branches]
        lengths, sentences, longest = zip(_Extent(0, 0, 0), *extents, strict=True)
        head = sum(len(inline.text) for inline in choice.head)
        selectors = sum(len(branch.space + branch.selector + branch.opening) for branch in choice.branches)
        return _Extent(head + selectors + sum(lengths), max(2.0, sum(sentences)), max(head, *longest))

    def _translate_choice(self, choice: MessageChoice, scope: _Scope, room: float) -> list[Inline]:
        result = list(choice.head)
        length = self._choice_extent(choice).length
        for branch in choice.branches:
            share = self.extent(branch.parts).length / length
            result.append(Inline("text", branch.space + branch.selector + branch.opening))
            result += self.translate(branch.parts, _enter(scope, choice, branch), room * share)
            result.append(Inline("text", "}" if branch.opening else ""))
        return [*result, Inline("text", choice.tail)]

    def _translate_text(self, inlines: list[Inline], scope: _Scope) -> list[Inline]:
        translation = translate_sentences(self.document, inlines, self.line, self.syntax, scope.samples)
        self.has_translated |= translation is not inlines
        return translation

    def _translate_ordinal(self, inlines: list[Inline], scope: _Scope) -> list[Inline] | None:
        """Translate a branch that has "#th". Other text gives None."""
        counters = [index for index, inline in enumerate(inlines[:-1]) if inline.name == COUNTER]
        if scope.ordinal is None or len(counters) != 1:
            return None
        [index] = counters
        if inlines[index + 1].kind != "text" or not re.match(ORDINAL_ENDING, inlines[index + 1].text):
            return None
        numbered = [*inlines[:index], Inline("text", str(scope.ordinal)), *inlines[index + 1 :]]
        translation = self._translate_text(numbered, scope)
        if translation is numbered or not restore_counter(self.document, translation, scope.ordinal, "#", self.line):
            return inlines
        return translation


def _enter(scope: _Scope, choice: MessageChoice, branch: ChoiceBranch) -> _Scope:
    """The scope inside a branch."""
    numbers = {spelling: number for spelling, number in scope.samples.by_placeholder.items() if spelling != "#"}
    if branch.sample is None or choice.kind == "selectordinal":
        return _Scope(SampleNumbers(numbers, scope.samples.otherwise), choice, branch.sample)
    numbers["#"] = branch.sample
    for style in "", ", number", ",number", ",number,integer":
        numbers[f"{{{choice.variable}{style}}}"] = branch.sample + choice.offset
    return _Scope(SampleNumbers(numbers, branch.sample), choice)


def _move_inside(parts: list[MessagePart], choice: MessageChoice, scope: _Scope) -> MessageChoice | None:
    """The choice with the other parts in each of its branches, unless there is no need or they cannot go there."""
    others = [part for part in parts if part is not choice]
    if not any(isinstance(part, MessageChoice) or has_letter(part) or part.name == COUNTER for part in others):
        return None
    if choice.kind != "choice" and all(branch.selector != "other" for branch in choice.branches):
        return None  # The text would be lost where no branch applies.
    moved = [each for part in parts if (each := part if part is choice else _respell(part, choice, scope))]
    if len(moved) < len(parts):
        return None
    branches = [
        branch._replace(parts=[each for part in moved for each in _decide(part, choice, branch)])
        for branch in choice.branches
    ]
    return replace(choice, branches=branches)


def _respell(part: MessagePart, choice: MessageChoice, scope: _Scope) -> MessagePart | None:
    """A part as it must be spelt inside a branch of `choice`, or None if it cannot be."""
    if isinstance(part, MessageChoice):
        return None if choice.kind == "choice" else part
    if part.kind != "text":
        return part
    if choice.kind == "choice":
        text = part.text.replace("''", "’")
        return Inline("text", text) if text == text.translate(_JAVA_SIGNS) else None
    if part.name == COUNTER:  # Inside, it would stand for another number or for none.
        assert scope.choice
        if scope.choice.offset or scope.choice.kind == "selectordinal":
            return None
        return Inline("text", f"{{{scope.choice.variable}, number}}")
    if "#" not in part.text or part.text.startswith("{"):
        return part
    if _QUOTED_SIGN.search(part.text) or "#'" in part.text:
        return None
    return part if choice.kind == "select" else Inline("text", re.sub("#+", r"'\g<0>'", part.text))


def _decide(part: MessagePart, choice: MessageChoice, branch: ChoiceBranch) -> list[MessagePart]:
    """A part inside a branch of `choice`. A second choice that asks the same question is answered already."""
    if part is choice:
        return branch.parts
    if isinstance(part, MessageChoice) and _question(part) == _question(choice):
        return next(each.parts for each in part.branches if each.selector == branch.selector)
    return [part]


def _question(choice: MessageChoice) -> tuple[str, str, int, set[str]]:
    return choice.kind, choice.variable, choice.offset, {branch.selector for branch in choice.branches}


def _tags_nest(inlines: list[Inline]) -> bool:
    """Whether each of the catalogue's own tags has its partner."""
    depth = 0
    for inline in inlines:
        if isinstance(inline.raw, Inline):
            depth += {"open": 1, "close": -1}.get(inline.kind, 0)
        if depth < 0:
            return False
    return depth == 0
