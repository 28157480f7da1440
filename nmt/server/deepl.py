"""DeepL's protocol, for text."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, BeforeValidator, Field

from nmt.server.limits import Refusal
from nmt.server.pairs import LanguagePairs, language_name
from nmt.server.parameters import FORM, JSON, Parameters, refusals
from nmt.server.service import Service

router = APIRouter(tags=["DeepL"], responses=refusals("message"))

_REGIONAL = {"en": ["en-GB", "en-US"], "pt": ["pt-BR", "pt-PT"]}  # clients refuse these targets without a region


class DeepLTranslateRequest(Parameters):
    repeated = ("text", "ignore_tags")

    text: Annotated[list[str], Field(min_length=1), BeforeValidator(lambda one: [one] if type(one) is str else one)]
    target_lang: str = Field(min_length=1, examples=["DE"])
    source_lang: str = Field("", description="Default: detected, once for all the texts.", examples=["EN"])
    tag_handling: Literal["", "xml", "html"] = ""
    ignore_tags: str | list[str] = Field("", description="XML elements whose content is left as it is.")
    glossary_id: str = Field("", description="Refused: the server has its own glossary.")


class DeepLLanguagesRequest(Parameters):
    type: Literal["source", "target"] = "source"


class DeepLTranslation(BaseModel):
    detected_source_language: str
    text: str
    billed_characters: int


class DeepLTranslateResponse(BaseModel):
    translations: list[DeepLTranslation]


@router.post(
    "/v2/translate", response_model=DeepLTranslateResponse, openapi_extra=DeepLTranslateRequest.described(JSON, FORM)
)
async def translate_v2(request: Request) -> Response:
    """Translate a list of texts."""
    service: Service = request.app.state.service
    asked = await DeepLTranslateRequest.of(request)
    service.limits.check_texts(asked.text)
    if asked.glossary_id:
        raise Refusal(400, "This server keeps no glossaries of clients. Leave glossary_id out: it uses its own.")
    pair, _ = await service.choose(asked.source_lang, asked.target_lang, asked.text)
    if asked.tag_handling:
        ignored = (
            asked.ignore_tags.replace(",", " ").split() if isinstance(asked.ignore_tags, str) else asked.ignore_tags
        )
        answers = await service.markup(pair, asked.text, asked.tag_handling, ignored)
    else:
        answers = await service.texts(pair, asked.text)
    source = pair.source.upper()
    translations = [
        {"detected_source_language": source, "text": answer.text, "billed_characters": len(text)}
        for text, answer in zip(asked.text, answers, strict=True)
    ]
    return JSONResponse({"translations": translations})


@router.get("/v2/languages")
@router.post("/v2/languages", include_in_schema=False)
async def languages_v2(request: Request, type: str = "source") -> list[dict[str, Any]]:
    """The `source` or `target` languages. `type` may also be in the body."""
    pairs: LanguagePairs = request.app.state.service.pairs
    if (await DeepLLanguagesRequest.of(request, keyed=False)).type == "source":
        return [{"language": code.upper(), "name": language_name(code)} for code in pairs.sources]
    return [
        {"language": code.upper(), "name": language_name(code), "supports_formality": False} for code in _targets(pairs)
    ]


@router.get("/v3/languages")
async def languages_v3(request: Request, resource: str = "translate_text") -> list[dict[str, Any]]:
    """The languages for a `resource`. Only `translate_text` has any."""
    pairs: LanguagePairs = request.app.state.service.pairs
    targets = {*pairs.targets, *_targets(pairs)}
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
        if resource == "translate_text"
    ]


def _targets(pairs: LanguagePairs) -> list[str]:
    return list(dict.fromkeys(code for target in pairs.targets for code in _REGIONAL.get(target, [target])))
