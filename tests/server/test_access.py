"""Who may use a server. Every request goes to the test's own server on loopback, whatever its headers name."""

import socket
from unittest.mock import Mock

import pytest

from nmt.errors import NmtError
from nmt.server import running
from nmt.server.access import Access
from tests.server.helpers import BREAD, BROT, PAIR

APP = "https://app.example"


def translate(server, status, key=None, **headers):
    return server.ask("POST", "/translate", status, json={"q": BREAD, "api_key": key} | PAIR, headers=headers)


def test_without_a_key_no_route_answers_to_a_foreign_host_or_origin(server):
    routes = [(verb, path) for path, verbs in server.get("/openapi.json")["paths"].items() for verb in verbs]
    for verb, path in [*routes, ("GET", "/"), ("GET", "/metrics"), ("OPTIONS", "/translate")]:
        assert "other.example" in server.ask(verb, path, 403, headers={"Host": f"other.example:{server.port}"}).text
        if path != "/":
            assert "other.example" in server.ask(verb, path, 403, headers={"Origin": "https://other.example"}).text
    for host in "localhost.example", "127.0.0.1.example", "192.0.2.1", "0.0.0.0", "[::1", "":
        translate(server, 403, Host=host)
    for origin in "null", "http://127.0.0.1:1", "http://localhost", "":
        translate(server, 403, Origin=origin)
    assert server.metric("nmt_characters_total") == 0


@pytest.mark.parametrize("host", ["localhost", "localhost:5000", "LocalHost.", "127.0.0.2:1", "[::1]:1", "a.localhost"])
def test_the_servers_own_page_and_programs_are_answered(server, host):
    translate(server, 200, Host=host)
    reply = translate(server, 200, Host=host, Origin=f"http://{host}")
    assert "Access-Control-Allow-Origin" not in reply.headers


def test_the_pages_scripts_load_from_any_origin_so_that_it_can_show_a_refusal(server):
    server.ask("GET", "/page.js", headers={"Origin": APP})


def test_an_allowed_host_is_answered_with_addresses_under_its_name(serve):
    server = serve(hosts=["https://Translate.example:8443/"])
    proxied = {"Host": "translate.example:8443", "X-Forwarded-Proto": "https"}
    reply = server.post("/translate_file", data=PAIR, files={"file": ("a.txt", BREAD)}, headers=proxied)
    assert reply["translatedFileUrl"].startswith("https://translate.example:8443/download_file/")
    proxied = {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "a.example, b", "X-Forwarded-Prefix": "/nmt/"}
    reply = server.post("/translate_file", data=PAIR, files={"file": ("a.txt", BREAD)}, headers=proxied)
    assert reply["translatedFileUrl"].startswith("https://a.example/nmt/download_file/")
    translate(server, 200, Origin="https://translate.example")  # This proxy has replaced the host.
    translate(server, 403, Host="other.example")


def test_an_allowed_origin_gets_cors_for_preflights_results_and_errors(serve):
    server = serve(origins=["HTTPS://App.example:443/"], max_bytes=1000)
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,content-type"}
    preflight = server.ask("OPTIONS", "/translate", headers=asked | {"Origin": APP})
    assert "authorization" in preflight.headers["Access-Control-Allow-Headers"]
    too_large = server.ask("POST", "/translate", 413, data="a" * 1001, headers={"Origin": APP})
    for reply in preflight, translate(server, 200, Origin=APP), too_large:
        assert reply.headers["Access-Control-Allow-Origin"] == APP
    refused = server.ask("OPTIONS", "/translate", 400, headers=asked | {"Origin": "https://other.example"})
    for reply in refused, translate(server, 403, Origin="http://app.example"):
        assert "Access-Control-Allow-Origin" not in reply.headers


def test_with_a_key_any_host_and_origin_will_do_until_hosts_are_named(serve):
    reply = translate(serve(key="sesame"), 200, "sesame", Host="nmt:5000", Origin="moz-extension://abc")
    assert "Access-Control-Allow-Origin" not in reply.headers
    server = serve(key="sesame", hosts=["nmt"])
    translate(server, 403, "sesame", Host="other.example")
    translate(server, 200, "sesame", Host="192.0.2.1:5000")


def test_an_open_server_answers_to_any_host_but_not_to_foreign_pages():
    access = Access(is_open=True)
    access.check_headers("nmt:5000", "http://nmt:5000")
    with pytest.raises(Exception, match="takes no requests from"):
        access.check_headers("nmt:5000", APP)


@pytest.mark.parametrize("host", ["0.0.0.0", "", "::", "192.0.2.1"])
def test_beyond_loopback_it_listens_only_with_a_key_or_if_meant_to_be_open(host, monkeypatch):
    """A stand-in takes the place of the socket, so that no test opens a port to the network."""
    create_server = Mock()
    monkeypatch.setattr(socket, "create_server", create_server)
    with pytest.raises(NmtError, match="anyone who can reach this machine"):
        running.listen(host, 5000, Access())
    create_server.assert_not_called()
    running.listen(host, 5000, Access(api_key="sesame"))
    running.listen(host, 5000, Access(is_open=True))
    assert create_server.call_count == 2


def test_with_a_key_every_route_that_takes_or_holds_text_needs_it(serve):
    server = serve(key="sesame")
    routes = {(verb.upper(), path) for path, verbs in server.get("/openapi.json")["paths"].items() for verb in verbs}
    public = {("GET", path) for path in ("/languages", "/frontend/settings", "/health")}
    lists = {("GET", path) for path in ("/v2/languages", "/v3/languages", "/v2/glossary-language-pairs")}
    routes.remove(("GET", "/download_file/{token}"))
    assert len(routes - public - lists) > 15
    for way in {}, {"params": {"api_key": "sésame"}}, {"headers": {"Authorization": "DeepL-Auth-Key sesam"}}:
        for route in routes:
            is_answered = route in public or (route in lists and not way)  # A client tests its key on such a list.
            server.ask(*route, 200 if is_answered else 403, **way)
    assert server.translate(BREAD, api_key="sesame") == {"translatedText": BROT}
    assert server.download(server.upload("a.txt", BREAD, api_key="sesame")).text == BROT
