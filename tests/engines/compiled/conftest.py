import os
from functools import partial
from pathlib import Path

import pytest

from nmt.engines.compiled import levels, library


@pytest.fixture(autouse=True)
def _core_under_test(monkeypatch):
    """`NMT_TEST_CORE` names a folder of libraries to test in place of the installed ones."""
    monkeypatch.delenv("NMT_CPU", raising=False)
    if folder := os.environ.get("NMT_TEST_CORE"):
        for module in (levels, library):
            monkeypatch.setattr(module, "library_path", partial(module.library_path, folder=Path(folder)))
    if not library.available_levels():
        pytest.skip("the core is not built")


@pytest.fixture(params=levels.LEVELS)
def level(request, monkeypatch):
    if request.param not in library.available_levels():
        pytest.skip(f"this processor has no {request.param}")
    monkeypatch.setenv("NMT_CPU", request.param)
    assert library.chosen_level() == request.param
    return request.param
