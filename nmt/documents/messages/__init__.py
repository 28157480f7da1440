"""Translating a program's message, whichever catalogue holds it.

While a message is translated, the `raw` of markup that was found in its text is its spelling. The catalogue's own
markup is wrapped in an inline whose `raw` is that markup, so that the two are never confused.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby

from nmt.documents.document import Document
from nmt.documents.messages.choice_parsing import JAVA_CHOICE, MARKUP
from nmt.documents.messages.choice_plurals import WORD_FOR_ONE
from nmt.documents.messages.choices import translate_choices
from nmt.documents.messages.format_strings import MessageSyntax
from nmt.documents.messages.sentences import SampleNumbers, placeholders_of, translate_sentences
from nmt.documents.messages.settings import why_not_text
from nmt.markup.inline import Inline, to_plain_text
from nmt.markup.syntax import ICU_CHOICE

__all__ = ["MessageSyntax", "shows_numbers", "singular_with_number", "translate_inlines", "translate_message"]


def translate_inlines(
    document: Document, inlines: Sequence[Inline], line: int, syntax: MessageSyntax, *, count: int | None = None
) -> list[Inline]:
    """Translate a message that has the catalogue's own markup among its text, as `Document.translate` does.

    The `raw` of text is None, or is the same as its `text`: the catalogue's escapes have been undone.
    If the message is a plural form, `count` is a number that it would be shown for.
    The markup may come back repeated or dropped, where a choice gains or loses branches.
    """
    text = "".join(inline.text if inline.kind == "text" else MARKUP for inline in inlines)
    if MARKUP not in text and (match := document.memory_match(text)):
        return [Inline("text", match)]
    if reason := why_not_text(text):
        document.note(reason, line)
        return list(inlines)

    source = [Inline(each.kind, each.text, None if each.kind == "text" else each, each.name) for each in inlines]
    is_java = bool(JAVA_CHOICE.search(text))
    if is_java or ICU_CHOICE.search(text):
        translation = translate_choices(document, source, line, syntax, is_java=is_java)
    else:
        translation = translate_sentences(document, source, line, syntax, SampleNumbers(otherwise=count))
    if translation is source:
        return list(inlines)

    result: list[Inline] = []
    for is_own, group in groupby(translation, lambda inline: isinstance(inline.raw, Inline)):
        run = list(group)
        result += [inline.raw for inline in run] if is_own else [Inline("text", to_plain_text(run))]
    return result


def translate_message(
    document: Document, text: str, line: int, syntax: MessageSyntax, *, count: int | None = None
) -> str:
    """Translate a message that is a plain string. It comes back equal if nothing in it was translated."""
    return to_plain_text(translate_inlines(document, [Inline("text", text, text)], line, syntax, count=count))


def shows_numbers(forms: Mapping[str, str], syntax: MessageSyntax) -> dict[str, bool]:
    """For each plural form, whether it has placeholders, and among them all those of the form `other`."""
    found = {category: set(placeholders_of([Inline("text", text)], syntax)) for category, text in forms.items()}
    return {category: bool(each) and each >= found.get("other", each) for category, each in found.items()}


def singular_with_number(singular: str, plural: str, syntax: MessageSyntax) -> str | None:
    """A singular that has the plural's placeholders, if there is one: "One file" becomes "%d file"."""
    present, wanted = (placeholders_of([Inline("text", text)], syntax) for text in (singular, plural))
    if set(present) >= set(wanted):
        return singular
    pieces = WORD_FOR_ONE.split(singular)
    if len(pieces) != 2:
        return None
    position = len(placeholders_of([Inline("text", pieces[0])], syntax))
    lacks_only_the_count = present == [*wanted[:position], *wanted[position + 1 :]]
    return wanted[position].join(pieces) if lacks_only_the_count else None
