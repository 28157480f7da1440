"""The middleware that every request passes through, and the responses that it gives for errors."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import closing

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nmt.server.access import Access, key_in_header
from nmt.server.buffers import SMALL_BYTES, BodyBuffer
from nmt.server.connections import ABORT
from nmt.server.errors import RequestError
from nmt.server.service import TranslationService
from nmt.server.wording import as_request_error

BODY = "nmt.body"  # A request's scope has its `BodyBuffer` under this key.

_CLIENT_CLOSED_REQUEST = 499  # This status, which is nginx's, is recorded in the metrics and never sent.
_TOO_MANY_REQUESTS = 429
_DEEPL_PATHS = ("/v2/", "/v3/")

Endpoint = Callable[[Request], Awaitable[Response]]


class RequestMiddleware:
    """Checks where a request comes from, keeps its body and its reply within the budget, and answers its errors.

    It also cancels the work if the client leaves, and records the duration.
    """

    def __init__(
        self,
        app: ASGIApp,
        service: TranslationService,
        access: Access,
        busiest: Mapping[str, Endpoint],
        page_paths: Collection[str],
    ) -> None:
        """A POST to a path in `busiest` goes straight to its endpoint, which reads its own parameters."""
        self.app = app
        self.limits = service.limits
        self.buffers = service.buffers
        self.metrics = service.metrics
        self.access = access
        self.busiest = busiest
        self.page_paths = page_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        start_time = time.perf_counter()
        status = _CLIENT_CLOSED_REQUEST

        async def send_and_note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            if len(message.get("body", b"")) > SMALL_BYTES:
                await self._send_in_pieces(message["body"], send, scope[ABORT])
            else:
                await send(message)

        try:
            await self._handle(Request(scope, receive), send_and_note_status)
        except ClientDisconnect:
            pass
        except Exception as unanswered:
            error = as_request_error(unanswered)
            error.log()
            await error_response(scope, error.status, error.message)(scope, receive, send_and_note_status)
        self.metrics.request_seconds.labels(_route_label(scope), status).observe(time.perf_counter() - start_time)

    async def _handle(self, request: Request, send: Send) -> None:
        headers = request.headers
        # The page's own scripts load for anyone, so that it can show why its requests are refused.
        is_script = request.method == "GET" and request.scope["path"] in self.page_paths
        self.access.check_headers(headers.get("host"), None if is_script else headers.get("origin"))
        # A body in chunks does not say how large it will be.
        max_size = self.limits.max_bytes if "transfer-encoding" in headers else int(headers.get("content-length", 0))
        self.limits.check_bytes(max_size)
        counted = min(max_size, SMALL_BYTES)
        self.buffers.take(counted)
        try:
            with closing(BodyBuffer()) as body:
                # Room for a large body is asked for only once its start has come, so a mere header can claim none.
                if not await self._read(request.receive, body, counted):
                    await self.buffers.reserve(max_size - counted, self.access.is_key(key_in_header(headers)))
                    counted = max_size
                    body.enlarge(max_size)
                    await self._read(request.receive, body, counted)
                self.buffers.release(counted - body.size)
                counted = body.size
                request.scope[BODY] = body
                await self._run_until_disconnect(request, send)
        finally:
            self.buffers.release(counted)

    async def _read(self, receive: Receive, body: BodyBuffer, size: int) -> bool:
        """Read until the body ends or exceeds `size`, and return whether it ended. Give up if that is too slow."""
        try:
            async with asyncio.timeout(None) as timeout:
                with self.buffers.transferring(size, drop=lambda: timeout.reschedule(0)):
                    while body.size <= size:
                        message = await receive()
                        if message["type"] == "http.disconnect":
                            raise ClientDisconnect
                        self.limits.check_bytes(body.size + len(message["body"]))
                        body.write(message.pop("body"))
                        if not message["more_body"]:
                            return True
        except TimeoutError:
            raise RequestError(408, "The request took too long to arrive. Send it again, or in parts.") from None
        return False

    async def _run_until_disconnect(self, request: Request, send: Send) -> None:
        """Run the application on a request whose body has been read, and cancel it if the client leaves."""
        task = asyncio.current_task()
        is_running = True

        def cancel_task(_: object) -> None:
            if task and is_running:
                task.cancel()

        # After the body, the only message that can still be received says that the client has left.
        disconnect = asyncio.ensure_future(request.receive())
        disconnect.add_done_callback(cancel_task)
        try:
            await self._route(request, send)
        except asyncio.CancelledError:
            if not disconnect.done():
                raise
        finally:
            is_running = False
            disconnect.cancel()

    async def _route(self, request: Request, send: Send) -> None:
        scope = request.scope
        if scope["method"] == "POST" and scope["path"] in self.busiest:
            endpoint = scope["endpoint"] = self.busiest[scope["path"]]
            response = await endpoint(request)
            await response(scope, request.receive, send)
        else:
            await self.app(scope, request.receive, send)

    async def _send_in_pieces(self, body: bytes, send: Send, abort: Callable[[], None]) -> None:
        """Send a whole reply only as fast as the client reads it, so that it stays in the budget until it is gone."""
        self.buffers.take(len(body))
        try:
            with self.buffers.transferring(len(body), drop=abort):
                for start in range(0, len(body), SMALL_BYTES):
                    stop = start + SMALL_BYTES
                    await send({"type": "http.response.body", "body": body[start:stop], "more_body": stop < len(body)})
        finally:
            self.buffers.release(len(body))


def error_response(scope: Scope, status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    """An error in the form of the protocol that the request's path belongs to."""
    field = "message" if scope["path"].startswith(_DEEPL_PATHS) else "error"
    encodable_message = message.encode(errors="replace").decode()
    if status == _TOO_MANY_REQUESTS:
        headers = {"Retry-After": "1"}
    return JSONResponse({field: encodable_message}, status, headers)


def _route_label(scope: Scope) -> str:
    """The request's route, for the metrics. It never holds a part of the path that the client chose."""
    if "route" in scope:
        return scope["route"].path
    if "endpoint" in scope:  # One of the busiest or a plain Starlette route has matched. Those have fixed paths.
        return scope["path"]
    return ""
