"""DeepL's protocol, for text.

The names and docstrings of the routes and of the pydantic models are published in the OpenAPI schema.
"""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, BeforeValidator, Field

from nmt.server.errors import RequestError
from nmt.server.pairs import LanguagePairs, language_name
from nmt.server.parameters import FORM, JSON, Parameters, openapi_errors
from nmt.server.service import TranslationService

router = APIRouter(tags=["DeepL"], responses=openapi_errors("message"))

# DeepL's clients refuse these target languages unless they come with a region.
_REGIONAL_VARIANTS = {"en": ["en-GB", "en-US"], "pt": ["pt-BR", "pt-PT"]}


def _string_to_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


class DeepLTranslateRequest(Parameters):
    repeatable = ("text", "ignore_tags")

    text: Annotated[list[str], Field(min_length=1), BeforeValidator(_string_to_list)]
    target_lang: str = Field(min_length=1, examples=["DE"])
    source_lang: str = Field("", description="Default: detected, once for all the texts.", examples=["EN"])
    tag_handling: Literal["", "xml", "html"] = ""
    ignore_tags: str | list[str] = Field("", description="XML elements whose content is left as it is.")
    glossary_id: str = Field("", description="Refused: the server has its own glossary.")

    @property
    def ignored_tags(self) -> list[str]:
        """`ignore_tags` as a list. In a single string, commas or spaces separate the tags."""
        if isinstance(self.ignore_tags, str):
            return self.ignore_tags.replace(",", " ").split()
        return self.ignore_tags


class DeepLLanguagesRequest(Parameters):
    type: Literal["source", "target"] = "source"


class DeepLTranslation(BaseModel):
    detected_source_language: str
    text: str
    billed_characters: int


class DeepLTranslateResponse(BaseModel):
    translations: list[DeepLTranslation]


@router.post(
    "/v2/translate", response_model=DeepLTranslateResponse, openapi_extra=DeepLTranslateRequest.openapi_body(JSON, FORM)
)
async def translate_v2(request: Request) -> Response:
    """Translate a list of texts."""
    service: TranslationService = request.app.state.service
    parameters = await DeepLTranslateRequest.from_request(request)
    texts = parameters.text
    service.limits.check_texts(texts)
    if parameters.glossary_id:
        raise RequestError(400, "This server keeps no glossaries of clients. Leave glossary_id out: it uses its own.")

    pair, _ = await service.choose_pair(parameters.source_lang, parameters.target_lang, texts)
    if parameters.tag_handling:
        results = await service.translate_tagged_texts(pair, texts, parameters.tag_handling, parameters.ignored_tags)
    else:
        results = await service.translate_texts(pair, texts)

    source = pair.source.upper()
    translations = [
        {"detected_source_language": source, "text": result.text, "billed_characters": len(text)}
        for text, result in zip(texts, results, strict=True)
    ]
    return JSONResponse({"translations": translations})


@router.get("/v2/languages")
@router.post("/v2/languages", include_in_schema=False)
async def languages_v2(request: Request, type: str = "source") -> list[dict[str, Any]]:
    """The `source` or `target` languages. `type` may also be in the body."""
    pairs: LanguagePairs = request.app.state.service.pairs
    parameters = await DeepLLanguagesRequest.from_request(request, needs_api_key=False)
    if parameters.type == "source":
        return [{"language": code.upper(), "name": language_name(code)} for code in pairs.sources]
    return [
        {"language": code.upper(), "name": language_name(code), "supports_formality": False}
        for code in _targets_with_regions(pairs)
    ]


@router.get("/v3/languages")
async def languages_v3(request: Request, resource: str = "translate_text") -> list[dict[str, Any]]:
    """The languages for a `resource`. Only `translate_text` has any."""
    if resource != "translate_text":
        return []
    pairs: LanguagePairs = request.app.state.service.pairs
    targets = {*pairs.targets, *_targets_with_regions(pairs)}
    return [
        {
            "lang": code,
            "name": language_name(code),
            "usable_as_source": code in pairs.sources,
            "usable_as_target": code in targets,
            "status": "stable",
            "features": {"tag_handling": {"status": "stable"}},
        }
        for code in sorted({*pairs.sources, *targets})
    ]


def _targets_with_regions(pairs: LanguagePairs) -> list[str]:
    """The target languages, with regional variants in place of the codes that DeepL's clients refuse."""
    codes = [code for target in pairs.targets for code in _REGIONAL_VARIANTS.get(target, [target])]
    return list(dict.fromkeys(codes))
