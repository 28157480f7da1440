"""The `Engine` that runs on the compiled core."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache, partial
from itertools import chain

import numpy as np

from nmt.engines.compiled.architecture import ModelPrograms
from nmt.engines.compiled.batch import CompiledBatch, CoreSettings
from nmt.engines.compiled.packing import heads_per_vector, padded_size
from nmt.engines.compiled.program import Program
from nmt.engines.compiled.structures import LANES, SOURCE, TARGET
from nmt.engines.compiled.team import Team
from nmt.engines.compiled.workspace import Workspace
from nmt.engines.datastore import DatastoreBuilder
from nmt.engines.engine import ForcedPair, Ids, RunningBatch
from nmt.engines.threads import ContentionBackoff
from nmt.store.models import TrainedModel

_FLOAT32 = np.dtype(np.float32)

_FORCED_TOKENS = 512  # A batch for `score` or `attend` has about this many tokens on its longer side.
_BYTES_PER_THREAD = 4 << 20  # A thread does not pay for itself with less than this of the weights that a step reads.
_SMALL_MODEL_BYTES = 6 << 20
_CACHED_SETTINGS = 16


class PackedIds:
    """Sentences laid end to end, with one row for each id."""

    def __init__(self, sentences: Sequence[Ids]) -> None:
        self.lengths = np.fromiter(map(len, sentences), np.int64)  # [sentences]
        self.ids = np.fromiter(chain.from_iterable(sentences), np.int64)  # [rows]
        self.max_length = int(self.lengths.max())
        self.starts = self.lengths.cumsum() - self.lengths  # [sentences]
        self.rows = np.arange(len(self.ids))
        self.sentence = np.arange(len(sentences)).repeat(self.lengths)  # [rows]
        self.positions = self.rows - self.starts[self.sentence]  # [rows]


class CompiledEngine:
    """An `Engine` for int8 on the CPU. Each batch runs in a `Workspace`, and spare threads help with its matmuls."""

    device = "cpu"
    precision = "int8"
    min_sentences_per_worker = 4

    def __init__(self, models: Sequence[TrainedModel], core: ctypes.CDLL, threads: int, workers: int) -> None:
        self._programs = programs = ModelPrograms(models, core)
        self.vocab_size = programs.vocab_size
        self.max_positions = programs.max_positions
        self.workers = workers
        self.is_small = programs.weight_bytes_per_step < _SMALL_MODEL_BYTES
        self._first_config = models[0].config
        self._core = core
        self._threads = threads
        self._max_team_size = programs.weight_bytes_per_step // _BYTES_PER_THREAD
        self._idle_workspaces: list[Workspace] = []
        self._busy_workspaces: set[Workspace] = set()
        self._backoff = ContentionBackoff()
        self._core_settings = lru_cache(_CACHED_SETTINGS)(
            partial(CoreSettings, vocabulary=models[0].vocabulary, programs=programs)
        )
        self.datastores = DatastoreBuilder(models, self._force, self.batch_size)

    @property
    def cached_bytes(self) -> int:
        workspaces = {*self._idle_workspaces, *self._busy_workspaces}
        return sum(workspace.nbytes for workspace in workspaces) + self.datastores.cached_bytes

    def free_spare_workspaces(self) -> None:
        """Keep just one of the idle workspaces."""
        del self._idle_workspaces[:-1]

    def using_workers(self, count: int) -> AbstractContextManager[None]:
        """Nothing needs setting, because each team's size follows the number of busy workspaces."""
        return nullcontext()

    @contextmanager
    def start_batch(self) -> Iterator[RunningBatch]:
        with self._workspace() as workspace:
            yield CompiledBatch(self._programs, workspace, self._core_settings, self.datastores)

    def batch_size(self, length: int) -> int:
        return max(1, _FORCED_TOKENS // length)

    def score(self, sources: Sequence[Ids], decoder_inputs: Sequence[Ids], labels: Sequence[Ids]) -> np.ndarray:
        return self._score(sources, decoder_inputs, labels, states=None)

    def attend(self, sources: Sequence[Ids], decoder_inputs: Sequence[Ids]) -> list[np.ndarray]:
        source, target = self._pack(sources, decoder_inputs)
        layers, heads = self._first_config.decoder_layers, self._first_config.heads
        group_size = heads_per_vector(heads)
        record = np.zeros((layers, len(target.ids), heads // group_size, source.max_length, LANES), np.float32)
        with self._workspace() as workspace:
            self._run_forced(workspace, self._programs.attend, source, target, record)

        # The first lanes hold the heads of a group, and the others repeat them.
        by_group = record[..., :group_size].transpose(0, 2, 4, 1, 3)  # [layers, groups, heads of a group, rows, source]
        by_head = by_group.reshape(layers, heads, -1, source.max_length)
        by_sentence = np.split(by_head, target.starts[1:], axis=2)
        return [weights[..., :length] for weights, length in zip(by_sentence, source.lengths, strict=True)]

    def _force(self, pairs: Sequence[ForcedPair]) -> tuple[np.ndarray, np.ndarray]:
        """The last network's states for the pairs, and the log-probabilities of their labels."""
        d_model = self._programs.d_model
        decoder_inputs = [pair.decoder_input for pair in pairs]
        states = np.empty((sum(map(len, decoder_inputs)), padded_size(d_model)), np.float32)
        log_probs = self._score(
            [pair.source for pair in pairs], decoder_inputs, [pair.labels for pair in pairs], states
        )
        return states[:, :d_model], log_probs

    def _score(
        self, sources: Sequence[Ids], decoder_inputs: Sequence[Ids], labels: Sequence[Ids], states: np.ndarray | None
    ) -> np.ndarray:
        """The log-probabilities of the labels. Unless `states` is None, it gets the decoder's last states."""
        for ids, sentence_labels in zip(decoder_inputs, labels, strict=True):
            self._programs.check_target(sentence_labels, len(sentence_labels))
            if len(ids) != len(sentence_labels):
                raise ValueError("The decoder writes one id for each that it reads.")
        source, target = self._pack(sources, decoder_inputs)
        log_probs = np.empty(len(target.ids), np.float32)
        with self._workspace() as workspace:
            workspace.set_pointers(workspace.workload, labels=np.fromiter(chain.from_iterable(labels), np.int64))
            workspace.set_pointers(workspace.workload, _FLOAT32, log_probs=log_probs, states=states)
            self._run_forced(workspace, self._programs.score, source, target)
        return log_probs

    @contextmanager
    def _workspace(self) -> Iterator[Workspace]:
        """An idle workspace, or a new one. Another thread could take the last one between a check and a pop."""
        try:
            workspace = self._idle_workspaces.pop()
        except IndexError:
            team = Team(self._core, self._team_size, self._backoff)
            workspace = Workspace(self._core, self._programs.cache_layers, self._programs.slot_words, team)
        try:
            self._busy_workspaces.add(workspace)
            yield workspace
        finally:
            self._busy_workspaces.discard(workspace)
            workspace.team.dismiss()
        self._idle_workspaces.append(workspace)

    def _team_size(self) -> int:
        return max(1, min(self._threads // len(self._busy_workspaces), self._max_team_size))

    def _pack(self, sources: Sequence[Ids], decoder_inputs: Sequence[Ids]) -> tuple[PackedIds, PackedIds]:
        for source, ids in zip(sources, decoder_inputs, strict=True):
            self._programs.check_source(source)
            self._programs.check_target(ids, len(ids))
        return PackedIds(sources), PackedIds(decoder_inputs)

    def _run_forced(
        self,
        workspace: Workspace,
        decode: Program,
        source: PackedIds,
        target: PackedIds,
        record: np.ndarray | None = None,
    ) -> None:
        """Run the encoder, and then the decoder on whole targets at once. `record` gets its attention to the source."""
        source_view, target_view = workspace.views[SOURCE], workspace.views[TARGET]
        longest = max(source.max_length, target.max_length)
        workspace.reserve_slots(len(source.ids) + len(target.ids))
        workspace.reserve_buffers(self._programs.encode, decode, max_sentence_rows=longest, max_keys=longest)

        first, count = source.starts[source.sentence], source.lengths[source.sentence]
        workspace.set_pointers(source_view, slots=source.rows, first=first, count=count, record=None)
        workspace.set_rows(source.ids, source.positions, source.sentence)
        workspace.run(self._programs.encode)

        # A row sees its own sentence up to itself, and all of its source.
        target_slots = len(source.ids) + target.rows
        first, count = target.starts[target.sentence], target.positions + 1
        workspace.set_pointers(target_view, slots=target_slots, first=first, count=count)
        workspace.set_pointers(source_view, first=source.starts[target.sentence], count=source.lengths[target.sentence])
        workspace.set_pointers(source_view, _FLOAT32, record=record)
        source_view.longest = source.max_length
        workspace.set_rows(target.ids, target.positions, target.sentence)
        workspace.run(decode)
