"""What every request passes through: the limit on its body, the watch on its client, its errors and its timing."""

import asyncio
import logging
import time
import traceback
from collections.abc import Mapping

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nmt.errors import NmtError
from nmt.server.limits import Limits, Refusal
from nmt.server.metrics import Metrics
from nmt.server.wording import for_client

log = logging.getLogger(__name__)

CLIENT_LEFT = 499


def error_reply(scope: Scope, status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    """An error in the shape of the protocol that was spoken."""
    field = "message" if scope["path"].startswith(("/v2/", "/v3/")) else "error"
    text = message.encode(errors="replace").decode()
    return JSONResponse({field: text}, status, {"Retry-After": "1"} if status == 429 else headers)


class Gate:
    def __init__(self, app: ASGIApp, limits: Limits, metrics: Metrics) -> None:
        self.app, self.limits, self.metrics = app, limits, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, status = time.perf_counter(), CLIENT_LEFT

        async def sending(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._while_wanted(scope, await self._body(Request(scope, receive)), receive, sending)
        except ClientDisconnect:
            pass
        except Exception as error:
            await _reply_to(error, scope)(scope, receive, sending)
        route = scope["route"].path if "route" in scope else scope["path"] if "endpoint" in scope else ""
        self.metrics.requests.labels(route, status).observe(time.perf_counter() - began)
        return None

    async def _body(self, request: Request) -> bytes:
        self.limits.check_bytes(int(request.headers.get("content-length", 0)))
        body = bytearray()
        try:
            async with asyncio.timeout(self.limits.upload_seconds):
                async for chunk in request.stream():
                    self.limits.check_bytes(len(body) + len(chunk))
                    body += chunk
        except TimeoutError:
            raise Refusal(408, f"The request took over {self.limits.upload_seconds:g} seconds to arrive.") from None
        return bytes(body)

    async def _while_wanted(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        """After the body, all that can be received is that the client has left. That cancels its work."""

        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        def cancel(_: object) -> None:
            if task and working:
                task.cancel()

        task, working, left = asyncio.current_task(), True, asyncio.ensure_future(receive())
        left.add_done_callback(cancel)
        try:
            await self.app(scope, replay, send)
        except asyncio.CancelledError:
            if not left.done():
                raise
        finally:
            working = False
            left.cancel()


def _reply_to(error: Exception, scope: Scope) -> Response:
    if isinstance(error, Refusal):
        return error_reply(scope, error.status, str(error))
    if isinstance(error, NmtError):
        return error_reply(scope, 400, for_client(error))
    # An exception's message may quote a user's text, so only its kind and its place are logged.
    places = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    log.error("A request failed with %s, at:\n%s", type(error).__name__, places)
    return error_reply(scope, 500, "The server failed to translate this. Its log says where.")
