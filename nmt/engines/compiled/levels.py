"""The instruction sets, or levels, that the core is built for, and the build itself.

The installer runs this file alone, so it imports nothing else from the package.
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

# These are each architecture's levels with their compiler flags, from the one that runs anywhere to the fastest.
ARCHITECTURES = {
    "x86_64": {"portable": "", "avx2": "-mavx2 -mfma", "vnni": "-mavx2 -mfma -mavx512vnni -mavx512bw -mavx512vl"},
    "aarch64": {"portable": "", "dotprod": "-march=armv8.2-a+dotprod"},
}
LEVELS = ARCHITECTURES.get(platform.machine().replace("arm64", "aarch64"), {"portable": ""})
_COMMON_FLAGS = "-std=gnu11 -O3 -fPIC -fvisibility=hidden -ffp-contract=off -fno-math-errno -Wno-psabi"


def library_path(level: str, folder: Path = FOLDER) -> Path:
    """The path of a level's shared library.

    The name holds a checksum of the source, so that a checkout never loads what an older one built.
    """
    return folder / f"core-{level}-{_source_checksum():08x}.so"


def compiler_arguments(flags: str, output: Path, *extra_sources: str | Path) -> list[str | Path]:
    """The arguments that make a compiler build the core, with any extra sources, into `output`."""
    sources = sorted(FOLDER.glob("core/*.c"))
    return [*_COMMON_FLAGS.split(), *flags.split(), *sources, *extra_sources, "-o", output, "-lm"]


def build(folder: Path = FOLDER, flags: str = "") -> list[Path]:
    """Compile each level with `CC`, and return the libraries that were built. Without a compiler there are none.

    A library is moved into `folder` only once it is whole, so a failure leaves a working core as it was.
    """
    import shlex
    import subprocess
    from tempfile import TemporaryDirectory

    compiler = shlex.split(os.environ.get("CC") or "cc")
    built = []
    with TemporaryDirectory(prefix=".", dir=folder) as staging:
        for level, level_flags in LEVELS.items():
            with suppress(OSError, subprocess.CalledProcessError):
                staged = library_path(level, Path(staging))
                subprocess.run([*compiler, *compiler_arguments(f"-shared {level_flags} {flags}", staged)], check=True)
                built.append(staged.replace(library_path(level, folder)))
    current = {library_path(level, folder) for level in LEVELS}
    for stale in set(folder.glob("core-*.so")) - current:
        stale.unlink()
    return built


@cache
def _source_checksum() -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(FOLDER.glob("core/*.[ch]"))))


def _main() -> None:
    try:
        built = build()
        if not built:
            sys.exit("The core was not built. It needs gcc or clang, as `cc` or named by CC.")
        print(*built, sep="\n")
    except OSError as error:
        sys.exit(f"The core cannot be written to {FOLDER}: {error.strerror}. Run this as whoever installed nmt.")


if __name__ == "__main__":
    _main()
