"""Sampling validation and test sets from the training data, and writing held-out sets to disk."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from nmt.corpus.chunks import Chunk, SentencePair, Verdict, isin_sorted
from nmt.corpus.hashing import sentence_keys
from nmt.corpus.noise.repairs import fix_encoding
from nmt.corpus.overlap import SeenSentences
from nmt.corpus.parts import Origin
from nmt.corpus.prepared import SIDES
from nmt.errors import Argument, Hint, Message, NmtError, Topic
from nmt.text.languages import split_language_tag
from nmt.text.normalizing import normalize

_MAX_SET_SIZE = 1000  # This is the size of a set that is sampled from a large corpus.
_SOURCES_PER_HELD_OUT = 20  # From a small corpus, each set takes one source in so many.
_PAIRS_TO_SCORE_A_PART = 200
_MAX_PAIRS_TO_COMPARE = 500_000  # A larger corpus hardly misses the pairs that share a sentence with a held-out one.
_LINE_BREAKS = re.compile("[\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")

PairsByOrigin = list[tuple[Origin, list[SentencePair]]]


class HeldOutSampler:
    """Holds out the sources with the smallest hashes, so that order, repeats and chance play no part.

    A source that has several translations gives one pair, and its others are dropped: none may be trained on.
    Of two opposite directions, the second goes by its targets, so that both hold out the same pairs.
    A pair that shares a sentence with another of its direction comes last, since that one would be lost to training.

    Every chunk has to pass through `observe` before any is given to `is_held_out` or `collect`.
    """

    def __init__(self, splits: Sequence[str], origins: Sequence[Origin], seen_by_parent: SeenSentences | None) -> None:
        """`splits` are the sets to sample, and `origins` has one entry for each training part.

        No pair is held out that has a side which the model to be fine-tuned has seen.
        """
        self._seen_by_parent = seen_by_parent
        self.splits = splits
        self._origins = origins
        self._smallest_hashes = dict.fromkeys(origins, np.empty(0, np.uint64))
        self._collected: dict[tuple[int, str], tuple[Origin, SentencePair]] = {}  # The keys are hash and direction.
        self._observed_pairs = 0
        directions = list(dict.fromkeys(origin.languages for origin in origins))
        # Each array is `[2, sentences]`, with their keys and the hashes of their pairs.
        self._sentences: dict[tuple[str, str], list[np.ndarray]] = {direction: [] for direction in directions}
        self._directions_hashed_by_target = {
            (source, target)
            for index, (source, target) in enumerate(directions)
            if (target, source) in directions[:index]
        }

    def observe(self, chunk: Chunk) -> None:
        """Update the smallest hashes of the chunk's origin with its kept pairs."""
        capacity = _MAX_SET_SIZE * _SOURCES_PER_HELD_OUT
        origin = self._origins[chunk.part_index]
        smallest = self._smallest_hashes[origin]
        hashes = self._hashes(chunk)
        is_candidate = chunk.kept
        self._observed_pairs += int(chunk.kept.sum())
        if self._observed_pairs <= _MAX_PAIRS_TO_COMPARE:
            for side in (chunk.source, chunk.target):
                self._sentences[origin.languages].append(np.stack([side.keys, hashes])[:, chunk.kept])
        if len(smallest) == capacity:
            is_candidate &= hashes < smallest[-1]
        hashes = hashes[is_candidate & ~self._is_seen(chunk, is_candidate)]
        new = np.unique(hashes[~isin_sorted(hashes, smallest)])
        self._smallest_hashes[origin] = np.insert(smallest, smallest.searchsorted(new), new)[:capacity]

    @property
    def has_too_few(self) -> bool:
        """Whether the pairs that were observed cannot fill the sets and still leave some to train on."""
        return len(self._smallest_of_all) <= len(self.splits)

    def is_held_out(self, chunk: Chunk) -> np.ndarray:
        """A mask of the kept pairs whose source is held out."""
        if not self.splits:
            return np.zeros_like(chunk.kept)
        return chunk.kept & isin_sorted(self._hashes(chunk), self._held_out_hashes)

    def exclude_from(self, chunk: Chunk) -> None:
        """Drop from the chunk every pair whose source is held out."""
        chunk.verdicts[self.is_held_out(chunk)] = Verdict.HELD_OUT_SOURCE

    def collect(self, chunk: Chunk) -> np.ndarray:
        """Collect the chunk's held-out pairs, and return verdicts on those that merely share a source with one."""
        origin = self._origins[chunk.part_index]
        hashes = self._hashes(chunk)
        is_held_out = self.is_held_out(chunk)
        is_seen = self._is_seen(chunk, is_held_out)
        verdicts = np.zeros_like(chunk.verdicts)
        for row, pair in zip(np.flatnonzero(is_held_out), chunk.pairs(is_held_out), strict=True):
            key = int(hashes[row]), origin.direction
            if key in self._collected or is_seen[row]:
                verdicts[row] = Verdict.HELD_OUT_SOURCE
            else:
                self._collected[key] = origin, pair
        return verdicts

    def sets(self) -> dict[str, PairsByOrigin]:
        """The collected pairs of each split. The sources are dealt to the splits in turn, in the order of hashes."""
        sets: dict[str, dict[Origin, list[SentencePair]]] = {
            split: {origin: [] for origin in self._origins} for split in self.splits
        }
        for (sentence_hash, _), (origin, pair) in sorted(self._collected.items()):
            rank = int(self._held_out_hashes.searchsorted(np.uint64(sentence_hash)))
            split = self.splits[rank % len(self.splits)]
            sets[split][origin].append(pair)
        return {split: list(pairs_by_origin.items()) for split, pairs_by_origin in sets.items()}

    def _is_seen(self, chunk: Chunk, mask: np.ndarray) -> np.ndarray:
        """Which of the pairs that `mask` selects have a side that the model to be fine-tuned has seen."""
        is_seen = np.zeros_like(mask)
        if self._seen_by_parent is not None and self.splits:
            rows = np.flatnonzero(mask)
            is_seen[rows] = self._seen_by_parent.has_either_side(chunk.source.lines(rows), chunk.target.lines(rows))
        return is_seen

    def _hashes(self, chunk: Chunk) -> np.ndarray:
        """The hashes of the side that decides whether a pair of this chunk is held out."""
        if self._origins[chunk.part_index].languages in self._directions_hashed_by_target:
            return chunk.target.hashes
        return chunk.source.hashes

    @cached_property
    def _smallest_of_all(self) -> np.ndarray:
        return np.unique(np.concatenate(list(self._smallest_hashes.values())))

    @cached_property
    def _held_out_hashes(self) -> np.ndarray:
        """The sorted hashes of the sources of all splits together."""
        smallest = self._smallest_of_all
        if self.has_too_few:
            sets = Message(Argument("valid"), " and ", Argument("test"))
            kind = "different sentences" if self._seen_by_parent is None else "sentences that are new to the model"
            raise NmtError(
                f"Too few {kind} ({len(smallest)}) to train on some and hold out others.",
                Message("Add more files, or give ", sets, ".", Hint(Topic.SEE_THE_PAIRS)),
            )
        selections = [self._select(smallest, _MAX_SET_SIZE)]
        if len(smallest) > _MAX_SET_SIZE * _SOURCES_PER_HELD_OUT:
            # The limit would leave a small part too few pairs for a score of its own, so each part gives more.
            pairs_per_part = min(_PAIRS_TO_SCORE_A_PART, 2 * _MAX_SET_SIZE // len(self._smallest_hashes))
            for hashes in self._smallest_hashes.values():
                if len(hashes) >= _SOURCES_PER_HELD_OUT:
                    selections.append(self._select(hashes, pairs_per_part))
        return self._sparing_shared_sentences(np.unique(np.concatenate(selections)))

    def _select(self, sorted_hashes: np.ndarray, max_per_split: int) -> np.ndarray:
        """The smallest hashes, enough to give each split its share of them, and at least one."""
        per_split = max(1, min(max_per_split, len(sorted_hashes) // _SOURCES_PER_HELD_OUT))
        return sorted_hashes[: per_split * len(self.splits)]

    def _sparing_shared_sentences(self, selected: np.ndarray) -> np.ndarray:
        """As many hashes of each origin as `selected` has, but first those whose pairs share no sentence."""
        chosen = []
        earlier = np.empty(0, np.uint64)
        for hashes in self._smallest_hashes.values():
            own = hashes[~isin_sorted(hashes, earlier)]  # A hash that several origins have counts for the first.
            is_costly = isin_sorted(own, self._hashes_that_share_a_sentence)
            chosen.append(own[np.argsort(is_costly, kind="stable")[: isin_sorted(own, selected).sum()]])
            earlier = np.union1d(earlier, own)
        return np.sort(np.concatenate(chosen))

    @cached_property
    def _hashes_that_share_a_sentence(self) -> np.ndarray:
        """The sorted hashes of the pairs that have a side in common with another pair of their direction."""
        found = [np.empty(0, np.uint64)]
        if self._observed_pairs <= _MAX_PAIRS_TO_COMPARE:
            for arrays in filter(None, self._sentences.values()):
                keys, hashes = np.concatenate(arrays, axis=1)
                different_keys, counts = np.unique(keys, return_counts=True)
                found.append(hashes[isin_sorted(keys, different_keys[counts > 1])])
        return np.sort(np.concatenate(found))


def held_out_keys(pairs: Sequence[SentencePair]) -> np.ndarray:
    """The sorted keys of both sides of these pairs, as they are and as they would be mended in the training data."""
    lines = [line for pair in pairs for line in (pair.source, pair.target)]
    return np.unique(sentence_keys([normalize(line) for line in {*lines, *map(fix_encoding, lines)}]))


def held_out_hashes(pairs: Sequence[SentencePair]) -> np.ndarray:
    """The sorted hashes that the sides of these pairs would have in other pairs, where no language tag stands."""
    untagged = [split_language_tag(line)[1] for pair in pairs for line in (pair.source, pair.target)]
    return np.sort(Chunk.from_lines(untagged, untagged).target.hashes)


def write_held_out_set(folder: Path, split: str, pairs: Sequence[SentencePair]) -> None:
    """Write the sources and the targets as two text files, with one line for each pair."""
    for side in SIDES:
        text = "".join(_LINE_BREAKS.sub(" ", getattr(pair, side)) + "\n" for pair in pairs)
        (folder / f"{split}.{side}.txt").write_bytes(text.encode(errors="replace"))
