"""Chunks on the disk, between one pass over a corpus and the next."""

import pickle
from collections.abc import Iterator
from typing import IO

from nmt.corpus.chunks import Chunk
from nmt.system import Progress


class Spool:
    """Keeps chunks in a nameless file. All are written before any is read."""

    def __init__(self, file: IO[bytes], progress: Progress) -> None:
        self.pairs = 0
        self._file = file
        self._progress = progress

    def write(self, chunk: Chunk) -> None:
        pickle.dump(chunk, self._file)
        self.pairs += chunk.size

    def read(self, stage: str) -> Iterator[Chunk]:
        """Yield the chunks as they were written, and report progress under the name `stage`."""
        self._file.seek(0)
        done = 0
        while done < self.pairs:
            self._progress(stage, done, self.pairs)
            chunk = pickle.load(self._file)
            done += chunk.size
            yield chunk
