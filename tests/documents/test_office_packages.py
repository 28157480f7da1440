"""Word and Excel files that are damaged, of another kind, or too large."""

import re
import struct
from pathlib import Path

import pytest

from nmt.documents.office import package
from nmt.errors import NmtError
from nmt.text.inputs import open_input
from tests.documents.helpers import translated
from tests.documents.office import excel_file, unzipped, word_file, zipped

PARAGRAPH = "<w:p><w:r><w:t>frog</w:t></w:r></w:p>"
WORD = word_file(PARAGRAPH)
COMPOUND_FILE = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600)


def with_part(name, content):
    return zipped(unzipped(WORD) | {name: content})


def with_declared_size(data, size):
    """The archive, whose directory now states this size for its last file."""
    offset = data.rindex(b"PK\x01\x02") + 24
    return data[:offset] + struct.pack("<I", size) + data[offset + 4 :]


REFUSED = [
    ("a.docx", COMPOUND_FILE, "in the old format of Word or Excel"),
    ("a.xlsx", COMPOUND_FILE + "EncryptedPackage".encode("utf-16-le"), "protected by a password"),
    ("a.docx", b"{\\rtf1 frog}", "is no zip archive"),
    ("a.docx", WORD[:-30], "damaged or cut short"),
    ("a.docx", zipped({"mimetype": "text"}), "a zip archive, but no Word or Excel file"),
    ("a.docx", excel_file(""), "is a workbook or slides"),
    ("a.docx", with_part("word/main.xml", ""), "a.docx/word/main.xml is empty"),
    ("a.xlsx", WORD, "is no Excel workbook"),
    ("a.docx", word_file("\n<w:p>"), "a.docx/word/main.xml, line 2, column"),
    ("a.docx", with_part("word/main.xml", "<html><p/></html>"), "not in the format of Word"),
    ("a.docx", with_part("word/main.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'), "entities are never expanded"),
    ("a.docx", word_file("<w:ins>" * 201 + "</w:ins>" * 201), "nests more than 200 deep"),
    ("a.docx", word_file("<w:p " + "".join(f"a{n}='' " for n in range(201)) + "/>"), "a tag has over 200 attributes"),
    ("a.docx", word_file(f"<w:p><w:r><w:rPr>{'<w:b/>' * 2000}</w:rPr></w:r></w:p>"), "takes more than 10,000 bytes"),
]


@pytest.mark.parametrize(("name", "data", "problem"), REFUSED, ids=[problem for _, _, problem in REFUSED])
def test_the_message_names_the_cause(name, data, problem):
    with pytest.raises(NmtError, match=re.escape(problem)):
        translated(name, data)


@pytest.mark.parametrize(
    ("part", "size", "problem"),
    [("a.xml", 30_000_000, "more than 30,000,000 bytes of XML"), ("a.png", 500_000_000, "more than 500,000,000 bytes")],
)
def test_a_large_archive_is_refused_by_its_directory(part, size, problem):
    padding = bytes(1_100_000)  # With this, the archive is too large to be refused for how much it expands.
    with pytest.raises(NmtError, match=problem):
        translated("a.docx", WORD[:4] + padding + with_declared_size(with_part(part, ""), size))


def test_a_part_that_is_larger_than_its_directory_says_is_refused():
    parts = unzipped(word_file(PARAGRAPH * 1000))
    parts["word/main.xml"] = parts.pop("word/main.xml")
    with pytest.raises(NmtError, match="damaged"):
        translated("a.docx", with_declared_size(zipped(parts), 100))


def test_xml_counts_under_any_name(monkeypatch):
    monkeypatch.setattr(package, "MAX_XML_BYTES", 10_000)
    parts = unzipped(word_file(PARAGRAPH * 1000))
    renamed = {
        name.replace("main.xml", "main.png"): xml.replace(b"main.xml", b"main.png") for name, xml in parts.items()
    }
    with pytest.raises(NmtError, match="more than 10,000 bytes of XML"):
        translated("a.docx", zipped(renamed))


def test_one_long_string_cannot_be_copied_without_end(monkeypatch):
    monkeypatch.setattr(package, "_MAX_ADDED_BYTES", 100_000)
    source = excel_file('<row><c t="s"><v>0</v></c></row>' * 30, f"<si><t>{'old frog ' * 1000}</t></si>")
    with pytest.raises(NmtError, match="would add more than 100,000 bytes"):
        translated("a.xlsx", source)


def test_the_unpacked_size_is_known_from_the_directory():
    Path("a.docx").write_bytes(with_part("word/a.png", bytes(5000)))
    xml = sum(map(len, unzipped(WORD).values()))
    assert package.unpacked_size(open_input(Path("a.docx"), None)) == xml + 5000
