"""Small Word and Excel files, written by hand so that a test shows the XML that it is about."""

import io
import zipfile

W = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
S = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
R = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
PACKAGE = "http://schemas.openxmlformats.org/package/2006"
WORD_NAMESPACES = (
    f'xmlns:w="{W}" xmlns:r="{R}" xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" xmlns:v="urn:schemas-microsoft-com:vml" '
    'xmlns:wp="http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing"'
)
BOLD, ITALIC = "<w:b/>", "<w:i/>"


def zipped(parts):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def changed_parts(before, after):
    before, after = unzipped(before), unzipped(after)
    assert list(before) == list(after)
    return {name for name in before if before[name] != after[name]}


def as_strict(data):
    parts = unzipped(data)
    for name in ("wordprocessingml", "spreadsheetml", "officeDocument"):
        usual, strict = f"http://schemas.openxmlformats.org/{name}/2006/", f"http://purl.oclc.org/ooxml/{name}/"
        parts = {part: content.replace(usual.encode(), strict.encode()) for part, content in parts.items()}
    return zipped(parts)


def _package(main, main_type, main_xml, linked):
    """`linked` has the kind, the content type and the XML of each part that lies beside the main one, by its name."""

    def relationships(links):
        items = (f'<Relationship Id="{name}" Type="{R}/{kind}" Target="{name}"/>' for name, kind in links)
        return f'<Relationships xmlns="{PACKAGE}/relationships">{"".join(items)}</Relationships>'

    folder, name = main.split("/")
    types = {main: main_type} | {f"{folder}/{part}": content_type for part, (_, content_type, _) in linked.items()}
    overrides = "".join(
        f'<Override PartName="/{part}" ContentType="application/vnd.openxmlformats-officedocument.{content_type}+xml"/>'
        for part, content_type in types.items()
    )
    default = '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    return zipped(
        {
            "[Content_Types].xml": f'<Types xmlns="{PACKAGE}/content-types">{default}{overrides}</Types>',
            "_rels/.rels": relationships([(main, "officeDocument")]),
            main: main_xml,
            f"{folder}/_rels/{name}.rels": relationships((part, kind) for part, (kind, _, _) in linked.items()),
            **{f"{folder}/{part}": xml for part, (_, _, xml) in linked.items()},
        }
    )


def word_file(body, **parts):
    """Each of `parts` is named for its kind, such as `footnotes`."""
    linked = {
        f"my-{kind}.xml": (kind, f"wordprocessingml.{kind}", f"<w:{kind} {WORD_NAMESPACES}>{xml}</w:{kind}>")
        for kind, xml in parts.items()
    }
    xml = f"<w:document {WORD_NAMESPACES}><w:body>{body}</w:body></w:document>"
    return _package("word/main.xml", "wordprocessingml.document.main", xml, linked)


def run(content, properties=""):
    content = content if content.startswith("<") else f'<w:t xml:space="preserve">{content}</w:t>'
    return f"<w:r>{f'<w:rPr>{properties}</w:rPr>' if properties else ''}{content}</w:r>"


def paragraph(*content):
    return f"<w:p>{''.join(item if item.startswith('<') else run(item) for item in content)}</w:p>"


def link(*runs):
    return f'<w:hyperlink w:anchor="x">{"".join(runs)}</w:hyperlink>'


def mark(kind):
    return run(f'<w:fldChar w:fldCharType="{kind}"/>')


def field_start(instruction):
    return mark("begin") + run(f"<w:instrText>{instruction}</w:instrText>") + mark("separate")


def field(instruction, result):
    return field_start(instruction) + result + mark("end")


def control(properties, content):
    return f"<w:sdt><w:sdtPr>{properties}</w:sdtPr><w:sdtContent>{content}</w:sdtContent></w:sdt>"


def excel_file(rows, strings="", before="", after=""):
    """A workbook with one sheet, which has `before` and `after` around its rows."""
    sheet = f'<worksheet xmlns="{S}">{before}<sheetData>{rows}</sheetData>{after}</worksheet>'
    linked = {
        "sheet.xml": ("worksheet", "spreadsheetml.worksheet", sheet),
        "strings.xml": ("sharedStrings", "spreadsheetml.sharedStrings", f'<sst xmlns="{S}">{strings}</sst>'),
    }
    sheets = '<sheets><sheet name="One" sheetId="1" r:id="sheet.xml"/></sheets>'
    xml = f'<workbook xmlns="{S}" xmlns:r="{R}">{sheets}</workbook>'
    return _package("xl/workbook.xml", "spreadsheetml.sheet.main", xml, linked)
