"""Claims on outputs. Every command claims its output before it starts work, and holds it until it is written.

A claim refuses an output that would lose a user's bytes, keeps other processes away, and leaves nothing behind.
"""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from nmt.errors import Argument, Message, NmtError
from nmt.store.folders import EARLIER_DATA, owner_of
from nmt.system import manifest
from nmt.system.outputs import LOCK, PARTIAL, commit, locked, recover, writing
from nmt.system.records import DamagedFileError, read_record

# Among the inputs, `-` is standard input. A name that is no file, such as that of a model on the hub, does no harm.
Inputs = Iterable[str | Path | None]

# These never block an output, and are never replaced.
_IGNORED_NAMES = {LOCK, PARTIAL, EARLIER_DATA, ".DS_Store", "lost+found"}
_STDIN_DESCRIPTOR = 0
_ANY_WRITE_PERMISSION = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_MAX_NAMES_SHOWN = 3


class _EntryState(NamedTuple):
    """What changes about an entry of a folder when it is written to."""

    size: int
    modified_ns: int


@contextmanager
def claim_file(out: Path, inputs: Inputs = ()) -> Iterator[None]:
    """Reserve a file, which `atomic_file` then writes. A device or a pipe needs no claim."""
    with writing(out):
        if os.path.isdir(out):
            raise _refusal(out, "is a folder", "Name a file")
        is_device_or_pipe = os.path.exists(out) and not out.is_file()
    if is_device_or_pipe:
        yield
        return
    final = Path(os.path.realpath(out))
    with _claim(out, final.with_name(f".{final.name}.lock"), inputs):
        yield


@contextmanager
def claim_run(out: Path) -> Iterator[None]:
    """Reserve a folder that is written bit by bit. It must be new, or empty, or a run."""
    with _claim_with_inner_lock(out, inputs=()):
        if (out / "run.json").is_file():
            _check_writable(out, (path for path in out.rglob("*") if owner_of(path)))
        else:
            visible_names = [name for name in _entry_states(out) if not name.startswith(".")]
            if visible_names:
                raise _refusal(out, f"holds {visible_names[0]} and is not a run", "Name a new or empty folder")
        yield


@contextmanager
def claim_tree(out: Path) -> Iterator[None]:
    """Reserve a folder that may hold a user's files. Each file that is written into it needs its own claim."""
    with _claim_with_inner_lock(out, inputs=()):
        yield


@contextmanager
def claim_folder(out: Path, inputs: Inputs, record: str, version: int) -> Iterator[Path]:
    """Reserve a folder, and yield an empty one whose files then replace those in it, either all or none.

    The folder itself stays, so it keeps its mode and owner, and may be a mount point or the current folder. It may hold
    only an earlier, unedited output of the same kind, which is one with the file `record`, of at most `version`.
    """
    with _claim_with_inner_lock(out, inputs), writing(out):
        old_states = _entry_states(out)
        _check_replaceable(out, list(old_states), record, version)
        partial = out / PARTIAL
        shutil.rmtree(partial, ignore_errors=True)
        try:
            partial.mkdir()
            yield partial
            manifest.write(partial)
            _check_unchanged(out, old_states, new_names=os.listdir(partial))
            commit(out, stale=old_states)
        finally:
            recover(out)
            shutil.rmtree(partial, ignore_errors=True)


def protect_inputs(out: Path, inputs: Inputs) -> None:
    """Refuse an output that is an input, or holds one, under any name.

    Every claim does this itself. Call it again for inputs that are discovered after the claim was made.
    """
    paths_at_risk = [out]
    if os.path.isdir(out):
        paths_at_risk.extend(out.iterdir())
    paths_by_inode = {_inode(path): path for path in paths_at_risk}
    for name in inputs:
        if not name:
            continue
        inode = _inode(_STDIN_DESCRIPTOR if str(name) == "-" else name)
        if inode is not None and inode in paths_by_inode:
            path = paths_by_inode[inode]
            cause = "is also the input" if path == out else f"holds the input {path.name}"
            raise _refusal(out, f"{cause}, which would be lost", "Name another place")


@contextmanager
def _claim(out: Path, lock: Path, inputs: Inputs) -> Iterator[None]:
    """Make the checks that every kind of output needs, and hold the file `lock`."""
    protect_inputs(out, inputs)
    if owner := owner_of(out):
        raise _refusal(out, f"is part of {owner}", "Name another place")
    nearest_existing_folder = next(folder for folder in lock.parents if os.path.exists(folder))
    _check_writable(out, [out, nearest_existing_folder])
    advice = Message("Wait for it, or name another place with ", Argument("out"), ".")
    with locked(lock, NmtError(f"Another nmt is writing {out}.", advice)):
        yield


@contextmanager
def _claim_with_inner_lock(out: Path, inputs: Inputs) -> Iterator[None]:
    """Claim a folder by a lock file inside it, after repairing whatever a killed process has left half done."""
    if os.path.exists(out) and not out.is_dir():
        raise _refusal(out, "is a file", "Name a new or empty folder")
    with writing(out):
        recover(out)
    with _claim(out, Path(os.path.realpath(out), LOCK), inputs):
        yield


def _check_replaceable(out: Path, names: list[str], record: str, version: int) -> None:
    """Refuse a folder unless all of its `names` are writable, unedited files of an earlier output with `record`."""
    with suppress(DamagedFileError):  # A newer format is raised here. Damage is judged by the checksums below.
        read_record(out / record, version)
    replaceable = _unedited_outputs(out, record)
    obstacles = [name for name in names if name not in replaceable or (out / name).is_symlink()]
    if obstacles:
        was_edited = replaceable and owner_of(out / obstacles[0])
        reason = "has changed since nmt wrote it" if was_edited else "this command did not write"
        shown = ", ".join(obstacles[:_MAX_NAMES_SHOWN])
        raise _refusal(out, f"holds {shown}, which {reason}", "Move that away, or name a new folder")
    _check_writable(out, (out / name for name in names))


def _unedited_outputs(out: Path, record: str) -> set[str]:
    """The names of the files that are still as an earlier output left them, if its manifest lists `record`."""
    try:
        checksums = manifest.read(out)
    except DamagedFileError:
        return set()
    if checksums is None or record not in checksums:
        return set()
    return {manifest.NAME, *checksums} - set(manifest.altered_files(out, checksums))


def _check_unchanged(out: Path, old_states: dict[str, _EntryState], new_names: list[str]) -> None:
    """Refuse to delete or overwrite a file that has been written since the claim was made."""
    names_at_risk = {*old_states, *new_names}
    for name, state in _entry_states(out).items():
        if name in names_at_risk and state != old_states.get(name):
            raise _refusal(out, f"holds {name}, which was written meanwhile", "Move it away, or name a new folder")


def _check_writable(out: Path, paths: Iterable[Path]) -> None:
    """Refuse the output if any of `paths` exists and is read-only."""
    for path in paths:
        if not os.path.exists(path):
            continue
        # The mode counts too, since root may write anywhere, and anyone may rename a file over another.
        if not (os.access(path, os.W_OK) and path.stat().st_mode & _ANY_WRITE_PERMISSION):
            cause = "is read-only" if path == out else f"cannot be written, since {path} is read-only"
            raise _refusal(out, cause, "Make it writable, or name another place")


def _entry_states(folder: Path) -> dict[str, _EntryState]:
    """The state of each entry of a folder, in the order of their names."""
    statuses = {path.name: path.lstat() for path in sorted(folder.iterdir()) if path.name not in _IGNORED_NAMES}
    return {name: _EntryState(status.st_size, status.st_mtime_ns) for name, status in statuses.items()}


def _inode(file: str | Path | int) -> tuple[int, int] | None:
    """The device and the inode that identify a file under any of its names, or None if there is no such file."""
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _refusal(out: Path, cause: str, advice: str) -> NmtError:
    return NmtError(f"{out} {cause}.", Message(f"{advice} with ", Argument("out"), "."))
