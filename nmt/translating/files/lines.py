"""Translating or scoring a file of lines, a chunk at a time."""

import logging
import math
from collections.abc import Iterator, Sequence

from nmt.errors import Argument, Message
from nmt.system import Progress
from nmt.text.wrapping import paragraphs
from nmt.translating.context import Context
from nmt.translating.files.layouts import format_line
from nmt.translating.forced_scoring import score_translations
from nmt.translating.pipeline import translate_lines

log = logging.getLogger(__name__)


def translate_chunk(
    context: Context, layout: str, chunk: list[list[str]], line_offset: int, progress: Progress
) -> list[tuple[str, list[str]]]:
    """The formatted output and the problems of each line of a chunk.

    A chunk is a list of columns. The first has the source lines, and any others have translations of them to score.
    """
    lines, *forced_columns = chunk
    if forced_columns:
        scored_columns = [score_translations(context, lines, targets) for targets in forced_columns]
        results = [list(row) for row in zip(*scored_columns, strict=True)]
        progress("Scoring", line_offset + len(lines), None)
    else:
        results = translate_lines(context, lines, line_offset, progress)
    outputs = []
    for number, translations in enumerate(results, line_offset + 1):
        if forced_columns and any(math.isnan(translation.score) for translation in translations):
            log.warning("Line %d has more pieces than the model has positions. Its score is nan.", number)
        outputs.append((format_line(translations, number, layout, context.vocabulary), translations[0].problems))
    return outputs


def warn_if_wrapped(chunks: Iterator[list[str]]) -> Iterator[list[str]]:
    """Yield the chunks unchanged, and warn of the first sentence that seems to run over several lines."""
    carried: Sequence[str] = ()  # A wrapped sentence may begin on the last line of the previous chunk.
    line_offset = 0
    for lines in chunks:
        wrapped = next((group for group in paragraphs([*carried, *lines]) if len(group) > 1), None)
        if wrapped:
            first = line_offset - len(carried) + wrapped.start + 1
            log.warning(_wrapped_lines_message(first, first + len(wrapped) - 1))
            yield lines
            break
        yield lines
        carried = lines[-1:]
        line_offset += len(lines)
    yield from chunks


def _wrapped_lines_message(first: int, last: int) -> Message:
    return Message(
        f"Lines {first} to {last} look like one sentence that was wrapped, and each line is translated on its own. ",
        Argument("kind", "prose"),
        " reads such lines together. If each line is a sentence, ignore this.",
    )
