"""The finished work of a job that writes a file. It lies beside that file until the job is done."""

import glob
import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

from nmt import __version__
from nmt.system.cores import physical_cores
from nmt.system.outputs import writing
from nmt.translating.context import Context

log = logging.getLogger(__name__)

Item = TypeVar("Item")

_FIRST_CHUNK, _LARGEST_CHUNK = 2_000, 32_000  # These count characters, for each core.
_CORES_OF_A_GPU = 32
_LONGEST_NAME = 230  # The journal's name is longer, and a file system allows 255 bytes.


class Journal:
    """It has a line for each chunk: a digest of the chunk's input, and its result as JSON.

    Without a file it keeps nothing. What follows a chunk that has changed, or a line that is torn, is done again.
    """

    def __init__(self, file: IO[bytes] | None = None, quiet: bool = True) -> None:
        self._file, self._quiet, self._is_replaying = file, quiet, file is not None
        self.chunks = 0

    def result(self, chunk: object, work: Callable[[], Any]) -> Any:
        """The result of `work` for the next chunk, which an earlier run may have left."""
        if not self._file:
            return work()
        digest = _digest(chunk).encode()
        if self._is_replaying:
            start, line = self._file.tell(), self._file.readline()
            stored, check, result = line[:64], line[65:129], line[130:]
            if stored == digest and check == hashlib.sha256(result).hexdigest().encode():
                if not (self.chunks or self._quiet):
                    log.info("Going on from where this job was interrupted.")
                self.chunks += 1
                return json.loads(result)
            self._is_replaying = False
            self._file.truncate(self._file.seek(start))
        result = json.dumps(work()).encode() + b"\n"
        self._file.write(b" ".join([digest, hashlib.sha256(result).hexdigest().encode(), result]))
        self._file.flush()
        self.chunks += 1
        return json.loads(result)


@contextmanager
def journal_for(out: Path | None, context: Context, job: object) -> Iterator[Journal]:
    """The journal of this `job` with this model, which is removed once `out` is written."""
    fingerprints, engine, quiet = context.heads.fingerprints, context.generator.engine, context.config.quiet
    if out is None or (out.exists() and not out.is_file()) or not all(fingerprints):
        yield Journal()
        return
    final = Path(os.path.realpath(out))
    name = _digest((__version__, fingerprints, engine.device, engine.precision, job))[:8]
    stem = final.name if len(os.fsencode(final.name)) < _LONGEST_NAME else _digest(final.name)
    path = final.with_name(f".{stem}.{name}.resume")
    with writing(out), open(path, "a+b", opener=_privately) as file:
        file.seek(0)
        journal = Journal(file, quiet)
        try:
            yield journal
        except BaseException:
            if not path.stat().st_size:
                path.unlink()
            elif not quiet:
                log.info(f"The finished part is kept in {path.name}. The same command goes on from there.")
            raise
    for superseded in final.parent.glob(f".{glob.escape(stem)}.{'[0-9a-f]' * 8}.resume"):
        if journal.chunks or not superseded.stat().st_size:  # An empty input supersedes nothing.
            superseded.unlink()


def in_chunks(items: Iterable[Item], size_of: Callable[[Item], int], context: Context) -> Iterator[list[Item]]:
    """Chunks that depend on the items alone, and not on when they arrive, so that a second run makes the same batches.

    The first are small, so that a job which is stopped early has kept something. Large ones make better batches.
    """
    cores = physical_cores() if context.generator.engine.device == "cpu" else _CORES_OF_A_GPU
    chunk: list[Item] = []
    size, wanted = 0, _FIRST_CHUNK * cores
    for item in items:
        chunk.append(item)
        size += size_of(item) + 1
        if size >= wanted:
            yield chunk
            chunk, size, wanted = [], 0, min(2 * wanted, _LARGEST_CHUNK * cores)
    if chunk:
        yield chunk


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)
