import hashlib
import random
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from nmt.corpus.download import Download, cache_folder, fetch
from nmt.errors import NmtError
from nmt.system.outputs import locked
from tests.corpus.helpers import serving

BODY = random.Random(0).randbytes(50_000)


@pytest.fixture
def server():
    with serving({"a.tgz": BODY}) as server:
        yield server


def get(server, mirror=None, room=None, progress=lambda *_: None):
    download = Download(f"{server.url}/a.tgz", len(BODY), f"sha256:{hashlib.sha256(BODY).hexdigest()}")
    return fetch([download], "group", mirror=mirror, room=room or {}, progress=progress)["a.tgz"]


def leave(name, content):
    path = cache_folder() / "group" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def test_a_download_reports_progress_and_is_reused(server):
    seen = []
    assert get(server, progress=lambda *call: seen.append(call)).read_bytes() == BODY
    assert seen[-1] == ("Downloading a.tgz", len(BODY), len(BODY))
    assert get(server) == cache_folder() / "group" / "a.tgz"
    assert len(server.requests) == 1


@pytest.mark.parametrize("redirects", [False, True])
def test_a_broken_connection_resumes_where_it_stopped(server, redirects):
    server.cuts, server.redirects = [10_000, 5_000, 1, 1, 1], redirects
    assert get(server).read_bytes() == BODY
    assert [start for _, start in server.requests] == [0, 10_000, 15_000, 15_001, 15_002, 15_003]


def test_a_server_that_ignores_ranges_is_read_from_the_start(server):
    server.cuts, server.honours_ranges = [10_000], False
    assert get(server).read_bytes() == BODY


@pytest.mark.parametrize("honours_ranges", [False, True])
def test_a_server_that_never_gets_further_is_given_up_and_the_next_command_goes_on(server, honours_ranges):
    server.cuts, server.honours_ranges = [10_000] + [0 if honours_ranges else 10_000] * 50, honours_ranges
    with pytest.raises(NmtError, match="keeps stopping after 10,000"):
        get(server)
    assert len(server.requests) < 10
    server.cuts = []
    assert get(server).read_bytes() == BODY
    assert server.requests[-1] == ("a.tgz", 10_000)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.tgz", BODY[::-1]), ("a.tgz.part", b"?" * 99), ("a.tgz.part", BODY * 2)],
    ids=["whole", "part", "long part"],
)
def test_damage_in_the_cache_is_replaced(server, name, content):
    leave(name, content)
    assert get(server).read_bytes() == BODY


@pytest.mark.parametrize(
    "served", [BODY[::-1], b"<html>Please log in</html>", b"x" + BODY], ids=["altered", "short", "long"]
)
def test_another_file_than_the_published_one_is_never_accepted(server, served):
    server.files["a.tgz"] = served
    with pytest.raises(NmtError, match=r"checksum|keeps stopping"):
        get(server)
    assert not (cache_folder() / "group" / "a.tgz").exists()


def test_a_missing_file_is_asked_for_once(server):
    server.files.clear()
    with pytest.raises(NmtError, match="404"):
        get(server)
    assert len(server.requests) == 1


def test_a_mirror_folder_replaces_the_network_and_is_verified(server):
    Path("mirror").mkdir()
    with pytest.raises(NmtError, match=r"lacks these files:\n.*a\.tgz"):
        get(server, "mirror")
    Path("mirror/a.tgz").write_bytes(BODY[::-1])
    with pytest.raises(NmtError, match="not the published file"):
        get(server, "mirror")
    Path("mirror/a.tgz").write_bytes(BODY)
    assert get(server, "mirror") == Path("mirror/a.tgz")
    assert server.requests == []


def test_a_mirror_may_be_a_url(server):
    with serving({"a.tgz": BODY}) as mirror:
        assert get(server, mirror.url + "/").read_bytes() == BODY
    assert server.requests == []


def test_the_disk_must_hold_the_download_and_what_is_made_of_it(server, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=70_000))
    with pytest.raises(NmtError, match="70 kB free, and at least 80 kB"):
        get(server, room={Path("prepared/x"): 30_000})
    assert server.requests == []


def test_two_processes_never_write_one_download(server):
    with locked(cache_folder() / "group" / ".lock", NmtError("busy")), pytest.raises(NmtError, match="Another nmt"):
        get(server)
