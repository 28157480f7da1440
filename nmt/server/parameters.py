"""Reading a request's parameters, wherever the client put them, and checking its API key."""

import hmac
from codecs import BOM_UTF8
from collections.abc import Collection
from typing import Any, ClassVar, Self
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import from_json
from starlette.requests import Request

from nmt.server.errors import RequestError

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

# For OpenAPI, these describe the two ways to send the API key, and say that a route takes either.
SECURITY_SCHEMES = {
    "header": {"type": "http", "scheme": "bearer", "description": "`DeepL-Auth-Key` may stand for `Bearer`."},
    "query": {"type": "apiKey", "in": "query", "name": "api_key", "description": "It may also be in the body."},
}
SECURITY_REQUIREMENTS: list[dict[str, list[str]]] = [{"header": []}, {"query": []}]

_MAX_OTHER_FIELDS = 100  # A form may have this many fields besides its texts.

_FormFields = list[tuple[str, Any]]  # These are names with their values. A name may occur more than once.


class Parameters(BaseModel):
    """The base of every route's parameters. Any that a protocol has and this server lacks are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    repeatable: ClassVar[Collection[str]] = ()  # A form that repeats one of these names gives a list of values.

    @classmethod
    async def from_request(cls, request: Request, *, needs_api_key: bool = True) -> Self:
        """Read the parameters, check the API key, and then validate the parameters."""
        values = await _read_parameters(request, cls.repeatable)
        if needs_api_key:
            _check_api_key(request, values.get("api_key") or values.get("auth_key"))
        try:
            return cls.model_validate({name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            problem = "is missing" if first["type"] == "missing" else f"is not valid. {first['msg']}"
            raise RequestError(400, f"The parameter {first['loc'][0]} {problem}.") from None

    @classmethod
    def openapi_body(cls, *media_types: str) -> dict[str, Any]:
        """Describe these parameters for OpenAPI, as the body of a route that needs the API key."""
        content = {media_type: {"schema": cls.model_json_schema()} for media_type in media_types}
        return {"requestBody": {"required": True, "content": content}, "security": SECURITY_REQUIREMENTS}


def openapi_errors(field: str) -> dict[int | str, dict[str, Any]]:
    """Describe for OpenAPI the errors of a protocol that puts their text in `field`."""
    schema = {"type": "object", "properties": {field: {"type": "string"}}, "required": [field]}
    causes = "400: a bad request. 403: no valid key. 404: no such file. 413: too large. 429: busy; see `Retry-After`."
    return {"4XX": {"description": causes, "content": {JSON: {"schema": schema}}}}


async def _read_parameters(request: Request, repeatable: Collection[str]) -> dict[str, Any]:
    """Gather the parameters of the query string and of the body. Where both have one, the body wins."""
    body = (await request.body()).removeprefix(BOM_UTF8)
    content_type = request.headers.get("content-type", "").lower()
    limits = request.app.state.service.limits
    max_fields = limits.max_texts + _MAX_OTHER_FIELDS

    fields = _parse_form(request.scope["query_string"], max_fields)
    json_values = {}
    # How the body starts counts for more than its declared type, since `curl -d` calls everything a form.
    if body.lstrip().startswith(b"{") or (body and content_type.startswith(JSON)):
        json_values = _parse_json(body)
    elif content_type.startswith(MULTIPART):
        async with request.form(max_files=1, max_fields=max_fields, max_part_size=limits.max_bytes) as form:
            for name, value in form.multi_items():
                if isinstance(value, str):
                    fields.append((name, value))
                else:
                    fields.insert(0, ("filename", value.filename))  # It goes first, so that a parameter overrides it.
                    fields.append((name, await value.read()))
    else:
        fields += _parse_form(body, max_fields)
    return _fields_to_dict(fields, repeatable) | json_values


def _fields_to_dict(fields: _FormFields, repeatable: Collection[str]) -> dict[str, Any]:
    """Give each name its last value, or the list of its values if it is repeatable and was repeated."""
    parameters = dict(fields)
    for name in repeatable:
        values = [value for field_name, value in fields if field_name == name]
        if len(values) > 1:
            parameters[name] = values
    return parameters


def _parse_form(data: bytes, max_fields: int) -> _FormFields:
    """Parse URL-encoded fields as UTF-8. curl sends text unescaped, which Starlette would take for Latin-1."""
    if not data:
        return []
    try:
        return parse_qsl(data.decode(), keep_blank_values=True, errors="strict", max_num_fields=max_fields)
    except UnicodeError:
        raise RequestError(400, "The parameters are not in UTF-8. Send them so.") from None
    except ValueError:
        raise RequestError(400, f"The request has more than {max_fields:,} parameters. Send it in parts.") from None


def _parse_json(body: bytes) -> dict[str, Any]:
    try:
        parsed = from_json(body)
    except ValueError as error:
        raise RequestError(400, f"The body is not valid JSON in UTF-8: {error}.") from None
    if not isinstance(parsed, dict):
        raise RequestError(400, "The body is not a JSON object. Send the parameters as one.")
    return parsed


def _check_api_key(request: Request, key_parameter: object) -> None:
    """If the server has a key, require it either in the Authorization header or as a parameter."""
    api_key = request.app.state.api_key
    if not api_key:
        return
    _scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    candidates = (credentials.strip(), str(key_parameter or ""))
    if not any(hmac.compare_digest(candidate.encode(errors="replace"), api_key.encode()) for candidate in candidates):
        raise RequestError(403, "The API key is missing or wrong. Give it as api_key, or in the Authorization header.")
