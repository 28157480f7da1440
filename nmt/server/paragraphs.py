"""Splitting a client's text into the paragraphs that are translated, and joining their translations into one text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from nmt.text.wrapping import paragraphs, rewrap
from nmt.translating.translator import Translation

_LINE_BREAK = re.compile(r"(\r\n?|\n)")


@dataclass(frozen=True)
class TextResult:
    """The translation of one text of a request."""

    text: str
    alternatives: Sequence[str] = ()
    alignment: Sequence[tuple[int, int]] = ()  # Each link has the indices of a source word and a target word.


@dataclass(frozen=True)
class Paragraph:
    """A line, or the lines that a sentence was wrapped over."""

    lines: list[str]
    line_endings: list[str]

    def restore_layout(self, translations: list[Translation]) -> list[Translation]:
        """Wrap each translation over as many lines as the paragraph has, with the same line endings."""
        if self.line_endings == [""]:
            return translations
        restored = []
        for translation in translations:
            lines = rewrap(translation.text, self.lines)
            text = "".join(chain.from_iterable(zip(lines, self.line_endings, strict=True)))
            restored.append(replace(translation, text=text))
        return restored


def split_paragraphs(text: str, is_prose: bool) -> list[Paragraph]:
    """Split a text into paragraphs. Unless it is prose, every line is a paragraph."""
    parts = _LINE_BREAK.split(text)
    if len(parts) == 1:
        return [Paragraph([text], [""])]
    lines = parts[::2]
    line_endings = [*parts[1::2], ""]
    spans: Iterable[range] = paragraphs(lines) if is_prose else (range(row, row + 1) for row in range(len(lines)))
    return [Paragraph(lines[span.start : span.stop], line_endings[span.start : span.stop]) for span in spans]


def join_paragraphs(n_best_lists: list[list[Translation]]) -> TextResult:
    """Join the n-best lists of a text's paragraphs into the text's translation and its distinct alternatives."""
    ranks = range(max(map(len, n_best_lists)))
    best, *alternatives = dict.fromkeys(_text_at_rank(n_best_lists, rank) for rank in ranks)
    return TextResult(best, alternatives, _join_alignments(n_best_lists))


def _text_at_rank(n_best_lists: list[list[Translation]], rank: int) -> str:
    """Join every paragraph's translation of this rank. A paragraph that has too few repeats its best."""
    return "".join(n_best[rank].text if rank < len(n_best) else n_best[0].text for n_best in n_best_lists)


def _join_alignments(n_best_lists: list[list[Translation]]) -> list[tuple[int, int]]:
    """The links of the best translations, with the words counted from the start of the whole text."""
    links: list[tuple[int, int]] = []
    source_offset = 0
    target_offset = 0
    for best, *_ in n_best_lists:
        if best.alignment is not None:
            links += [(source_offset + source, target_offset + target) for source, target in best.alignment]
            source_offset += len(best.source.split())
            target_offset += len(best.text.split())
    return links
