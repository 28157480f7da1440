"""The last step: from the outputs of a line's sentences to the `Translation` of the line."""

import math
import re
from bisect import bisect_right
from itertools import accumulate, islice

from nmt.markup import syntax
from nmt.markup.arguments import arguments_are_reordered, restore_argument_order
from nmt.markup.inline import Inline, Segment, to_plain_text
from nmt.text.words import Span, word_spans
from nmt.translating.context import Context
from nmt.translating.forms import Draft, Link, Output, Passage, whole_sentences
from nmt.translating.problems import sort_problems
from nmt.translating.translation import FlaggedSentence, Translation

_LINE_BREAKS = re.compile(f"(?!{syntax.COLOUR})[\x00-\x08\n-\x1f\x7f-\x9f\u2028\u2029]")
_SURROGATES = re.compile("[\ud800-\udfff]")


def join(
    context: Context, sentences_by_passage: list[list[Passage]], outputs: list[list[Output]]
) -> list[list[Output]]:
    """Combine the n-best lists of the sentences into one for each passage.

    The n-th translation of a passage uses the n-th translation of each sentence, or the last if a sentence has fewer.
    """
    remaining = iter(outputs)
    joined = []
    for sentences in sentences_by_passage:
        n_best_lists = list(islice(remaining, len(sentences)))
        if len(sentences) == 1:
            joined.append(n_best_lists[0])
            continue
        passage_n_best = []
        for rank in range(max(map(len, n_best_lists))):
            at_rank = [n_best[min(rank, len(n_best) - 1)] for n_best in n_best_lists]
            passage_n_best.append(_concatenate(context, sentences, at_rank))
        joined.append(passage_n_best)
    return joined


def to_translations(
    context: Context, segment: Segment, passage: Passage, outputs: list[Output]
) -> list[tuple[Translation, Segment]]:
    """Turn the outputs for one line or segment into what a caller gets: each `Translation`, with its inlines."""
    results = []
    for output in outputs:
        inlines = output.inlines
        problems = output.problems
        if passage.has_syntax:
            # A sentence from the memory has been checked, and its arguments are text by now.
            source = [inline for draft in output.drafts for inline in draft.source.passage.inlines]
            if arguments_are_reordered(inlines, source):
                inlines = restore_argument_order(inlines, source)
                problems = {*problems, "placeholder"}
        results.append((_to_translation(context, to_plain_text(segment), inlines, problems, output), inlines))
    if len(results) <= 1 or context.search_config.sample:
        return results

    # Forcing a phrase near the start can turn several hypotheses into the same one.
    distinct: dict[tuple[int, ...], tuple[Translation, Segment]] = {}
    for translation, inlines in results:
        distinct.setdefault(tuple(translation.target_ids), (translation, inlines))
    return list(distinct.values())


def _to_translation(context: Context, line: str, inlines: Segment, problems: set[str], output: Output) -> Translation:
    drafts = [draft for draft in output.drafts if draft.source.ids]
    text = _on_one_line(to_plain_text(inlines))
    source_ids: list[int] = []
    target_ids: list[int] = []
    log_probs: list[float] = []
    for draft in drafts:
        source_ids += context.encoder_input(draft.source.passage.language_tokens, draft.source.ids)
        target_ids += draft.hypothesis.ids
        log_probs += draft.hypothesis.log_probs
    entries = [draft.source.nearest_entry for draft in output.drafts if draft.source.nearest_entry]
    return Translation(
        text=text,
        score=math.fsum([draft.hypothesis.score for draft in drafts]),
        source_ids=source_ids,
        target_ids=target_ids,
        log_probs=log_probs,
        finished=all(draft.hypothesis.ids[-1] == context.vocabulary.eos for draft in drafts),
        source=line,
        alignment=_word_alignment(line, text, inlines, output.links) if context.options.align else None,
        from_memory=_is_from_memory(output.drafts),
        nearest_entry=max(entries, key=lambda entry: entry.similarity, default=None),
        problems=sort_problems(problems),
        flagged=_flag_line(line, text, problems, output),
        middle_log_probs=[log_prob for draft in drafts if draft.middle for log_prob in draft.middle.log_probs],
    )


def _is_from_memory(drafts: list[Draft]) -> bool:
    """Whether the memory gave every sentence of a line. What has no words, such as a bullet, needs no match."""
    others = [draft for draft in drafts if not draft.source.memory_match]
    return len(others) < len(drafts) and not any(draft.is_generated or draft.source.problems for draft in others)


def _flag_line(line: str, text: str, problems: set[str], output: Output) -> list[FlaggedSentence]:
    """The sentences that have problems. The line as a whole is flagged for a problem that none of them has."""
    if not problems:
        return []
    of_whole_line = problems.difference(*(sentence.problems for sentence in output.flagged))
    if not of_whole_line:
        return output.flagged
    return [FlaggedSentence(line.strip(), 0, len(text), sort_problems(of_whole_line)), *output.flagged]


def _concatenate(context: Context, sentences: list[Passage], outputs: list[Output]) -> Output:
    """Join one output for each sentence into the output for their line.

    Sentences are separated as the target language separates them. Next to a boundary, and between two parts that were
    only copied, the source's spacing is kept.
    """
    line = Output(inlines=[], drafts=[], problems=set(), links=[])
    source_had_space = False
    length = 0  # This counts the characters of the line so far.
    spans = []
    for sentence, output in zip(sentences, outputs, strict=True):
        source_had_space = source_had_space or _has_space_at(sentence.inlines, 0)
        if output.inlines:
            if line.inlines:
                is_beside_separator = _is_separator(line.inlines[-1]) or _is_separator(output.inlines[0])
                is_between_copies = not (line.drafts[-1].source.ids or output.drafts[0].source.ids)
                keeps_spacing = is_beside_separator or is_between_copies
                needs_space = source_had_space if keeps_spacing else bool(context.word_separator)
                if needs_space:
                    line.inlines.append(Inline("text", " "))
                    length += 1
            line.links += [(offset, len(line.inlines) + index) for offset, index in output.links]
            line.inlines += output.inlines
            source_had_space = False
        source_had_space = source_had_space or _has_space_at(sentence.inlines, -1)
        line.drafts += output.drafts
        line.problems |= output.problems

        start = length
        length += len(to_plain_text(output.inlines))
        spans.append((start, length))
    if line.problems:
        line.flagged = _flag_sentences(sentences, outputs, spans)
    return line


def _flag_sentences(parts: list[Passage], outputs: list[Output], spans: list[Span]) -> list[FlaggedSentence]:
    """The sentences that have problems. The parts of a sentence that was cut for its length count as one."""
    flagged = []
    for sentence in whole_sentences(parts):
        problems = {problem for output in outputs[sentence] for problem in output.problems}
        if problems:
            source = "".join(to_plain_text(part.inlines) for part in parts[sentence]).strip()
            (start, _), (_, stop) = spans[sentence][0], spans[sentence][-1]
            flagged.append(FlaggedSentence(source, start, stop, sort_problems(problems)))
    return flagged


def _has_space_at(inlines: Segment, edge: int) -> bool:
    """Whether the inlines begin with white space, if `edge` is 0, or end with it, if `edge` is -1."""
    if not inlines:
        return False
    inline = inlines[edge]
    return inline.kind == "text" and bool(inline.text) and inline.text[edge].isspace()


def _is_separator(inline: Inline) -> bool:
    return inline.kind in ("boundary", "break")


def _on_one_line(text: str) -> str:
    """Replace line breaks, control characters and lone surrogates, which copied text may hold. No offset changes."""
    if text.isprintable():
        return text
    return _SURROGATES.sub("\ufffd", _LINE_BREAKS.sub(" ", text))


def _word_alignment(line: str, text: str, inlines: Segment, links: list[Link]) -> list[tuple[int, int]]:
    """Convert links to sorted pairs of indexes into `line.split()` and `text.split()`."""
    source_ends = [stop for _, stop in word_spans(line)]
    target_ends = [stop for _, stop in word_spans(text)]
    inline_offsets = list(accumulate((len(inline.surface) for inline in inlines), initial=0))
    pairs = {
        (bisect_right(source_ends, offset), bisect_right(target_ends, inline_offsets[index])) for offset, index in links
    }
    return sorted(
        (source, target) for source, target in pairs if source < len(source_ends) and target < len(target_ends)
    )
