"""The one way from text to its translation, for a line, a document's segment and a server's request alike."""

from collections.abc import Callable, Sequence

from nmt.markup.inline import Inline, Segment
from nmt.system import Progress
from nmt.translating.checking import check
from nmt.translating.context import Context
from nmt.translating.generating import generate
from nmt.translating.joining import finish, join
from nmt.translating.protecting import protect
from nmt.translating.restoring import restore
from nmt.translating.retrying import retry
from nmt.translating.splitting import read_segment, split
from nmt.translating.stages import Output, Passage
from nmt.translating.translation import Translation

Advance = Callable[[float], None]  # It is told which share of the search is done.


def translate(context: Context, passages: list[Passage], advance: Advance | None = None) -> list[list[Output]]:
    """The translations of each passage, best first.

    A tidy sentence with nothing to protect passes through every step unchanged, and so gets the paper's search.
    A sentence that fails a check is a passage of its own, which comes through here again with a remedy.
    """
    sentences = [split(context, passage) for passage in passages]
    sources = [source for parts in sentences for source in protect(context, parts)]
    drafts = generate(context, sources, advance)
    outputs = restore(context, drafts)
    check(context, outputs)
    outputs = retry(context, outputs, lambda failed: translate(context, failed))
    return join(context, sentences, outputs)


def translate_segments(
    context: Context, segments: Sequence[Segment], line_offset: int, progress: Progress | None = None
) -> list[list[tuple[Translation, Segment]]]:
    """The translations of each segment, as text and with their markup. `line_offset` segments came before these."""

    def advance(share: float) -> None:
        if progress:
            progress("Translating", line_offset + int(share * len(segments)), None)

    passages = [read_segment(context, segment, number) for number, segment in enumerate(segments, line_offset + 1)]
    outputs = translate(context, passages, advance)
    return [finish(context, *each) for each in zip(segments, passages, outputs, strict=True)]


def translate_lines(
    context: Context, lines: Sequence[str], line_offset: int, progress: Progress | None = None
) -> list[list[Translation]]:
    """`translate_segments` for plain text."""
    results = translate_segments(context, [[Inline("text", line)] for line in lines], line_offset, progress)
    return [[translation for translation, _ in ranked] for ranked in results]
