import pytest

from tests.families.mozilla_mirror import serving_models
from tests.server.helpers import PATIENCE


@pytest.fixture
def mirror(monkeypatch):
    """Spanish is only read, Italian is only written, and Dutch is never listed."""
    monkeypatch.setattr("nmt.system.downloading._TIMEOUT_SECONDS", PATIENCE)  # Only the test may end a stall.
    with serving_models(("de-en", "en-de", "en-fr", "fr-en", "es-en", "en-it", "en-nl")) as mirror:
        yield mirror
