"""The limits on connections, which uvicorn does not have. They apply before the application sees a request."""

import asyncio
import json
from http import HTTPStatus
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from nmt.server.limits import Limits

ABORT = "nmt.abort"  # A request's scope has a function under this key, which hangs up on the client.

_MAX_HEAD_BYTES = 100_000  # This limits all that a request has besides its body. Some clients put text in the URL.
_MAX_HEADERS = 100
_CHUNK_FRAME_BYTES = 8  # The frame of a chunk counts as part of the body, unless the chunk is tiny.


class _StopParsing(Exception):
    """Raised in a callback of the parser, which then reports an invalid request."""


class Connections:
    """What the connections of one server share."""

    def __init__(self, limits: Limits, max_count: int) -> None:
        self.limits = limits
        self.max_count = max_count
        # These connections are idle, or wait for their clients. The one that has done so for longest comes first.
        self.waiting: dict[LimitedProtocol, None] = {}


class LimitedProtocol(HttpToolsProtocol):
    """uvicorn's HTTP/1.1, with bounds on the number of connections, and on the size and the time of headers.

    A new connection beyond the limit replaces the one that has waited longest for its client. So clients that stall
    cannot keep others out.
    """

    def __init__(self, shared: Connections, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._shared = shared
        self._timer: asyncio.TimerHandle | None = None
        self._head_bytes = 0
        self._is_pipelined = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait_for_client(self._shared.limits.header_seconds)
        if len(self.connections) > self._shared.max_count:
            next(iter(self._shared.waiting)).abort()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_waiting()

    def abort(self) -> None:
        """Hang up at once. Closing would first wait for the client to read what has been written."""
        self._stop_waiting()
        self.connections.discard(self)
        self.transport.abort()

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)
        try:
            self._feed(data)
        except httptools.HttpParserError:
            if not self._is_pipelined:
                self._refuse(400, "The request is not valid HTTP, or its address is too long.")
        self._head_bytes = max(0, self._head_bytes)
        if self._head_bytes > _MAX_HEAD_BYTES:
            self._refuse(431, f"The address and the headers have over {_MAX_HEAD_BYTES:,} bytes. Send text in a body.")

    def _feed(self, data: bytes) -> None:
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            # Java's client and others offer HTTP/2 with every request, and the parser then skips the body. So the
            # request is parsed again without the offer.
            [body_start] = upgrade.args
            request_line = b"%s %s HTTP/1.1" % (self.parser.get_method(), self.url)
            headers = [b"%s: %s" % (name, value) for name, value in self.headers if name != b"upgrade"]
            self.parser = httptools.HttpRequestParser(self)
            self._feed(b"\r\n".join([request_line, *headers, b"", data[body_start:]]))

    def on_message_begin(self) -> None:
        if self.flow.write_paused or (self.cycle and not self.cycle.response_complete):
            # Requests that are sent ahead would pile up without bound. HTTP lets a server close after its reply
            # instead, and the client then sends the others again.
            self._is_pipelined = True
            self.cycle.keep_alive = False
            raise _StopParsing
        super().on_message_begin()
        self.scope[ABORT] = self.abort  # type: ignore[literal-required]
        self._wait_for_client(self._shared.limits.header_seconds)

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) == _MAX_HEADERS:
            self._refuse(431, f"The request has more than {_MAX_HEADERS} headers.")
            raise _StopParsing
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        if self.parser.get_method() == b"CONNECT":
            raise _StopParsing
        if self.parser.should_upgrade():
            return
        super().on_headers_complete()
        self._wait_for_client(None)  # The application times the body, since it may first have to wait for room.

    def on_body(self, body: bytes) -> None:
        self._head_bytes -= len(body) + min(len(body) // 2, _CHUNK_FRAME_BYTES)
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        super().on_message_complete()
        if self._head_bytes <= _MAX_HEAD_BYTES:
            self._head_bytes = 0
        if not self.cycle.response_complete:
            self._stop_waiting()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._wait_for_client(self.timeout_keep_alive)  # uvicorn's own timer stops for any byte that arrives.

    def pause_writing(self) -> None:
        super().pause_writing()
        self._wait_for_client(self._shared.limits.transfer_seconds)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self.cycle and not self.cycle.response_complete:
            self._stop_waiting()

    def shutdown(self) -> None:
        super().shutdown()
        if self in self._shared.waiting:  # A client that stalls is not to hold up the end.
            self._wait_for_client(self._shared.limits.crowded_transfer_seconds)

    def _refuse(self, status: int, message: str) -> None:
        """Answer and close. The route is not known, so the message is in the fields of both protocols."""
        if self.transport.is_closing():
            return
        body = json.dumps({"error": message, "message": message})
        head = [
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}",
            "content-type: application/json",
            f"content-length: {len(body)}",
            "connection: close",
        ]
        self.transport.write("\r\n".join([*head, "", body]).encode())
        self.transport.close()
        self._wait_for_client(self._shared.limits.header_seconds)

    def _wait_for_client(self, seconds: float | None) -> None:
        """Note that it is the client's turn, and hang up if that lasts for `seconds`."""
        self._stop_waiting()
        if self in self.connections:
            self._shared.waiting[self] = None
            if seconds is not None:
                self._timer = self.loop.call_later(seconds, self.abort)

    def _stop_waiting(self) -> None:
        self._shared.waiting.pop(self, None)
        if self._timer:
            self._timer.cancel()
            self._timer = None
