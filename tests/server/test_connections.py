"""Clients that stall, and requests that never end. Only the limits are made short, and nothing is timed."""

import socket
from contextlib import ExitStack, suppress

import pytest
import requests

from tests.server.helpers import BREAD, BROT, MODEL, PAIR, PATIENCE, answer, serving, until

HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
LARGE = 100_000
START = b" " * 70_000  # With this much, a body asks for room.
SMALL_BUDGET = {"max_bytes": LARGE, "min_buffer_bytes": 0}  # Nine large bodies fit.


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connect(server, data=b""):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), PATIENCE))
            connection.sendall(data)
            return connection

        yield connect


def rest(connection):
    """All that arrives until the server hangs up."""
    received = b""
    with suppress(ConnectionResetError):
        while chunk := connection.recv(LARGE):
            received += chunk
    return received


def test_a_large_body_is_refused_before_it_has_been_sent(serve):
    server = serve(max_bytes=1000)
    assert answer(server.begin(b"", 10**10)) == (
        413,
        {"error": "The request is larger than the limit of 1,000 bytes. Send it in parts."},
    )
    status, reply = answer(server.begin(b"3e9\r\n" + b" " * 1001 + b"\r\n", "chunked", "/v2/translate"))
    assert (status, list(reply)) == (413, ["message"])
    assert answer(server.begin(b'{"q": "a", "source": "en", "target": "de"}'.ljust(1000)))[0] == 200
    assert server.metric("nmt_buffered_bytes") == 0


def test_a_body_that_never_ends_is_given_up(serve):
    assert answer(serve(transfer_seconds=0.05).begin(b"{", 100))[0] == 408


@pytest.mark.parametrize("sent", [b"", b"GET /hea", HEALTH[:-2]])
def test_headers_that_never_end_are_given_up_also_after_an_answer(serve, connect, sent):
    server = serve(header_seconds=0.3)
    assert rest(connect(server, sent)) == b""
    connection = connect(server, HEALTH)
    received = connection.recv(LARGE)
    connection.sendall(sent or b"G")
    assert (received + rest(connection)).count(b"HTTP/1.1") == 1


@pytest.mark.parametrize(
    "request_start",
    [
        b"GET /" + b"a" * LARGE,
        HEALTH[:-2] + b"A: " + b"a" * LARGE,
        HEALTH[:-2] + b"A: a\r\n" * 101,
        b"POST /detect HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nA: " + b"a" * LARGE,
    ],
    ids=["address", "header", "headers", "trailer"],
)
def test_a_head_is_limited_in_size(server, connect, request_start):
    status, reply = answer(connect(server, request_start))
    assert status == 431 and "headers" in reply["error"]


def test_requests_that_are_sent_ahead_do_not_pile_up(server, connect):
    received = rest(connect(server, HEALTH * 1000))
    assert received.count(b"HTTP/1.1") == 1 and b"connection: close" in received and received.endswith(b'"ok"}')


def test_a_new_connection_replaces_the_oldest_that_stalls_and_none_that_is_served(serve, connect, model):
    server = serve(min_connections=16, max_queue=1, header_seconds=10 * PATIENCE, transfer_seconds=10 * PATIENCE)
    model.hold()
    served = server.begin({"q": BREAD})
    model.until_step(1)
    in_body = server.begin(b"{", 100)
    until(lambda: server.metric("nmt_buffered_bytes") > 100)
    in_head = [connect(server, b"GET /") for _ in range(30)]
    assert server.get("/health") == {"status": "ok"}
    assert [rest(connection) for connection in [in_body, *in_head[:15]]] == [b""] * 16
    model.release()
    assert answer(served) == (200, {"translatedText": BROT})
    in_body.close()


def test_stalled_bodies_stay_within_the_budget_and_let_short_requests_pass(serve):
    server = serve(**SMALL_BUDGET, crowded_transfer_seconds=PATIENCE, wait_seconds=0.2)
    stalled = [server.begin(START, LARGE) for _ in range(9)]
    until(lambda: server.metric("nmt_buffered_bytes") == 9 * LARGE)
    assert answer(server.begin(START, LARGE))[0] == 429
    assert server.translate(BREAD) == {"translatedText": BROT}
    assert server.post("/translate", data=iter([b"q=", BREAD.encode()]), params=PAIR) == {"translatedText": BROT}
    for connection in stalled:
        connection.close()
    until(lambda: server.metric("nmt_buffered_bytes") == 0)


def test_a_mere_header_claims_no_room_for_its_body(serve):
    server = serve(wait_seconds=0)
    stalled = [server.begin(b"", 5_000_000) for _ in range(50)]
    until(lambda: server.metric("nmt_buffered_bytes") == 50 * 65_536)
    assert server.upload("a.txt", "a" * 1_000_000, source="de")
    for connection in stalled:
        connection.close()


def test_a_body_may_come_in_many_chunks_or_with_an_offer_of_http_2(server):
    lines = [b"q=", BREAD.encode(), b"&padding=", *[b"a" * 20] * 30_000]
    assert server.post("/translate", data=iter(lines), params=PAIR) == {"translatedText": BROT}
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    with requests.Session() as session:
        for _ in range(2):
            reply = session.post(f"{server.url}/translate", json={"q": BREAD} | PAIR, headers=offer, timeout=PATIENCE)
            assert reply.json() == {"translatedText": BROT}


@pytest.mark.parametrize(
    "sent", [b"CONNECT localhost:1 HTTP/1.1\r\n\r\n", b"\x16\x03\x01", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"]
)
def test_what_is_no_request_gets_an_error(server, connect, sent, caplog):
    assert rest(connect(server, sent)).startswith(b"HTTP/1.1 4") and not caplog.text


def test_a_client_that_stalls_does_not_hold_up_the_end():
    with serving([MODEL], crowded_transfer_seconds=0.1, transfer_seconds=2 * PATIENCE) as server:
        stalled = server.begin(b"{", 100)
        until(lambda: server.metric("nmt_buffered_bytes") == 100)
    with stalled:
        assert rest(stalled) == b""  # It was not kept until its 408.


def test_stalled_bodies_give_way_to_a_file_that_waits_for_room(serve):
    server = serve(**SMALL_BUDGET, crowded_transfer_seconds=0.5, transfer_seconds=10 * PATIENCE)
    stalled = [server.begin(START, LARGE) for _ in range(9)]
    until(lambda: server.metric("nmt_buffered_bytes") == 9 * LARGE)
    content = BREAD + "\n" * 80_000
    assert server.download(server.upload("a.txt", content)).text == content.replace(BREAD, BROT)
    assert answer(stalled[0])[0] == 408
    for connection in stalled:
        connection.close()


def test_replies_that_nobody_reads_stay_within_the_budget_and_are_given_up(serve, connect):
    server = serve(max_bytes=2_000_000, min_buffer_bytes=0, transfer_seconds=3)
    content = b"a" * 1_900_000
    reply = server.upload("a.txt", content, source="de")
    held = server.metric("nmt_buffered_bytes")
    request = HEALTH.replace(b"/health", reply["translatedFileUrl"].removeprefix(server.url).encode())
    unread = [connect(server, request) for _ in range(20)]
    until(lambda: all(connection.recv(1, socket.MSG_PEEK) for connection in unread[-1:]))
    assert server.download(reply).content == content
    assert server.metric("nmt_buffered_bytes") <= 20_000_000
    until(lambda: server.metric("nmt_buffered_bytes") == held)
    assert all(len(rest(connection)) < len(content) for connection in unread)
