"""The SGML of WMT's test sets up to 2020. It is not XML: `&` and `<` stand bare, so entities stay as they are."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from nmt.errors import NmtError
from nmt.text.inputs import InputFile
from nmt.text.languages import known_language
from nmt.text.lines import MAX_LINE_LENGTH, too_long_error

_SET_TAG = re.compile(r"<(?P<kind>src|ref|tst)set\b(?P<attributes>[^<>]*)>", re.I)
_SEGMENT_OR_DOCUMENT_TAG = re.compile(r"<(?P<name>/?seg|doc)\b(?P<attributes>[^<>]*)>", re.I)
_ATTRIBUTE_VALUE = r"""(?:"(?P<double>[^"]*)"|'(?P<single>[^']*)'|(?P<bare>[^\s/]+))"""
_MAX_SET_TAG_END = 2000  # The tag that opens the set ends within this many characters.

_SegmentKey = tuple[str, str]  # These are the ids of the document and of the segment.


def sgml_segments(lines: Iterable[str], name: str = "The SGML file") -> Iterator[str]:
    """The text of each `<seg>`, without its padding."""
    return (text for _, text in _keyed_segments(lines, name))


def pair_segments(source: InputFile, target: InputFile) -> Iterator[tuple[str, str]]:
    """Match segments by document and number, in whichever order they stand. Each of several references gives a pair."""
    originals = list(_keyed_segments(source.lines(), source.name))
    translations = defaultdict(list)
    for key, text in _keyed_segments(target.lines(), target.name):
        translations[key].append(text)

    # Segments may lack numbers, so several originals can share a key. Every reference must then translate them all.
    original_counts = Counter(key for key, _ in originals)
    for key in (*original_counts, *translations):
        original_count, translation_count = original_counts[key], len(translations[key])
        if translation_count < original_count:
            raise _unmatched_error(key, source, target)
        if original_count == 0 or translation_count % original_count != 0:
            raise _unmatched_error(key, target, source)

    seen_counts: Counter[_SegmentKey] = Counter()
    for key, text in originals:
        for translation in translations[key][seen_counts[key] :: original_counts[key]]:
            yield text, translation
        seen_counts[key] += 1


def is_sgml(sample: str) -> bool:
    """Whether text begins as a set of sources, references or system outputs does."""
    return sample.lstrip().startswith("<") and bool(_SET_TAG.search(sample[:_MAX_SET_TAG_END]))


def is_reference(file: InputFile) -> bool:
    """Whether the file holds translations, be they references or a system's output."""
    set_tag = _SET_TAG.search(file.sample())
    return set_tag is not None and set_tag["kind"].lower() != "src"


def declared_language(file: InputFile) -> str | None:
    """The language that the file declares for its own segments."""
    set_tag = _SET_TAG.search(file.sample())
    if set_tag is None:
        return None
    return known_language(_attribute(set_tag, "trglang" if is_reference(file) else "srclang"))


def _keyed_segments(lines: Iterable[str], name: str) -> Iterator[tuple[_SegmentKey, str]]:
    """Yield the key and the text of each segment. One that runs over several lines is joined with spaces."""
    document_id = ""
    open_key = None  # This is the key of the segment that is being read, if any.
    text = ""
    for number, line in enumerate(lines, 1):
        start = 0
        for tag in _SEGMENT_OR_DOCUMENT_TAG.finditer(line):
            tag_name = tag["name"].lower()
            if open_key is not None and tag_name == "/seg":
                yield open_key, (text + line[start : tag.start()]).strip()
                open_key = None
            elif open_key is not None or tag_name == "/seg":
                raise NmtError(f"{name}, line {number}: <seg> and </seg> do not match.", "Mend the line.")
            elif tag_name == "doc":
                document_id = _attribute(tag, "docid")
            elif tag["attributes"].endswith("/"):
                yield (document_id, _attribute(tag, "id")), ""
            else:
                open_key = document_id, _attribute(tag, "id")
                text = ""
                start = tag.end()
        if open_key is not None:
            text += line[start:] + " "
            if len(text) > MAX_LINE_LENGTH:
                raise too_long_error(f"{name}, line {number}: a segment")
    if open_key is not None:
        raise NmtError(f"{name} ends inside a segment.", "Get a whole copy.")


def _attribute(tag: re.Match[str], name: str) -> str:
    """The value of a tag's attribute, or an empty string if the tag lacks it."""
    match = re.search(rf"\b{name}\s*=\s*{_ATTRIBUTE_VALUE}", tag["attributes"], re.I)
    if match is None:
        return ""
    return match["double"] or match["single"] or match["bare"] or ""


def _unmatched_error(key: _SegmentKey, file: InputFile, other_file: InputFile) -> NmtError:
    document_id, segment_id = key
    return NmtError(
        f"Segment {segment_id[:20]} of document {document_id[:100]!r} in {file.name} "
        f"has no partner in {other_file.name}.",
        "Give the source and the references of the same test set.",
    )
