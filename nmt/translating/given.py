"""Scoring, checking and aligning translations that are given, in place of searching for them."""

import math
from collections.abc import Sequence

from nmt.engines.beams import Hypothesis
from nmt.engines.generator import Forced
from nmt.errors import NmtError
from nmt.markup.inline import Inline
from nmt.markup.scanning import scan
from nmt.text.words import INVISIBLE, word_spans
from nmt.translating.attention import Reading, attend, word_links
from nmt.translating.checking import check
from nmt.translating.context import NO_CHANCE, Context
from nmt.translating.problems import in_order
from nmt.translating.stages import Draft, Output, Passage, Source
from nmt.translating.translation import Translation


def score(context: Context, lines: Sequence[str], targets: Sequence[str | Sequence[int]]) -> list[Translation]:
    """The model reads each line whole and as it is, so that scores can be compared with other toolkits'."""
    if len(lines) != len(targets):
        raise NmtError(f"There are {len(lines):,} sources but {len(targets):,} targets.", "Give one for each.")
    sources = [_source(context, line) for line in lines]
    pairs = [_pair(context, source, target) for source, target in zip(sources, targets, strict=True)]
    eos, most = context.vocabulary.eos, context.generator.engine.max_positions
    blank = {pair for pair in pairs if pair.source == pair.target == (eos,)}  # A search scores a blank line 0.
    fitting = [pair for pair in pairs if pair not in blank and max(len(pair.source), len(pair.read)) <= most]
    found = context.call("score", fitting, context.config.search.alpha)
    if any(math.isnan(hypothesis.score) for hypothesis in found.values()):
        raise NmtError(NO_CHANCE)

    outputs = []
    for source, pair, target in zip(sources, pairs, targets, strict=True):
        unscored = Hypothesis([], [], 0.0) if pair in blank else Hypothesis(list(pair.target), [], math.nan)
        text = target if isinstance(target, str) else context.vocabulary.decode([pair.target])[0]
        draft = Draft(source, found.get(pair, unscored), text)
        outputs.append(Output([Inline("text", text)], [draft], _lost(source, text), []))
    check(context, [[output] for output in outputs])
    alignments = _alignments(context, lines, outputs) if context.config.align else [None] * len(lines)
    return [_translation(context, *each) for each in zip(lines, pairs, outputs, alignments, strict=True)]


def _source(context: Context, line: str) -> Source:
    language_tokens, text = context.direction.split("" if INVISIBLE.fullmatch(line) else line)
    inlines = [Inline("text", text)]
    return Source(Passage(inlines, language_tokens, ()), inlines, text, context.encode(text))


def _pair(context: Context, source: Source, target: str | Sequence[int]) -> Forced:
    vocabulary, language_tokens = context.vocabulary, source.passage.language_tokens
    if isinstance(target, str):
        target = [*vocabulary.encode_target([target])[0], vocabulary.eos]
    elif not all(0 <= piece < len(vocabulary) for piece in target):
        raise NmtError(f"A target has an id outside the vocabulary of {len(vocabulary):,}.", "Give its text instead.")
    return Forced(
        context.source_with_tokens(language_tokens, source.ids),
        language_tokens.decoder_prompt,
        tuple(target) or (vocabulary.eos,),
    )


def _lost(source: Source, text: str) -> set[str]:
    """The problems that a search finds on its way. Attention shows nothing where one side is blank."""
    if bool(source.text) != bool(text.strip()):
        return {"omission"} if source.text else {"addition"}
    kept = (inline.text for inline in scan(source.inlines) if inline.name in ("argument", "address"))
    return set() if all(placeholder in text for placeholder in kept) else {"placeholder"}


def _alignments(context: Context, lines: Sequence[str], outputs: list[Output]) -> list[list[tuple[int, int]]]:
    """The links count the words as they were given, of which the vocabulary may have lost some."""
    readings: list[Reading] = [
        output.drafts[0].reading._replace(source=line) for line, output in zip(lines, outputs, strict=True)
    ]
    return [
        word_links(seen.between(word_spans(reading.target), word_spans(reading.source)))
        for reading, seen in zip(readings, attend(context, readings), strict=True)
    ]


def _translation(
    context: Context, line: str, pair: Forced, output: Output, alignment: list[tuple[int, int]] | None
) -> Translation:
    [draft] = output.drafts
    ids, log_probs, score = draft.hypothesis
    return Translation(
        draft.text if alignment is not None else context.vocabulary.decode([ids])[0],
        score,
        list(pair.source) if ids else [],
        ids,
        log_probs,
        not ids or ids[-1] == context.vocabulary.eos,
        line,
        alignment,
        problems=in_order(output.problems),
    )
