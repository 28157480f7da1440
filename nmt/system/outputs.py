"""Writing so that a kill leaves the old state or the new."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nmt.errors import NmtError

LOCK, PARTIAL = ".lock", ".nmt-partial"  # inside a claimed folder
_READY, _STALE = ".nmt-ready", ".nmt-stale"
# Some cluster file systems have no locks, and work must still be possible there.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Write a file that takes `path`'s place only once it is whole and on the disk."""
    if path.exists() and not path.is_file():  # /dev/stdout or a named pipe must not be replaced
        with writing(path), path.open("wb") as file:
            yield file
        return
    final = Path(os.path.realpath(path))
    partial = _beside(final, "partial")
    with writing(path):
        final.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                _inherit(partial, final)  # first, so that private text is never open to others
                yield file
            _sync(partial)
            try:
                partial.replace(final)
            except OSError as error:
                if error.errno != errno.EBUSY:
                    raise
                shutil.copyfile(partial, final)  # a file that is mounted into a container can only be written over
            _sync(final.parent)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Fill a folder that takes `path`'s place only once it is whole and on the disk.

    This is for the folders inside a claimed run. Replacing takes two renames; `recover` undoes the first if a kill
    came between them.
    """
    final = path.resolve()
    partial, previous = _beside(final, "partial"), _beside(final, "previous")
    with writing(path):
        recover(final)
        for leftover in (partial, previous):
            shutil.rmtree(leftover, ignore_errors=True)
        partial.mkdir(parents=True)
        try:
            yield partial
            for written in (*partial.rglob("*"), partial):
                _sync(written)
            if final.exists():
                final.rename(previous)
            partial.rename(final)
            _sync(final.parent)
            shutil.rmtree(previous, ignore_errors=True)
        finally:
            recover(final)
            shutil.rmtree(partial, ignore_errors=True)


def commit(folder: Path, stale: Iterable[str]) -> None:
    """Replace a folder's `stale` files by those in its `PARTIAL`. One rename decides; `recover` finishes."""
    partial = folder / PARTIAL
    names = os.listdir(partial)
    (partial / _STALE).write_bytes(b"/".join(os.fsencode(name) for name in stale if name not in names))
    for name in names:
        _inherit(partial / name, folder / name)
    for written in (*partial.iterdir(), partial):
        _sync(written)
    partial.rename(folder / _READY)
    _sync(folder)
    recover(folder)


def recover(folder: Path) -> None:
    """Make a folder whole, if `atomic_folder` or `commit` was killed while replacing it."""
    folder = Path(os.path.realpath(folder))
    if not os.path.exists(folder) and os.path.isdir(_beside(folder, "previous")):
        _beside(folder, "previous").rename(folder)
    if not os.path.isdir(ready := folder / _READY):
        return
    with suppress(FileNotFoundError):  # here and below: a reader may be doing the same
        for name in set(os.fsdecode((ready / _STALE).read_bytes()).split("/")) & set(os.listdir(folder)):
            (folder / name).unlink(missing_ok=True)
        (ready / _STALE).unlink()
    for path in ready.glob("*"):
        with suppress(FileNotFoundError):
            path.replace(folder / path.name)
    _sync(folder)
    with suppress(FileNotFoundError):
        ready.rmdir()


def remove_folder(folder: Path) -> None:
    """Delete a folder without ever leaving half of it under its own name."""
    doomed = _beside(folder, "partial")
    shutil.rmtree(doomed, ignore_errors=True)
    shutil.rmtree(folder.rename(doomed))


@contextmanager
def locked(path: Path, busy: NmtError) -> Iterator[None]:
    """Hold the lock file `path`, or raise `busy`. The system lets go when the process dies.

    Afterwards the file is removed, and so are the folders that were made for it, if nothing else is in them.
    """
    import filelock

    with ExitStack() as stack:
        with writing(path.parent):
            for folder in reversed(path.parents):
                if not folder.exists():
                    stack.callback(_tidy, folder)
                    folder.mkdir(exist_ok=True)
            try:
                stack.enter_context(filelock.FileLock(path, blocking=False, fallback_to_soft=False))
            except filelock.Timeout:
                raise busy from None
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
        stack.callback(_tidy, path)
        yield


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk, or any other failure to write, into a message."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        way_out = "Make room or choose" if is_full(error) else "Choose"
        raise NmtError(
            f"Could not write {path}: {error.strerror or error}. What was there before is intact.",
            f"{way_out} another place, then run the command again.",
        ) from error


def is_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def _inherit(new: Path, old: Path) -> None:
    with suppress(OSError):  # there may be no old file, some file systems have no modes, and few may change an owner
        shutil.copymode(old, new)
        os.chown(new, old.stat().st_uid, old.stat().st_gid)


def _tidy(path: Path) -> None:
    """Remove a file or folder if it is empty."""
    with suppress(OSError):
        if path.is_dir():
            path.rmdir()
        elif not path.stat().st_size:
            path.unlink()


def _beside(path: Path, suffix: str) -> Path:
    return path.parent / f".{path.name}.{suffix}"


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
