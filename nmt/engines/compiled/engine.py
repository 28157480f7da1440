"""The `Engine` that runs on the compiled core. Every id and length is checked here, since the core trusts them."""

import ctypes
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np

from nmt.engines.beams import Beams, Candidates
from nmt.engines.compiled.architecture import ModelPrograms
from nmt.engines.compiled.packing import heads_per_vector
from nmt.engines.compiled.program import Program
from nmt.engines.compiled.structures import LANES, SOURCE, TARGET, ThreadTeam
from nmt.engines.compiled.workspace import Workspace
from nmt.engines.engine import NOT_FORCED, Ids, Item, Result, Step, StepConstraints
from nmt.engines.threads import ContentionBackoff, parallel_map, sentences_per_worker
from nmt.errors import NmtError
from nmt.store.models import TrainedModel

_FLOAT32 = np.dtype(np.float32)

# These two limit a batch. The bytes are of its keys and values, if its outputs are as long as its inputs.
_MAX_BEAMS = 1024
_CACHE_BYTES = 12 << 20
_MIN_SENTENCES_PER_WORKER = 4
_BYTES_PER_THREAD = 4 << 20  # A thread does not pay for itself with less than this of the weights that a step reads.


class PackedIds:
    """Sentences laid end to end, with one row for each id. Ids and lengths that are out of range are refused."""

    def __init__(self, sentences: Sequence[Ids], vocab_size: int, max_positions: int) -> None:
        self.lengths = np.fromiter(map(len, sentences), np.int64)  # [sentences]
        _check_range(self.lengths, 1, max_positions + 1)
        self.ids = np.fromiter(chain.from_iterable(sentences), np.int64)  # [rows]
        _check_range(self.ids, 0, vocab_size)
        self.max_length = int(self.lengths.max())
        self.starts = self.lengths.cumsum() - self.lengths  # [sentences]
        self.rows = np.arange(len(self.ids))
        self.sentence = np.arange(len(sentences)).repeat(self.lengths)  # [rows]
        self.positions = self.rows - self.starts[self.sentence]  # [rows]


class CompiledEngine:
    """An `Engine` for int8 on the CPU. Each batch runs in a `Workspace`, which `map` hands to its thread."""

    device = "cpu"
    precision = "int8"

    def __init__(self, models: Sequence[TrainedModel], core: ctypes.CDLL, threads: int, workers: int) -> None:
        self.vocab_size = models[0].config.vocab_size
        self.max_positions = min(model.config.max_positions for model in models)
        self._source_vocab_size = min(model.config.source_vocab_size or self.vocab_size for model in models)
        self._first_config = models[0].config
        self._core = core
        self._programs = ModelPrograms(models, core)
        self._threads = threads
        self._workers = workers
        self._idle_workspaces: list[Workspace] = []
        self._thread_local = threading.local()
        self._backoff = ContentionBackoff()

    def batch_size(self, length: int, beam: int, sentences: int) -> int:
        programs = self._programs
        bytes_per_token = 4 * programs.cache_layers * programs.slot_words
        bytes_per_sentence = bytes_per_token * (1 + beam) * (length + 1)  # This covers the source and every beam.
        # Each step reads all the weights, so the more there are, the larger a batch must be to repay that.
        budget = max(_CACHE_BYTES, programs.weight_bytes_per_step)
        size = min(
            _MAX_BEAMS // beam,
            budget // bytes_per_sentence,
            sentences_per_worker(sentences, self._workers, _MIN_SENTENCES_PER_WORKER),
        )
        return max(1, size)

    def map(self, work: Callable[[Item], Result], batches: Sequence[Item]) -> Iterator[Result]:
        """Run the batches in parallel. Threads that have no batch of their own help with another's matmuls."""
        workers = max(1, min(self._workers, len(batches)))
        max_team_size = max(1, self._programs.weight_bytes_per_step // _BYTES_PER_THREAD)
        threads_per_batch = min(self._threads // workers, max_team_size)
        teams: list[ThreadTeam] = []

        def run_batch(batch: Item) -> Result:
            workspace = self._thread_local.workspace = self._take_workspace()
            with self._backoff.thread_count(threads_per_batch) as threads, workspace.thread_team(threads) as team:
                teams.append(team)
                result = work(batch)
            self._idle_workspaces.append(workspace)
            return result

        def help_other_workers() -> None:
            for team in teams:
                if not team.dismissed and team.size < max_team_size:
                    team.size += 1
                    self._core.nmt_help(ctypes.byref(team))

        if workers > 1:
            yield from parallel_map(run_batch, batches, workers, when_idle=help_other_workers)
        else:
            yield from map(run_batch, batches)

    def start_search(self, sources: Sequence[Ids], beam: int) -> Step:
        workspace = self._thread_local.workspace
        source = self._encode(workspace, sources)
        program = self._programs.step
        max_width = 2 * beam
        workspace.reserve_buffers(program, max_sentence_rows=beam, max_keys=self.max_positions, width=max_width)
        workspace.reserve_slots(TARGET, 0, len(source.ids) * beam // 2)
        history = np.zeros((len(sources), 0), np.int64)  # [rows, length], the slots that hold each beam's past
        used_slots = 0

        def step(beams: Beams, constraints: StepConstraints, width: int) -> Candidates:
            nonlocal history, used_slots
            row_count = len(beams)
            length = history.shape[1] + 1
            beams_per_sentence = np.bincount(beams.sentence)
            if length > self.max_positions or beams_per_sentence.max() > beam or width > max_width:
                raise ValueError("The step is larger than the room that was made for it.")

            # Each beam sees its parent's slots and one new slot, and the whole of its source.
            rows = np.arange(row_count)
            history = np.concatenate([history.take(beams.parent, 0), used_slots + rows[:, None]], 1)
            workspace.reserve_slots(TARGET, used_slots, row_count)
            used_slots += row_count
            workspace.set_pointers(
                workspace.views[TARGET], slots=history, first=rows * length, count=np.full(row_count, length)
            )
            workspace.set_pointers(
                workspace.views[SOURCE], first=source.starts[beams.sentence], count=source.lengths[beams.sentence]
            )

            live_sentences = int(np.count_nonzero(beams_per_sentence))
            parent, ids, log_prob = self._set_query(workspace, beams, constraints, live_sentences, width)
            _check_range(beams.last, 0, self.vocab_size)
            workspace.run(program, beams.last, np.full(row_count, length - 1), beams.sentence)
            return Candidates(beams, parent, ids, log_prob)

        return step

    def score(self, sources: Sequence[Ids], decoder_inputs: Sequence[Ids], labels: Sequence[Ids]) -> np.ndarray:
        workspace = self._thread_local.workspace
        packed_labels = PackedIds(labels, self.vocab_size, self.max_positions)
        if [len(ids) for ids in decoder_inputs] != packed_labels.lengths.tolist():
            raise ValueError("The decoder writes one id for each that it reads.")
        log_probs = np.empty(len(packed_labels.ids), np.float32)
        workspace.set_pointers(workspace.query, forced=packed_labels.ids)
        workspace.set_pointers(workspace.query, _FLOAT32, log_prob=log_probs)
        source = self._encode(workspace, sources)
        self._decode_forced(workspace, self._programs.score, source, decoder_inputs)
        return log_probs

    def attend(self, sources: Sequence[Ids], decoder_inputs: Sequence[Ids]) -> list[np.ndarray]:
        workspace = self._thread_local.workspace
        source = self._encode(workspace, sources)
        target_lengths = [len(ids) for ids in decoder_inputs]
        layers, heads = self._first_config.decoder_layers, self._first_config.heads
        group_size = heads_per_vector(heads)
        record = np.zeros((layers, sum(target_lengths), heads // group_size, source.max_length, LANES), np.float32)
        workspace.set_pointers(workspace.views[SOURCE], _FLOAT32, record=record)
        workspace.views[SOURCE].longest = source.max_length
        self._decode_forced(workspace, self._programs.attend, source, decoder_inputs)

        # The first lanes hold the heads of a group, and the others repeat them.
        by_group = record[..., :group_size].transpose(0, 2, 4, 1, 3)  # [layers, groups, heads of a group, rows, source]
        by_head = by_group.reshape(layers, heads, -1, source.max_length)
        by_sentence = np.split(by_head, np.cumsum(target_lengths)[:-1], axis=2)
        return [weights[..., :length] for weights, length in zip(by_sentence, source.lengths, strict=True)]

    def _take_workspace(self) -> Workspace:
        """An idle workspace, or a new one. Another thread could take the last one between a check and a pop."""
        try:
            return self._idle_workspaces.pop()
        except IndexError:
            return Workspace(self._core, self._programs.cache_layers, self._programs.slot_words)

    def _encode(self, workspace: Workspace, sources: Sequence[Ids]) -> PackedIds:
        """Run the encoder, which leaves the source's keys and values in the workspace."""
        source = PackedIds(sources, self._source_vocab_size, self.max_positions)
        program = self._programs.encode
        workspace.set_pointers(
            workspace.views[SOURCE],
            slots=source.rows,
            first=source.starts[source.sentence],
            count=source.lengths[source.sentence],
            record=None,
        )
        workspace.reserve_slots(SOURCE, 0, len(source.ids))
        workspace.reserve_buffers(program, max_sentence_rows=source.max_length, max_keys=source.max_length)
        workspace.run(program, source.ids, source.positions, source.sentence)
        return source

    def _decode_forced(
        self, workspace: Workspace, program: Program, source: PackedIds, decoder_inputs: Sequence[Ids]
    ) -> None:
        """Run the decoder on whole targets at once. A row sees its own sentence up to itself, and all of its source."""
        target = PackedIds(decoder_inputs, self.vocab_size, self.max_positions)
        workspace.set_pointers(
            workspace.views[TARGET], slots=target.rows, first=target.starts[target.sentence], count=target.positions + 1
        )
        workspace.set_pointers(
            workspace.views[SOURCE], first=source.starts[target.sentence], count=source.lengths[target.sentence]
        )
        workspace.reserve_slots(TARGET, 0, len(target.ids))
        max_keys = max(source.max_length, target.max_length)
        workspace.reserve_buffers(program, max_sentence_rows=target.max_length, max_keys=max_keys)
        workspace.run(program, target.ids, target.positions, target.sentence)

    def _set_query(
        self, workspace: Workspace, beams: Beams, constraints: StepConstraints, sentences: int, width: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Hand the constraints to the core, and return the arrays that the next run will fill.

        They are the parent, the id and the log-probability of every candidate, as [sentences, width].
        """
        query = workspace.query
        parent = np.empty((sentences, width), np.int64)
        ids = np.empty((sentences, width), np.int64)
        log_prob = np.empty((sentences, width), np.float32)
        query.width = width

        _check_range(constraints.banned, 0, self.vocab_size)
        if constraints.forced is not None:
            _check_range(constraints.forced, NOT_FORCED, self.vocab_size)
        query.banned_count = len(constraints.banned)
        workspace.set_pointers(query, banned=constraints.banned, forced=constraints.forced, parent=parent, id=ids)

        query.row_ban_count = constraints.row_bans.shape[1]
        if constraints.row_bans.size:
            ban_rows, ban_ids = constraints.row_bans
            _check_range(ban_ids, 0, self.vocab_size)
            workspace.set_pointers(query, ban_rows=ban_rows, ban_ids=ban_ids)

        uniform = None
        if constraints.sampling:
            uniform = constraints.sampling.uniform
            query.temperature = constraints.sampling.temperature
            query.top_k = min(constraints.sampling.top_k or 0, self.vocab_size)
        workspace.set_pointers(query, _FLOAT32, total=beams.total, log_prob=log_prob, uniform=uniform)
        return parent, ids, log_prob


def _check_range(values: np.ndarray, start: int, end: int) -> None:
    """Raise an error unless every value is in `range(start, end)`."""
    if values.size and not start <= values.min() <= values.max() < end:
        raise NmtError(
            f"An id or a length lies outside {start} to {end - 1}, which is what the model's weights have room for.",
            "Its vocabulary does not belong to it: restore the folder from a copy.",
        )
