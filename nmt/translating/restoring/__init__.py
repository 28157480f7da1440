"""The fourth step: from what the model wrote to a translation, with everything that went around it put back."""

import re

from nmt.markup.arguments import without_inventions
from nmt.markup.inline import Inline, Segment
from nmt.text.sentences import STOPS
from nmt.text.words import ALPHABETIC, INVISIBLE
from nmt.translating.attention import attend
from nmt.translating.context import Context
from nmt.translating.protecting.recasing import in_capitals_like
from nmt.translating.restoring.placing import Placing
from nmt.translating.stages import Draft, Output, Source

_FINAL_STOP = re.compile(r"(?<![.\s])\s?[.。]$")


def restore(context: Context, drafts: list[list[Draft]]) -> list[list[Output]]:
    """An output for each draft. Attention shows where tags belong, and is computed only where a draft needs it."""
    flat = [draft for ranked in drafts for draft in ranked]
    for draft in flat:
        if draft.is_generated:
            draft.text = _tidy(context, draft)
    placings = {id(draft): Placing(draft, context.vocabulary.lowercase) for draft in flat if draft.source.spans}
    wanting = [placing.draft for placing in placings.values() if placing.needs_attention or context.config.align]
    for draft, seen in zip(wanting, attend(context, [draft.reading for draft in wanting]), strict=True):
        draft.attention = seen
    return [[_output(context, draft, placings.get(id(draft))) for draft in ranked] for ranked in drafts]


def _output(context: Context, draft: Draft, placing: Placing | None) -> Output:
    source = draft.source
    output = Output([], [draft], source.problems | draft.problems, [])
    if placing:
        output.inlines = placing.inlines()
        if placing.fell_back:
            output.problems.add("placeholder")
        if context.config.align:
            output.links = placing.links(output.inlines)
    elif draft.text:
        output.inlines = [Inline("text", draft.text)]
    else:
        output.inlines, output.links = _copy(source)
    if source.is_recased:
        typed = " ".join(inline.text for inline in source.inlines if inline.kind == "text")
        for inline in output.inlines:
            if inline.kind == "text":
                inline.text = in_capitals_like(inline.text, typed)
    return output


def _copy(source: Source) -> tuple[Segment, list[tuple[int, int]]]:
    """A sentence that the model did not see, without the spaces around it. Each word is linked to itself."""
    inlines: Segment = []
    links, offset = [], source.passage.offset
    for inline in source.inlines:
        is_text = inline.kind == "text"
        for part in [Inline("text", run) for run in re.findall(r"\s+|\S+", inline.text)] if is_text else [inline]:
            if part.text.strip():
                links.append((offset, len(inlines)))
            if inlines or not _is_blank(part):
                inlines.append(part)
            offset += len(part.written)
    while inlines and _is_blank(inlines[-1]):
        inlines.pop()
    return inlines, [(offset, place) for offset, place in links if place < len(inlines)]


def _is_blank(inline: Inline) -> bool:
    return inline.kind == "text" and bool(INVISIBLE.fullmatch(inline.text))


def _tidy(context: Context, draft: Draft) -> str:
    """The draft without what the model added because it took a part for a whole sentence, or saw markup."""
    source, passage, text = draft.source, draft.source.passage, draft.text
    if passage.has_syntax:
        text = without_inventions(text, source.text, passage.is_format)
    was_tidied = "tidy" in passage.remedies
    if not (source.spans or was_tidied or passage.starts_midway or passage.ends_midway):
        return text
    typed = "".join(inline.written for inline in source.inlines).strip()
    has_carried_stop = typed[-1] in STOPS and source.text[-1] not in STOPS
    if has_carried_stop or ((was_tidied or passage.ends_midway) and typed[-1] not in STOPS):
        text = _FINAL_STOP.sub("", text)
    if passage.ends_midway and typed[-1] in ",;:" and text[-1:].isalnum():
        text += typed[-1]
    if passage.starts_midway and typed[0].islower():
        text = _with_small_first_letter(context, text)
    return text


def _with_small_first_letter(context: Context, text: str) -> str:
    """A name or a German noun keeps its capital, which shows in its having fewer pieces with it."""
    word = ALPHABETIC.match(text)
    if not (word and word[0].istitle() and len(word[0]) > 1):
        return text
    small, capital = context.vocabulary.encode_target([word[0].lower(), word[0]])
    return text[0].lower() + text[1:] if len(small) <= len(capital) else text
