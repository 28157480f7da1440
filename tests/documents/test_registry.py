"""A new format of documents takes one module, and one entry in the registry."""

import sys
from pathlib import Path

import pytest

import nmt.documents
from nmt import NmtError
from nmt.documents.registry import FORMATS, DocumentFormat, kind_of
from tests.translating.mirror import mirror

MODULE = '''
"""Lines of `key=value`, of which only the values are translated."""

from nmt.documents.plain_text import text_inlines


def rewrite(document):
    lines = []
    for number, line in enumerate(document.text.splitlines(keepends=True), 1):
        key, equals, value = line.partition("=")
        inlines = document.translate(text_inlines(value), number)
        lines.append(key + equals + "".join(inline.text for inline in inlines))
    return "".join(lines)
'''
SOURCE = "# old frog\r\nold.frog = old green frog\r\n\r\ngreeting=old %s frog\r\n"
TRANSLATION = "# old frog\r\nold.frog = frog green old\r\n\r\ngreeting=frog %s old\r\n"


@pytest.fixture
def key_values(tmp_path, monkeypatch):
    """Add the module to the package and the entry to the registry, and change nothing else."""
    folder = tmp_path / "formats"
    folder.mkdir()
    (folder / "key_values.py").write_text(MODULE)
    monkeypatch.setattr(nmt.documents, "__path__", [*nmt.documents.__path__, str(folder)])
    monkeypatch.setitem(FORMATS, "ini", DocumentFormat("key_values", ("ini",)))
    yield
    sys.modules.pop("nmt.documents.key_values", None)
    vars(nmt.documents).pop("key_values", None)


def test_the_file_is_refused_while_it_has_no_format():
    Path("en.ini").write_text(SOURCE)
    with pytest.raises(NmtError, match="cannot write back"):
        mirror().translate_file("en.ini", "de.ini")


@pytest.mark.usefixtures("key_values")
@pytest.mark.parametrize(("name", "kind"), [("en.ini", None), ("en.txt", "ini")])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_new_format_is_chosen_by_extension_or_by_kind_and_keeps_its_encoding(name, kind, encoding):
    Path(name).write_bytes(SOURCE.encode(encoding))
    mirror().translate_file(name, "de.ini", kind=kind)
    assert Path("de.ini").read_bytes() == TRANSLATION.encode(encoding)


def test_the_kind_of_a_document_is_its_extension():
    kinds = {"a.POT": "po", "a.de.xlf": "xliff", "a.md": "markdown", "a.txt": None, "po": None}
    assert {name: kind_of(name) for name in kinds} == kinds
