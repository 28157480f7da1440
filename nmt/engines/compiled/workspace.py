"""The memory in which one batch runs, and the threads that help with it. Here Python's arrays meet C's pointers."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from nmt.engines.compiled.library import aligned_empty
from nmt.engines.compiled.program import BUFFERS, Program
from nmt.engines.compiled.structures import GROUP, LANES, QUANTIZED_GROUP_BYTES, SOURCE, TARGET, ThreadTeam, Workload
from nmt.engines.threads import raise_if_cancelled, running_threads

_BLOCK_ROWS = 96  # About this many rows go through all the operations together.
_ROW_PADDING = 2 * LANES  # Rows that lay a power of two apart would compete for the same sets of the CPU's cache.
_KEYS_AT_ONCE = 4  # This is `AT_ONCE` in `core/attention.c`, which writes the scores of so many keys together.
_INT64 = np.dtype(np.int64)


class Workspace:
    """The buffers and caches of the core. They only grow, and serve batch after batch: new memory is slow to touch."""

    def __init__(self, core: ctypes.CDLL, cache_layers: int, slot_words: int) -> None:
        self._core = core
        self._team = ThreadTeam(size=1)
        self._caches = [np.empty((cache_layers, 0, slot_words), np.uint32) for _ in (TARGET, SOURCE)]
        self._buffers = [aligned_empty(0, np.float32) for _ in BUFFERS]
        self._buffer_table = np.zeros((len(BUFFERS), 2), np.int64)  # It holds each buffer's address and stride.
        self._scratch = aligned_empty(0, np.float32)
        self._pointed_to: dict[tuple[int, str], np.ndarray | None] = {}
        self._workload = Workload(
            block=_BLOCK_ROWS, buffers=self._buffer_table.ctypes.data, team=ctypes.addressof(self._team)
        )
        # ctypes wraps a field anew on each access, and `set_pointers` needs objects whose identity lasts.
        self.views = [self._workload.views[TARGET], self._workload.views[SOURCE]]
        self.query = self._workload.query

    def set_pointers(self, structure: ctypes.Structure, dtype: np.dtype = _INT64, **arrays: np.ndarray | None) -> None:
        """Point the named fields of `structure` at arrays of `dtype`, or at null, and keep those arrays alive.

        An array that the core writes must be contiguous and of that type already, or the core would write to a copy.
        """
        for name, array in arrays.items():
            address = None
            if array is not None:
                array = np.ascontiguousarray(array, dtype)
                address = array.__array_interface__["data"][0]
            self._pointed_to[id(structure), name] = array
            setattr(structure, name, address)

    def reserve_slots(self, view: int, first_slot: int, rows: int) -> None:
        """Have the next run store the keys and values of its rows from `first_slot` on. Earlier slots are preserved."""
        cache_view = self.views[view]
        needed = first_slot + rows
        if needed > self._caches[view].shape[1]:
            old = self._caches[view]
            layers, _, slot_words = old.shape
            capacity = needed if view == SOURCE else 2 * needed  # Only the target's cache grows step by step.
            new = aligned_empty(layers * capacity * slot_words, np.uint32).reshape(layers, capacity, slot_words)
            new[:, :first_slot] = old[:, :first_slot]
            self._caches[view] = new
            cache_view.cache = new.ctypes.data
            cache_view.capacity = capacity
            cache_view.stride = slot_words
        cache_view.next = first_slot

    def reserve_buffers(self, program: Program, max_sentence_rows: int, max_keys: int, width: int = 0) -> None:
        """Make the buffers large enough for a program.

        A sentence may have up to `max_sentence_rows` rows and get `width` candidates, and a row may see `max_keys`.
        """
        rows = _BLOCK_ROWS + max_sentence_rows  # A block is extended to the end of a sentence.
        strides = [floats + _ROW_PADDING if floats else 0 for floats in program.buffer_widths]
        for buffer, stride in enumerate(strides):
            if rows * stride > len(self._buffers[buffer]):
                self._buffers[buffer] = aligned_empty(rows * stride, np.float32)
        self._buffer_table[:, 0] = [memory.ctypes.data for memory in self._buffers]
        self._buffer_table[:, 1] = strides

        for_matmul = rows * program.max_matmul_inputs // GROUP * QUANTIZED_GROUP_BYTES // 4
        for_attention = (max_keys + _KEYS_AT_ONCE - 1) * LANES
        for_candidates = max(strides) + width
        scratch_floats = max(for_matmul, for_attention, for_candidates)
        if scratch_floats > len(self._scratch):
            self._scratch = aligned_empty(scratch_floats, np.float32)
        self._workload.scratch = self._scratch.ctypes.data

    def run(self, program: Program, ids: np.ndarray, positions: np.ndarray, sentences: np.ndarray) -> None:
        """Run a program on one row for each id. The core returns now and then, so that Ctrl-C is heard."""
        workload = self._workload
        self.set_pointers(workload, ids=ids, positions=positions, sentences=sentences)
        workload.rows = len(ids)
        workload.start = 0
        workload.operation = 0
        self.query.answered = 0
        while not self._core.nmt_run(program.operations, len(program.operations), ctypes.addressof(workload)):
            raise_if_cancelled()

    @contextmanager
    def thread_team(self, size: int) -> Iterator[ThreadTeam]:
        """Have `size` threads share each matmul, the caller among them. More may join the team that is yielded."""
        team = self._team = ThreadTeam(size=size)
        self._workload.team = ctypes.addressof(team)

        def dismiss() -> None:
            team.dismissed = True

        help_team = partial(self._core.nmt_help, ctypes.byref(team))
        with running_threads(size - 1, help_team, stop=dismiss, daemon=True):
            yield team
