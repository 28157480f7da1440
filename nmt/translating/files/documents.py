"""Documents through the pipeline. Their formats cut them into segments, and put the translations back."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Unpack

from nmt.documents import rewriting as documents
from nmt.markup.inline import Inline, Segment, written
from nmt.system import Progress
from nmt.text.inputs import InputFile
from nmt.translating.context import Context, ContextProvider
from nmt.translating.files.journal import Journal, in_chunks
from nmt.translating.options import Options
from nmt.translating.pipeline import translate_segments
from nmt.translating.problems import ProblemReport

ALWAYS: Options = {"protect": True, "paragraphs": True}  # No document would survive without these.


def translate_markup(
    translator: ContextProvider,
    texts: Sequence[str],
    kind: str,
    ignored: Collection[str] = (),
    **options: Unpack[Options],
) -> list[str]:
    """Fragments of `html`, or of `xml` but for its `ignored` elements. Their sentences share batches."""
    context = translator.context(options | ALWAYS)
    translate = partial(translate_all, context, Journal(), ProblemReport(), None)
    return documents.translate_fragments(texts, kind, ignored, translate, *context.languages)


def translate_content(translator: ContextProvider, file: InputFile, kind: str, **options: Unpack[Options]) -> bytes:
    """A document that has no place on the disk, such as an upload."""
    context = translator.context(options | ALWAYS)
    translate = partial(translate_all, context, Journal(), ProblemReport(), None)
    return documents.translate_document(file, kind, translate, *context.languages, recall=context.memory.as_stored)


def translate_all(
    context: Context,
    journal: Journal,
    report: ProblemReport,
    progress: Progress | None,
    segments: list[Segment],
    lines: list[int],
) -> list[Segment]:
    """The translations of a document's segments, which begin on these lines."""

    def show(stage: str, done: int, _: int | None) -> None:
        if progress:
            progress(stage, done, len(segments))

    translations: list[Segment] = []
    problems: list[list[str]] = []
    for chunk in in_chunks(segments, lambda segment: len(written(segment)), context):
        results = journal.result(chunk, partial(_translate_chunk, context, chunk, len(translations), show))
        for segment, (parts, found) in zip(chunk, results, strict=True):
            codes = {inline.raw: inline for inline in segment}
            translations.append([Inline("text", part) if isinstance(part, str) else codes[part] for part in parts])
            problems.append(found)
    for line, found in sorted(zip(lines, problems, strict=True)):
        report.add(line, found)
    return translations


def _translate_chunk(
    context: Context, segments: list[Segment], line_offset: int, progress: Progress
) -> list[tuple[list[str | int], list[str]]]:
    """For each segment, its translation as text and the numbers of its codes, and its problems."""
    results = []
    for (translation, inlines), *_ in translate_segments(context, segments, line_offset, progress):
        parts = [inline.raw if isinstance(inline.raw, int) else inline.written for inline in inlines]
        results.append((parts, translation.problems))
    return results
