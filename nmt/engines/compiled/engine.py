"""The `Engine` on the compiled core. Every id and length is checked here, since the core trusts them."""

import ctypes
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np

from nmt.engines.beams import Beams, Candidates
from nmt.engines.compiled.library import LANES, OWN, SOURCE, ThreadTeam
from nmt.engines.compiled.program import Program, Programs
from nmt.engines.compiled.workspace import Workspace
from nmt.engines.engine import Allowed, Ids, Item, Result, Step
from nmt.engines.threads import Crowding, share, side_by_side
from nmt.errors import NmtError
from nmt.store.models import TrainedModel

_FLOAT = np.dtype(np.float32)
_MOST_BEAMS = 1024  # in a batch
_CACHE_BYTES = 12 << 20  # a batch's keys and values, if its outputs are as long as its inputs
_BYTES_PER_THREAD = 4 << 20  # of the weights that a step reads: a smaller share does not repay a helper


class PackedIds:
    """Sentences end to end, one row for each id."""

    def __init__(self, sentences: Sequence[Ids], vocab_size: int, max_positions: int) -> None:
        self.lengths = _within(np.fromiter(map(len, sentences), np.int64), 1, max_positions + 1)
        self.ids = _within(np.fromiter(chain.from_iterable(sentences), np.int64), 0, vocab_size)
        self.starts, self.longest = self.lengths.cumsum() - self.lengths, int(self.lengths.max())
        self.of_row, self.rows = np.arange(len(sentences)).repeat(self.lengths), np.arange(len(self.ids))
        self.positions = self.rows - self.starts[self.of_row]


class CompiledEngine:
    device, precision = "cpu", "int8"

    def __init__(self, models: Sequence[TrainedModel], core: ctypes.CDLL, threads: int, workers: int) -> None:
        self._config, self.vocab_size = models[0].config, models[0].config.vocab_size
        self._source_size = min(model.config.source_vocab_size or self.vocab_size for model in models)
        self.max_positions = min(model.config.max_positions for model in models)
        self._core, self._programs, self._threads, self._workers = core, Programs(models, core), threads, workers
        self._idle: list[Workspace] = []
        self._current, self._crowding = threading.local(), Crowding()

    def batch_size(self, length: int, beam: int, sentences: int) -> int:
        # Each step reads all the weights, so the more there are, the larger a batch must be to repay that.
        programs = self._programs
        token_bytes = 4 * programs.layers * programs.slot_words * (1 + beam)
        most = min(_MOST_BEAMS // beam, max(_CACHE_BYTES, programs.step_bytes) // (token_bytes * (length + 1)))
        return max(1, min(most, share(sentences, self._workers, least=4)))

    def map(self, work: Callable[[Item], Result], batches: Sequence[Item]) -> Iterator[Result]:
        workers = max(1, min(self._workers, len(batches)))
        largest_team, teams = max(1, self._programs.step_bytes // _BYTES_PER_THREAD), list[ThreadTeam]()

        def in_workspace(batch: Item) -> Result:
            try:
                space = self._idle.pop()
            except IndexError:
                space = Workspace(self._core, self._programs.layers, self._programs.slot_words)
            self._current.space, wanted = space, min(self._threads // workers, largest_team)
            with self._crowding.team_of(wanted) as size, space.shared_among(size) as team:
                teams.append(team)
                result = work(batch)
            self._idle.append(space)
            return result

        def help_out() -> None:
            for team in teams:
                if not team.dismissed and team.size < largest_team:
                    team.size += 1
                    self._core.nmt_help(ctypes.byref(team))

        yield from side_by_side(in_workspace, batches, workers, help_out) if workers > 1 else map(in_workspace, batches)

    def begin(self, sources: Sequence[Ids], beam: int) -> Step:
        space, source, program = self._current.space, self._encode(sources), self._programs.step
        history, used = np.zeros((len(sources), 0), np.int64), 0  # the slots that hold each beam's past
        space.make_room(program, beam, self.max_positions, 2 * beam)
        space.write_from(OWN, 0, len(source.ids) * beam // 2)

        def step(beams: Beams, allowed: Allowed, width: int) -> Candidates:
            nonlocal history, used
            rows, length, counts = np.arange(len(beams)), history.shape[1] + 1, np.bincount(beams.sentence)
            if length > self.max_positions or counts.max() > beam or width > 2 * beam:
                raise ValueError("The step is larger than the room that was made for it.")
            history = np.concatenate([history.take(beams.parent, 0), used + rows[:, None]], 1)
            space.write_from(OWN, used, len(rows))
            used += len(rows)
            space.point(space.views[OWN], slots=history, first=rows * length, count=np.full(len(rows), length))
            space.point(space.views[SOURCE], first=source.starts[beams.sentence], count=source.lengths[beams.sentence])
            found = self._ask(space, beams, allowed, (int(np.count_nonzero(counts)), width))
            space.run(program, _within(beams.last, 0, self.vocab_size), np.full(len(rows), length - 1), beams.sentence)
            return Candidates(beams, *found)

        return step

    def score(self, sources: Sequence[Ids], read: Sequence[Ids], written: Sequence[Ids]) -> np.ndarray:
        space, wanted = self._current.space, PackedIds(written, self.vocab_size, self.max_positions)
        if list(map(len, read)) != wanted.lengths.tolist():
            raise ValueError("The decoder writes one id for each that it reads.")
        found = np.empty(len(wanted.ids), np.float32)
        space.point(space.choice, forced=wanted.ids)
        space.point(space.choice, _FLOAT, log_prob=found)
        self._decode(self._programs.score, self._encode(sources), read)
        return found

    def attend(self, sources: Sequence[Ids], read: Sequence[Ids]) -> list[np.ndarray]:
        space, source, lengths = self._current.space, self._encode(sources), list(map(len, read))
        layers, heads, together = self._config.decoder_layers, self._config.heads, math.gcd(self._config.heads, LANES)
        record = np.zeros((layers, sum(lengths), heads // together, source.longest, LANES), np.float32)
        space.point(space.views[SOURCE], _FLOAT, record=record)
        space.views[SOURCE].longest = source.longest
        self._decode(self._programs.attend, source, read)
        weights = record[..., :together].transpose(0, 2, 4, 1, 3).reshape(layers, heads, -1, source.longest)
        parts = np.split(weights, np.cumsum(lengths)[:-1], 2)
        return [part[..., :length] for part, length in zip(parts, source.lengths, strict=True)]

    def _encode(self, sources: Sequence[Ids]) -> PackedIds:
        space, source = self._current.space, PackedIds(sources, self._source_size, self.max_positions)
        first, count = source.starts[source.of_row], source.lengths[source.of_row]
        space.point(space.views[SOURCE], slots=source.rows, first=first, count=count, record=None)
        space.write_from(SOURCE, 0, len(source.ids))
        space.make_room(self._programs.encode, source.longest, source.longest)
        space.run(self._programs.encode, source.ids, source.positions, source.of_row)
        return source

    def _decode(self, program: Program, source: PackedIds, read: Sequence[Ids]) -> None:
        """Whole targets at once: a row sees its own sentence up to itself."""
        space, target = self._current.space, PackedIds(read, self.vocab_size, self.max_positions)
        first, count = target.starts[target.of_row], target.positions + 1
        space.point(space.views[OWN], slots=target.rows, first=first, count=count)
        space.point(space.views[SOURCE], first=source.starts[target.of_row], count=source.lengths[target.of_row])
        space.write_from(OWN, 0, len(target.ids))
        space.make_room(program, target.longest, max(source.longest, target.longest))
        space.run(program, target.ids, target.positions, target.of_row)

    def _ask(self, space: Workspace, beams: Beams, allowed: Allowed, size: tuple[int, int]) -> list[np.ndarray]:
        """Tell the core what may follow. It fills the arrays returned with each candidate's parent, id and score."""
        choice, (never, bans, forced, draw) = space.choice, allowed
        parent, piece, log_prob = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.float32)
        space.point(choice, never=_within(never, 0, self.vocab_size), parent=parent, id=piece)
        space.point(choice, forced=None if forced is None else _within(forced, -1, self.vocab_size))
        space.point(choice, _FLOAT, total=beams.total, log_prob=log_prob, chance=draw and draw.chance)
        choice.never_count, choice.ban_count, choice.width = len(never), bans.shape[1], size[1]
        if bans.size:
            space.point(choice, ban_rows=bans[0], ban_ids=_within(bans[1], 0, self.vocab_size))
        if draw:
            choice.temperature, choice.top_k = draw.temperature, min(draw.top_k or 0, self.vocab_size)
        return [parent, piece, log_prob]


def _within(values: np.ndarray, start: int, end: int) -> np.ndarray:
    if values.size and not start <= values.min() <= values.max() < end:
        raise NmtError(
            f"An id or a length lies outside {start} to {end - 1}, which is what the model's weights have room for. "
            "Its vocabulary does not belong to it: restore the folder from a copy."
        )
    return values
