"""The FastAPI application, which brings together the two protocols, the web page and the metrics."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from nmt import __version__
from nmt.server import libretranslate
from nmt.server.access import Access
from nmt.server.deepl import documents, glossaries, information, texts
from nmt.server.middleware import RequestMiddleware, error_response
from nmt.server.parameters import SECURITY_SCHEMES, openapi_errors
from nmt.server.service import TranslationService

_PAGE_FOLDER = Path(__file__).parent / "page"
_PAGE_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'self'",
    "Cache-Control": "no-cache",
}


def create_app(service: TranslationService, access: Access) -> FastAPI:
    """Build the application, which closes `service` when it shuts down."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        await app.state.documents.close()
        service.scheduler.close()

    async def metrics(_: Request) -> Response:
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    # FastAPI's pages of documentation are left out, since they fetch their scripts from elsewhere.
    # So is its telemetry, which would export URLs, and with them some clients' text and key.
    no_telemetry: Any = {"tracing": False, "metrics": False, "logs": False}
    app = FastAPI(
        title="nmt", version=__version__, docs_url=None, redoc_url=None, lifespan=lifespan, telemetry=no_telemetry
    )
    app.state.service = service
    app.state.access = access
    app.state.documents = documents.DocumentQueue(service)
    busiest = {"/translate": libretranslate.translate, "/v2/translate": texts.translate_v2}
    page_files = [path for path in _PAGE_FOLDER.iterdir() if path.suffix in _PAGE_MEDIA_TYPES]
    page = {"/" if path.name == "index.html" else f"/{path.name}": _page_endpoint(path) for path in page_files}
    app.add_middleware(RequestMiddleware, service, access, busiest, page_paths=page.keys())
    if access.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=sorted(access.origins),
            allow_methods=["*"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=["Content-Disposition", "Retry-After"],
        )
    app.add_exception_handler(HTTPException, _handle_http_exception)

    app.include_router(libretranslate.router, tags=["LibreTranslate"], responses=openapi_errors("error"))
    for routes in (texts, documents, glossaries, information):
        app.include_router(routes.router, tags=["DeepL"], responses=openapi_errors("message"))
    app.add_route("/metrics", metrics)
    for path, endpoint in page.items():
        app.add_route(path, endpoint)
    app.openapi()["components"]["securitySchemes"] = SECURITY_SCHEMES
    return app


async def _handle_http_exception(request: Request, error: Any) -> Response:
    """Give the framework's errors, such as an unknown path, the same form as ours."""
    return error_response(request.scope, error.status_code, error.detail, error.headers)


def _page_endpoint(path: Path) -> Callable[[Request], Awaitable[Response]]:
    """An endpoint that sends one file of the web page from memory."""
    content = path.read_bytes()

    async def send_file(_: Request) -> Response:
        return Response(content, media_type=_PAGE_MEDIA_TYPES[path.suffix], headers=_PAGE_HEADERS)

    return send_file
