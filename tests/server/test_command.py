"""`nmt serve` as a process."""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from nmt.server import running
from tests.server.helpers import BREAD, BROT, MODEL, PAIR, PATIENCE, Server, answer, until

# The real command, with a model that waits for as long as a file exists.
HELD = """
import os, time, nmt.cli
from nmt.server.batching import Batcher
def search(*arguments, search=Batcher._run_searches):
    while os.path.exists("hold"):
        time.sleep(0.01)
    return search(*arguments)
Batcher._run_searches = search
nmt.cli.main()
"""


def refuses(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) != 0


@pytest.fixture
def started():
    command = [sys.executable, "-c", HELD, "serve", "--model", MODEL, "--port", "0"]
    key = {"NMT_API_KEY": "sesame"}
    process = subprocess.Popen(
        command, env=os.environ | key, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    try:
        assert process.stdout.readline() == "Translating en to de.\n"
        port = re.fullmatch(r"Listening on http://127.0.0.1:(\d+)\n", process.stdout.readline())[1]
        yield process, Server(int(port))
    finally:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_finishes_what_was_accepted_and_the_log_holds_no_text_or_key(started, number):
    process, server = started
    server.post("/translate", 403, params={"q": BREAD, "api_key": "guess"} | PAIR)
    server.post("/translate", params={"q": "Секрет " * 30, "api_key": "sesame"} | PAIR)
    server.upload("secret.txt", "A café secret".encode("cp1252"), api_key="sesame")
    server.post("/translate_file", 400, data="secret", headers={"Content-Type": "multipart/form-data; boundary=b"})

    Path("hold").touch()
    sent = [server.begin({"q": BREAD, "api_key": "sesame", "format": kind}) for kind in ("text", "html") * 3]
    server.until_accepted(6)
    process.send_signal(number)
    until(lambda: refuses(server.port))
    Path("hold").unlink()
    assert list(map(answer, sent)) == [(200, {"translatedText": BROT})] * 6
    assert (process.wait(PATIENCE), process.stdout.read()) == (0, "")


def test_a_second_ctrl_c_hangs_up_without_a_traceback(started):
    process, server = started
    Path("hold").touch()
    sent = server.begin({"q": BREAD, "api_key": "sesame", "format": "html"})
    server.until_accepted(1)
    process.send_signal(signal.SIGINT)
    until(lambda: refuses(server.port))
    process.send_signal(signal.SIGINT)
    with pytest.raises(ConnectionResetError):
        answer(sent)
    Path("hold").unlink()
    assert (process.wait(PATIENCE), process.stdout.read()) == (0, "")


def test_mistakes_get_one_message(cli, backwards, monkeypatch):
    def refusal(*flags):
        return cli("serve", "--model", MODEL, "--port", 0, *flags, status=1).err

    monkeypatch.setattr(running, "run", lambda *_: pytest.fail("it started"))
    Path("terms.tsv").write_text("en\tde\nbread\tSuppe\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Address already in use. Give another --host or --port." in refusal("--port", taken.getsockname()[1])
    assert "adds no pair of languages" in refusal("--model", MODEL)
    assert "as in --glossary en:de=terms.tsv." in refusal("--model", backwards, "--glossary", "terms.tsv")
    assert "'fr' is not a target language" in refusal("--glossary", "en:fr=terms.tsv")
    assert "given twice" in refusal("--glossary", "terms.tsv", "--glossary", "terms.tsv")
    assert "none.tmx: No such file" in refusal("--memory", "none.tmx")
    monkeypatch.setenv("NMT_API_KEY", "")
    assert "The API key is empty" in refusal()
    monkeypatch.setitem(sys.modules, "fastapi", None)
    assert 'pip install ".[serve]"' in refusal("--api-key", "sesame")


@pytest.mark.parametrize(
    ("host", "keyed", "warned"), [("0.0.0.0", False, True), ("0.0.0.0", True, False), ("127.0.0.1", False, False)]
)
def test_listening_beyond_loopback_without_a_key_gets_a_warning(host, keyed, warned, monkeypatch, caplog):
    """With a stand-in for the socket, so that no test opens a port to the network."""
    listener = SimpleNamespace(getsockname=lambda: (host, 5000))
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: listener)
    running.listen(host, 5000, keyed)
    assert ("Anyone who can reach this machine" in caplog.text) == warned
