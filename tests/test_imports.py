"""Imports flow one way, in the order of the table in docs/architecture.md."""

import ast
import graphlib
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import nmt

PACKAGE = Path(nmt.__file__).parent
TABLE = re.findall(r"^\| (`.*?) \|.*\| (.*) \|$", (PACKAGE.parent / "docs/architecture.md").read_text("utf-8"), re.M)
ROWS = {part: row for row, (parts, _) in enumerate(TABLE) for part in re.findall(r"`(\w+)`", parts)}


def imports():
    """Pairs of a part and a dotted name that it imports."""
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom) and not part.startswith("__"):
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((part, (prefix + alias.name).split(".")) for alias in node.names)


def test_each_part_imports_only_from_the_rows_above_it():
    uses = {(part, name[1]) for part, name in imports() if name[0] == "nmt" and name[1] not in (part, "__version__")}
    assert len(uses) > 20
    assert [(part, used) for part, used in uses if ROWS[used] >= ROWS[part]] == []


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


def test_no_modules_import_each_other_in_a_circle():
    """An import counts wherever it stands, within a function and under `TYPE_CHECKING` too."""
    modules, graph = {module_name(path): path for path in PACKAGE.rglob("*.py")}, defaultdict(set)
    for module, path in modules.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                graph[module].update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module != "nmt":  # The package gives only its version.
                submodules = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[module].update(name if name in modules else node.module for name in submodules)
    assert "nmt.model.layers" in graph["nmt.model.transformer"]
    graphlib.TopologicalSorter(graph).prepare()  # This raises an error that lists the modules of a circle.


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(module_name(path))
    assert places["Trainer"] == ["nmt.training.trainer"]
    assert {name: modules for name, modules in places.items() if len(modules) > 1} == {}


def test_the_package_uses_no_tools_of_testing():
    assert [part for part, name in imports() if name[0] in ("unittest", "pytest", "hypothesis")] == []


def test_no_callback_knows_the_trainer():
    for path in (PACKAGE / "training/callbacks").glob("*.py"):
        assert "training.trainer" not in path.read_text("utf-8")


def test_only_the_command_line_knows_the_terminal():
    assert {part for part, name in imports() if name[0] in ("typer", "rich", "click")} == {"cli"}


def test_the_parts_that_need_no_torch_do_not_load_it():
    free = [f"nmt.{part}" for part, row in ROWS.items() if TABLE[row][1] == "no"]
    program = f"import sys, {', '.join(free)}, nmt.cli; nmt.prepare, nmt.score; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize("name", nmt.__all__)
def test_every_public_name_exists_and_is_documented(name):
    assert getattr(nmt, name).__doc__
    assert f"| `{name}" in (PACKAGE.parent / "docs/python.md").read_text("utf-8")
