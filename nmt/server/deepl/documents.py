"""DeepL's routes for documents. A client uploads one, asks for its status until it is done, and downloads it."""

import asyncio
import hmac
import secrets
from dataclasses import dataclass, field
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from nmt.server.bodies import FORM, JSON, MULTIPART
from nmt.server.capacity import Capacity
from nmt.server.deepl.options import DeepLOptions
from nmt.server.downloads import file_response
from nmt.server.errors import RequestError
from nmt.server.glossaries import GlossaryChoice
from nmt.server.parameters import Parameters, TableColumn
from nmt.server.service import Languages, TranslationService
from nmt.server.uploads import Upload
from nmt.server.wording import as_request_error

router = APIRouter()

_MAX_REMEMBERED = 10_000  # Beyond this many, the documents that were finished first are forgotten.
_STATUS_WAIT_SECONDS = 2  # Clients sleep for five seconds if a document is not done, and a small one soon is.


class DeepLDocumentRequest(DeepLOptions):
    repeatable = ("glossary_ids",)

    file: bytes = Field(json_schema_extra={"format": "binary"})
    filename: str = Field("", description="Default: the name that the file is sent with.", examples=["notes.md"])
    output_format: str = Field("", max_length=20, description="Only the file's own extension is supported.")
    column: TableColumn = ""


class DeepLDocumentKey(Parameters):
    document_key: str


class DeepLDocumentHandle(BaseModel):
    document_id: str
    document_key: str


class DeepLDocumentStatus(BaseModel):
    document_id: str
    status: Literal["translating", "done", "error"]
    billed_characters: int | None = None
    error_message: str | None = None
    problems: list[dict[str, Any]] | None = Field(default=None, description="Our addition, as for `/translate_file`.")
    warnings: list[str] | None = Field(default=None, description="Our addition, as for `/translate_file`.")


@dataclass(eq=False)
class _PendingDocument:
    task: asyncio.Task[str | RequestError]  # It gives the token of the download, or the reason why there is none.
    expiry: asyncio.TimerHandle
    key: str = field(default_factory=lambda: secrets.token_hex(32).upper())
    is_new: bool = True  # No client has asked for its status yet.


class DocumentQueue:
    """The documents that are translated while no client waits. One that is not asked about for long is dropped."""

    def __init__(self, service: TranslationService) -> None:
        self._service = service
        self._unfinished = Capacity(service.limits.max_queue)
        self._documents: dict[str, _PendingDocument] = {}

    async def add(self, upload: Upload, languages: Languages, glossary: GlossaryChoice | None) -> DeepLDocumentHandle:
        service = self._service
        may_wait = self._unfinished.waiting < service.limits.max_queue
        seconds = service.limits.wait_seconds if may_wait else 0
        await self._unfinished.acquire(1, seconds)
        size = len(upload.content)  # The upload outlives its request, and so needs its own part of the budget.
        service.buffers.take(size)

        def release(_: object) -> None:
            service.buffers.release(size)
            self._unfinished.release(1)

        task = asyncio.create_task(self._translate(upload, languages, glossary))
        task.add_done_callback(release)
        if len(self._documents) >= _MAX_REMEMBERED:
            self.remove(next((name for name, other in self._documents.items() if other.task.done()), ""))
        document_id = secrets.token_hex(16).upper()
        document = self._documents[document_id] = _PendingDocument(task, self._expire_later(document_id))
        return DeepLDocumentHandle(document_id=document_id, document_key=document.key)

    def find(self, document_id: str, key: str) -> _PendingDocument:
        """The document, whose time to live begins anew."""
        document = self._documents.get(document_id)
        if not document or not hmac.compare_digest(key.encode(), document.key.encode()):
            raise RequestError(404, "There is no document with this id and key, or it has expired. Upload it again.")
        document.expiry.cancel()
        document.expiry = self._expire_later(document_id)
        return document

    def remove(self, document_id: str) -> None:
        if document := self._documents.pop(document_id, None):
            document.expiry.cancel()
            document.task.cancel()

    async def close(self) -> None:
        """Drop the unfinished documents. Their clients could not fetch them from a server that has stopped."""
        tasks = [document.task for document in self._documents.values()]
        for document_id in list(self._documents):
            self.remove(document_id)
        await asyncio.gather(*tasks, return_exceptions=True)

    def _expire_later(self, document_id: str) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(self._service.limits.download_seconds, self.remove, document_id)

    async def _translate(
        self, upload: Upload, languages: Languages, glossary: GlossaryChoice | None
    ) -> str | RequestError:
        try:
            return self._service.downloads.add(await self._service.translate_file(upload, languages, glossary))
        except Exception as unanswered:
            error = as_request_error(unanswered)
            error.log()
            return RequestError(error.status, error.message)  # The error's traceback would keep the upload alive.


@router.post("/v2/document", openapi_extra=DeepLDocumentRequest.openapi_body(MULTIPART))
async def upload_document(request: Request) -> DeepLDocumentHandle:
    """Begin to translate a document, whose extension gives its kind."""
    service: TranslationService = request.app.state.service
    parameters = await DeepLDocumentRequest.from_request(request)
    upload = Upload.checked(parameters.filename, parameters.file, service.limits, parameters.column)
    languages = service.resolve_languages(parameters.source_lang, parameters.target_lang)
    if parameters.output_format and not upload.can_be_written_as(parameters.output_format):
        raise RequestError(400, "A document comes back in its own format. Leave output_format out.")
    glossary = await service.choose_glossary(parameters.all_glossary_ids, languages)
    return await request.app.state.documents.add(upload, languages, glossary)


@router.post(
    "/v2/document/{document_id}",
    response_model_exclude_none=True,
    openapi_extra=DeepLDocumentKey.openapi_body(JSON, FORM),
)
@router.get("/v2/document/{document_id}", response_model_exclude_none=True, include_in_schema=False)
async def document_status(request: Request, document_id: str) -> DeepLDocumentStatus:
    """Whether a document is done."""
    service: TranslationService = request.app.state.service
    document = await _find_document(request, document_id)
    task = document.task
    if document.is_new:
        document.is_new = False
        await asyncio.wait([task], timeout=_STATUS_WAIT_SECONDS)
    if not task.done() or task.cancelled():
        return DeepLDocumentStatus(document_id=document_id, status="translating")
    outcome = task.result()
    if isinstance(outcome, RequestError):
        return DeepLDocumentStatus(document_id=document_id, status="error", error_message=outcome.message)
    file = service.downloads.fetch(outcome)
    return DeepLDocumentStatus(
        document_id=document_id,
        status="done",
        billed_characters=file.characters,
        problems=file.problems,
        warnings=file.warnings,
    )


@router.post(
    "/v2/document/{document_id}/result",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}, 503: {"description": "It is not done yet."}},
    openapi_extra=DeepLDocumentKey.openapi_body(JSON, FORM),
)
@router.get("/v2/document/{document_id}/result", include_in_schema=False)
async def download_document(request: Request, document_id: str) -> Response:
    """Fetch a translated document. It can be fetched again until it expires, in case a download breaks off."""
    task = (await _find_document(request, document_id)).task
    if not task.done():
        raise RequestError(503, "The document is not translated yet. Ask for its status until it is done.")
    outcome = task.result()
    if isinstance(outcome, RequestError):
        raise RequestError(outcome.status, outcome.message)
    return file_response(request.app.state.service.downloads.fetch(outcome))


async def _find_document(request: Request, document_id: str) -> _PendingDocument:
    parameters = await DeepLDocumentKey.from_request(request)
    return request.app.state.documents.find(document_id, parameters.document_key)
