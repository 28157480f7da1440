"""Builds and loads `driver.cpp`. That has to happen before torch is imported, and lasts for the whole process."""

import ctypes
import hashlib
import shutil
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

SOURCE = Path(__file__).with_suffix(".cpp")


def torch_folder():
    return Path(find_spec("torch").origin).parent


def missing_requirement():
    """Why no GPU can be simulated here, or None if one can."""
    if sys.platform != "linux" or not shutil.which("g++"):
        return "simulating a GPU needs Linux and g++"
    if any((torch_folder() / "lib").glob("libtorch_cuda*")):
        return "simulating a GPU needs a build of torch without CUDA"
    return None


def load_driver(cache):
    assert "torch" not in sys.modules
    if missing_requirement():
        return
    digest = hashlib.sha256(SOURCE.read_bytes() + f"{version('torch')} {torch_folder()}".encode()).hexdigest()
    library = cache / f"driver-{digest[:16]}.so"
    if not library.exists():
        include, lib, partial = torch_folder() / "include", torch_folder() / "lib", library.with_suffix(".partial")
        linking = [f"-L{lib}", f"-Wl,-rpath,{lib}", "-lc10", "-ltorch_cpu"]
        command = ["g++", "-std=c++20", "-shared", "-fPIC", f"-I{include}", SOURCE, "-o", partial, *linking]
        subprocess.run(command, check=True)
        partial.rename(library)
    ctypes.CDLL(str(library))
