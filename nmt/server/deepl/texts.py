"""DeepL's route for text."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, BeforeValidator, Field

from nmt.documents.tag_rules import LineBreaks, TagRules
from nmt.server.bodies import FORM, JSON
from nmt.server.deepl.options import DeepLOptions, Names
from nmt.server.errors import RequestError
from nmt.server.glossaries import GlossaryChoice
from nmt.server.service import TranslationService
from nmt.server.texts import TextOptions

router = APIRouter()

_MODEL_TYPE = "latency_optimized"  # A pair has one model, which stands for DeepL's ordinary one.
_TAG_LISTS = ("ignore_tags", "splitting_tags", "non_splitting_tags")


def _string_to_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _flag_to_digit(value: object) -> object:
    """Some clients send `split_sentences` as a number or as a boolean."""
    return {"true": "1", "false": "0", "1": "1", "0": "0"}.get(str(value)[:10].lower(), value)


class DeepLTranslateRequest(DeepLOptions):
    repeatable = ("text", "glossary_ids", *_TAG_LISTS)

    text: Annotated[list[str], Field(min_length=1), BeforeValidator(_string_to_list)]
    split_sentences: Annotated[Literal["0", "1", "nonewlines"], BeforeValidator(_flag_to_digit)] | None = None
    preserve_formatting: bool = Field(False, description="Keep the first letter's case and the final stop of a line.")
    model_type: Literal["latency_optimized", "prefer_quality_optimized"] | None = None
    show_billed_characters: bool = True
    tag_handling: Literal["xml", "html"] | None = None
    tag_handling_version: Literal["v1", "v2"] | None = Field(None, description="Both versions are handled alike.")
    outline_detection: bool = Field(True, description="Without it, only `splitting_tags` end sentences.")
    ignore_tags: Names = Field([], description="Elements whose content is left as it is.")
    splitting_tags: Names = Field([], description="Elements that always end a sentence.")
    non_splitting_tags: Names = Field([], description="Elements that never end a sentence.")

    def text_options(self, glossary: GlossaryChoice | None) -> TextOptions:
        line_breaks: LineBreaks = "split" if self.split_sentences in (None, "1") else "ignore"
        tags = None
        if self.tag_handling:
            tags = TagRules(
                self.tag_handling,
                ignored=frozenset(self.ignore_tags),
                splitting=frozenset(self.splitting_tags),
                non_splitting=frozenset(self.non_splitting_tags),
                detects_outline=self.outline_detection,
                line_breaks=line_breaks if self.split_sentences else "detect",
            )
        elif given := [name for name in _TAG_LISTS if getattr(self, name)]:
            raise RequestError(400, f"The parameter {given[0]} needs tag_handling. Add that, or leave it out.")
        return TextOptions(
            tags=tags,
            line_breaks=line_breaks,
            splits_sentences=self.split_sentences != "0",
            keeps_formatting=self.preserve_formatting,
            glossary=glossary,
        )


class DeepLTranslation(BaseModel):
    detected_source_language: str
    text: str
    billed_characters: int | None = None
    model_type_used: str | None = None


class DeepLTranslateResponse(BaseModel):
    translations: list[DeepLTranslation]


@router.post(
    "/v2/translate", response_model=DeepLTranslateResponse, openapi_extra=DeepLTranslateRequest.openapi_body(JSON, FORM)
)
async def translate_v2(request: Request) -> Response:
    """Translate a list of texts, each by itself."""
    service: TranslationService = request.app.state.service
    parameters = await DeepLTranslateRequest.from_request(request)
    languages = service.resolve_languages(parameters.source_lang, parameters.target_lang)
    glossary = await service.choose_glossary(parameters.all_glossary_ids, languages)
    results = await service.translate_texts(parameters.text, languages, parameters.text_options(glossary))

    translations = []
    for text, (result, detection) in zip(parameters.text, results, strict=True):
        translation: dict[str, Any] = {"detected_source_language": detection.language.upper(), "text": result.text}
        if parameters.show_billed_characters:
            translation["billed_characters"] = len(text)
        if parameters.model_type:
            translation["model_type_used"] = _MODEL_TYPE
        translations.append(translation)
    return JSONResponse({"translations": translations})
