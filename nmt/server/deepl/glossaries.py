"""DeepL's routes for glossaries. In version 2 a glossary has one pair of languages, and in version 3 any number."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from nmt.server.bodies import FORM, JSON
from nmt.server.errors import RequestError
from nmt.server.glossaries import GlossaryStore, NewDictionary, StoredDictionary, StoredGlossary
from nmt.server.parameters import NEEDS_KEY, Parameters, check_api_key
from nmt.server.service import TranslationService
from nmt.text.languages import base_language

router = APIRouter()

Result = TypeVar("Result")

_TSV = "text/tab-separated-values"
_LanguageCode = Annotated[str, Field(min_length=1, max_length=40)]
_GlossaryName = Annotated[str, Field(min_length=1, max_length=1024)]


class DeepLLanguagePair(BaseModel):
    source_lang: _LanguageCode = Field(examples=["en"])
    target_lang: _LanguageCode = Field(examples=["de"])

    @property
    def languages(self) -> tuple[str, str]:
        """A dictionary serves every region of its languages."""
        return base_language(self.source_lang), base_language(self.target_lang)


class DeepLDictionary(DeepLLanguagePair):
    entries: str = Field(examples=["bread\tBrot"])
    entries_format: Literal["tsv", "csv"] = "tsv"


class DeepLPairRequest(Parameters, DeepLLanguagePair):
    pass


class DeepLDictionaryRequest(Parameters, DeepLDictionary):
    pass


class DeepLGlossaryV2Request(DeepLDictionaryRequest):
    name: _GlossaryName


class DeepLGlossaryV3Request(Parameters):
    name: _GlossaryName
    dictionaries: list[DeepLDictionary] = Field(min_length=1)


class DeepLGlossaryPatch(Parameters):
    name: _GlossaryName | None = None
    dictionaries: list[DeepLDictionary] = Field(default=[])


@router.post("/v2/glossaries", status_code=201, openapi_extra=DeepLGlossaryV2Request.openapi_body(JSON, FORM))
async def create_glossary_v2(request: Request) -> dict[str, Any]:
    """Make a glossary for one pair of languages."""
    parameters = await DeepLGlossaryV2Request.from_request(request)
    return _describe_v2(await _create(request, parameters.name, [parameters]))


@router.post("/v3/glossaries", status_code=201, openapi_extra=DeepLGlossaryV3Request.openapi_body(JSON))
async def create_glossary_v3(request: Request) -> dict[str, Any]:
    """Make a glossary with a dictionary for each pair of languages."""
    parameters = await DeepLGlossaryV3Request.from_request(request)
    return _describe_v3(await _create(request, parameters.name, parameters.dictionaries))


@router.get("/v2/glossaries", openapi_extra=NEEDS_KEY)
async def list_glossaries_v2(request: Request) -> JSONResponse:
    """The glossaries that have one pair of languages."""
    await check_api_key(request)
    glossaries = await _in_store(request, GlossaryStore.all)
    return JSONResponse({"glossaries": [_describe_v2(one) for one in glossaries if len(one.dictionaries) == 1]})


@router.get("/v3/glossaries", openapi_extra=NEEDS_KEY)
async def list_glossaries_v3(request: Request) -> JSONResponse:
    """All the glossaries, without their entries."""
    await check_api_key(request)
    return JSONResponse({"glossaries": list(map(_describe_v3, await _in_store(request, GlossaryStore.all)))})


@router.get("/v2/glossaries/{glossary_id}", openapi_extra=NEEDS_KEY)
async def get_glossary_v2(request: Request, glossary_id: str) -> dict[str, Any]:
    await check_api_key(request)
    return _describe_v2(await _in_store(request, GlossaryStore.find, glossary_id))


@router.get("/v3/glossaries/{glossary_id}", openapi_extra=NEEDS_KEY)
async def get_glossary_v3(request: Request, glossary_id: str) -> dict[str, Any]:
    await check_api_key(request)
    return _describe_v3(await _in_store(request, GlossaryStore.find, glossary_id))


@router.get(
    "/v2/glossaries/{glossary_id}/entries",
    response_class=Response,
    responses={200: {"content": {_TSV: {}}}},
    openapi_extra=NEEDS_KEY,
)
async def get_entries_v2(request: Request, glossary_id: str) -> Response:
    await check_api_key(request)
    source, target, *_ = _only_dictionary(await _in_store(request, GlossaryStore.find, glossary_id))
    return Response(await _in_store(request, GlossaryStore.entries, glossary_id, source, target), media_type=_TSV)


@router.get("/v3/glossaries/{glossary_id}/entries", openapi_extra=NEEDS_KEY)
async def get_entries_v3(
    request: Request, glossary_id: str, source_lang: str = "", target_lang: str = ""
) -> JSONResponse:
    source, target = (await DeepLPairRequest.from_request(request)).languages
    entries = await _in_store(request, GlossaryStore.entries, glossary_id, source, target)
    dictionary = {"source_lang": source, "target_lang": target, "entries": entries, "entries_format": "tsv"}
    return JSONResponse({"dictionaries": [dictionary]})


@router.patch("/v3/glossaries/{glossary_id}", openapi_extra=DeepLGlossaryPatch.openapi_body(JSON))
async def edit_glossary(request: Request, glossary_id: str) -> dict[str, Any]:
    """Rename a glossary, or add entries to it."""
    parameters = await DeepLGlossaryPatch.from_request(request)
    dictionaries = _checked(request, parameters.dictionaries)
    size = _size(dictionaries)
    if dictionaries:  # The entries that are stored are read too.
        stored = await _in_store(request, GlossaryStore.find, glossary_id)
        size += sum(dictionary.size for dictionary in stored.dictionaries)
    merge = partial(GlossaryStore.update, merges=True)
    return _describe_v3(await _in_store(request, merge, glossary_id, parameters.name, dictionaries, size=size))


@router.put("/v3/glossaries/{glossary_id}/dictionaries", openapi_extra=DeepLDictionaryRequest.openapi_body(JSON, FORM))
async def replace_dictionary(request: Request, glossary_id: str) -> dict[str, Any]:
    """Give a glossary these entries for a pair of languages, in place of any that it has."""
    parameters = await DeepLDictionaryRequest.from_request(request)
    dictionaries = _checked(request, [parameters])
    replace = partial(GlossaryStore.update, merges=False)
    glossary = await _in_store(request, replace, glossary_id, None, dictionaries, size=_size(dictionaries))
    [dictionary] = (one for one in glossary.dictionaries if (one.source, one.target) == parameters.languages)
    return _describe_dictionary(dictionary)


@router.delete("/v3/glossaries/{glossary_id}/dictionaries", status_code=204, openapi_extra=NEEDS_KEY)
async def delete_dictionary(request: Request, glossary_id: str, source_lang: str = "", target_lang: str = "") -> None:
    parameters = await DeepLPairRequest.from_request(request)
    await _in_store(request, GlossaryStore.delete_dictionary, glossary_id, *parameters.languages)


@router.delete("/v2/glossaries/{glossary_id}", status_code=204, openapi_extra=NEEDS_KEY)
@router.delete("/v3/glossaries/{glossary_id}", status_code=204, openapi_extra=NEEDS_KEY)
async def delete_glossary(request: Request, glossary_id: str) -> None:
    await check_api_key(request)
    await _in_store(request, GlossaryStore.delete, glossary_id)


async def _in_store(request: Request, method: Callable[..., Result], *arguments: object, size: int = 0) -> Result:
    """Call a method of the server's store away from the event loop. It will parse `size` bytes of entries."""
    service: TranslationService = request.app.state.service
    return await service.scheduler.run_chore(size, partial(method, service.glossaries, *arguments))


async def _create(request: Request, name: str, sent: Sequence[DeepLDictionary]) -> StoredGlossary:
    dictionaries = _checked(request, sent)
    return await _in_store(request, GlossaryStore.create, name, dictionaries, size=_size(dictionaries))


def _checked(request: Request, dictionaries: Sequence[DeepLDictionary]) -> list[NewDictionary]:
    """Refuse a dictionary for a pair of languages that is not served."""
    for dictionary in dictionaries:
        if dictionary.languages not in request.app.state.service.pairs.base_pairs:
            source, target = dictionary.languages
            raise RequestError(
                400, f"This server does not translate {source} to {target}, so it keeps no terms for it."
            )
    return [NewDictionary(*one.languages, one.entries, one.entries_format) for one in dictionaries]


def _size(dictionaries: Sequence[NewDictionary]) -> int:
    return sum(len(dictionary.entries) for dictionary in dictionaries)


def _only_dictionary(glossary: StoredGlossary) -> StoredDictionary:
    if len(glossary.dictionaries) != 1:
        raise RequestError(400, "This glossary does not have exactly one pair of languages. Use /v3/glossaries for it.")
    return glossary.dictionaries[0]


def _describe_dictionary(dictionary: StoredDictionary) -> dict[str, Any]:
    return {"source_lang": dictionary.source, "target_lang": dictionary.target, "entry_count": dictionary.entry_count}


def _describe_v2(glossary: StoredGlossary) -> dict[str, Any]:
    return {**_describe(glossary), "ready": True, **_describe_dictionary(_only_dictionary(glossary))}


def _describe_v3(glossary: StoredGlossary) -> dict[str, Any]:
    return {**_describe(glossary), "dictionaries": list(map(_describe_dictionary, glossary.dictionaries))}


def _describe(glossary: StoredGlossary) -> dict[str, Any]:
    return {"glossary_id": glossary.id, "name": glossary.name, "creation_time": glossary.creation_time}
