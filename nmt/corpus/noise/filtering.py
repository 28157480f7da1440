"""The passes over a corpus that find what is noise only in the light of the other pairs.

A sample teaches a judge for each direction. The workers then judge every pair, and the identifier looks at the few that
they suspect. Only then is it known where a file has slipped, and a last pass hands the pairs on with their verdicts.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from nmt.corpus.chunks import Chunk, Mending, Repair, Verdict
from nmt.corpus.diagnosis import misalignment_warning
from nmt.corpus.misalignment import describe_stretches
from nmt.corpus.noise.alignment import in_slipped_stretches, scattered_threshold
from nmt.corpus.noise.judging import NoiseJudge, PairSet, learn_judge, turn_lines
from nmt.corpus.noise.languages import is_foreign
from nmt.corpus.noise.prose import prose_in
from nmt.corpus.noise.repairs import may_be_mistyped
from nmt.corpus.readers import Part
from nmt.corpus.spool import Spool
from nmt.corpus.workers import ordered_map
from nmt.text.languages import base_language, split_language_tag

_SAMPLE_CHARACTERS = 6_000_000
_MAX_STRETCHES_NAMED = 3
_MAX_MISTYPED_SHARE = 0.05  # If more of a part seems tokenised, a space before a full stop is no typing error.

Languages = tuple[str, str]


class _Suspect(NamedTuple):
    """One side of a pair, which may be in another language."""

    row: int
    line: str
    other_side: str
    language: str  # This is the one that it should be in.


@dataclass
class _Findings:
    """What is known about each line of a chunk, or of a whole part."""

    verdicts: np.ndarray
    is_swapped: np.ndarray
    scores: np.ndarray  # A pair that was not scored has NaN.
    length_features: np.ndarray
    source_hashes: np.ndarray  # These have only 16 bits, which is enough to tell a source from the one before it.


class NoiseFilter:
    """Turns swapped pairs round, and drops copies, text in the wrong language and misaligned pairs."""

    def __init__(self, parts: Sequence[Part], spool: Spool, cores: int) -> None:
        self.warnings: list[str] = []
        self._parts = parts
        self._spool = spool
        self._cores = cores
        self._languages = [_base_languages(part.source, part.target) for part in parts]
        self._judges: dict[Languages, NoiseJudge] = {}
        self._mismatched_scores: dict[int, np.ndarray] = {}

    def filter(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Read all of the chunks, and then yield them again, mended and with their verdicts."""
        characters, pairs, tokenized = np.zeros((3, len(self._parts)))
        for chunk in chunks:
            characters[chunk.part_index] += chunk.kept_characters
            pairs[chunk.part_index] += chunk.size
            tokenized[chunk.part_index] += (chunk.verdicts == Verdict.TOKENISED).sum()
            self._spool.write(chunk)
        self._learn(characters)
        findings = self._judge(is_raw=tokenized <= _MAX_MISTYPED_SHARE * pairs)
        for part_index, part_findings in findings.items():
            self._drop_misaligned(part_index, part_findings)
        for chunk in self._spool.read("Cleaning"):
            rows = slice(chunk.first_line - 1, chunk.first_line - 1 + chunk.size)
            part_findings = findings[chunk.part_index]
            chunk.verdicts = part_findings.verdicts[rows]
            yield _turned(chunk, part_findings.is_swapped[rows])

    def judge_for(self, source: str, target: str) -> NoiseJudge | None:
        """The judge of a direction, once `filter` has learned it."""
        return self._judges.get(_base_languages(source, target))

    def _learn(self, characters: np.ndarray) -> None:
        """Learn the judges from a sample, in which each part is present even if it is small."""
        part_shares = _SAMPLE_CHARACTERS / len(self._parts) / characters.clip(min=1)
        shares = np.maximum(part_shares, _SAMPLE_CHARACTERS / max(1, characters.sum()))
        samples: dict[Languages, list[tuple[int, int, int, int, str, str]]] = {}
        for chunk in self._spool.read("Learning what is noise"):
            rows = np.flatnonzero(chunk.sample_mask(shares[chunk.part_index]) & ~_has_language_tag(chunk))
            numbers = (array[rows].tolist() for array in (chunk.hashes, chunk.source.keys, chunk.target.keys))
            columns = *numbers, [chunk.part_index] * len(rows), chunk.source.lines(rows), chunk.target.lines(rows)
            samples.setdefault(self._languages[chunk.part_index], []).extend(zip(*columns, strict=True))
        for languages, sample in samples.items():
            if not sample:
                continue
            # The low bits of the hashes played no part in the sampling, and shuffle the pairs.
            sample.sort(key=lambda pair: pair[0] % 2**32)
            _, source_keys, target_keys, part_indices, sources, targets = map(list, zip(*sample, strict=True))
            keys = np.array([source_keys, target_keys], np.uint64)
            if learned := learn_judge(PairSet.from_lines((sources, targets), keys, np.array(part_indices)), languages):
                self._judges[languages] = learned.judge
                self._mismatched_scores |= learned.mismatched_scores

    def _judge(self, is_raw: np.ndarray) -> dict[int, _Findings]:
        """Judge every pair by itself, and return each part's findings. `is_raw` marks the untokenised parts."""
        chunks = (
            _with_stray_spaces_spared(chunk) if is_raw[chunk.part_index] else chunk
            for chunk in self._spool.read("Looking for noise")
        )
        judge_chunk = partial(_judge_chunk, judges=[self._judges.get(languages) for languages in self._languages])
        by_part: dict[int, list[_Findings]] = {}
        for chunk, (findings, suspects) in ordered_map(judge_chunk, chunks, self._cores):
            # Only this process holds the identifier, which would take 100 MB in each worker.
            for suspect in suspects:
                if is_foreign(suspect.line, suspect.other_side, suspect.language):
                    findings.verdicts[suspect.row] = Verdict.WRONG_LANGUAGE
            by_part.setdefault(chunk.part_index, []).append(findings)
        return {part_index: _joined(by_part.pop(part_index)) for part_index in list(by_part)}

    def _drop_misaligned(self, part_index: int, findings: _Findings) -> None:
        part = self._parts[part_index]
        is_kept = findings.verdicts == Verdict.KEPT
        scores = np.where(is_kept, findings.scores, np.float16("nan"))
        is_translation = self._languages[part_index] in self._judges
        # Many free translations of one source, such as an idiom, are no sign of a slip.
        repeats_source = np.append(False, np.diff(findings.source_hashes) == 0)
        first_scores = np.where(repeats_source, np.float16("nan"), scores)
        has_slipped = in_slipped_stretches(first_scores, findings.length_features, is_translation=is_translation)
        other_scores = scores[~has_slipped & ~np.isnan(scores)]
        threshold = scattered_threshold(other_scores, self._mismatched_scores.get(part_index, np.empty(0)))
        findings.verdicts[is_kept & (has_slipped | (scores <= threshold))] = Verdict.MISALIGNED
        if not part.is_reversed:
            for stretch in islice(describe_stretches(findings.length_features, has_slipped), _MAX_STRETCHES_NAMED):
                self.warnings.append(misalignment_warning(part.name, stretch, was_dropped=True))


def _base_languages(source: str | None, target: str | None) -> Languages:
    return base_language(source or "source"), base_language(target or "target")


def _has_language_tag(chunk: Chunk) -> np.ndarray:
    """A mask of the sources that begin with a tag such as `>>de<<`. Their languages need not be the file's."""
    if b">>" not in chunk.source.text:
        return np.zeros(chunk.size, bool)
    return np.array([bool(split_language_tag(line)[0]) for line in chunk.source.lines(np.arange(chunk.size))])


def _with_stray_spaces_spared(chunk: Chunk) -> Chunk:
    """The chunk with those pairs kept after all that seemed tokenised, but may be mistyped."""
    for pair in chunk.pairs(chunk.verdicts == Verdict.TOKENISED):
        if may_be_mistyped(pair.source, pair.target):
            chunk.verdicts[pair.line - chunk.first_line] = Verdict.KEPT
    return chunk


def _judge_chunk(chunk: Chunk, judges: Sequence[NoiseJudge | None]) -> tuple[_Findings, list[_Suspect]]:
    """The findings about a chunk, and the lines that are left for the identifier. `judges` has one for each part."""
    is_swapped, scores = np.zeros(chunk.size, bool), np.full(chunk.size, np.nan, np.float16)
    source_hashes = chunk.source.hashes.astype(np.uint16)
    findings = _Findings(chunk.verdicts.copy(), is_swapped, scores, chunk.length_features, source_hashes)
    judge = judges[chunk.part_index]
    if judge is None:
        return findings, []
    rows = np.flatnonzero(chunk.kept & ~_has_language_tag(chunk))
    keys = np.stack([chunk.source.keys[rows], chunk.target.keys[rows]])
    lines = chunk.source.lines(rows), chunk.target.lines(rows)
    judgement = judge.judge(PairSet.from_lines(lines, keys, np.full(len(rows), chunk.part_index)))
    is_swapped[rows], scores[rows] = judgement.is_swapped, judgement.scores

    lines, has_equal_sides = judgement.pairs.lines, judgement.pairs.has_equal_sides
    for index in np.flatnonzero(has_equal_sides).tolist():
        scores[rows[index]] = np.nan  # A name that stays as it is says nothing about the alignment.
        if any(prose_in(side[index]) for side in lines):
            findings.verdicts[rows[index]] = Verdict.COPY
    suspects = [
        _Suspect(rows[index], lines[side][index], lines[1 - side][index], screen.language)
        for side, screen in enumerate(judge.screens)
        if screen is not None
        for index in np.flatnonzero(judgement.suspects[side] & ~has_equal_sides).tolist()
    ]
    return findings, suspects


def _joined(findings: Sequence[_Findings]) -> _Findings:
    fields = zip(*(vars(chunk_findings).values() for chunk_findings in findings), strict=True)
    return _Findings(*(np.concatenate(arrays, axis=-1) for arrays in fields))


def _turned(chunk: Chunk, is_swapped: np.ndarray) -> Chunk:
    """The chunk with those of its kept pairs turned round that are swapped."""
    is_swapped = is_swapped & chunk.kept
    if not is_swapped.any():
        return chunk
    rows = np.arange(chunk.size)
    sources, targets = chunk.source.lines(rows), chunk.target.lines(rows)
    repairs = [Repair(Mending.SWAPPED_SIDES, row, sources[row], targets[row]) for row in rows[is_swapped].tolist()]
    turned = Chunk.from_lines(*turn_lines(sources, targets, is_swapped))
    return replace(chunk, source=turned.source, target=turned.target, repairs=chunk.repairs + repairs)
