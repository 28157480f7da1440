"""The instruction sets that the core is built for, and how. The installer runs this file alone, so it imports no other.

`python -m nmt.engines.compiled.levels` builds the core where the package lies.
"""

import os
import platform
import sys
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent

# For each architecture, from the level that runs anywhere to the fastest
ARCHITECTURES = {
    "x86_64": {"portable": "", "avx2": "-mavx2 -mfma", "vnni": "-mavx2 -mfma -mavx512vnni -mavx512bw -mavx512vl"},
    "aarch64": {"portable": "", "dotprod": "-march=armv8.2-a+dotprod"},
}
LEVELS = ARCHITECTURES.get(platform.machine().replace("arm64", "aarch64"), {"portable": ""})
_FLAGS = "-std=gnu11 -O3 -fPIC -fvisibility=hidden -ffp-contract=off -fno-math-errno -Wno-psabi"


def library_of(level: str, folder: Path = FOLDER) -> Path:
    """Its name holds a checksum of the source, so that a checkout never loads what an older one built."""
    return folder / f"core-{level}-{_checksum():08x}.so"


def command(flags: str, output: Path, *more: str | Path) -> list[str | Path]:
    """The compiler's arguments."""
    return [*f"{_FLAGS} {flags}".split(), *sorted(FOLDER.glob("core/*.c")), *more, "-o", output, "-lm"]


def build(folder: Path = FOLDER, flags: str = "") -> list[Path]:
    """Compile each level with `CC`, and return the libraries that came of it: none without a compiler.

    A library takes its place only once it is whole, so a failure leaves a working core as it was.
    """
    import shlex
    import subprocess
    from tempfile import TemporaryDirectory

    compiler, built = shlex.split(os.environ.get("CC") or "cc"), []
    with TemporaryDirectory(prefix=".", dir=folder) as aside:
        for level, own in LEVELS.items():
            with suppress(OSError, subprocess.CalledProcessError):
                fresh = library_of(level, Path(aside))
                subprocess.run([*compiler, *command(f"-shared {own} {flags}", fresh)], check=True)
                built.append(fresh.replace(library_of(level, folder)))
    for old in set(folder.glob("core-*.so")) - {library_of(level, folder) for level in LEVELS}:
        old.unlink()
    return built


@cache
def _checksum() -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(FOLDER.glob("core/*.[ch]"))))


if __name__ == "__main__":
    try:
        print(*build() or sys.exit("The core was not built. It needs gcc or clang, as `cc` or named by CC."), sep="\n")
    except OSError as error:
        sys.exit(f"The core cannot be written to {FOLDER}: {error.strerror}. Run this as whoever installed nmt.")
