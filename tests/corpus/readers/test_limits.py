import csv
import gzip
import io
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from nmt.errors import NmtError
from nmt.text.lines import MAX_LINE_LENGTH
from tests.corpus.readers.helpers import FORMATS, PAIRS, parquet, po, read, save, tmx, unit, zipped

LAUGHS = '<!ENTITY a0 "ha">' + "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(10))


def long(times=1):
    return "x" * (times * MAX_LINE_LENGTH + 300_000)


def nested_zip(content, depth):
    for _ in range(depth):
        content = zipped({"inner": content})
    return content


def workbook_with_sheet(content):
    with zipfile.ZipFile(io.BytesIO(FORMATS["a.xlsx"](PAIRS))) as book:
        members = {name: book.read(name) for name in book.namelist()}
    members["xl/worksheets/sheet2.xml"] = content
    return zipped(members)


PAST_A_LIMIT = {
    "laughs.tmx": (lambda: tmx(unit(en="&a10;", de="x"), f"<!DOCTYPE tmx [{LAUGHS}]>"), "entities are never expanded"),
    "laughs.xlsx": (lambda: workbook_with_sheet(f"<!DOCTYPE a [{LAUGHS}]><a>&a10;</a>"), "entities are never expanded"),
    "deep.xlsx": (lambda: workbook_with_sheet("<worksheet>" + "<row>" * 100_000), "nests more than"),
    "deep.tmx": (lambda: tmx(unit(en="<hi>" * 100_000, de="x")), "nests more than"),
    "deep.json": (lambda: '{"en": ' + "[" * 1_000_000, "nested too deeply"),
    "deep.zip": (lambda: nested_zip("a\tb", 6), "layers deep"),
    "long.tsv": (lambda: f"a\tb\n{long()}", "longer than"),
    "long.csv": (lambda: 'a,"' + "word\n" * MAX_LINE_LENGTH, "longer than"),
    "long.json": (lambda: f'{{"en": "{long(2)}"}}', "longer than"),
    "long.po": (lambda: po('msgid ""\n' + f'"{"x" * 999}"\n' * 5000), "longer than"),
    "long.tmx": (lambda: tmx(unit(en=long(), de="x")), "longer than"),
    "comment.tmx": (lambda: tmx(f"<!--{long(5)}-->"), "larger than"),
    "bomb.tsv.gz": (lambda: gzip.compress(gzip.compress(f"a\t{'b' * 9999}\n".encode() * 2000)), "unpacks to"),
    "bomb.zip": (lambda: zipped({"a.tsv": b"\n" * (20 << 20)}), "unpacks to"),
    "spread.zip": (
        lambda: zipped({f"{n}.tsv": gzip.compress(b"a\t" + b"b" * 3_000_000) for n in range(9)}),
        "unpacks to",
    ),
    "bomb.parquet": (lambda: parquet([{"en": "a" * 200_000, "de": "b"}] * 200), "unpacks to"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_past_a_limit_a_file_is_refused_by_name(name):
    make, cause = PAST_A_LIMIT[name]
    with pytest.raises(NmtError, match=f"{name}.*{cause}"):
        read({name: make()})


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap on memory")
def test_every_refusal_fits_under_a_cap_on_memory_and_time():
    program = """
import resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from nmt.corpus.readers import read_pairs
from nmt.errors import NmtError
for name in sys.argv[1:]:
    try:
        for part in read_pairs([Path(name)]):
            sum(1 for _ in part.batches())
    except NmtError as error:
        print(error)
"""
    paths = [save({name: make()})[0] for name, (make, _) in PAST_A_LIMIT.items()]
    ended = subprocess.run([sys.executable, "-c", program, *paths], capture_output=True, text=True, check=True)
    for message, (_, cause) in zip(ended.stdout.splitlines(), PAST_A_LIMIT.values(), strict=True):
        assert cause in message


def test_a_doctype_is_ordinary_and_its_files_are_never_opened():
    save({"tmx14.dtd": '<!ENTITY word "fetched">', "word.txt": "fetched"})
    doctype = '<!DOCTYPE tmx SYSTEM "tmx14.dtd" [<!ELEMENT tmx ANY>]>'
    assert read({"a.tmx": tmx(unit(en="one", de="eins"), doctype)})[0] == [("one", "eins")]
    for declared in (doctype, '<!DOCTYPE tmx [<!ENTITY word SYSTEM "word.txt">]>'):
        with pytest.raises(NmtError, match="entity 'word'"):
            read({"a.tmx": tmx(unit(en="&word;", de="eins"), declared)})


def test_what_lies_outside_the_units_may_be_of_any_size():
    content = tmx(f"<note>{long(5)}</note>" + unit(en="one", de="eins"))
    assert read({"a.tmx": content})[0] == [("one", "eins")]


def test_an_archive_writes_nothing(tmp_path):
    archive = zipped({"../up.tsv": "one\teins", str(tmp_path / "absolute.tsv"): "two\tzwei"})
    assert read({"inner/a.zip": archive})[0] == [("one", "eins"), ("two", "zwei")]
    assert sorted(Path().rglob("*")) == [Path("inner"), Path("inner/a.zip")]
    assert not (tmp_path.parent / "up.tsv").exists()


def test_a_long_cell_is_read_and_the_limit_of_the_csv_module_is_given_back():
    usual = 1 << 17
    assert read({"a.csv": f'en,de\n"{"a" * 2 * usual}",b\n'})[0] == [("a" * 2 * usual, "b")]
    assert csv.field_size_limit() == usual
