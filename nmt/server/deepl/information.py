"""DeepL's routes for the languages and the usage, which clients call before they translate."""

import functools
import json
from typing import Any, Literal

from fastapi import APIRouter, Request, Response

from nmt.server.bodies import JSON
from nmt.server.pairs import LanguagePairs
from nmt.server.parameters import NEEDS_KEY, Parameters, check_api_key
from nmt.text.languages import language_name

router = APIRouter()

# DeepL's clients refuse these target languages unless they come with a region.
_REGIONAL_VARIANTS = {"en": ["en-GB", "en-US"], "pt": ["pt-BR", "pt-PT"]}
_NO_LIMIT = 1_000_000_000_000  # Clients need a number, and stop once the count reaches it.
_RESOURCES = ("translate_text", "translate_document", "glossary")


class DeepLLanguagesRequest(Parameters):
    type: Literal["source", "target"] = "source"


@router.get("/v2/usage", openapi_extra=NEEDS_KEY)
@router.post("/v2/usage", include_in_schema=False)
async def usage(request: Request) -> dict[str, int]:
    """The characters that have been translated since the server started. There is no quota."""
    await check_api_key(request)
    return {"character_count": request.app.state.service.characters, "character_limit": _NO_LIMIT}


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
    """The languages for a `resource`. Only `translate_text`, `translate_document` and `glossary` have any."""
    await Parameters.from_request(request, needs_api_key=False)
    if resource not in _RESOURCES:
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
            "features": {"tag_handling": {"status": "stable"}, "glossary": {"status": "stable"}},
        }
        for code in sorted({*pairs.sources, *targets})
    ]


@router.get("/v2/glossary-language-pairs", response_model=dict[str, list[dict[str, str]]])
async def glossary_language_pairs(request: Request) -> Response:
    """The pairs of languages that a glossary can be for, which are all that are served."""
    await Parameters.from_request(request, needs_api_key=False)
    return Response(_glossary_pairs_json(request.app.state.service.pairs), media_type=JSON)


@functools.lru_cache(1)
def _glossary_pairs_json(pairs: LanguagePairs) -> bytes:
    """This is built once, since a multilingual model has tens of thousands of pairs."""
    listed = [{"source_lang": source, "target_lang": target} for source, target in sorted(pairs.base_pairs)]
    return json.dumps({"supported_languages": listed}).encode()


def _targets_with_regions(pairs: LanguagePairs) -> list[str]:
    """The target languages, with regional variants in place of the codes that DeepL's clients refuse."""
    codes = [code for target in pairs.targets for code in _REGIONAL_VARIANTS.get(target, [target])]
    return list(dict.fromkeys(codes))
