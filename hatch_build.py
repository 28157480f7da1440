"""Compiles the core while pip installs. Without a compiler the package installs all the same, as pure Python."""

import runpy
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PLACE = "nmt/engines/compiled"


class BuildCore(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build = runpy.run_path(f"{self.root}/{PLACE}/levels.py")["build"]
        if version == "editable":
            build()
            return
        self._folder = tempfile.TemporaryDirectory()
        if built := build(Path(self._folder.name)):
            build_data["force_include"] |= {str(library): f"{PLACE}/{library.name}" for library in built}
            # ctypes loads it, so one wheel suits every Python 3 of the platform.
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data |= {"pure_python": False, "tag": f"py3-none-{platform}"}
