"""The middleware that every request passes through, and the responses that it gives for errors."""

import asyncio
import logging
import time
import traceback
from collections.abc import Awaitable, Callable, Mapping

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nmt.errors import NmtError
from nmt.server.errors import RequestError
from nmt.server.limits import Limits
from nmt.server.metrics import Metrics
from nmt.server.wording import for_client

log = logging.getLogger(__name__)

_CLIENT_CLOSED_REQUEST = 499  # This status, which is nginx's, is recorded in the metrics and never sent.
_TOO_MANY_REQUESTS = 429
_DEEPL_PATHS = ("/v2/", "/v3/")

Endpoint = Callable[[Request], Awaitable[Response]]


class RequestMiddleware:
    """Limits a request's body, cancels its work if the client leaves, answers its errors, and records its duration."""

    def __init__(self, app: ASGIApp, limits: Limits, metrics: Metrics, busiest: Mapping[str, Endpoint]) -> None:
        """A POST to a path in `busiest` goes straight to its endpoint, which reads its own parameters."""
        self.app = app
        self.limits = limits
        self.metrics = metrics
        self.busiest = busiest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        start_time = time.perf_counter()
        status = _CLIENT_CLOSED_REQUEST

        async def send_and_note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            body = await self._read_body(Request(scope, receive))
            await self._run_until_disconnect(scope, body, receive, send_and_note_status)
        except ClientDisconnect:
            pass
        except Exception as error:
            response = _response_for_exception(error, scope)
            await response(scope, receive, send_and_note_status)
        self.metrics.request_seconds.labels(_route_label(scope), status).observe(time.perf_counter() - start_time)

    async def _read_body(self, request: Request) -> bytes:
        """Read the whole body, and give up as soon as it proves too large or too slow."""
        self.limits.check_bytes(int(request.headers.get("content-length", 0)))
        body = bytearray()
        seconds = self.limits.upload_seconds
        try:
            async with asyncio.timeout(seconds):
                async for chunk in request.stream():
                    self.limits.check_bytes(len(body) + len(chunk))
                    body += chunk
        except TimeoutError:
            raise RequestError(408, f"The request took over {seconds:g} seconds to arrive.") from None
        return bytes(body)

    async def _run_until_disconnect(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        """Run the application on a body that has been read already, and cancel it if the client leaves."""
        task = asyncio.current_task()
        is_running = True

        async def replay_body() -> Message:
            return {"type": "http.request", "body": body}

        def cancel_task(_: object) -> None:
            if task and is_running:
                task.cancel()

        # After the body, the only message that can still be received says that the client has left.
        disconnect = asyncio.ensure_future(receive())
        disconnect.add_done_callback(cancel_task)
        try:
            await self._route(scope, replay_body, send)
        except asyncio.CancelledError:
            if not disconnect.done():
                raise
        finally:
            is_running = False
            disconnect.cancel()

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "POST" and scope["path"] in self.busiest:
            endpoint = scope["endpoint"] = self.busiest[scope["path"]]
            response = await endpoint(Request(scope, receive))
            await response(scope, receive, send)
        else:
            await self.app(scope, receive, send)


def error_response(scope: Scope, status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    """An error in the form of the protocol that the request's path belongs to."""
    field = "message" if scope["path"].startswith(_DEEPL_PATHS) else "error"
    encodable_message = message.encode(errors="replace").decode()
    if status == _TOO_MANY_REQUESTS:
        headers = {"Retry-After": "1"}
    return JSONResponse({field: encodable_message}, status, headers)


def _response_for_exception(error: Exception, scope: Scope) -> Response:
    if isinstance(error, RequestError):
        return error_response(scope, error.status, str(error))
    if isinstance(error, HTTPException):
        return error_response(scope, error.status_code, error.detail, error.headers)
    if isinstance(error, NmtError):
        return error_response(scope, 400, for_client(error))
    # An exception's message may quote a user's text, so only its type and its traceback are logged.
    frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    log.error("A request failed with %s, at:\n%s", type(error).__name__, frames)
    return error_response(scope, 500, "The server failed to translate this. Its log says where.")


def _route_label(scope: Scope) -> str:
    """The request's route, for the metrics. It never holds a part of the path that the client chose."""
    if "route" in scope:
        return scope["route"].path
    if "endpoint" in scope:  # One of the busiest or a plain Starlette route has matched. Those have fixed paths.
        return scope["path"]
    return ""
