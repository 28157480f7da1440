"""From a request's query string and body to the values of its parameters. A large body takes this a second or more."""

import math
from codecs import BOM_UTF8
from collections.abc import Collection
from typing import Any
from urllib.parse import parse_qsl

from pydantic_core import from_json
from python_multipart import create_form_parser
from python_multipart.multipart import Field, File

from nmt.server.errors import RequestError

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

_MAX_OTHER_FIELDS = 100  # A form may have this many fields besides its texts.
_MAX_OTHER_JSON_VALUES = 2000

_FormFields = list[tuple[str, Any]]  # These are names with their values. A name may occur more than once.


def parse_parameters(
    query: bytes, content_type: str, body: bytes, repeatable: Collection[str], max_texts: int
) -> dict[str, Any]:
    """Gather the parameters of the query string and of the body. Where both have one, the body wins.

    A form that repeats a name in `repeatable` gives a list of its values.
    """
    body = body.removeprefix(BOM_UTF8)
    max_fields = max_texts + _MAX_OTHER_FIELDS
    fields = _parse_form(query, max_fields)
    json_values = {}
    # How the body starts counts for more than its declared type, since `curl -d` calls everything a form.
    if body.lstrip().startswith(b"{") or (body and content_type.lower().startswith(JSON)):
        json_values = _parse_json(body, max_texts + _MAX_OTHER_JSON_VALUES)
    elif content_type.lower().startswith(MULTIPART):
        fields += _parse_multipart(content_type, body, max_fields)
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
        raise _not_utf8_error() from None
    except ValueError:
        raise _too_many_error(max_fields) from None


def _parse_multipart(content_type: str, body: bytes, max_fields: int) -> _FormFields:
    """Parse a form that may hold one file. The file's name comes first, so that a parameter `filename` overrides it."""
    fields: _FormFields = []
    file_name: _FormFields = []

    def on_field(field: Field) -> None:
        fields.append(((field.field_name or b"").decode(), (field.value or b"").decode()))

    def on_file(file: File) -> None:
        if file_name:
            raise RequestError(400, "The request has several files. Send one at a time.")
        file_name.append(("filename", (file.file_name or b"").decode(errors="replace")))
        file.file_object.seek(0)
        fields.append(((file.field_name or b"").decode(), file.file_object.read()))

    headers = {"Content-Type": (MULTIPART + content_type[len(MULTIPART) :]).encode("latin-1")}
    config = {"MAX_FIELDS": max_fields, "MAX_FIELD_SIZE": math.inf, "MAX_MEMORY_FILE_SIZE": math.inf}
    try:
        parser = create_form_parser(headers, on_field, on_file, config)
        parser.write(body)
        parser.finalize()
    except UnicodeError:
        raise _not_utf8_error() from None
    except ValueError:
        raise RequestError(400, f"The body is not a valid form of type {MULTIPART}, or has too many fields.") from None
    return file_name + fields


def _parse_json(body: bytes, max_values: int) -> dict[str, Any]:
    try:
        parsed = from_json(body)
    except ValueError as error:
        raise RequestError(400, f"The body is not valid JSON in UTF-8: {error}.") from None
    if not isinstance(parsed, dict):
        raise RequestError(400, "The body is not a JSON object. Send the parameters as one.")

    # Every value will cost the event loop some time, however deep it lies.
    values = [parsed]
    for value in values:
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > max_values:
            raise _too_many_error(max_values)
    return parsed


def _not_utf8_error() -> RequestError:
    return RequestError(400, "The parameters are not in UTF-8. Send them so.")


def _too_many_error(limit: int) -> RequestError:
    return RequestError(400, f"The request has more than {limit:,} parameters. Send it in parts.")
