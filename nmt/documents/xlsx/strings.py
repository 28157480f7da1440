"""The text of a cell, which is plain or in formatted runs, whether it is shared or stands in the cell."""

import copy
import re
from itertools import groupby

from lxml import etree

from nmt.documents.document import FORBIDDEN_IN_XML
from nmt.documents.office.package import namespace_of
from nmt.documents.office.runs import PLAIN, XML_SPACE, read_format
from nmt.documents.parsing.xml_stream import Element, child, local_name
from nmt.documents.tables.cells import is_text
from nmt.markup.inline import Inline

# Excel writes what XML cannot hold as `_x000D_`, and so it writes the first `_` of such a text as `_x005F_`.
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
_NEEDS_ESCAPE = re.compile(f"{FORBIDDEN_IN_XML.pattern}|\r|_(?=x[0-9A-Fa-f]{{4}})")


class CellString:
    """Runs of text, each of which has its format as its `raw`. A string is equal only to itself."""

    __slots__ = ("is_text", "runs", "size", "text")

    def __init__(self, runs: list[Inline]) -> None:
        self.runs = runs
        self.text = "".join(run.text for run in runs)
        self.is_text = is_text(self.text)
        self.size = sum(len(run.text) + run.raw.size for run in runs)  # It takes about this many bytes in a cell.


def read_string(file_name: str, item: Element) -> CellString:
    """The string in an `si` or an `is`, without its phonetic guide."""
    runs = []
    for node in item:
        if local_name(node) == "t":
            runs.append(Inline("text", _unescape(node), PLAIN))
        elif local_name(node) == "r" and (text := child(node, "t")) is not None:
            runs.append(Inline("text", _unescape(text), read_format(file_name, child(node, "rPr"))))
    return CellString(runs)


def write_string(cell: Element, string: CellString) -> None:
    """Put a string into an empty cell. It is text there even if it begins with `=`."""
    namespace = namespace_of(cell)
    cell.set("t", "inlineStr")
    item = etree.SubElement(cell, f"{namespace}is")
    is_rich = any(run.raw.properties is not None for run in string.runs)
    for run_format, runs in groupby(string.runs, lambda run: run.raw):
        parent = etree.SubElement(item, f"{namespace}r") if is_rich else item
        if run_format.properties is not None:
            parent.append(copy.deepcopy(run_format.properties))
        text = escape_string("".join(run.text for run in runs))
        etree.SubElement(parent, f"{namespace}t", {XML_SPACE: "preserve"}).text = text


def escape_string(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _unescape(text: Element) -> str:
    unescaped = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text.text or "")
    # A character beyond the first plane may be escaped as its two surrogates.
    return unescaped.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
