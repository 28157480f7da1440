"""The memory in which one batch runs. Here Python's arrays meet C's pointers."""

import ctypes

import numpy as np

from nmt.engines.compiled.library import aligned_empty
from nmt.engines.compiled.program import BUFFERS, Program
from nmt.engines.compiled.structures import GROUP, LANES, QUANTIZED_GROUP_BYTES, SOURCE, TARGET, Workload
from nmt.engines.compiled.team import Team
from nmt.engines.threads import raise_if_cancelled

_BLOCK_ROWS = 96  # About this many rows go through all the operations together.
_ROW_PADDING = 2 * LANES  # Rows that lay a power of two apart would compete for the same sets of the CPU's cache.
_KEYS_AT_ONCE = 4  # This is `AT_ONCE` in `core/attention.c`, which writes the scores of this many keys together.
_INT64 = np.dtype(np.int64)


class Workspace:
    """The core's buffers and cache. They only grow, and serve batch after batch: new memory is slow to touch."""

    def __init__(self, core: ctypes.CDLL, cache_layers: int, slot_words: int, team: Team) -> None:
        self.core = core
        self.team = team
        self._cache = np.empty((0, cache_layers, slot_words), np.uint32)
        self._buffers = [aligned_empty(0, np.float32) for _ in BUFFERS]
        self._buffer_table = np.zeros((len(BUFFERS), 2), np.int64)  # It holds each buffer's address and stride.
        self._scratch = aligned_empty(0, np.float32)
        self._pointed_to: dict[tuple[int, str], np.ndarray | None] = {}
        self.workload = Workload(block=_BLOCK_ROWS, buffers=self._buffer_table.ctypes.data)
        # ctypes wraps a field anew on each access, and `set_pointers` needs objects whose identity lasts.
        self.views = [self.workload.views[TARGET], self.workload.views[SOURCE]]

    @property
    def nbytes(self) -> int:
        """The memory that is reserved. Only the part that batches have touched is resident."""
        return sum(array.nbytes for array in (self._cache, self._scratch, *self._buffers))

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

    def set_rows(self, ids: np.ndarray, positions: np.ndarray, sentences: np.ndarray) -> None:
        """Have the next program run on one row for each id."""
        self.set_pointers(self.workload, ids=ids, positions=positions, sentences=sentences)
        self.workload.rows = len(ids)

    def reserve_slots(self, count: int, preserved: int = 0) -> None:
        """Make room in the cache for `count` tokens. The first `preserved` keep their keys and values."""
        old = self._cache
        capacity, layers, slot_words = old.shape
        if count > capacity:
            self._cache = aligned_empty(count * layers * slot_words, np.uint32).reshape(count, layers, slot_words)
            self._cache[:preserved] = old[:preserved]
            self.workload.cache = (self._cache.ctypes.data, layers * slot_words, slot_words)

    def reserve_buffers(self, *programs: Program, max_sentence_rows: int, max_keys: int, spare_bytes: int = 0) -> None:
        """Make the buffers large enough for any of the programs.

        A sentence may have up to `max_sentence_rows` rows, and a row may see `max_keys`. The scratch gets room for a
        row of logits, and for `spare_bytes` after it.
        """
        rows = _BLOCK_ROWS + max_sentence_rows  # A block is extended to the end of a sentence.
        widths = [max(program.buffer_widths[buffer] for program in programs) for buffer in BUFFERS]
        strides = [floats + _ROW_PADDING if floats else 0 for floats in widths]
        for buffer, stride in enumerate(strides):
            if rows * stride > len(self._buffers[buffer]):
                self._buffers[buffer] = aligned_empty(rows * stride, np.float32)
                self._buffer_table[buffer, 0] = self._buffers[buffer].ctypes.data
        self._buffer_table[:, 1] = strides

        max_inputs = max(program.max_matmul_inputs for program in programs)
        for_matmul = rows * max_inputs // GROUP * QUANTIZED_GROUP_BYTES // 4
        for_attention = (max_keys + _KEYS_AT_ONCE - 1) * LANES
        for_candidates = max(strides) + spare_bytes // 4
        scratch_floats = max(for_matmul, for_attention, for_candidates)
        if scratch_floats > len(self._scratch):
            self._scratch = aligned_empty(scratch_floats, np.float32)
            self.workload.scratch = self._scratch.ctypes.data

    def run(self, program: Program, searches: bool = False) -> None:
        """Run a program on the workload's rows. If it `searches`, the core may go on to further steps.

        The core returns now and then, so that Ctrl-C is heard.
        """
        function = self.core.nmt_search if searches else self.core.nmt_run
        workload = self.workload
        workload.start = 0
        workload.operation = 0
        while True:
            workload.team = self.team.address()
            if function(program.operations, len(program.operations), ctypes.addressof(workload)):
                return
            raise_if_cancelled()
