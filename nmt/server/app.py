"""The FastAPI application, which brings together the two protocols, the web page and the metrics."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from nmt import __version__
from nmt.server import deepl, libretranslate
from nmt.server.downloads import Downloads
from nmt.server.middleware import RequestMiddleware, error_response
from nmt.server.parameters import SECURITY_SCHEMES
from nmt.server.service import TranslationService

_PAGE_FOLDER = Path(__file__).parent / "page"
_PAGE_HEADERS = {"Content-Security-Policy": "default-src 'self'; img-src data:", "Cache-Control": "no-cache"}


def create_app(service: TranslationService, api_key: str | None) -> FastAPI:
    """Build the application, which closes `service` when it shuts down. Without `api_key`, it is open to anyone."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    async def metrics(_: Request) -> Response:
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    # FastAPI's pages of documentation are left out, since they fetch their scripts from elsewhere.
    # So is its telemetry, which would export URLs, and with them some clients' text and key.
    no_telemetry: Any = {"tracing": False, "metrics": False, "logs": False}
    app = FastAPI(
        title="nmt", version=__version__, docs_url=None, redoc_url=None, lifespan=lifespan, telemetry=no_telemetry
    )
    app.state.service = service
    app.state.api_key = api_key
    app.state.downloads = Downloads(service.limits)
    busiest = {"/translate": libretranslate.translate, "/v2/translate": deepl.translate_v2}
    app.add_middleware(RequestMiddleware, service.limits, service.metrics, busiest)
    app.add_exception_handler(HTTPException, _handle_http_exception)

    app.include_router(libretranslate.router)
    app.include_router(deepl.router)
    app.add_route("/metrics", metrics)
    app.add_route("/", _page_endpoint("index.html", "text/html"))
    app.add_route("/page.js", _page_endpoint("page.js", "text/javascript"))
    app.add_route("/page.css", _page_endpoint("page.css", "text/css"))
    app.openapi()["components"]["securitySchemes"] = SECURITY_SCHEMES
    return app


async def _handle_http_exception(request: Request, error: Any) -> Response:
    """Give the framework's errors, such as an unknown path, the same form as ours."""
    return error_response(request.scope, error.status_code, error.detail, error.headers)


def _page_endpoint(file_name: str, media_type: str) -> Callable[[Request], Response]:
    """An endpoint that sends one file of the web page from memory."""
    content = (_PAGE_FOLDER / file_name).read_bytes()
    return lambda _: Response(content, media_type=media_type, headers=_PAGE_HEADERS)
