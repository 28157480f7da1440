"""What a file's name says about its format and its languages."""

import itertools
import re
from collections.abc import Container
from typing import NamedTuple

from nmt.corpus.readers.request import LanguageTags
from nmt.text.languages import base_language, known_language

_COMPRESSION_EXTENSIONS = re.compile(r"(\.(gz|gzip|bz2|xz))+$", re.I)
_PLAIN_TEXT_EXTENSIONS = re.compile(r"(\.(txt|text|sgm|sgml|raw|tok|clean))+$", re.I)
_LAST_WORD = re.compile(r"(?P<stem>.*[-_ ./]|)(?P<word>[^-_ ./]+)", re.S)
_ROLE = re.compile(
    r"(?<![a-z])(?:(?P<source>source|src)|target|tgt|trg|reference|ref)(?![a-z])"
    r"(?!.*/)",  # A role in the name of a folder does not count.
    re.I,
)
_TAG_WITH_REGION = re.compile(r"(?<![A-Za-z])([a-z]{2})[-_][A-Z]{2}(?![A-Za-z])")
_POSSIBLE_LANGUAGE_CODE = re.compile(r"(?!txt|src|tgt|trg|ref|out|hyp|sgm)[a-z]{2,3}")
# These name one language and not two, although the region is also the code of a language.
_REGIONAL_TAGS = {"pt-br", "fr-ca", "fr-be", "nl-be", "sv-se", "ar-sa"}
_MAX_SUBTAGS = 3
_ANDROID_FOLDER = re.compile(
    r"values(?:-(?P<tag>(?!car\b)[a-z]{2,3}(?:-r[A-Z]{2})?)\b|-b\+(?P<subtags>[\w+]++))?(?P<rest>-.*|)"
)


class NameAndLanguage(NamedTuple):
    """A file's name without the language at its end, and that language."""

    stem: str
    language: str | None


class NameAndRole(NamedTuple):
    """A file's name without the word that marks its side, and that side, which is "source" or "target"."""

    stem: str
    role: str | None


def file_extension(name: str) -> str:
    """The last extension in lower case, without its dot, and not counting the extension of a compression."""
    stem, _, extension = _base_name(name).rpartition(".")
    return extension.lower() if stem else ""


def split_language(name: str) -> NameAndLanguage:
    """Split the language off the name of one side of a corpus. `train.en.txt.gz` gives `train` and `en`."""
    name = _PLAIN_TEXT_EXTENSIONS.sub("", _without_compression(name))
    stem, dot, extension = name.rpartition(".")
    if dot and known_language(extension):
        return NameAndLanguage(stem, extension)
    match = _LAST_WORD.fullmatch(name)
    if match and known_language(match["word"]):
        return NameAndLanguage(match["stem"], match["word"])
    return NameAndLanguage(name, None)


def split_role(name: str) -> NameAndRole:
    """Split off the word that marks a file as one side, as in `train.tgt` and `train_target.txt`."""
    match = _ROLE.search(name)
    if not match:
        return NameAndRole(name, None)
    return NameAndRole(name[: match.start()] + name[match.end() :], "source" if match["source"] else "target")


def pair_in_name(name: str, stated: Container[str | None] = ()) -> tuple[str, str] | None:
    """The two languages in a name such as `terms.en-de.csv`, `en_US-de_DE.tsv` or `English to German.xlsx`.

    `en2de.json` works too. A code that we do not know counts as a language if the user has `stated` it.
    """

    def language(word: str) -> str | None:
        return known_language(word) or (word if word in stated else None)

    without_regions = _TAG_WITH_REGION.sub(r"\1", _base_name(name))
    words = re.split(r"[-_ ]to[-_ ]|[-_ .2]", without_regions.lower())
    for first, second in reversed(list(itertools.pairwise(words))):
        source, target = language(first), language(second)
        if source and target and source != target and f"{first}-{second}" not in _REGIONAL_TAGS:
            return source, target
    return None


def catalogue_language(name: str) -> str | None:
    """The language of a catalogue with a name such as `de.po`, `messages.de.xlf` or `de/LC_MESSAGES/django.po`."""
    if folder := re.search(r"([^/]+)/LC_MESSAGES/", name):
        return folder[1]
    stem, _, _ = _without_compression(name).rpartition(".")
    return split_language(stem).language


def split_locale(name: str, stated: Container[str | None] = ()) -> NameAndLanguage:
    """Split the language off the path of an app's catalogue. The stem is the same for each language's file.

    Examples are `de.json`, `app_pt_BR.arb`, `locales/de/common.json` and `values-de/strings.xml`. The files of the
    originals often name no language. A code that we do not know counts as one if the user has `stated` it.
    """
    *folders, file_name = _without_compression(name).split("/")
    stem, _, extension = file_name.rpartition(".")

    def is_language(word: str) -> bool:
        return bool(known_language(word)) or word in stated

    def in_folder(depth: int) -> NameAndLanguage | None:
        """The language that a folder names. In `arb/app_en.arb`, it names the format and not Arabic."""
        if depth > len(folders) or not is_language(folders[-depth]) or folders[-depth] == extension:
            return None
        index = len(folders) - depth
        return NameAndLanguage("/".join([*folders[:index], "*", *folders[index + 1 :], file_name]), folders[index])

    if folders and (android := _ANDROID_FOLDER.fullmatch(folders[-1])):
        tag = (android["tag"] or android["subtags"] or "").replace("-r", "-").replace("+", "-")
        return NameAndLanguage("/".join([*folders[:-1], "values" + android["rest"], file_name]), tag or None)
    if not is_language(stem) and (found := in_folder(1)):  # In `en/apple_id.json`, `id` is not Indonesian.
        return found
    for start in [0, *(separator.end() for separator in re.finditer("[._-]", stem))][-_MAX_SUBTAGS:]:
        is_region = start > 0 and stem[start:].isupper()
        if is_language(stem[start:]) and not is_region:
            return NameAndLanguage("/".join([*folders, f"{stem[:start].rstrip('._-')}.{extension}"]), stem[start:])
    return in_folder(2) or in_folder(3) or NameAndLanguage("/".join([*folders, file_name]), None)


def locale_in_path(name: str, language: str) -> str | None:
    """How a folder or a part of the name spells a language. For Portuguese, `locale/pt_BR/app.po` gives `pt_BR`."""
    for component in reversed(re.split(r"[/.]", name)):
        if known_language(component) == base_language(language):
            return component
    return None


def aligned_languages(first: str, second: str, stated: Container[str | None] = ()) -> LanguageTags:
    """The languages of two aligned files, judged by where their names differ."""
    endings = split_language(first).language, split_language(second).language
    endings_differ = endings[0] != endings[1]
    if all(endings) and endings_differ:
        return endings

    languages = _language_only_in(first, second, stated), _language_only_in(second, first, stated)
    if all(languages):
        return languages

    # Beside `train.de`, the extension of `train.hsb` names a language too, although we do not know it.
    extensions = file_extension(first), file_extension(second)
    if endings_differ and all(map(_POSSIBLE_LANGUAGE_CODE.fullmatch, extensions)):
        return extensions

    pair = pair_in_name(first)
    if pair and pair == pair_in_name(second):
        return pair
    return None, None


def _language_only_in(name: str, other_name: str, stated: Container[str | None]) -> str | None:
    """The first word of `name` that is a language and is missing from `other_name`."""
    other_words = _words(other_name)
    for word in _words(name):
        if word not in other_words and (known_language(word) or word in stated):
            return word
    return None


def _words(name: str) -> list[str]:
    return re.split(r"[-_ ./]", name.lower())


def _without_compression(name: str) -> str:
    return _COMPRESSION_EXTENSIONS.sub("", name)


def _base_name(name: str) -> str:
    """The name without its folders and without the extensions of compression."""
    return _without_compression(name).rpartition("/")[2]
