import pytest

from nmt.errors import naming_flags


@pytest.fixture(autouse=True)
def _as_on_the_command_line():
    with naming_flags():
        yield
