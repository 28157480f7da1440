"""What a file's name says about its format and its languages."""

import itertools
import re
from collections.abc import Container

from nmt.text.languages import base_language, known_language

_PACKING = re.compile(r"(\.(gz|gzip|bz2|xz))+$", re.I)
_PLAIN = re.compile(r"(\.(txt|text|sgm|sgml|raw|tok|clean))+$", re.I)
# Tags whose region is also the code of a language.
_REGIONAL = {"pt-br", "fr-ca", "fr-be", "nl-be", "sv-se", "ar-sa"}


def suffix(name: str) -> str:
    """The last extension, not counting that of a compression."""
    stem, _, last = _PACKING.sub("", name).rpartition("/")[2].rpartition(".")
    return last.lower() if stem else ""


def side_in_name(name: str) -> tuple[str, str | None]:
    """`train.en.txt.gz` is the `en` side of `train`."""
    stem = _PLAIN.sub("", _PACKING.sub("", name))
    rest, dot, last = stem.rpartition(".")
    if dot and known_language(last):
        return rest, last
    ending = re.fullmatch(r"(.*[-_ ./]|)([^-_ ./]+)", stem, re.S)
    return (ending[1], ending[2]) if ending and known_language(ending[2]) else (stem, None)


def role_in_name(name: str) -> tuple[str, str | None]:
    """`train.tgt` and `train_target.txt` are the `target` side of what remains of their names."""
    found = re.search(r"(?<![a-z])(?:(source|src)|target|tgt|trg|reference|ref)(?![a-z])(?!.*/)", name, re.I)
    return (name[: found.start()] + name[found.end() :], "source" if found[1] else "target") if found else (name, None)


def pair_in_name(name: str, stated: Container[str | None] = ()) -> tuple[str, str] | None:
    """The languages of `terms.en-de.csv`, `en_US-de_DE.tsv`, `en2de.json` or `English to German.xlsx`.

    A code that we do not know counts if the user has `stated` it.
    """
    stem = _PACKING.sub("", name).rpartition("/")[2]
    stem = re.sub(r"(?<![A-Za-z])([a-z]{2})[-_][A-Z]{2}(?![A-Za-z])", r"\1", stem)
    words = re.split(r"[-_ ]to[-_ ]|[-_ .2]", stem.lower())
    for first, second in reversed(list(itertools.pairwise(words))):
        source, target = (known_language(word) or (word if word in stated else None) for word in (first, second))
        if source and target and source != target and f"{first}-{second}" not in _REGIONAL:
            return source, target
    return None


def language_in_name(name: str) -> str | None:
    """The language of a catalogue: `de.po`, `messages.de.xlf` or `de/LC_MESSAGES/django.po`."""
    folder = re.search(r"([^/]+)/LC_MESSAGES/", name)
    return folder[1] if folder else side_in_name(_PACKING.sub("", name).rpartition(".")[0])[1]


def locale_in_path(name: str, language: str) -> str | None:
    """How a folder or a part of the name spells this language: `pt_BR` in `locale/pt_BR/app.po`."""
    pieces = reversed(re.split(r"[/.]", name))
    return next((piece for piece in pieces if known_language(piece) == base_language(language)), None)


def sides_in_names(first: str, second: str, stated: Container[str | None] = ()) -> tuple[str | None, str | None]:
    """The languages of two aligned files, from where their names differ."""
    tags = side_in_name(first)[1], side_in_name(second)[1]
    if all(tags) and tags[0] != tags[1]:
        return tags
    words = [re.split(r"[-_ ./]", name.lower()) for name in (first, second)]
    own = [[word for word in mine if word not in theirs] for mine, theirs in (words, words[::-1])]
    known = [next((word for word in side if known_language(word) or word in stated), None) for side in own]
    if all(known):
        return known[0], known[1]
    if any(tags) and tags[0] != tags[1]:  # beside train.de, train.hsb names a language too
        codes = [re.fullmatch(r"(?!txt|src|tgt|trg|ref|out|hyp|sgm)[a-z]{2,3}", suffix(n)) for n in (first, second)]
        if all(codes):
            return suffix(first), suffix(second)
    return pair_in_name(first) or (None, None) if pair_in_name(first) == pair_in_name(second) else (None, None)
