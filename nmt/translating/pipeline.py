"""The steps from text to its translation, which are the same for a line, a document's segment and a server's request.

    step       turns      into
    split      Passage    Passages   A line is cut into sentences that are short enough for the model.
    protect    Passage    Source     What the model cannot read is taken out, or replaced by a stand-in.
    generate   Source     Drafts     The model searches for translations.
    restore    Draft      Output     What was taken out is put back.
    check      Output     Output     Signs of a wrong translation are noted as problems.
    retry      Output     Output     A sentence with a problem is translated again in another way.
    join       Outputs    Output     The sentences of a line are put together again.

`stages.py` defines those four types. Every step also gets a `Context`, which holds the model and the options.
"""

from collections.abc import Callable, Sequence
from functools import partial

from nmt.markup.inline import Inline, Segment
from nmt.system import Progress
from nmt.translating.checking import check
from nmt.translating.context import Context
from nmt.translating.generating import generate
from nmt.translating.joining import join, to_translations
from nmt.translating.protecting import protect
from nmt.translating.restoring import restore
from nmt.translating.retrying import retry
from nmt.translating.splitting import split, to_passage
from nmt.translating.stages import Output, Passage
from nmt.translating.translation import Translation


def translate_passages(
    context: Context, passages: list[Passage], on_progress: Callable[[float], None] | None = None
) -> list[list[Output]]:
    """The translations of each passage, best first. `on_progress` is called with the fraction that has been searched.

    A well-formed sentence with nothing to protect passes through every step unchanged, and so gets the paper's search.
    A sentence that fails a check becomes a passage of its own, which comes through this function again with a remedy.
    """
    sentences_by_passage = [split(context, passage) for passage in passages]
    sources = [source for sentences in sentences_by_passage for source in protect(context, sentences)]
    drafts = generate(context, sources, on_progress)
    outputs = restore(context, drafts)
    check(context, outputs)
    outputs = retry(context, outputs, partial(translate_passages, context))
    return join(context, sentences_by_passage, outputs)


def translate_segments(
    context: Context, segments: Sequence[Segment], line_offset: int, progress: Progress | None = None
) -> list[list[tuple[Translation, Segment]]]:
    """The translations of each segment, best first, both as a `Translation` and as inlines with their markup.

    `line_offset` is the number of segments that came before these in the same input.
    """

    def on_progress(fraction: float) -> None:
        if progress:
            progress("Translating", line_offset + int(fraction * len(segments)), None)

    passages = [to_passage(context, segment, number) for number, segment in enumerate(segments, line_offset + 1)]
    outputs = translate_passages(context, passages, on_progress)
    return [
        to_translations(context, segment, passage, n_best)
        for segment, passage, n_best in zip(segments, passages, outputs, strict=True)
    ]


def translate_lines(
    context: Context, lines: Sequence[str], line_offset: int, progress: Progress | None = None
) -> list[list[Translation]]:
    """The translations of each line of plain text, best first. `line_offset` lines came before these."""
    segments = [[Inline("text", line)] for line in lines]
    results = translate_segments(context, segments, line_offset, progress)
    return [[translation for translation, _ in n_best] for n_best in results]
