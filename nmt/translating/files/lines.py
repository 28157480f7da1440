"""A file of lines through the pipeline: a record out for each line in."""

import logging
import math
from collections.abc import Iterator, Sequence

from nmt.errors import Argument, Message
from nmt.system import Progress
from nmt.text.wrapping import paragraphs
from nmt.translating import given
from nmt.translating.context import Context
from nmt.translating.files.records import record
from nmt.translating.pipeline import translate_lines

log = logging.getLogger(__name__)


def translate_chunk(
    context: Context, layout: str, chunk: list[list[str]], line_offset: int, progress: Progress
) -> list[tuple[str, list[str]]]:
    """Each line's record and problems. A chunk has the lines, and then any translations of them that are forced."""
    lines, *forced = chunk
    if forced:
        results = [list(row) for row in zip(*(given.score(context, lines, texts) for texts in forced), strict=True)]
        progress("Scoring", line_offset + len(lines), None)
    else:
        results = translate_lines(context, lines, line_offset, progress)
    records = []
    for number, found in enumerate(results, line_offset + 1):
        if forced and any(math.isnan(one.score) for one in found):
            log.warning("Line %d has more pieces than the model has positions. Its score is nan.", number)
        records.append((record(found, number, layout, context.vocabulary), found[0].problems))
    return records


def noting_wrapped_lines(chunks: Iterator[list[str]]) -> Iterator[list[str]]:
    """The same chunks. The first sentence that runs over several lines gets a note."""
    last: Sequence[str] = ()
    line_offset = 0
    for lines in chunks:
        wrapped = next((group for group in paragraphs([*last, *lines]) if len(group) > 1), None)
        if wrapped:
            first = line_offset - len(last) + wrapped.start + 1
            log.warning(
                Message(
                    f"Lines {first} to {first + len(wrapped) - 1} look like one sentence that was wrapped, and each "
                    "line is translated on its own. ",
                    Argument("kind", "prose"),
                    " reads such lines together.",
                )
            )
        yield lines
        if wrapped:
            break
        last, line_offset = lines[-1:], line_offset + len(lines)
    yield from chunks
