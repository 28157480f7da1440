"""The SGML of WMT's test sets up to 2020. It is not XML: `&` and `<` stand bare, so entities stay as they are."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from nmt.errors import NmtError
from nmt.text.inputs import InputFile
from nmt.text.languages import known_language
from nmt.text.lines import LONGEST_LINE, too_long

_SET = re.compile(r"<(src|ref|tst)set\b([^<>]*)>", re.I)
_TAG = re.compile(r"<(/?seg|doc)\b([^<>]*)>", re.I)


def sgml_segments(lines: Iterable[str], name: str = "The SGML file") -> Iterator[str]:
    """The text of each `<seg>`, without its padding."""
    return (text for _, text in _keyed_segments(lines, name))


def pair_segments(source: InputFile, target: InputFile) -> Iterator[tuple[str, str]]:
    """Match segments by document and number, in whichever order. Each of several references gives a pair."""
    originals = list(_keyed_segments(source.lines(), source.name))
    translations = defaultdict(list)
    for key, text in _keyed_segments(target.lines(), target.name):
        translations[key].append(text)
    uses, seen = Counter(key for key, _ in originals), Counter[tuple[str, str]]()  # segments may lack numbers
    for key in (*uses, *translations):
        if not uses[key] or len(translations[key]) % uses[key] or not translations[key]:
            raise _unmatched(key, *((source, target) if len(translations[key]) < uses[key] else (target, source)))
    for key, text in originals:
        yield from ((text, translation) for translation in translations[key][seen[key] :: uses[key]])
        seen[key] += 1


def is_sgml(sample: str) -> bool:
    return sample.lstrip().startswith("<") and bool(_SET.search(sample[:2000]))


def is_reference(file: InputFile) -> bool:
    found = _SET.search(file.sample())
    return bool(found and found[1].lower() != "src")


def language(file: InputFile) -> str | None:
    found = _SET.search(file.sample())
    return found and known_language(_attribute(found[2], "trglang" if is_reference(file) else "srclang"))


def _keyed_segments(lines: Iterable[str], name: str) -> Iterator[tuple[tuple[str, str], str]]:
    document, key, text = "", None, ""
    for number, line in enumerate(lines, 1):
        start = 0
        for tag in _TAG.finditer(line):
            kind = tag[1].lower()
            if (key is None) == (kind == "/seg"):
                raise NmtError(f"{name}, line {number}: <seg> and </seg> do not match.", "Mend the line.")
            if key is not None:
                yield key, (text + line[start : tag.start()]).strip()
                key = None
            elif kind == "doc":
                document = _attribute(tag[2], "docid")
            elif tag[2].endswith("/"):
                yield (document, _attribute(tag[2], "id")), ""
            else:
                key, text, start = (document, _attribute(tag[2], "id")), "", tag.end()
        if key is not None:
            text += line[start:] + " "
            if len(text) > LONGEST_LINE:
                raise too_long(f"{name}, line {number}: a segment")
    if key is not None:
        raise NmtError(f"{name} ends inside a segment.", "Get a whole copy.")


def _attribute(attributes: str, name: str) -> str:
    found = re.search(rf"""\b{name}\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s/]+))""", attributes, re.I)
    return found[1] or found[2] or found[3] or "" if found else ""


def _unmatched(key: tuple[str, str], file: InputFile, other: InputFile) -> NmtError:
    return NmtError(
        f"Segment {key[1][:20]} of document {key[0][:100]!r} in {file.name} has no partner in {other.name}.",
        "Give the source and the references of the same test set.",
    )
