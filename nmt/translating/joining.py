"""From the outputs of a line's sentences to the translation of the line."""

import math
import re
from bisect import bisect_right
from itertools import accumulate, islice

from nmt.markup import syntax
from nmt.markup.arguments import changed_order, in_source_order
from nmt.markup.inline import Inline, Segment, written
from nmt.text.words import word_spans
from nmt.translating.context import Context
from nmt.translating.problems import in_order
from nmt.translating.stages import Output, Passage
from nmt.translating.translation import Translation

_LINE_BREAKS = re.compile(f"(?!{syntax.COLOUR})[\x00-\x08\n-\x1f\x7f-\x9f\u2028\u2029]")
_SURROGATES = re.compile("[\ud800-\udfff]")


def join(context: Context, sentences: list[list[Passage]], outputs: list[list[Output]]) -> list[list[Output]]:
    """The n-th translation of a line has the n-th of each of its sentences, or the last that there is."""
    remaining, lines = iter(outputs), []
    for parts in sentences:
        ranked = list(islice(remaining, len(parts)))
        if len(parts) == 1:
            lines.append(ranked[0])
        else:
            ranks = range(max(map(len, ranked)))
            lines.append([_joined(context, parts, [own[min(rank, len(own) - 1)] for own in ranked]) for rank in ranks])
    return lines


def finish(
    context: Context, segment: Segment, passage: Passage, outputs: list[Output]
) -> list[tuple[Translation, Segment]]:
    """What a caller gets for one line or segment."""
    results = []
    for output in outputs:
        inlines, problems = output.inlines, output.problems
        if passage.has_syntax and changed_order(inlines, passage.inlines):
            inlines, problems = in_source_order(inlines, passage.inlines), {*problems, "placeholder"}
        results.append((translation_of(context, written(segment), inlines, problems, output), inlines))
    if len(results) > 1 and not context.config.search.sample:  # Forcing a phrase early can make several of them one.
        distinct: dict[tuple, tuple[Translation, Segment]] = {}
        for translation, inlines in results:
            distinct.setdefault(tuple(translation.target_ids), (translation, inlines))
        return list(distinct.values())
    return results


def translation_of(context: Context, line: str, inlines: Segment, problems: set[str], output: Output) -> Translation:
    drafts = [draft for draft in output.drafts if draft.source.ids]
    text = _on_one_line(written(inlines))
    return Translation(
        text,
        math.fsum([draft.hypothesis.score for draft in drafts]),
        [
            piece
            for draft in drafts
            for piece in context.source_with_tokens(draft.source.passage.language_tokens, draft.source.ids)
        ],
        [piece for draft in drafts for piece in draft.hypothesis.ids],
        [value for draft in drafts for value in draft.hypothesis.log_probs],
        all(draft.hypothesis.ids[-1] == context.vocabulary.eos for draft in drafts),
        line,
        _alignment(line, text, inlines, output.links) if context.config.align else None,
        from_memory=bool(drafts) and not any(draft.is_generated for draft in drafts),
        problems=in_order(problems),
    )


def _joined(context: Context, parts: list[Passage], outputs: list[Output]) -> Output:
    """Sentences are parted as the target language parts them. Beside a boundary, the source's spacing is kept."""
    line, had_space = Output([], [], set(), []), False
    for part, output in zip(parts, outputs, strict=True):
        had_space = had_space or _is_spaced(part.inlines[:1], 0)
        if output.inlines:
            if line.inlines:
                is_beside_markup = _parts_words(line.inlines[-1]) or _parts_words(output.inlines[0])
                if had_space if is_beside_markup else context.space:
                    line.inlines.append(Inline("text", " "))
            line.links += [(offset, len(line.inlines) + place) for offset, place in output.links]
            line.inlines += output.inlines
            had_space = False
        had_space = had_space or _is_spaced(part.inlines[-1:], -1)
        line.drafts += output.drafts
        line.problems |= output.problems
    return line


def _is_spaced(inlines: Segment, edge: int) -> bool:
    return any(inline.kind == "text" and inline.text and inline.text[edge].isspace() for inline in inlines)


def _parts_words(inline: Inline) -> bool:
    return inline.kind in ("boundary", "break")


def _on_one_line(text: str) -> str:
    """What was copied may hold anything that the input did. This changes no offset."""
    return text if text.isprintable() else _SURROGATES.sub("\ufffd", _LINE_BREAKS.sub(" ", text))


def _alignment(line: str, text: str, inlines: Segment, links: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Pairs of indexes into `line.split()` and `text.split()`."""
    source_ends, target_ends = ([stop for _, stop in word_spans(side)] for side in (line, text))
    offsets = list(accumulate((len(inline.written) for inline in inlines), initial=0))
    pairs = {(bisect_right(source_ends, offset), bisect_right(target_ends, offsets[place])) for offset, place in links}
    return sorted(
        (source, target) for source, target in pairs if source < len(source_ends) and target < len(target_ends)
    )
