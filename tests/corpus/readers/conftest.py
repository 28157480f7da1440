import pytest

from nmt.cli.wording import WORDING
from nmt.errors import Message


@pytest.fixture(autouse=True)
def _as_on_the_command_line(monkeypatch):
    monkeypatch.setattr(Message, "__str__", lambda message: WORDING.render(message))
