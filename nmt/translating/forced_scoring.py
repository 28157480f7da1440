"""Forced scoring: the model scores, checks and aligns existing translations, and does not search."""

import math
from collections.abc import Sequence

from nmt.engines.beams import Hypothesis
from nmt.engines.engine import ForcedPair
from nmt.errors import NmtError
from nmt.markup.inline import Inline
from nmt.markup.scanning import scan
from nmt.text.words import INVISIBLE, word_spans
from nmt.translating.attention import compute_attention, word_links
from nmt.translating.checking import check
from nmt.translating.context import Context, broken_model_error
from nmt.translating.forms import Draft, Output, Passage, ProtectedSentence
from nmt.translating.problems import sort_problems
from nmt.translating.translation import Translation


def score_translations(
    context: Context, lines: Sequence[str], targets: Sequence[str | Sequence[int]]
) -> list[Translation]:
    """Score each target as a translation of its line.

    The model reads each line whole and unprotected, so that the scores can be compared with other toolkits'.
    """
    if len(lines) != len(targets):
        raise NmtError(f"There are {len(lines):,} sources but {len(targets):,} targets.", "Give one for each.")
    sources = [_to_source(context, line) for line in lines]
    pairs = [_to_pair(context, source, target) for source, target in zip(sources, targets, strict=True)]
    hypotheses = _score_pairs(context, pairs)

    outputs = []
    for source, pair, target, hypothesis in zip(sources, pairs, targets, hypotheses, strict=True):
        text = target if isinstance(target, str) else context.vocabulary.decode([pair.target])[0]
        draft = Draft(source, hypothesis, text)
        outputs.append(Output([Inline("text", text)], [draft], _missing_content(source, text), links=[]))
    check(context, [[output] for output in outputs])

    alignments = _align(context, lines, outputs) if context.options.align else [None] * len(lines)
    return [
        _to_translation(context, line, pair, output, alignment)
        for line, pair, output, alignment in zip(lines, pairs, outputs, alignments, strict=True)
    ]


def _to_source(context: Context, line: str) -> ProtectedSentence:
    language_tokens, text = context.direction.split("" if INVISIBLE.fullmatch(line) else line)
    inlines = [Inline("text", text)]
    return ProtectedSentence(Passage(inlines, language_tokens, seed=()), inlines, text, context.encode(text))


def _to_pair(context: Context, source: ProtectedSentence, target: str | Sequence[int]) -> ForcedPair:
    vocabulary = context.vocabulary
    if isinstance(target, str):
        target = [*vocabulary.encode_target([target])[0], vocabulary.eos]
    elif not all(0 <= piece < len(vocabulary) for piece in target):
        raise NmtError(f"A target has an id outside the vocabulary of {len(vocabulary):,}.", "Give its text instead.")
    return context.forced_pair(source.passage.language_tokens, source.ids, tuple(target) or (vocabulary.eos,))


def _score_pairs(context: Context, pairs: list[ForcedPair]) -> list[Hypothesis]:
    """Score each pair. A blank pair scores 0, as it does in a search, and one that is too long scores NaN."""
    blank_sides = (context.model.source_eos,), (context.vocabulary.eos,)
    blank = {pair for pair in pairs if (pair.source, pair.target) == blank_sides}
    scorable = [pair for pair in pairs if pair not in blank and context.fits_model(pair)]
    scored = context.score(scorable, context.search_config.alpha)
    if any(math.isnan(hypothesis.score) for hypothesis in scored.values()):
        raise broken_model_error()

    hypotheses = []
    for pair in pairs:
        if pair in scored:
            hypotheses.append(scored[pair])
        elif pair in blank:
            hypotheses.append(Hypothesis([], [], 0.0))
        else:
            hypotheses.append(Hypothesis(list(pair.target), [], math.nan))
    return hypotheses


def _missing_content(source: ProtectedSentence, text: str) -> set[str]:
    """The problems that `check` cannot find: a blank side, which has no attention, and a lost placeholder."""
    if bool(source.text) != bool(text.strip()):
        return {"omission"} if source.text else {"addition"}
    placeholders = (inline.text for inline in scan(source.inlines) if inline.name in ("argument", "address"))
    return set() if all(placeholder in text for placeholder in placeholders) else {"placeholder"}


def _align(context: Context, lines: Sequence[str], outputs: list[Output]) -> list[list[tuple[int, int]]]:
    """The word alignment of each pair. It counts the words of the original line, even if encoding lost some."""
    pairs = [output.drafts[0].tokenized_pair._replace(source=line) for line, output in zip(lines, outputs, strict=True)]
    return [
        word_links(attention.between(word_spans(pair.target), word_spans(pair.source)))
        for pair, attention in zip(pairs, compute_attention(context, pairs), strict=True)
    ]


def _to_translation(
    context: Context, line: str, pair: ForcedPair, output: Output, alignment: list[tuple[int, int]] | None
) -> Translation:
    [draft] = output.drafts
    ids = draft.hypothesis.ids
    return Translation(
        text=draft.text if alignment is not None else context.vocabulary.decode([ids])[0],
        score=draft.hypothesis.score,
        source_ids=list(pair.source) if ids else [],
        target_ids=ids,
        log_probs=draft.hypothesis.log_probs,
        finished=not ids or ids[-1] == context.vocabulary.eos,
        source=line,
        alignment=alignment,
        problems=sort_problems(output.problems),
        middle_log_probs=draft.middle.log_probs if draft.middle else [],
    )
