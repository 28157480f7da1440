"""LibreTranslate's protocol."""

from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from nmt.server.pairs import language_name
from nmt.server.parameters import FORM, JSON, KEYED, MULTIPART, Parameters, refusals
from nmt.server.service import Service
from nmt.server.uploads import checked_name

router = APIRouter(tags=["LibreTranslate"], responses=refusals("error"))

Source = Annotated[str, Field(min_length=1, description="A language's code, or `auto`.", examples=["en"])]
Target = Annotated[str, Field(min_length=1, examples=["de"])]


class Detect(Parameters):
    repeated = ("q",)

    q: Annotated[str, Field(min_length=1)] | Annotated[list[str], Field(min_length=1)]


class Translate(Detect):
    """With a list for `q`, each field of the reply is a list."""

    source: Source
    target: Target
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0, description="At most this many other translations, of text only.")
    alignment: bool = Field(False, description="Our addition: pairs of a source and a target word, counted from 0.")


class TranslateFile(Parameters):
    file: bytes = Field(json_schema_extra={"format": "binary"})
    filename: str = Field("", description="Default: the name that the file is sent with.", examples=["notes.md"])
    source: Source
    target: Target


class Detected(BaseModel):
    confidence: float = Field(ge=0, le=100)
    language: str


class Translated(BaseModel):
    translatedText: str | list[str]
    detectedLanguage: Detected | list[Detected] | None = None
    alternatives: list[str] | list[list[str]] | None = None
    alignment: list[list[int]] | list[list[list[int]]] | None = None


class TranslatedFile(BaseModel):
    translatedFileUrl: str


class Language(BaseModel):
    code: str
    name: str
    targets: list[str]


@router.post("/translate", response_model=Translated, openapi_extra=Translate.described(JSON, FORM))
async def translate(request: Request) -> Response:
    """Translate a text, or a list of texts. The parameters may also be in the query string."""
    service: Service = request.app.state.service
    asked = await Translate.of(request)
    texts = [asked.q] if isinstance(asked.q, str) else asked.q
    service.limits.check_texts(texts)
    pair, confidence = await service.choose(asked.source, asked.target, texts)
    if asked.format == "html":
        answers = await service.markup(pair, texts, "html")
    else:
        answers = await service.texts(pair, texts, asked.alternatives, asked.alignment, is_prose=True)
    reply: dict[str, list[Any]] = {"translatedText": [answer.text for answer in answers]}
    if confidence is not None:
        reply["detectedLanguage"] = [{"confidence": confidence, "language": pair.source}] * len(texts)
    if asked.alternatives:
        reply["alternatives"] = [answer.alternatives for answer in answers]
    if asked.alignment:
        reply["alignment"] = [answer.alignment for answer in answers]
    return JSONResponse({name: values[0] for name, values in reply.items()} if isinstance(asked.q, str) else reply)


@router.get("/languages")
async def languages(request: Request) -> list[Language]:
    """Every language that is read or written, with those that it can be translated to."""
    served = request.app.state.service.pairs.targets_of.items()
    return [Language(code=code, name=language_name(code), targets=targets) for code, targets in served]


@router.post("/detect", openapi_extra=Detect.described(JSON, FORM))
async def detect(request: Request) -> list[Detected]:
    """The likeliest of the served languages, best first."""
    service: Service = request.app.state.service
    asked = await Detect.of(request)
    texts = [asked.q] if isinstance(asked.q, str) else asked.q
    service.limits.check_texts(texts)
    ranked = list((await service.detector.rank(texts)).items())
    return [Detected(confidence=confidence, language=code) for code, confidence in ranked[:3]]


@router.post("/translate_file", openapi_extra=TranslateFile.described(MULTIPART))
async def translate_file(request: Request) -> TranslatedFile:
    """Translate a document, whose extension gives its kind. The address expires."""
    service: Service = request.app.state.service
    asked = await TranslateFile.of(request)
    name = checked_name(asked.filename)
    pair, _ = await service.choose(asked.source, asked.target, [asked.file.decode(errors="ignore")])
    stem, _, extension = name.rpartition(".")
    extension = "po" if extension.lower() == "pot" else extension
    content = await service.file(pair, name, asked.file)
    token = request.app.state.downloads.keep(f"{stem}.{pair.target}.{extension}", content)
    return TranslatedFile(translatedFileUrl=str(request.url_for("download_file", token=token)))


@router.get(
    "/download_file/{token}",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
    openapi_extra={"security": KEYED},
)
async def download_file(request: Request, token: str) -> Response:
    """Fetch a translated file."""
    await Parameters.of(request)
    name, content = request.app.state.downloads.fetch(token)
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}", "Cache-Control": "no-store"}
    return Response(content, media_type="application/octet-stream", headers=headers)


@router.get("/health")
@router.head("/health", include_in_schema=False)
async def health() -> dict[str, str]:
    """Answers however full the queue is."""
    return {"status": "ok"}
