"""Reading and checking a request's parameters and its API key, wherever the client put them."""

from collections.abc import Collection
from functools import partial
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import Request

from nmt.server.access import key_in_header
from nmt.server.bodies import JSON, parse_parameters
from nmt.server.errors import RequestError
from nmt.server.jobs import Job
from nmt.server.middleware import BODY
from nmt.server.service import TranslationService

TableColumn = Annotated[
    str, Field(max_length=200, description="Our addition: the column of a table, by its title, letter or number.")
]

# For OpenAPI, these describe the two ways to send the API key, and say that a route takes either.
SECURITY_SCHEMES = {
    "header": {"type": "http", "scheme": "bearer", "description": "`DeepL-Auth-Key` may stand for `Bearer`."},
    "query": {"type": "apiKey", "in": "query", "name": "api_key", "description": "It may also be in the body."},
}
NEEDS_KEY: dict[str, Any] = {"security": [{"header": []}, {"query": []}]}

_MAX_BYTES_PARSED_AT_ONCE = 4096  # More than this could hold up the event loop.
_MAX_QUOTED_LENGTH = 40


class Parameters(BaseModel):
    """The base of every route's parameters."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    repeatable: ClassVar[Collection[str]] = ()  # A form that repeats one of these names gives a list of values.

    @classmethod
    async def from_request(cls, request: Request, *, needs_api_key: bool = True) -> Self:
        """Read the parameters, check the API key, and then validate the parameters. This takes the request's body.

        A key that is not needed must still be right if it is sent, since clients test theirs in that way.
        """
        values = await _read_values(request, cls.repeatable)
        keys = [key_in_header(request.headers), values.pop("api_key", None), values.pop("auth_key", None)]
        request.app.state.access.check_key([str(key) for key in keys if key], is_required=needs_api_key)

        given = {name: value for name, value in values.items() if not cls._is_unset(name, value)}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise _invalid_parameter_error(error) from None

    @classmethod
    def _is_unset(cls, name: str, value: object) -> bool:
        """Clients send an option that they do not use as null, or as an empty string or list."""
        if value is None:
            return True
        field = cls.__pydantic_fields__.get(name)
        return value in ("", []) and not (field and field.is_required())

    @classmethod
    def openapi_body(cls, *media_types: str) -> dict[str, Any]:
        """Describe these parameters for OpenAPI, as the body of a route that needs the API key."""
        schema = cls.model_json_schema()
        schema = _without_references(schema, schema.pop("$defs", {}))
        content = {media_type: {"schema": schema} for media_type in media_types}
        return {"requestBody": {"required": True, "content": content}, **NEEDS_KEY}


async def check_api_key(request: Request) -> None:
    """Require the API key on a route that has no other parameters."""
    await Parameters.from_request(request)


def openapi_errors(field: str) -> dict[int | str, dict[str, Any]]:
    """Describe for OpenAPI the errors of a protocol that puts their text in `field`."""
    schema = {"type": "object", "properties": {field: {"type": "string"}}, "required": [field]}
    causes = "400: a bad request. 403: not allowed. 404: not found. 413: too large. 429: busy; see `Retry-After`."
    return {"4XX": {"description": causes, "content": {JSON: {"schema": schema}}}}


async def _read_values(request: Request, repeatable: Collection[str]) -> dict[str, Any]:
    service: TranslationService = request.app.state.service
    query, body = request.scope["query_string"], request.scope[BODY]
    content_type = request.headers.get("content-type", "")
    parse = partial(parse_parameters, query, content_type, repeatable=repeatable, max_texts=service.limits.max_texts)
    size = len(query) + len(content_type) + body.size
    if size <= _MAX_BYTES_PARSED_AT_ONCE:
        return parse(body.take())
    # The body is copied only when its turn comes. Many that arrived together would otherwise hold up the event loop.
    async with service.scheduler.chore_place(size) as lane:
        return await service.scheduler.run_admitted(lane, size, Job(partial(parse, body.take())))


def _invalid_parameter_error(error: ValidationError) -> RequestError:
    first = error.errors(include_input=False)[0]
    name = str(first["loc"][0])[:_MAX_QUOTED_LENGTH]
    if first["type"] == "extra_forbidden":
        return RequestError(400, f"The parameter {name} is not supported by this server. Leave it out.")
    if first["type"] == "missing":
        return RequestError(400, f"The parameter {'.'.join(map(str, first['loc']))} is missing.")
    return RequestError(400, f"The parameter {name} is not valid. {first['msg'].removeprefix('Value error, ')}.")


def _without_references(schema: Any, definitions: dict[str, Any]) -> Any:
    """A schema with each nested model written out, since a reference to one would not hold within OpenAPI."""
    if isinstance(schema, list):
        return [_without_references(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    return {key: _without_references(value, definitions) for key, value in schema.items()}
