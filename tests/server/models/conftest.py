import pytest

from tests.families.mozilla_mirror import serving_models


@pytest.fixture
def mirror():
    """Spanish is only read, Italian is only written, and Dutch is never listed."""
    with serving_models(("de-en", "en-de", "en-fr", "fr-en", "es-en", "en-it", "en-nl")) as mirror:
        yield mirror
