"""The memory in which one batch runs, and the threads that help with it. Here Python's arrays meet C's pointers."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from nmt.engines.compiled.library import GROUP, LANES, OWN, QUANTIZED_BYTES, SOURCE, ThreadTeam, Workload, aligned
from nmt.engines.compiled.program import BUFFERS, Program
from nmt.engines.threads import lent, stop_if_abandoned

_BLOCK = 96  # rows that go through all the operations together
_INDEX = np.dtype(np.int64)


class Workspace:
    """It only grows, and serves batch after batch, because fresh memory is slow to touch."""

    def __init__(self, core: ctypes.CDLL, layers: int, slot_words: int) -> None:
        self._core, self._team = core, ThreadTeam(size=1)
        self._buffers = np.zeros((len(BUFFERS), 2), np.int64)  # an address and a stride for each
        self.batch = Workload(block=_BLOCK, buffers=self._buffers.ctypes.data, team=ctypes.addressof(self._team))
        self.views, self.choice = [self.batch.views[OWN], self.batch.views[SOURCE]], self.batch.choice
        self._caches = [np.empty((layers, 0, slot_words), np.uint32)] * 2
        self._memory = [aligned(0, np.float32)] * (len(BUFFERS) + 1)
        self._held: dict[tuple[int, str], np.ndarray | None] = {}

    def point(self, structure: ctypes.Structure, kind: np.dtype = _INDEX, **arrays: np.ndarray | None) -> None:
        """Set pointers, and keep what they point to alive. An array that the core writes must be of `kind` already."""
        for name, array in arrays.items():
            held = self._held[id(structure), name] = None if array is None else np.ascontiguousarray(array, kind)
            setattr(structure, name, None if held is None else held.__array_interface__["data"][0])

    def write_from(self, view: int, slot: int, rows: int) -> None:
        """Let the next run keep its rows' keys and values from `slot` on. Those before it stay."""
        old, structure = self._caches[view], self.views[view]
        if slot + rows > old.shape[1]:
            size = len(old), (slot + rows) * (1 if view == SOURCE else 2), old.shape[2]
            new = self._caches[view] = aligned(size[0] * size[1] * size[2], np.uint32).reshape(size)
            new[:, :slot] = old[:, :slot]
            structure.cache, structure.capacity, structure.stride = new.ctypes.data, *size[1:]
        structure.next = slot

    def make_room(self, program: Program, together: int, seen: int, width: int = 0) -> None:
        """For sentences of up to `together` rows, which see up to `seen` keys and get `width` candidates."""
        rows = _BLOCK + together
        strides = [floats and floats + 2 * LANES for floats in program.widths]  # a power of two would crowd the cache
        quantized = rows * program.most_inputs // GROUP * QUANTIZED_BYTES // 4
        scratch = max(quantized, (seen + 3) * LANES, max(strides) + width)
        for index, size in enumerate([*(rows * stride for stride in strides), scratch]):
            if size > len(self._memory[index]):
                self._memory[index] = aligned(size, np.float32)
        *addresses, self.batch.scratch = (memory.ctypes.data for memory in self._memory)
        self._buffers[:, 0], self._buffers[:, 1] = addresses, strides

    def run(self, program: Program, ids: np.ndarray, positions: np.ndarray, sentences: np.ndarray) -> None:
        batch = self.batch
        self.point(batch, ids=ids, positions=positions, sentences=sentences)
        batch.rows, batch.start, batch.operation, self.choice.answered = len(ids), 0, 0, 0
        while not self._core.nmt_run(program.operations, len(program.operations), ctypes.addressof(batch)):
            stop_if_abandoned()

    @contextmanager
    def shared_among(self, threads: int) -> Iterator[ThreadTeam]:
        """Within this, so many threads work on each product, the caller among them. More may join the team."""
        team = self._team = ThreadTeam(size=threads)
        self.batch.team = ctypes.addressof(team)
        helping = partial(self._core.nmt_help, ctypes.byref(team))
        with lent(threads - 1, helping, partial(setattr, team, "dismissed", True), daemon=True):
            yield team
