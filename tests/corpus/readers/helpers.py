"""The same model-written pairs in every format, saved by code that shares nothing with the readers."""

import csv
import io
import json
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

from nmt.corpus.readers import read_pairs
from nmt.text.normalizing import normalize

PAIRS = [
    ("Good morning, Anna!", "Guten Morgen, Anna!"),
    ('She said "no".', 'Sie sagte "nein".'),
    ('"Come in," he said.', "„Herein“, sagte er."),
    ("It costs 5 €; that's < 6 & fine.", "Es kostet 5 €; das ist < 6 & schön."),
    ("The street is wide", "Die Straße ist breit"),
]


def table(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n", **dialect).writerows(rows)
    return buffer.getvalue()


def tmx(body, doctype="", srclang="en"):
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n{doctype}<tmx version="1.4">\n<header srclang="{srclang}"/>\n'
        f"<body>\n{body}</body></tmx>\n"
    )


def unit(**texts):
    variants = (f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in texts.items())
    return f"<tu>{''.join(variants)}</tu>\n"


def xliff1(body, languages='source-language="en-US" target-language="de"'):
    namespace = "urn:oasis:names:tc:xliff:document:1.2"
    return f'<xliff version="1.2" xmlns="{namespace}"><file {languages}><body>{body}</body></file></xliff>'


def xliff2(body):
    return f'<xliff version="2.0" srcLang="en" trgLang="de-DE"><file id="f">{body}</file></xliff>'


def sides(source, target, state=""):
    return f"<source>{source}</source><target{state}>{target}</target>"


def po(body, header="Language: de"):
    return f'# A comment\nmsgid ""\nmsgstr ""\n"Content-Type: text/plain; charset=UTF-8\\n"\n"{header}\\n"\n\n{body}'


def _quoted(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _segments(texts):
    return "".join(f'<seg id="{number}">{escape(text)}</seg>\n' for number, text in enumerate(texts))


def _records(pairs):
    return [{"id": number, "translation": {"en": en, "de": de}} for number, (en, de) in enumerate(pairs)]


def workbook(**sheets):
    import openpyxl

    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def parquet(records):
    import pyarrow.parquet

    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), buffer)
    return buffer.getvalue()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


TEXT_FORMATS = {
    "a.csv": lambda pairs: table([("en", "de"), *pairs]),
    "semicolons.csv": lambda pairs: table([("English", "German"), *pairs], delimiter=";"),
    "quoted.tsv": lambda pairs: table([("en", "de"), *pairs], delimiter="\t", quoting=csv.QUOTE_ALL),
    "bare.tsv": lambda pairs: "".join(f"{en}\t{de}\n" for en, de in [("EN_us", "de-DE"), *pairs]),
    "a.jsonl": lambda pairs: "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in _records(pairs)),
    "a.json": lambda pairs: json.dumps([{"en": en, "de": de} for en, de in pairs], indent=1),
    "a.tmx": lambda pairs: tmx("".join(unit(de=escape(de), en=escape(en)) for en, de in pairs)),
    "one.xlf": lambda pairs: xliff1("".join(f"<trans-unit>{sides(*map(escape, p))}</trans-unit>\n" for p in pairs)),
    "two.xlf": lambda pairs: xliff2(
        "".join(f"<unit><segment>{sides(*map(escape, p))}</segment></unit>\n" for p in pairs)
    ),
    "a.po": lambda pairs: po("".join(f"msgid {_quoted(en)}\nmsgstr {_quoted(de)}\n\n" for en, de in pairs)),
    "wmt.xml": lambda pairs: (
        f'<dataset><doc><src lang="en"><p>{_segments(en for en, _ in pairs)}</p></src>'
        f'<ref lang="de"><p>{_segments(de for _, de in pairs)}</p></ref></doc></dataset>'
    ),
}
FORMATS = TEXT_FORMATS | {
    "a.xlsx": lambda pairs: workbook(Pairs=[("en", "de"), *pairs]),
    "a.parquet": lambda pairs: parquet(_records(pairs)),
}


def encoded(content):
    return content.encode() if isinstance(content, str) else content


def save(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(encoded(content))
    return [Path(name) for name in files]


def pairs_of(parts):
    batches = (batch for part in parts for batch in part.batches())
    return [(normalize(source), normalize(target)) for batch in batches for source, target in zip(*batch, strict=True)]


def read(files, **options):
    """The pairs, the languages as "en-de", and what was skipped."""
    parts = read_pairs(save(files), **options)
    pairs = pairs_of(parts)
    return (
        pairs,
        f"{parts[0].source}-{parts[0].target}",
        dict(sum((part.skipped for part in parts[1:]), parts[0].skipped)),
    )
