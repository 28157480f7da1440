"""The core as other compilers and processors see it: under the sanitisers, on ARM, and with VNNI emulated."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nmt.engines.compiled import levels, library

HERE = Path(__file__).parent
pytestmark = pytest.mark.slow


def test_the_address_and_undefined_behaviour_sanitisers_find_nothing(tmp_path, request, monkeypatch):
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")
    asked = (["gcc", f"-print-file-name={name}"] for name in ("libasan.so", "libstdc++.so.6"))
    runtimes = [subprocess.check_output(command, text=True).strip() for command in asked]
    if not all(map(os.path.exists, runtimes)):
        pytest.skip("needs gcc's sanitisers")
    monkeypatch.setenv("CC", "gcc")
    monkeypatch.setattr(levels, "LEVELS", {name: levels.LEVELS[name] for name in library.available_levels()})
    flags = "-O1 -g -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
    assert len(levels.build(tmp_path, flags)) == len(levels.LEVELS)
    watched = {"NMT_TEST_CORE": str(tmp_path), "LD_PRELOAD": " ".join(runtimes), "ASAN_OPTIONS": "detect_leaks=0"}
    command = [sys.executable, "-m", "pytest", "-qsx", HERE / "test_arithmetic.py", HERE / "test_networks.py"]
    done = subprocess.run(
        command, cwd=request.config.rootpath, env=os.environ | watched, capture_output=True, text=True
    )
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout + done.stderr


def replay(compiler, flags, *emulator):
    """Each piece's id and log-probability, and the level that the program finds its processor to have."""
    for program in (compiler, *emulator[:1]):
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
    subprocess.run([compiler, *levels.compiler_arguments(flags, Path("replay"), HERE / "replay.c")], check=True)
    *rows, level = subprocess.check_output([*emulator, "./replay"], text=True).splitlines()
    return np.loadtxt(rows), int(level)


@pytest.fixture(scope="module")
def on_avx2(tmp_path_factory):
    if "avx2" not in library.available_levels():
        pytest.skip("needs AVX2 to compare with")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("avx2"))
        found = replay("cc", levels.LEVELS["avx2"])[0]
    assert len(set(found[:, 0])) > 20 and np.isfinite(found).all()
    return found


@pytest.mark.parametrize(("level", "processor", "best"), [("dotprod", "neoverse-n1", 1), ("portable", "cortex-a72", 0)])
def test_arm_gives_the_results_of_avx2(on_avx2, level, processor, best):
    flags = f"-static {levels.ARCHITECTURES['aarch64'][level]}"
    found, detected = replay("aarch64-linux-gnu-gcc", flags, "qemu-aarch64", "-cpu", processor)
    assert detected == best
    assert np.array_equal(found[:, 0], on_avx2[:, 0])
    assert found[:, 1] == pytest.approx(on_avx2[:, 1], abs=1e-3 if level == "portable" else 1e-6)


def test_clang_gives_the_results_of_the_usual_compiler(on_avx2):
    assert np.array_equal(replay("clang", levels.LEVELS["avx2"])[0], on_avx2)


def test_emulated_vnni_gives_the_results_of_avx2(on_avx2):
    if not Path("/usr/include/simde/x86/avx512/dpbusd.h").exists():
        pytest.skip("needs SIMDe")
    assert np.array_equal(replay("cc", f"{levels.LEVELS['avx2']} -O1 -include {HERE}/emulated_vnni.h")[0], on_avx2)
