"""Splitting a client's text into the paragraphs that are translated, and giving their translations its line breaks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, pairwise

from nmt.documents.plain_text import split_off_line_ends
from nmt.documents.tag_rules import LineBreaks
from nmt.text.sentences import sentence_ends
from nmt.text.wrapping import paragraphs, rewrap, unwrap


@dataclass(frozen=True)
class Paragraph:
    """A line, or the lines that a sentence was wrapped over."""

    lines: list[str]
    line_endings: list[str]

    @property
    def text(self) -> str:
        return unwrap(self.lines)

    def lay_out(self, translation: str) -> str:
        """Wrap a translation over as many lines as the paragraph has, with the same line endings."""
        lines = rewrap(translation, self.lines)
        return "".join(chain.from_iterable(zip(lines, self.line_endings, strict=True)))


def split_paragraphs(text: str, line_breaks: LineBreaks, language: str, splits_sentences: bool) -> list[Paragraph]:
    """Split a text at those of its line breaks that end a sentence. A blank line always does."""
    lines, line_endings = split_off_line_ends(text)
    spans: Iterable[range]
    if line_breaks == "split" or len(lines) == 1:
        spans = (range(row, row + 1) for row in range(len(lines)))
    elif line_breaks == "detect":
        spans = paragraphs(lines)
    elif splits_sentences:
        spans = (part for block in _blocks(lines) for part in _split_at_sentence_ends(lines, block, language))
    else:
        spans = _blocks(lines)
    return [Paragraph(lines[span.start : span.stop], line_endings[span.start : span.stop]) for span in spans]


def _blocks(lines: list[str]) -> Iterator[range]:
    """The runs of lines with text, and each blank line by itself."""
    for has_text, group in groupby(range(len(lines)), lambda row: bool(lines[row].strip())):
        rows = list(group)
        if has_text:
            yield range(rows[0], rows[-1] + 1)
        else:
            yield from (range(row, row + 1) for row in rows)


def _split_at_sentence_ends(lines: list[str], block: range, language: str) -> list[range]:
    """Cut a block where a line ends with a sentence, so that those line breaks stay exactly where they are."""
    ends = set(sentence_ends(" ".join(lines[row].strip() for row in block), language))
    cuts = [block.start]
    offset = 0
    for row in block[:-1]:
        offset += len(lines[row].strip()) + 1
        if offset in ends or offset - 1 in ends:  # A sentence ends before or after the space that follows it.
            cuts.append(row + 1)
    return [range(start, stop) for start, stop in pairwise([*cuts, block.stop])]
