"""From a corpus to a folder of prepared data, in three streaming passes: clean, sample, encode.

Only the first reads the user's files. It leaves the cleaned text in a nameless file for the other two.
"""

import pickle
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np

from nmt.corpus.alignment import Slip
from nmt.corpus.cleaning import Chunk, Pair, Verdict, among, clean
from nmt.corpus.diagnosis import diagnose
from nmt.corpus.held_out import GivenSet, HashedSample, sentence_keys, shared_sentences, write_set
from nmt.corpus.ids import Encoder, write_ids
from nmt.corpus.inputs import Corpus
from nmt.corpus.parts import Origin, joined
from nmt.corpus.prepared import HELD_OUT, Counts, seal
from nmt.corpus.report import Ledger, slip_warning
from nmt.errors import Argument, Message, MessageLike, NmtError
from nmt.system import Progress
from nmt.vocabulary import Vocabulary
from nmt.vocabulary.direction import Direction

_VOCABULARY_SAMPLE = 50_000_000  # characters
_DIAGNOSIS_SAMPLE = 2000  # pairs


def suitable_size(characters: int, alphabet: int) -> int:
    """Twice the square root of the corpus's characters, in thousands up to 32,000, with room for a large alphabet."""
    return 1000 * max(min(round(2 * characters**0.5 / 1000), 32), (2 * alphabet + 260) // 1000 + 1)


class Builder:
    """Call `clean`, `sample`, perhaps `fit`, and `encode`, in that order."""

    def __init__(self, corpus: Corpus, spool: IO[bytes], dropped: BinaryIO, cores: int, progress: Progress) -> None:
        self.corpus, self.spool, self.cores, self.progress = corpus, spool, cores, progress
        self.ledger = Ledger(corpus.train, dropped)
        self.given = [GivenSet(s, parts, corpus.origins(s)) for s in HELD_OUT if (parts := corpus.held_out.get(s))]
        self.origins = corpus.origins("train")
        self.draw = HashedSample([split for split in HELD_OUT if not corpus.held_out.get(split)], self.origins)
        self.counts: Counts = {}
        self.pairs: dict[str, int] = {}
        self.warnings: list[MessageLike] = []
        self.unknown_share: float | None = None
        self.added = ""

    def clean(self, max_length: int, max_ratio: float) -> None:
        """Judge each pair. Unless the corpus is published, no source of a given set stays in training."""
        for chunk in clean(self.corpus.train, max_length=max_length, max_ratio=max_ratio, cores=self.cores):
            for given in self.given:
                given.compare(chunk)
            if not self.corpus.published:  # only now, so that a sentence in both sets counts for both
                for given in self.given:
                    given.exclude_from(chunk)
            self.ledger.enter(chunk)
            self.draw.consider(chunk)
            pickle.dump(chunk, self.spool)
            self.progress("Reading pairs", sum(self.ledger.read), None)
        if not any(self.ledger.kept):
            raise self._nothing_left()

    def sample(self, *, for_vocabulary: bool) -> list[str]:
        """Take the held-out pairs, look for faults, and return training text to learn pieces from."""
        parts, ledger, suspicious = self.corpus.train, self.ledger, not self.corpus.published
        slips: dict[tuple[int, Slip], list[Pair]] = {slip: [] for slip in ledger.slips()} if suspicious else {}
        samples: list[tuple[Origin, str, list[Pair]]] = [
            (o, p.name, []) for o, p in zip(self.origins, parts, strict=True)
        ]
        text: list[str] = []
        for chunk in self._replay("Sampling"):
            ledger.drop(chunk, self.draw.take(chunk))
            if suspicious and not parts[chunk.part].is_turned:
                share = max(100, _DIAGNOSIS_SAMPLE / len(parts)) / max(1, ledger.kept[chunk.part])
                samples[chunk.part][2].extend(chunk.pairs(_drawn(chunk, share)))
            for (part, slip), shown in slips.items():
                distance = np.arange(len(chunk.verdicts)) + chunk.first_line - slip.line
                shown += chunk.pairs((part == chunk.part) & (distance >= 3) & (distance < 5))
            chunk.verdicts[self.draw.holds(chunk)] = Verdict.HELD_OUT_SOURCE
            if for_vocabulary:
                rows = np.flatnonzero(_drawn(chunk, _VOCABULARY_SAMPLE / ledger.characters))
                text += chunk.source.pick(rows) + chunk.target.pick(rows)
        self.warnings += [slip_warning(parts[part].name, slip, shown) for (part, slip), shown in slips.items()]
        if suspicious:
            samples += [sample for given in self.given for sample in given.samples()]
            for direction in self.corpus.directions:
                own = [(name, pairs) for origin, name, pairs in samples if origin.languages == direction]
                self.warnings += diagnose(own, *direction)
            self.warnings += [warning for given in self.given for warning in given.warnings()]
        self.warnings += [warning for given in self.given for warning in given.slips()]
        self.warnings += shared_sentences(self.given)
        return text

    def fit(self, vocabulary: Vocabulary, *, extend: bool) -> Vocabulary:
        """Measure what a pretrained vocabulary cannot spell, and with `extend` add the characters that it lacks."""
        alphabets: tuple[set[str], set[str]] = set(), set()
        tags, pieces = set(), []
        for chunk in self._replay("Checking the vocabulary"):
            chunk.verdicts[self.draw.holds(chunk)] = Verdict.HELD_OUT_SOURCE
            tagged = [vocabulary.split_tag(line) for line in chunk.source.pick(np.flatnonzero(chunk.kept))]
            tags |= {tag for tag, _ in tagged}
            alphabets[0].update(*(text for _, text in tagged))
            alphabets[1].update(*chunk.target.pick(np.flatnonzero(chunk.kept)))
            for pair in chunk.pairs(_drawn(chunk, 5 * _DIAGNOSIS_SAMPLE / sum(self.ledger.kept))):
                pieces += vocabulary.source_pieces(*vocabulary.encode_source([vocabulary.split_tag(pair.source)[1]]))
                pieces += vocabulary.target_pieces(*vocabulary.encode_target([pair.target]))
        self.unknown_share = pieces.count("<unk>") / max(1, len(pieces))
        for languages in self.corpus.directions if extend else ():
            lacking = (
                vocabulary.missing_characters(alphabets[0], target=False),
                vocabulary.missing_characters(alphabets[1], target=True),
            )
            vocabulary = vocabulary.extended(lacking, *languages)
            self.added += "".join(sorted(lacking[0] | lacking[1]))
        self.check_languages(vocabulary, sorted(tags))
        return vocabulary

    def check_languages(self, vocabulary: Vocabulary, tags: Sequence[str] = ("",)) -> None:
        """A language that the model lacks is refused here, and not in a worker."""
        if len(targets := {target for _, target in self.corpus.directions}) > 1 and not vocabulary.targets:
            raise NmtError(
                Message(
                    "The model of ",
                    Argument("vocabulary"),
                    f" cannot be told which language to write, and the data has {', '.join(sorted(targets))}.",
                ),
                Message("Prepare one direction, or leave out ", Argument("vocabulary"), "."),
            )
        for tag, languages in product(tags, self.corpus.directions):
            Direction(vocabulary, *((None, None) if tag else languages)).language_tokens(tag)

    def encode(self, folder: Path, vocabulary: Vocabulary, max_length: int) -> None:
        parts = self.draw.sets() | {given.split: given.parts for given in self.given}
        sets = {split: [pair for _, pairs in parts[split] for pair in pairs] for split in HELD_OUT}
        several, held = len(self.corpus.directions) > 1, sets["valid"] + sets["test"]
        if several:  # published or not, no side of a held-out pair may come in by another direction
            unseen = sentence_keys(line for pair in held for line in (pair.source, pair.target))
        else:
            unseen = sentence_keys([] if self.corpus.published else (pair.source for pair in held))
        leak = Verdict.HELD_OUT_IN_ANOTHER_DIRECTION if several else Verdict.HELD_OUT_PAIR_REVERSED

        def training() -> Iterator[Chunk]:
            for chunk in self._replay("Encoding"):
                chunk.verdicts[self.draw.holds(chunk)] = Verdict.HELD_OUT_SOURCE
                for side in (chunk.source, chunk.target) if several else (chunk.target,):
                    chunk.verdicts[chunk.kept & among(side.keys, unseen)] = leak
                yield chunk

        longest, encoder = 0, Encoder(vocabulary, [origin.languages for origin in self.origins])
        for chunk, pieces in write_ids(folder, training(), encoder, max_length=max_length, cores=self.cores):
            verdicts = chunk.kept * (Verdict.EMPTY * (pieces == 0) + Verdict.TOO_LONG * (pieces > max_length))
            verdicts[chunk.verdicts == leak] = leak
            self.ledger.drop(chunk, verdicts)
            written = pieces[chunk.kept & (verdicts == Verdict.KEPT)]
            self.ledger.written[chunk.part] += len(written)
            longest = max(longest, int(written.max(initial=0)))
        if not (pairs := sum(self.ledger.written)):
            raise self._nothing_left()
        self.pairs["train"] = pairs
        self.counts["train"] = joined(zip(self.origins, self.ledger.written, strict=True))
        for split in HELD_OUT:
            write_set(folder, split, sets[split])
            self.pairs[split] = len(sets[split])
            self.counts[split] = joined((origin, len(own)) for origin, own in parts[split])
        self.warnings += self.ledger.large_drops()
        source, target = self.corpus.source, self.corpus.target
        seal(folder, vocabulary, source=source, target=target, counts=self.counts, longest=longest)

    def _replay(self, stage: str) -> Iterator[Chunk]:
        self.spool.seek(0)
        done, total = 0, sum(self.ledger.read)
        while done < total:
            self.progress(stage, done, total)
            chunk = pickle.load(self.spool)
            done += len(chunk.verdicts)
            yield chunk

    def _nothing_left(self) -> NmtError:
        reasons = [Message("\n", reason) for reason in self.ledger.large_drops()]
        return NmtError(Message("No pairs are left to train on.", *reasons))


def _drawn(chunk: Chunk, share: float) -> np.ndarray:
    """About `share` of the kept pairs, chosen by their hashes."""
    return chunk.kept & ((chunk.keys >> np.uint64(32)) < share * 2**32)
