"""A request's parameters, wherever a client puts them, and its key."""

import hmac
from collections.abc import Collection
from typing import Any, ClassVar, Self
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import from_json
from starlette.requests import Request

from nmt.server.limits import Refusal

JSON, FORM, MULTIPART = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"
KEYED: list[dict[str, list[str]]] = [{"header": []}, {"query": []}]
KEY_SCHEMES = {
    "header": {"type": "http", "scheme": "bearer", "description": "`DeepL-Auth-Key` may stand for `Bearer`."},
    "query": {"type": "apiKey", "in": "query", "name": "api_key", "description": "It may also be in the body."},
}
_OTHER_FIELDS = 100  # of a form, besides its texts


class Parameters(BaseModel):
    """Those that a protocol has and this server lacks are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    repeated: ClassVar[Collection[str]] = ()  # the names of which a form makes a list, if it repeats them

    @classmethod
    async def of(cls, request: Request, *, keyed: bool = True) -> Self:
        given = await _given(request, cls.repeated)
        if keyed:
            _check_key(request, given.get("api_key") or given.get("auth_key"))
        try:
            return cls.model_validate({name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            problem = "is missing" if first["type"] == "missing" else f"is not valid. {first['msg']}"
            raise Refusal(400, f"The parameter {first['loc'][0]} {problem}.") from None

    @classmethod
    def described(cls, *types: str) -> dict[str, Any]:
        """For OpenAPI, as the body of a route that needs the key."""
        content = {kind: {"schema": cls.model_json_schema()} for kind in types}
        return {"requestBody": {"required": True, "content": content}, "security": KEYED}


def refusals(field: str) -> dict[int | str, dict[str, Any]]:
    """For OpenAPI, the errors of a protocol that puts their text in `field`."""
    schema = {"type": "object", "properties": {field: {"type": "string"}}, "required": [field]}
    causes = "400: a bad request. 403: no valid key. 404: no such file. 413: too large. 429: busy; see `Retry-After`."
    return {"4XX": {"description": causes, "content": {JSON: {"schema": schema}}}}


async def _given(request: Request, repeated: Collection[str]) -> dict[str, Any]:
    """The body wins over the query string. Its own start counts for more than its type: `curl -d` calls all a form."""
    body, kind = (await request.body()).removeprefix(b"\xef\xbb\xbf"), request.headers.get("content-type", "").lower()
    limits, parsed = request.app.state.service.limits, {}
    most = limits.max_texts + _OTHER_FIELDS
    fields = _form(request.scope["query_string"], most)
    if body.lstrip().startswith(b"{") or (body and kind.startswith(JSON)):
        parsed = _json(body)
    elif kind.startswith(MULTIPART):
        async with request.form(max_files=1, max_fields=most, max_part_size=limits.max_bytes) as form:
            for name, value in form.multi_items():
                if isinstance(value, str):
                    fields.append((name, value))
                else:
                    fields = [("filename", value.filename), *fields, (name, await value.read())]
    else:
        fields += _form(body, most)
    lists = {name: [value for key, value in fields if key == name] for name in repeated}
    return dict(fields) | {name: values for name, values in lists.items() if len(values) > 1} | parsed


def _form(data: bytes, most: int) -> list[tuple[str, Any]]:
    """Starlette would take what is not escaped for Latin-1, and curl sends it as it was typed."""
    try:
        return parse_qsl(data.decode(), keep_blank_values=True, errors="strict", max_num_fields=most) if data else []
    except UnicodeError:
        raise Refusal(400, "The parameters are not in UTF-8. Send them so.") from None
    except ValueError:
        raise Refusal(400, f"The request has more than {most:,} parameters. Send it in parts.") from None


def _json(body: bytes) -> dict[str, Any]:
    try:
        parsed = from_json(body)
    except ValueError as error:
        raise Refusal(400, f"The body is not valid JSON in UTF-8: {error}.") from None
    if not isinstance(parsed, dict):
        raise Refusal(400, "The body is not a JSON object. Send the parameters as one.")
    return parsed


def _check_key(request: Request, parameter: object) -> None:
    if not (key := request.app.state.key):
        return
    offered = request.headers.get("authorization", "").partition(" ")[2].strip(), str(parameter or "")
    if not any(hmac.compare_digest(one.encode(errors="replace"), key.encode()) for one in offered):
        raise Refusal(403, "The API key is missing or wrong. Give it as api_key, or in the Authorization header.")
