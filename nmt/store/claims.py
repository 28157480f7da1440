"""The one way to an output: a command claims it before it starts work, and holds it until it is written.

A claim refuses what would lose a user's bytes, keeps other processes away, and leaves nothing behind.
"""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nmt.errors import Argument, Message, NmtError
from nmt.store.folders import owner_of
from nmt.system import manifest
from nmt.system.outputs import LOCK, PARTIAL, commit, locked, recover, writing
from nmt.system.records import DamagedFileError, read_record

Inputs = Iterable[str | Path | None]  # `-` is standard input; what is no file, such as a hub name, does no harm

_NOBODYS = {LOCK, PARTIAL, ".DS_Store", "lost+found"}  # neither in the way, nor touched


@contextmanager
def claim_file(out: Path, inputs: Inputs = ()) -> Iterator[None]:
    """Reserve a file, which `atomic_file` then writes. A device or a pipe needs no claim."""
    with writing(out):
        if os.path.isdir(out):
            raise _refusal(out, "is a folder", "Name a file")
        special = os.path.exists(out) and not out.is_file()
    if special:
        yield
        return
    final = Path(os.path.realpath(out))
    with _claim(out, final.with_name(f".{final.name}.lock"), inputs):
        yield


@contextmanager
def claim_run(out: Path) -> Iterator[None]:
    """Reserve a folder that is written in bit by bit: a new one, an empty one, or a run."""
    with _claim_inside(out, ()):
        if (out / "run.json").is_file():
            _check_writable(out, filter(owner_of, out.rglob("*")))
        elif others := [name for name in _entries(out) if not name.startswith(".")]:
            raise _refusal(out, f"holds {others[0]} and is not a run", "Name a new or empty folder")
        yield


@contextmanager
def claim_folder(out: Path, inputs: Inputs, record: str, version: int) -> Iterator[Path]:
    """Reserve a folder, and yield an empty one whose files then replace those in it, all or none.

    The folder itself stays, so it keeps its mode and owner, and may be a mount point or the current one. It may hold
    only an earlier output of the same kind, unedited: one with the file `record`, of at most `version`.
    """
    with _claim_inside(out, inputs), writing(out):
        before = _entries(out)
        _check_replaceable(out, list(before), record, version)
        shutil.rmtree(partial := out / PARTIAL, ignore_errors=True)
        try:
            partial.mkdir()
            yield partial
            manifest.write(partial)
            now, touched = _entries(out), {*before, *os.listdir(partial)}
            if changed := [name for name in now if name in touched and now[name] != before.get(name)]:
                raise _refusal(
                    out, f"holds {changed[0]}, which was written meanwhile", "Move it away, or name a new folder"
                )
            commit(out, stale=before)
        finally:
            recover(out)
            shutil.rmtree(partial, ignore_errors=True)


def protect_inputs(out: Path, inputs: Inputs) -> None:
    """Refuse an output that is an input, or holds one, under any name. For inputs that are found after the claim."""
    taken = {_identity(path): path for path in (out, *(out.iterdir() if os.path.isdir(out) else ()))}
    for name in filter(None, inputs):
        if (identity := _identity(0 if str(name) == "-" else name)) and (path := taken.get(identity)):
            what = "is also the input" if path == out else f"holds the input {path.name}"
            raise _refusal(out, f"{what}, which would be lost", "Name another place")


@contextmanager
def _claim(out: Path, lock: Path, inputs: Inputs) -> Iterator[None]:
    protect_inputs(out, inputs)
    if whole := owner_of(out):
        raise _refusal(out, f"is part of {whole}", "Name another place")
    _check_writable(out, [out, next(folder for folder in lock.parents if os.path.exists(folder))])
    advice = Message("Wait for it, or name another place with ", Argument("out"), ".")
    with locked(lock, NmtError(f"Another nmt is writing {out}.", advice)):
        yield


@contextmanager
def _claim_inside(out: Path, inputs: Inputs) -> Iterator[None]:
    if os.path.exists(out) and not out.is_dir():
        raise _refusal(out, "is a file", "Name a new or empty folder")
    with writing(out):
        recover(out)
    with _claim(out, Path(os.path.realpath(out), LOCK), inputs):
        yield


def _check_replaceable(out: Path, names: list[str], record: str, version: int) -> None:
    with suppress(DamagedFileError):  # A newer format is raised here. Damage is judged by the checksums below.
        read_record(out / record, version)
    try:
        written = manifest.read(out) or {}
    except DamagedFileError:
        written = {}
    ours = {manifest.NAME, *written} - set(manifest.altered(out, written)) if record in written else set()
    if others := [name for name in names if name not in ours or (out / name).is_symlink()]:
        what = "has changed since nmt wrote it" if ours and owner_of(out / others[0]) else "this command did not write"
        raise _refusal(out, f"holds {', '.join(others[:3])}, which {what}", "Move that away, or name a new folder")
    _check_writable(out, (out / name for name in names))


def _check_writable(out: Path, paths: Iterable[Path]) -> None:
    """The mode counts too, since root may write anywhere, and anyone may rename a file over another."""
    for path in filter(os.path.exists, paths):
        if not (os.access(path, os.W_OK) and path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)):
            what = "is read-only" if path == out else f"cannot be written, since {path} is read-only"
            raise _refusal(out, what, "Make it writable, or name another place")


def _entries(folder: Path) -> dict[str, tuple[int, int]]:
    """Each name in a folder, with what changes when that file does."""
    found = {path.name: path.lstat() for path in sorted(folder.iterdir()) if path.name not in _NOBODYS}
    return {name: (status.st_size, status.st_mtime_ns) for name, status in found.items()}


def _identity(file: str | Path | int) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        status = os.stat(file)
        return status.st_dev, status.st_ino
    return None


def _refusal(out: Path, cause: str, remedy: str) -> NmtError:
    return NmtError(f"{out} {cause}.", Message(f"{remedy} with ", Argument("out"), "."))
