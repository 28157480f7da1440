"""An Office Open XML package: a zip archive whose parts name each other in relationships (ECMA-376, part 2)."""

import io
import posixpath
import zipfile
from collections.abc import Container
from typing import NamedTuple
from urllib.parse import unquote

from nmt.documents.parsing.xml_stream import Element, check_attribute_count, local_name, parse_elements
from nmt.errors import NmtError
from nmt.text import streams
from nmt.text.inputs import InputFile

MAX_XML_BYTES = 30_000_000  # A part is held as a tree, which takes many times its size.
MAX_UNPACKED_BYTES = 500_000_000  # Pictures and the like are only copied.

_MAX_PARTS = 50_000
_MAX_ADDED_BYTES = 100_000_000
_COMPOUND_FILE_MAGIC = b"\xd0\xcf\x11\xe0"  # Office uses this container for its old formats, and for encryption.
_ENCRYPTED_STREAM_NAME = "EncryptedPackage".encode("utf-16-le")


class PartLink(NamedTuple):
    """A relationship of one part to another."""

    id: str
    kind: str  # This is the last word of the relationship's type, which Strict Open XML shares with the usual kind.
    part: str


def unpacked_size(file: InputFile) -> int:
    """The size of a Word or Excel file according to its directory. Nothing is unpacked."""
    return sum(member.file_size for member in _open_archive(file).infolist())


class OfficePackage:
    """The parts of a file, of which some may be replaced. All the others keep their bytes."""

    def __init__(self, file: InputFile) -> None:
        self.file = file
        self._archive = _open_archive(file)
        # The names of parts ignore case.
        self._members = {unquote(member.filename).lower(): member for member in self._archive.infolist()}
        self._replacements: dict[str, bytes] = {}
        self._parsed_bytes = 0
        self._added_bytes = 0
        members = self._archive.infolist()
        self._check_xml_size(
            sum(each.file_size for each in members if each.filename.lower().endswith((".xml", ".rels")))
        )
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise NmtError(f"{file.name} unpacks to more than {MAX_UNPACKED_BYTES:,} bytes.", "Split the document.")

    def main_part(self) -> str:
        """The name of the document or the workbook itself."""
        for link in self.links(""):
            if link.kind == "officeDocument":
                return link.part
        raise NmtError(f"{self.file.name} is a zip archive, but no Word or Excel file.", "Save it as .docx or .xlsx.")

    def links(self, part: str) -> list[PartLink]:
        """The relationships of a part, or of the whole package for "", to the parts that exist."""
        folder, name = posixpath.split(part)
        relationships = posixpath.join(folder, "_rels", f"{name}.rels")
        if relationships not in self._members:
            return []
        links = []
        for relationship in self.parse(relationships, ("Relationship",)):
            path = unquote(relationship.get("Target", "")).replace("\\", "/")
            target = posixpath.normpath(posixpath.join("/", folder, path)).lstrip("/").lower()
            if relationship.get("TargetMode") != "External" and target in self._members:
                kind = relationship.get("Type", "").rpartition("/")[2]
                links.append(PartLink(relationship.get("Id", ""), kind, target))
        return links

    def parse(self, part: str, names: Container[str]) -> list[Element]:
        """The outermost elements of a part that have one of these names, within the tree of the whole part."""
        member = self._members[part]
        # A part of any name may be XML. zipfile never unpacks more of it than the directory declares.
        self._parsed_bytes += member.file_size
        self._check_xml_size(self._parsed_bytes)
        name = f"{self.file.name}/{member.filename}"
        if not member.file_size:
            raise NmtError(f"{name} is empty, so the file is damaged.", "Get a whole copy.")
        blocks = streams.member_blocks(self._archive, member, self.file.name)
        elements = list(parse_elements(name, blocks, names, keep_tree=True))
        for node in elements[0].getroottree().iter() if elements else ():
            check_attribute_count(name, node, "Open the file, and save it again.")
        return elements

    def count_added(self, size: int) -> None:
        """Count XML that is about to be added, since one long text or format may have to be copied to many places."""
        self._added_bytes += size
        if self._added_bytes > _MAX_ADDED_BYTES:
            raise NmtError(
                f"The translation would add more than {_MAX_ADDED_BYTES:,} bytes to {self.file.name}.",
                "Split the document.",
            )

    def replace(self, part: str, root: Element) -> None:
        """Have a part written from its changed tree."""
        from lxml import etree

        tree = root.getroottree()
        self._replacements[part] = etree.tostring(tree, encoding="UTF-8", xml_declaration=True, standalone=True)

    def to_bytes(self) -> bytes:
        """The archive with its replaced parts, in the order that it had."""
        if not self._replacements:
            return b"".join(self.file.blocks())
        result = io.BytesIO()
        with zipfile.ZipFile(result, "w") as archive:
            for part, member in self._members.items():
                copy = zipfile.ZipInfo(member.filename, member.date_time)
                if member.compress_type != zipfile.ZIP_STORED:
                    copy.compress_type = zipfile.ZIP_DEFLATED
                with archive.open(copy, "w") as output:
                    if part in self._replacements:
                        output.write(self._replacements[part])
                    else:
                        output.writelines(streams.member_blocks(self._archive, member, self.file.name))
        return result.getvalue()

    def _check_xml_size(self, size: int) -> None:
        if size > MAX_XML_BYTES:
            raise NmtError(
                f"{self.file.name} unpacks to more than {MAX_XML_BYTES:,} bytes of XML.", "Split the document."
            )


def namespace_of(element: Element) -> str:
    """What stands before an element's local name in its tag, such as `{http://…/main}`."""
    return element.tag.removesuffix(local_name(element))


def discard(element: Element) -> None:
    """Remove an element from its tree. It is emptied first, since lxml takes quadratic time to detach a subtree."""
    for node in reversed(list(element.iter())):
        node.clear()
    element.getparent().remove(element)


def _open_archive(file: InputFile) -> zipfile.ZipFile:
    if file.head.startswith(_COMPOUND_FILE_MAGIC):
        if _ENCRYPTED_STREAM_NAME in b"".join(file.blocks()):
            raise NmtError(f"{file.name} is protected by a password.", "Save a copy without one.")
        raise NmtError(
            f"{file.name} is in the old format of Word or Excel (.doc or .xls).", "Save it as .docx or .xlsx."
        )
    if not file.head.startswith(streams.ZIP_MAGIC):
        raise NmtError(
            f"{file.name} is no zip archive, which every Word or Excel file is.",
            "Open it, and save it as .docx or .xlsx.",
        )
    archive = streams.open_zip(file.seekable(), file.name)
    if len(archive.infolist()) > _MAX_PARTS:
        raise NmtError(f"{file.name} holds more than {_MAX_PARTS:,} files.", "Split the document.")
    return archive
