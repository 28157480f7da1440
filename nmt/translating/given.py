"""Scoring and aligning translations that are given, in place of searching for them."""

import math
from collections.abc import Sequence
from dataclasses import replace

from nmt.engines.beams import Hypothesis
from nmt.engines.decoder import Forced
from nmt.errors import NmtError
from nmt.translating.attention import Reading, attend, word_links, words_of
from nmt.translating.task import NO_CHANCE, Task
from nmt.translating.translation import Translation


def score(task: Task, sources: list[str], targets: list[str | Sequence[int]]) -> list[Translation]:
    vocabulary, eos = task.vocabulary, task.vocabulary.eos
    read = [task.read(line) for line in sources]
    written = [[*vocabulary.encode_target([t])[0], eos] if isinstance(t, str) else list(t) or [eos] for t in targets]
    if len(read) != len(written):
        raise NmtError(f"There are {len(read):,} sources but {len(written):,} targets. Give one for each.")
    if not all(0 <= piece < len(vocabulary) for ids in written for piece in ids):
        raise NmtError(f"A target has an id outside the vocabulary of {len(vocabulary):,}. Give its text instead.")
    pairs = [Forced((*f.before, *s, eos), f.start, tuple(t)) for (f, _, s), t in zip(read, written, strict=True)]
    most = task.decoder.engine.max_positions
    blank = {pair for pair in pairs if pair.source == pair.target == (eos,)}  # a search scores a blank line 0
    fitting = [pair for pair in pairs if pair not in blank and max(len(pair.source), len(pair.read)) <= most]
    found = task.call("score", fitting, task.settings.alpha)
    if any(math.isnan(hypothesis.score) for hypothesis in found.values()):
        raise NmtError(NO_CHANCE)
    results = [
        task.join(line, [], [])
        if pair in blank
        else task.join(line, [pair.source], [found.get(pair, Hypothesis(list(pair.target), [], math.nan))])
        for line, pair in zip(sources, pairs, strict=True)
    ]
    if not task.settings.align:
        return results
    readings = [
        Reading(frame, one.source, ids, target if isinstance(target, str) else one.text, list(pair.target))
        for (frame, _, ids), target, pair, one in zip(read, targets, pairs, results, strict=True)
    ]
    return [  # the links count the words as given, of which the vocabulary may have lost some
        replace(one, text=r.target, alignment=word_links(seen.between(words_of(r.target), words_of(r.source))))
        for one, r, seen in zip(results, readings, attend(task, readings), strict=True)
    ]
