"""The validation and test sets: given, or drawn from the training data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from nmt.corpus.alignment import find_slips
from nmt.corpus.cleaning import Chunk, Pair, Verdict, among, measure
from nmt.corpus.diagnosis import examples
from nmt.corpus.parts import Origin
from nmt.corpus.prepared import HELD_OUT, SIDES
from nmt.corpus.readers import Part
from nmt.corpus.report import slip_warning
from nmt.errors import Argument, Hint, Message, MessageLike, NmtError, Topic
from nmt.text.languages import split_language_tag

_MOST_DRAWN = 1000
_ONE_IN = 20
_ENOUGH_FOR_A_PART = 200
_LINE_BREAKS = re.compile("[\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")
_TITLES = {"valid": "validation", "test": "test"}
_VERDICTS = {"valid": Verdict.SOURCE_IN_VALIDATION_SET, "test": Verdict.SOURCE_IN_TEST_SET}


class GivenSet:
    """A set that is kept exactly as it came: filtering it would change what a score means."""

    def __init__(self, split: str, parts: Sequence[Part], origins: Sequence[Origin]) -> None:
        self.split, self.name = split, ", ".join(dict.fromkeys(part.name for part in parts))
        self._files = [(part.name, _read(part)) for part in parts]
        self.pairs = [pair for _, pairs in self._files for pair in pairs]
        self.parts = [(origin, pairs) for origin, (_, pairs) in zip(origins, self._files, strict=True)]
        self._turned = [part.is_turned for part in parts]
        self.skipped = sum((part.skipped for part in parts if not part.is_turned), Counter[str]())
        self.chunk = _measure(self.pairs)
        if not (self.chunk.source.widths.any() and self.chunk.target.widths.any()):
            raise NmtError(
                f"The {_TITLES[split]} set {self.name} is empty.",
                Message("Leave out ", Argument(split), " to draw one."),
            )
        self._same_source, self._same_pair = np.zeros((2, len(self.pairs)), bool)
        self._sources = np.sort(self.chunk.source.keys)

    def compare(self, training: Chunk) -> None:
        self._same_source |= among(self.chunk.source.keys, np.sort(training.source.keys[training.kept]))
        self._same_pair |= among(self.chunk.keys, np.sort(training.keys[training.kept]))

    def exclude_from(self, training: Chunk) -> None:
        """Drop every translation of this set's sources."""
        training.verdicts[training.kept & among(training.source.keys, self._sources)] = _VERDICTS[self.split]

    def overlap(self) -> tuple[int, int]:
        return int(self._same_source.sum()), int(self._same_pair.sum())

    def samples(self) -> list[tuple[Origin, str, list[Pair]]]:
        """Each file's first pairs."""
        files = zip(self.parts, self._files, self._turned, strict=True)
        return [(origin, name, pairs[:300]) for (origin, pairs), (name, _), turned in files if not turned]

    def slips(self) -> Iterator[MessageLike]:
        for (name, pairs), turned in zip(self._files, self._turned, strict=True):
            for slip in find_slips(_measure(pairs).shapes) if pairs and not turned else ():
                yield slip_warning(name, slip, pairs[slip.line + 2 :])

    def warnings(self) -> Iterator[MessageLike]:
        for reason, count in self.skipped.items():
            if reason != "above the header":
                yield f"The {_TITLES[self.split]} set is not all of {self.name}: {count:,} skipped as {reason}."
        sources, pairs = self.overlap()
        if sources > (0 if self.split == "test" else 0.01 * len(self.pairs)):
            ways = ", counting both directions," * any(self._turned)
            yield (
                f"{sources:,} of the {len(self.pairs):,} {_TITLES[self.split]} sentences{ways} were also in the "
                f"training data, {pairs:,} of them with the same translation. Every training pair with such a source "
                f"was dropped, as it would inflate the scores.{examples(self.chunk.pairs(self._same_source))}"
            )


def shared_sentences(given: Sequence[GivenSet]) -> Iterator[MessageLike]:
    """A warning if the test set repeats the validation set, by more than the odd stock phrase."""
    if len(given) == len(HELD_OUT):
        valid, test = given
        shared = test.chunk.pairs(np.isin(test.chunk.source.keys, valid.chunk.source.keys))
        if len(shared) > 0.01 * len(test.pairs):
            yield (
                Message(
                    f"{len(shared):,} of the {len(test.pairs):,} test sentences ({test.name}) are also in the "
                    f"validation set ({valid.name}). Settings are chosen on that set, so the test score would flatter "
                    "the model. Give ",
                    Argument("test"),
                    f" other sentences.{examples(shared)}",
                )
            )


def sentence_keys(lines: Iterable[str]) -> np.ndarray:
    """The sorted keys that these would have on either side of other pairs, where no language tag stands."""
    bare = [split_language_tag(line)[1] for line in lines]
    return np.sort(measure(bare, bare).target.keys)


class HashedSample:
    """Holds out the sources with the smallest hashes, so that order, repeats and chance play no part.

    A source that has several translations gives one pair, and its others are dropped: none may be trained on.
    Of two opposite directions, the second goes by its targets, so that both hold out the same pairs.
    """

    def __init__(self, splits: Sequence[str], origins: Sequence[Origin]) -> None:
        self.splits, self._origins = splits, origins
        self._smallest = dict.fromkeys(origins, np.empty(0, np.uint64))
        self._pairs: dict[tuple[int, str], tuple[Origin, Pair]] = {}
        directions = list(dict.fromkeys(origin.languages for origin in origins))
        self._second = {pair for place, pair in enumerate(directions) if pair[::-1] in directions[:place]}

    def consider(self, chunk: Chunk) -> None:
        keys, smallest = self._keys(chunk)[chunk.kept], self._smallest[origin := self._origins[chunk.part]]
        if len(smallest) == _MOST_DRAWN * _ONE_IN:
            keys = keys[keys < smallest[-1]]
        new = np.unique(keys[~among(keys, smallest)])
        self._smallest[origin] = np.insert(smallest, smallest.searchsorted(new), new)[: _MOST_DRAWN * _ONE_IN]

    def holds(self, chunk: Chunk) -> np.ndarray:
        """Which kept pairs have a source that is held out. Ask only once every chunk has been considered."""
        return chunk.kept & among(self._keys(chunk), self._held) if self.splits else np.zeros_like(chunk.kept)

    def take(self, chunk: Chunk) -> np.ndarray:
        """Collect the chunk's held-out pairs, and return verdicts on those that merely share a source with one."""
        held, verdicts, origin = self.holds(chunk), np.zeros_like(chunk.verdicts), self._origins[chunk.part]
        for row, pair in zip(np.flatnonzero(held), chunk.pairs(held), strict=True):
            if self._pairs.setdefault((int(self._keys(chunk)[row]), origin.direction), (origin, pair))[1] is not pair:
                verdicts[row] = Verdict.HELD_OUT_SOURCE
        return verdicts

    def sets(self) -> dict[str, list[tuple[Origin, list[Pair]]]]:
        """For each split, its pairs by origin."""
        sets: list[dict[Origin, list[Pair]]] = [{origin: [] for origin in self._origins} for _ in self.splits]
        for (key, _), (origin, pair) in sorted(self._pairs.items()):
            sets[self._held.searchsorted(np.uint64(key)) % len(sets)][origin].append(pair)
        return {split: list(parts.items()) for split, parts in zip(self.splits, sets, strict=True)}

    def _keys(self, chunk: Chunk) -> np.ndarray:
        return (chunk.target if self._origins[chunk.part].languages in self._second else chunk.source).keys

    @cached_property
    def _held(self) -> np.ndarray:
        """Where the limit would leave a small part too few pairs for a score of its own, it gives more."""
        smallest = np.unique(np.concatenate(list(self._smallest.values())))
        if len(smallest) <= len(self.splits):
            raise NmtError(
                f"Too few different sentences ({len(smallest)}) to train on some and hold out others.",
                Message(
                    "Add more files, or give ",
                    Argument("valid"),
                    " and ",
                    Argument("test"),
                    ".",
                    Hint(Topic.SEE_THE_PAIRS),
                ),
            )
        shares = [(smallest, _MOST_DRAWN)]
        if len(smallest) > _MOST_DRAWN * _ONE_IN:
            enough = min(_ENOUGH_FOR_A_PART, 2 * _MOST_DRAWN // len(self._smallest))
            shares += [(keys, enough) for keys in self._smallest.values() if len(keys) >= _ONE_IN]
        taken = [keys[: max(1, min(most, len(keys) // _ONE_IN)) * len(self.splits)] for keys, most in shares]
        return np.unique(np.concatenate(taken))


def _read(part: Part) -> list[Pair]:
    rows = (row for batch in part.batches() for row in zip(*batch, strict=True))
    return [Pair(source, target, line) for line, (source, target) in enumerate(rows, 1)]


def _measure(pairs: Sequence[Pair]) -> Chunk:
    return measure([pair.source for pair in pairs], [pair.target for pair in pairs])


def write_set(folder: Path, split: str, pairs: Sequence[Pair]) -> None:
    for side in SIDES:
        text = "".join(_LINE_BREAKS.sub(" ", getattr(pair, side)) + "\n" for pair in pairs)
        (folder / f"{split}.{side}.txt").write_bytes(text.encode(errors="replace"))
