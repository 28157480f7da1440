"""LibreTranslate's protocol.

The names and docstrings of the routes and of the pydantic models are published in the OpenAPI schema.
"""

from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from nmt.server.pairs import language_name
from nmt.server.parameters import FORM, JSON, MULTIPART, SECURITY_REQUIREMENTS, Parameters, openapi_errors
from nmt.server.service import TranslationService
from nmt.server.uploads import safe_file_name, translated_file_name

router = APIRouter(tags=["LibreTranslate"], responses=openapi_errors("error"))

_MAX_DETECTED_LANGUAGES = 3

SourceCode = Annotated[str, Field(min_length=1, description="A language's code, or `auto`.", examples=["en"])]
TargetCode = Annotated[str, Field(min_length=1, examples=["de"])]


class Detect(Parameters):
    repeatable = ("q",)

    q: Annotated[str, Field(min_length=1)] | Annotated[list[str], Field(min_length=1)]

    @property
    def texts(self) -> list[str]:
        """`q` as a list, whether the client sent one text or several."""
        return [self.q] if isinstance(self.q, str) else self.q


class Translate(Detect):
    """With a list for `q`, each field of the reply is a list."""

    source: SourceCode
    target: TargetCode
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0, description="At most this many other translations, of text only.")
    alignment: bool = Field(False, description="Our addition: pairs of a source and a target word, counted from 0.")


class TranslateFile(Parameters):
    file: bytes = Field(json_schema_extra={"format": "binary"})
    filename: str = Field("", description="Default: the name that the file is sent with.", examples=["notes.md"])
    source: SourceCode
    target: TargetCode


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


@router.post("/translate", response_model=Translated, openapi_extra=Translate.openapi_body(JSON, FORM))
async def translate(request: Request) -> Response:
    """Translate a text, or a list of texts. The parameters may also be in the query string."""
    service: TranslationService = request.app.state.service
    parameters = await Translate.from_request(request)
    texts = parameters.texts
    service.limits.check_texts(texts)

    pair, confidence = await service.choose_pair(parameters.source, parameters.target, texts)
    if parameters.format == "html":
        results = await service.translate_tagged_texts(pair, texts, "html")
    else:
        results = await service.translate_texts(
            pair, texts, alternatives=parameters.alternatives, align=parameters.alignment, is_prose=True
        )

    fields: dict[str, list[Any]] = {"translatedText": [result.text for result in results]}
    if confidence is not None:
        fields["detectedLanguage"] = [{"confidence": confidence, "language": pair.source}] * len(texts)
    if parameters.alternatives:
        fields["alternatives"] = [result.alternatives for result in results]
    if parameters.alignment:
        fields["alignment"] = [result.alignment for result in results]
    if isinstance(parameters.q, str):
        return JSONResponse({name: values[0] for name, values in fields.items()})
    return JSONResponse(fields)


@router.get("/languages")
async def languages(request: Request) -> list[Language]:
    """Every language that is read or written, with those that it can be translated to."""
    targets_by_language = request.app.state.service.pairs.targets_by_language
    return [
        Language(code=code, name=language_name(code), targets=targets) for code, targets in targets_by_language.items()
    ]


@router.post("/detect", openapi_extra=Detect.openapi_body(JSON, FORM))
async def detect(request: Request) -> list[Detected]:
    """The likeliest of the served languages, best first."""
    service: TranslationService = request.app.state.service
    parameters = await Detect.from_request(request)
    service.limits.check_texts(parameters.texts)
    confidences = await service.detector.rank(parameters.texts)
    likeliest = list(confidences)[:_MAX_DETECTED_LANGUAGES]
    return [Detected(confidence=confidences[code], language=code) for code in likeliest]


@router.post("/translate_file", openapi_extra=TranslateFile.openapi_body(MULTIPART))
async def translate_file(request: Request) -> TranslatedFile:
    """Translate a document, whose extension gives its kind. The address expires."""
    service: TranslationService = request.app.state.service
    parameters = await TranslateFile.from_request(request)
    name = safe_file_name(parameters.filename)
    text = parameters.file.decode(errors="ignore")
    pair, _ = await service.choose_pair(parameters.source, parameters.target, [text])
    content = await service.translate_file(pair, name, parameters.file)
    token = request.app.state.downloads.add(translated_file_name(name, pair.target), content)
    return TranslatedFile(translatedFileUrl=str(request.url_for("download_file", token=token)))


@router.get(
    "/download_file/{token}",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
    openapi_extra={"security": SECURITY_REQUIREMENTS},
)
async def download_file(request: Request, token: str) -> Response:
    """Fetch a translated file."""
    await Parameters.from_request(request)  # This checks the API key.
    file = request.app.state.downloads.fetch(token)
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name)}", "Cache-Control": "no-store"}
    return Response(file.content, media_type="application/octet-stream", headers=headers)


@router.get("/health")
@router.head("/health", include_in_schema=False)
async def health() -> dict[str, str]:
    """Answers however full the queue is."""
    return {"status": "ok"}
