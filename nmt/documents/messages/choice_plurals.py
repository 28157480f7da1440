"""Giving the plural choices of a message the categories of the target language."""

import re
from collections.abc import Iterator
from dataclasses import replace

from nmt.documents.document import Document
from nmt.documents.messages.choice_parsing import ChoiceBranch, MessageChoice, MessagePart
from nmt.documents.messages.format_strings import MessageSyntax
from nmt.documents.messages.sentences import placeholders_of
from nmt.documents.plurals import CATEGORIES, numbers_by_category, ordinal_example, plural_forms
from nmt.markup.inline import Inline

WORD_FOR_ONE = re.compile(r"(?<![\w.,-])(?:[Oo]ne|1)(?= [^\W\d])")

_EXACT_SELECTOR = re.compile(r"=(\d{1,9})")
_JAVA_LIMIT = re.compile(r"\s*(?P<number>\d{1,9})\s*(?P<sign>[#<≤])")
_ICU = MessageSyntax(("icu",))


def with_target_categories(document: Document, parts: list[MessagePart]) -> list[MessagePart]:
    """The parts with the branches that the target language needs. Those from one source share its parts."""
    return [_adapt_choice(document, part) if isinstance(part, MessageChoice) else part for part in parts]


def categories_differ(document: Document, parts: list[MessagePart]) -> bool:
    """Whether the message has a choice for which the two languages have different categories."""
    for choice in _all_choices(parts):
        if choice.kind in ("plural", "selectordinal"):
            is_ordinal = choice.kind == "selectordinal"
            source = numbers_by_category(document.source or "en", ordinal=is_ordinal)
            target = numbers_by_category(document.target, ordinal=is_ordinal)
            if target and source.keys() != target.keys():
                return True
    return False


def _all_choices(parts: list[MessagePart]) -> Iterator[MessageChoice]:
    for part in parts:
        if isinstance(part, MessageChoice):
            yield part
            for branch in part.branches:
                yield from _all_choices(branch.parts)


def _adapt_choice(document: Document, choice: MessageChoice) -> MessageChoice:
    placeholders = {branch.selector: _placeholders(branch) for branch in choice.branches if choice.kind == "plural"}
    branches = [
        branch._replace(parts=with_target_categories(document, branch.parts), sample=_exact_number(choice, branch))
        for branch in choice.branches
    ]
    sources = {branch.selector: branch for branch in branches if branch.selector in CATEGORIES}
    if choice.kind not in ("plural", "selectordinal") or not sources:
        return replace(choice, branches=branches)

    wanted = placeholders.get("other", set())
    shows_number = {category: placeholders.get(category, set()) >= wanted for category in sources}
    exactly_one = next((branch for branch in branches if branch.selector == "=1"), None)
    if exactly_one and choice.kind == "plural" and not choice.offset and "one" not in sources:
        sources["one"] = exactly_one
        shows_number["one"] = bool(wanted) and placeholders["=1"] >= wanted

    is_ordinal = choice.kind == "selectordinal"
    adapted = [branch for branch in branches if branch.selector not in CATEGORIES]
    for form in plural_forms(shows_number, document.source, document.target, ordinal=is_ordinal):
        branch, sample = sources[form.source_category], form.example
        if is_ordinal:
            sample = ordinal_example(document.source, document.target, form.source_category, form.category)
        elif (form.category, form.source_category, sample) == ("one", "other", 1) and "one" in sources:
            missing = wanted - placeholders[sources["one"].selector]
            branch = _with_count(sources["one"], branch, missing) or branch
        space = branch.space or branches[-1].space
        adapted.append(branch._replace(selector=form.category, space=space, sample=sample))
    return replace(choice, branches=adapted)


def _placeholders(branch: ChoiceBranch) -> set[str]:
    return set(placeholders_of([part for part in branch.parts if isinstance(part, Inline)], _ICU))


def _exact_number(choice: MessageChoice, branch: ChoiceBranch) -> int | None:
    """A number that takes a branch such as `=2`, or in Java `2#` or `1<`."""
    if choice.kind == "choice" and (limit := _JAVA_LIMIT.fullmatch(branch.selector)):
        return int(limit["number"]) + (limit["sign"] == "<")
    exact = _EXACT_SELECTOR.fullmatch(branch.selector)
    return int(exact[1]) - choice.offset if exact else None


def _with_count(singular: ChoiceBranch, plural: ChoiceBranch, missing: set[str]) -> ChoiceBranch | None:
    """The branch "One file" as "# file", which can serve for 0 and for 21 too, if the count is all that it lacks."""
    if len(missing) != 1:
        return None
    [spelling] = missing
    inlines = (part for part in plural.parts if isinstance(part, Inline))
    count = next((inline for inline in inlines if inline.text == spelling), None)
    for index, part in enumerate(singular.parts):
        pieces = WORD_FOR_ONE.split(part.text) if isinstance(part, Inline) and part.kind == "text" else []
        if count and len(pieces) == 2:
            numbered = [Inline("text", pieces[0]), replace(count), Inline("text", pieces[1])]
            return singular._replace(parts=[*singular.parts[:index], *numbered, *singular.parts[index + 1 :]])
    return None
