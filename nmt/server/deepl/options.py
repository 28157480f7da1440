"""The options that DeepL has for texts and documents alike. Each is honoured or refused, and none is ignored."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field, field_validator

from nmt.server.errors import RequestError
from nmt.server.parameters import Parameters

_MAX_GLOSSARIES = 5
_MAX_NAMES = 1000
_MAX_NAME_LENGTH = 200


def _split_names(value: object) -> object:
    """The names in a string or in a list of strings, which commas or spaces separate."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ",".join(value)
    if isinstance(value, str):
        return [name for name in re.split(r"[,\s]++", value, maxsplit=_MAX_NAMES) if name]
    return value


_Name = Annotated[str, Field(max_length=_MAX_NAME_LENGTH)]
Names = Annotated[list[_Name], Field(max_length=_MAX_NAMES), BeforeValidator(_split_names)]


class DeepLOptions(Parameters):
    """Any parameter that is not listed is refused."""

    model_config = ConfigDict(extra="forbid")

    target_lang: str = Field(min_length=1, examples=["DE"])
    source_lang: str = Field("", description="Default: detected, for each text by itself.", examples=["EN"])
    formality: Literal["default", "prefer_more", "prefer_less"] = "default"
    glossary_id: _Name = Field("", description="It needs `source_lang`.")
    glossary_ids: Names = Field([], description="Up to five glossaries. Where they differ, the first counts.")
    enable_beta_languages: bool = Field(False, description="Every served language is always enabled.")

    @field_validator("formality", mode="before")
    @classmethod
    def _refuse_strict_formality(cls, value: object) -> object:
        if value in ("more", "less"):
            raise ValueError(f"No target language here supports formality. Leave it out, or send prefer_{value}")
        return value

    @property
    def all_glossary_ids(self) -> list[str]:
        if self.glossary_id and self.glossary_ids:
            raise RequestError(400, "The parameter glossary_id does not go with glossary_ids. Send one of them.")
        if len(self.glossary_ids) > _MAX_GLOSSARIES:
            raise RequestError(400, f"The parameter glossary_ids may name {_MAX_GLOSSARIES} glossaries.")
        return [self.glossary_id] if self.glossary_id else self.glossary_ids
