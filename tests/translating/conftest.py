from functools import cache

import pytest

from nmt.engines.compiled import library
from tests.engines.helpers import model, translator


@cache
def _random(precision):
    return translator(model(max_positions=128), precision=precision)


@pytest.fixture(params=["float32", "int8"])
def babbler(request):
    """Random weights on each engine. Whatever is promised must hold for what they write."""
    if request.param == "int8" and not library.available_levels():
        pytest.skip("the core is not built")
    assert _random(request.param).precision == request.param
    return _random(request.param)
