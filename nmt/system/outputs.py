"""Atomic writing of files and folders: a process that is killed leaves either the old state or the new one."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nmt.errors import NmtError

# These lie inside a claimed folder.
LOCK = ".lock"
PARTIAL = ".nmt-partial"  # The new files are written in this subfolder.
_READY = ".nmt-ready"  # The subfolder takes this name once all the new files are whole.
_STALE = ".nmt-stale"  # This file in the subfolder lists the old files to delete, with slashes between their names.


@contextmanager
def atomic_file(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """Write a file that replaces `path` only once it is whole and on the disk. A new `private` one is its owner's."""
    if path.exists() and not path.is_file():  # A named pipe or /dev/stdout must not be replaced.
        with writing(path), path.open("wb") as file:
            yield file
        return
    final = Path(os.path.realpath(path))
    partial = _hidden_sibling(final, "partial")
    with writing(path):
        final.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                if private:
                    partial.chmod(0o600)
                _copy_permissions(final, partial)  # This comes first, so that private text is never open to others.
                yield file
            sync(partial)
            _replace_file(partial, final)
            sync(final.parent)
        finally:
            partial.unlink(missing_ok=True)


def _replace_file(source: Path, destination: Path) -> None:
    try:
        source.replace(destination)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        shutil.copyfile(source, destination)  # A file that is mounted into a container can only be written over.


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Fill a folder that replaces `path` only once it is whole and on the disk.

    This is for the folders inside a claimed run. Replacing takes two renames, and `recover` undoes the first if a kill
    came between them.
    """
    final = path.resolve()
    partial = _hidden_sibling(final, "partial")
    previous = _hidden_sibling(final, "previous")
    with writing(path):
        recover(final)
        for leftover in (partial, previous):
            shutil.rmtree(leftover, ignore_errors=True)
        partial.mkdir(parents=True)
        try:
            yield partial
            for written in (*partial.rglob("*"), partial):
                sync(written)
            if final.exists():
                final.rename(previous)
            partial.rename(final)
            sync(final.parent)
            shutil.rmtree(previous, ignore_errors=True)
        finally:
            recover(final)
            shutil.rmtree(partial, ignore_errors=True)


def commit(folder: Path, stale: Iterable[str]) -> None:
    """Replace the files named in `stale` by those in the folder's `PARTIAL` subfolder, either all or none.

    One rename decides the outcome. If a kill comes after it, the next call of `recover` finishes the work.
    """
    partial = folder / PARTIAL
    new_names = os.listdir(partial)
    (partial / _STALE).write_bytes(b"/".join(os.fsencode(name) for name in stale if name not in new_names))
    for name in new_names:
        _copy_permissions(folder / name, partial / name)
    for written in (*partial.iterdir(), partial):
        sync(written)
    partial.rename(folder / _READY)
    sync(folder)
    recover(folder)


def recover(folder: Path) -> None:
    """Make a folder whole, if `atomic_folder` or `commit` was killed while replacing it."""
    folder = Path(os.path.realpath(folder))
    previous = _hidden_sibling(folder, "previous")
    if not os.path.exists(folder) and os.path.isdir(previous):
        previous.rename(folder)
    if os.path.isdir(folder / _READY):
        _finish_commit(folder)


def _finish_commit(folder: Path) -> None:
    """Delete the stale files, and move the new ones in. Any may vanish meanwhile, since a reader may do the same."""
    ready = folder / _READY
    with suppress(FileNotFoundError):
        stale_names = os.fsdecode((ready / _STALE).read_bytes()).split("/")
        for name in set(stale_names) & set(os.listdir(folder)):
            (folder / name).unlink(missing_ok=True)
        (ready / _STALE).unlink()
    for path in ready.glob("*"):
        with suppress(FileNotFoundError):
            path.replace(folder / path.name)
    sync(folder)
    with suppress(FileNotFoundError):
        ready.rmdir()


def remove_folder(folder: Path) -> None:
    """Delete a folder without ever leaving half of it under its own name."""
    hidden = _hidden_sibling(folder, "partial")
    shutil.rmtree(hidden, ignore_errors=True)
    folder.rename(hidden)
    shutil.rmtree(hidden)


@contextmanager
def locked(path: Path, busy: NmtError | None) -> Iterator[None]:
    """Hold the lock file `path`, or raise `busy` if another process does. The system releases it if the process dies.

    With no `busy`, this waits for the lock. Afterwards the file is removed, and so are the folders that were made for
    it, if nothing else is in them.
    """
    import filelock

    with ExitStack() as stack:
        with writing(path.parent):
            for folder in reversed(path.parents):
                if not folder.exists():
                    stack.callback(_remove_if_empty, folder)
                    folder.mkdir(exist_ok=True)
            path.touch()
        try:
            stack.enter_context(filelock.FileLock(path, blocking=busy is None, fallback_to_soft=False))
        except filelock.Timeout:
            assert busy
            raise busy from None
        except OSError:
            pass  # Some cluster file systems have no locks, and work must still be possible there.
        stack.callback(_remove_if_empty, path)
        yield


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk, or any other failure to write `path`, into an `NmtError`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        action = "Make room or choose another place" if is_disk_full(error) else "Choose another place"
        raise NmtError(
            f"Could not write {path}: {error.strerror or error}. What was there before is intact.",
            f"{action}, then run the command again.",
        ) from error


def is_disk_full(error: OSError) -> bool:
    """Whether `error` means that the disk or the user's quota is full."""
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def _copy_permissions(source: Path, destination: Path) -> None:
    """Give `destination` the mode and the owner of `source`, as far as that is possible."""
    # The source may not exist, some file systems have no modes, and few users may change an owner.
    with suppress(OSError):
        shutil.copymode(source, destination)
        status = source.stat()
        os.chown(destination, status.st_uid, status.st_gid)


def _remove_if_empty(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            path.rmdir()
        elif path.stat().st_size == 0:
            path.unlink()


def _hidden_sibling(path: Path, suffix: str) -> Path:
    return path.parent / f".{path.name}.{suffix}"


def sync(path: Path) -> None:
    """Flush a file, or the entries of a folder, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
