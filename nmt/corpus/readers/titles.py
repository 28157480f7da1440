"""What the title of a column says about its role and its language."""

import re
from typing import NamedTuple

from nmt.corpus.readers.file_names import pair_in_name
from nmt.corpus.readers.request import ReadRequest
from nmt.text.languages import base_language, full_tag, known_language, language_named
from nmt.text.normalizing import normalize

MAX_CODE_LENGTH = 3  # A longer title spells out the name of its language, or adds a region.
ROW_NUMBER_TITLES = {"id", "no", "sl", "sr", "sn"}  # These usual titles of row numbers are also codes of languages.

_MAX_TITLE_LENGTH = 60
_ROLE_WORDS = {
    "source": {"source", "src", "original", "input", "msgid", "quelle", "quelltext", "ausgangstext"},
    "target": {
        *("target", "tgt", "trg", "translation", "translated", "output", "reference", "ref", "msgstr"),
        *("ziel", "zieltext", "übersetzung", "traduction", "traducción"),
    },
}
_TEXT_WORDS = {
    *("text", "texts", "string", "sentence", "sentences", "segment"),
    *("phrase", "phrases", "term", "word", "words"),
}
_GENERIC_WORDS = _ROLE_WORDS["source"] | _ROLE_WORDS["target"] | _TEXT_WORDS
_LANGUAGE_WORDS = ("lang", "language", "locale", "lang-code", "language-code")

_HUGGING_FACE_FIELD = re.compile(r"translation\.[a-z]{2,3}([-_]\w+)?")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[^\W_]+")


class ColumnTitle(NamedTuple):
    """The meaning of a title. The role is "source", "target", "text", "source language" or "target language"."""

    role: str | None = None
    language: str | None = None


def parse_title(cell: str, request: ReadRequest) -> ColumnTitle:
    """The role and the language in a title such as `en-US`, `sourceString`, `text_de` or `Target (German)`."""
    if len(cell) > _MAX_TITLE_LENGTH:
        return ColumnTitle()
    if _HUGGING_FACE_FIELD.fullmatch(cell):
        return ColumnTitle(language=full_tag(cell.removeprefix("translation.")))
    cell = normalize(cell).lstrip("# ")
    requested = {full_tag(tag) for tag in request.direction if tag}
    if known_language(cell) or full_tag(cell) in requested:
        return ColumnTitle(language=full_tag(cell))

    words = _WORD.findall(_CAMEL_CASE_BOUNDARY.sub(" ", cell).lower())
    roles = [role for role, role_words in _ROLE_WORDS.items() if role_words.intersection(words)]
    if len(roles) > 1:
        return ColumnTitle()
    role = roles[0] if roles else None
    rest = "-".join(word for word in words if word not in _GENERIC_WORDS)
    if role and rest in _LANGUAGE_WORDS:
        return ColumnTitle(role=f"{role} language")
    if rest not in ROW_NUMBER_TITLES and (known_language(rest) or rest in requested):
        return ColumnTitle(role, full_tag(rest))
    if rest:
        rare_language = language_named(rest, tuple(sorted(requested)))
        return ColumnTitle(role, rare_language) if rare_language else ColumnTitle()
    if role:
        return ColumnTitle(role)
    return ColumnTitle(role="text") if words else ColumnTitle()


def familiar_language(title: str, name: str, request: ReadRequest) -> str | None:
    """The language that a title in the file `name` spells, provided that the title could hardly be a word instead."""
    if len(title) > MAX_CODE_LENGTH:
        is_familiar = bool(known_language(title))
    else:
        is_familiar = base_language(title) in {"en", "fr", *stated_languages(name, request)}
    return parse_title(title, request).language if is_familiar else None


def stated_languages(name: str, request: ReadRequest) -> set[str]:
    """The languages that the user or the file's name has stated, without their regions."""
    name_languages = pair_in_name(name) or ()
    return {base_language(tag) for tag in (*request.stated_direction, *name_languages) if tag}
