"""The application: the two protocols, the page and the metrics, behind the gate."""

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
from nmt.server.gate import Gate, error_reply
from nmt.server.parameters import KEY_SCHEMES
from nmt.server.service import Service

_PAGE = {"/": ("index.html", "text/html"), "/page.js": ("page.js", "text/javascript")}
_PAGE |= {"/page.css": ("page.css", "text/css")}
_POLICY = {"Content-Security-Policy": "default-src 'self'; img-src data:", "Cache-Control": "no-cache"}


def application(service: Service, key: str | None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.close()

    async def refuse(request: Request, error: Any) -> Response:
        return error_reply(request.scope, error.status_code, error.detail, error.headers)

    async def metrics(_: Request) -> Response:
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    # FastAPI's pages of documentation are left out, since they fetch their scripts from elsewhere.
    # So is its telemetry, which would export addresses, and with them some clients' text and key.
    silent: Any = dict.fromkeys(("tracing", "metrics", "logs"), False)
    app = FastAPI(title="nmt", version=__version__, docs_url=None, redoc_url=None, lifespan=lifespan, telemetry=silent)
    app.state.service, app.state.key, app.state.downloads = service, key, Downloads(service.limits)
    app.add_middleware(Gate, service.limits, service.metrics)
    app.add_exception_handler(HTTPException, refuse)
    # The busiest routes read their own parameters. Matched here first, they skip FastAPI's search for others.
    app.add_route("/translate", libretranslate.translate, ["POST"])
    app.add_route("/v2/translate", deepl.translate_v2, ["POST"])
    app.include_router(libretranslate.router)
    app.include_router(deepl.router)
    app.add_route("/metrics", metrics)
    for route, (name, kind) in _PAGE.items():
        app.add_route(route, _sending(name, kind))
    app.openapi()["components"]["securitySchemes"] = KEY_SCHEMES
    return app


def _sending(name: str, kind: str) -> Callable[[Request], Response]:
    content = (Path(__file__).parent / "page" / name).read_bytes()
    return lambda _: Response(content, media_type=kind, headers=_POLICY)
