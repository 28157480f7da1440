"""The smallest Word and Excel files that hold some given XML."""

import io
import zipfile


def office_file(kind: str, xml: str) -> bytes:
    """A file whose body, or whose one sheet, is `xml`."""
    link = "<Relationships><Relationship Id='a' Type='{}' Target='{}'/></Relationships>"
    parts = {"_rels/.rels": link.format("officeDocument", "main.xml")}
    if kind == "docx":
        parts["main.xml"] = f"<body xmlns='http://schemas.openxmlformats.org/wordprocessingml/2006/main'>{xml}</body>"
    else:
        parts["main.xml"] = "<workbook><sheet id='a'/></workbook>"
        parts["_rels/main.xml.rels"] = link.format("worksheet", "sheet.xml")
        parts["sheet.xml"] = f"<sheet xmlns='http://schemas.openxmlformats.org/spreadsheetml/2006/main'>{xml}</sheet>"
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return data.getvalue()
