"""The job that translates a request's texts, whether they are plain or have tags."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from nmt.documents.rewriting import translate_fragments
from nmt.documents.tag_rules import LineBreaks, TagRules
from nmt.markup.inline import Segment
from nmt.server.corrections.memory import corrected_text
from nmt.server.formatting import segment_with_source_formatting, with_source_formatting
from nmt.server.glossaries import GlossaryChoice
from nmt.server.paragraphs import Paragraph, split_paragraphs
from nmt.server.problems import describe_sentence
from nmt.text.words import word_spans
from nmt.translating.context import Context
from nmt.translating.files.documents import translate_document_segments
from nmt.translating.files.journal import Journal
from nmt.translating.options import Options
from nmt.translating.pipeline import translate_lines
from nmt.translating.problems import ProblemReport
from nmt.translating.translation import Translation


@dataclass(frozen=True)
class TextOptions:
    """How the texts of a request are to be translated, in words that belong to neither protocol."""

    tags: TagRules | None = None
    line_breaks: LineBreaks = "detect"  # This is for plain text. `tags` has its own.
    splits_sentences: bool = True
    keeps_formatting: bool = False
    glossary: GlossaryChoice | None = None
    alternatives: int = 0
    align: bool = False
    describes_problems: bool = False

    def pipeline_options(self, beam: int) -> Options:
        """Alternatives come from the model's usual `beam`, so that asking for them never changes the best."""
        n_best = 1 if self.tags else min(1 + self.alternatives, beam)
        return {"n_best": n_best, "align": self.align, "paragraphs": self.splits_sentences}


@dataclass(frozen=True)
class TextResult:
    """The translation of one text of a request."""

    text: str
    alternatives: list[str] = field(default_factory=list)
    alignment: list[tuple[int, int]] = field(default_factory=list)  # These are indices of source and target words.
    problems: list[dict[str, Any]] = field(default_factory=list)


def translate_texts(texts: Sequence[str], options: TextOptions, context: Context) -> list[TextResult]:
    """Translate all the texts in shared batches. Their line breaks are kept, unless a person has corrected those."""
    if options.glossary:
        options.glossary.apply(context)
    corrected = [corrected_text(context, text, has_tags=bool(options.tags)) for text in texts]
    others = [text for text, correction in zip(texts, corrected, strict=True) if correction is None]
    if options.tags:
        results = iter(_translate_tagged(others, options.tags, options.keeps_formatting, context))
    else:
        results = iter(_translate_plain(others, options, context))
    return [next(results) if correction is None else TextResult(correction) for correction in corrected]


def _translate_plain(texts: Sequence[str], options: TextOptions, context: Context) -> list[TextResult]:
    paragraphs_by_text = [
        split_paragraphs(text, options.line_breaks, context.source_language, options.splits_sentences) for text in texts
    ]
    lines = [paragraph.text for paragraphs in paragraphs_by_text for paragraph in paragraphs]
    n_best_lists = iter(translate_lines(context, lines, line_offset=0))
    return [
        _join_paragraphs(paragraphs, list(islice(n_best_lists, len(paragraphs))), options, context.source_language)
        for paragraphs in paragraphs_by_text
    ]


def _translate_tagged(
    texts: Sequence[str], rules: TagRules, keeps_formatting: bool, context: Context
) -> list[TextResult]:
    def translate(segments: list[Segment], line_numbers: list[int]) -> list[Segment]:
        translations = translate_document_segments(context, Journal(), ProblemReport(), None, segments, line_numbers)
        if keeps_formatting:
            return list(map(segment_with_source_formatting, translations, segments))
        return translations

    return [TextResult(text) for text in translate_fragments(texts, rules, translate, *context.language_codes)]


def _join_paragraphs(
    paragraphs: list[Paragraph], n_best_lists: list[list[Translation]], options: TextOptions, source_language: str
) -> TextResult:
    """Join the n-best lists of a text's paragraphs into the text's translation and its distinct alternatives."""

    def text_at_rank(rank: int) -> str:
        """A paragraph that has too few translations repeats its best."""
        parts = []
        for paragraph, n_best in zip(paragraphs, n_best_lists, strict=True):
            translation = n_best[rank] if rank < len(n_best) else n_best[0]
            text = translation.text
            if options.keeps_formatting:
                text = with_source_formatting(text, translation.source)
            parts.append(paragraph.lay_out(text))
        return "".join(parts)

    text, *alternatives = dict.fromkeys(map(text_at_rank, range(max(map(len, n_best_lists)))))
    result = TextResult(text, alternatives)
    if options.align or options.describes_problems:
        # Words are counted from the start of the whole text.
        source_offset = 0
        target_offset = 0
        for paragraph, (best, *_) in zip(paragraphs, n_best_lists, strict=True):
            links = best.alignment or []
            result.alignment.extend((source_offset + source, target_offset + target) for source, target in links)
            if options.describes_problems:
                result.problems.extend(_describe_problems(best, target_offset, source_language))
            source_offset += len(best.source.split())
            target_offset += len(paragraph.lay_out(best.text).split())
    return result


def _describe_problems(translation: Translation, word_offset: int, source_language: str) -> list[dict[str, Any]]:
    spans = list(word_spans(translation.text)) if translation.flagged else []
    starts, stops = [start for start, _ in spans], [stop for _, stop in spans]
    descriptions = []
    for source, start, stop, problems in translation.flagged:
        words = (word_offset + bisect_right(stops, start), word_offset + bisect_left(starts, stop))
        text = translation.text[start:stop].strip()
        descriptions.append(describe_sentence(source, text, words, problems, source_language))
    return descriptions
