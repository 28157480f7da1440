import bz2
import gzip
import io
import lzma
import os
import unicodedata
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.errors import NmtError
from nmt.text import lines as text
from nmt.text import streams
from nmt.text.languages import base_language, known_language
from nmt.text.lines import read_batches, read_lines, stream_batches
from nmt.text.normalizing import normalize

LINES = ["Die Straße ist „schön“ – für 5 €.", "", "  déjà vu\tà côté ", "Ende"]


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/._a.txt", b"\0\5\26\7")
        archive.writestr("a.txt", data)
    return buffer.getvalue()


def read(data, **options):
    Path("file").write_bytes(data)
    return list(read_lines(Path("file"), **options))


class Trickle:
    """Can neither seek nor fill a block."""

    def __init__(self, data, size):
        self.data, self.size = io.BytesIO(data), size

    def read(self, _):
        return self.data.read(self.size)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_encodings_and_line_ends_give_the_same_lines(encoding, end):
    assert read(end.join(LINES).encode(encoding)) == LINES
    assert read((end.join(LINES) + end).encode(encoding)) == LINES


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, zipped, lambda d: zipped(gzip.compress(d))]
)
def test_compression_is_recognised_by_content(pack):
    assert read(pack("\n".join(LINES).encode())) == LINES


@given(
    st.lists(st.text(st.characters(exclude_categories=["Cc", "Cs", "Zl", "Zp"], exclude_characters="\ufeff"))),
    st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([bytes, gzip.compress]),
    st.integers(1, 9),
)
def test_lines_do_not_depend_on_where_blocks_end(lines, end, encoding, pack, size):
    lines = ["x" * 5000, *lines]  # past the part that is read at once
    data = pack("".join(line + end for line in lines).encode(encoding))
    batches = list(stream_batches(Trickle(data, size), "stream", max_lines=2))
    assert [line for batch in batches for line in batch] == lines
    assert all(1 <= len(batch) <= 2 for batch in batches)


@pytest.mark.parametrize("separator", "\r\x0b\x0c\x1c\x1d\x1e\x85\u2028\u2029")
def test_only_line_feed_ends_a_line(separator):
    assert read(f"a{separator}b\nc\n".encode()) == ["a b", "c"]


def test_mostly_carriage_returns_draw_a_warning(caplog):
    assert read(b"a\rb\rc\rd\re\n") == ["a b c d e"]
    assert "both kinds of line end" in caplog.text


def test_marks_of_joined_files_are_dropped():
    assert read("a\n".encode("utf-8-sig") + "b\n".encode("utf-8-sig")) == ["a", "b"]


def test_reading_does_not_compose_accents():
    assert read("e\u0301".encode()) == ["e\u0301"]


def test_windows_1252_is_found_after_a_long_ascii_start_and_announced(caplog):
    assert read(b"plain\n" * 100_000 + "Viele Grüße".encode("cp1252"))[-1] == "Viele Grüße"
    assert "Windows-1252: 'Viele Grüße'" in caplog.text


@pytest.mark.parametrize(
    ("line", "encoding"),
    [
        ("Сегодня хорошая погода", "cp1251"),
        ("今天天气很好", "gb18030"),
        ("今日はいい天気です", "shift_jis"),
        ("Była piękna pogoda, może", "cp1250"),
        ("Holnap esős idő lesz, és hűvös szél fúj.", "cp1250"),
        ("Příliš žluťoučký kůň úpěl ďábelské ódy.", "cp1250"),
        ("Bugün hava çok güzel, dışarı çıkalım.", "cp1254"),
        ("Σήμερα ο καιρός είναι καλός", "cp1253"),
        ("Schöne Grüße für später", "mac_roman"),
        *((line, "cp1252") for line in ["déjà vu", "café", "È così.", "señor,Herr", "20 µm", "it’s 5 €", "naïve"]),
        *((line, "cp1252") for line in ["Il gatto è nero.", "Questo è un libro. Lui è qui. Non è vero.", "sòcol"]),
    ],
)
def test_a_code_page_is_recognised_and_announced_unless_it_is_named(line, encoding, caplog):
    assert read(line.encode(encoding), encoding=encoding) == [line]
    assert caplog.messages == []
    assert read(line.encode(encoding)) == [line]
    assert line in caplog.text and "`encoding`" in caplog.text


@pytest.mark.parametrize(
    "line", ["€", "A wo\xadman", "°C", "«a»", "geht" + "zös" * 12, pytest.param("猫" * 100_000, id="long")]
)
@pytest.mark.parametrize("end", ["", "\n"])
def test_odd_utf8_is_taken_for_nothing_else(line, end, caplog):
    assert (read((line + end).encode()), caplog.messages) == ([line], [])


@pytest.mark.parametrize("line", ["Mädchen", "Schöne Grüße", "Сегодня хорошая погода", "今天天气很好"])
def test_utf8_with_an_early_bad_byte_is_refused_and_not_read_as_a_code_page(line):
    with pytest.raises(NmtError, match=r"line 2 is not valid UTF-8.*`encoding`"):
        read(f"{line}\n".encode() + b"caf\xe9\n")


def test_a_byte_order_mark_settles_that_a_file_is_utf8():
    with pytest.raises(NmtError, match=r"line 1 is not valid UTF-8\."):
        read(b"\xef\xbb\xbf" + "Grüße aus München".encode("cp1252"))


def test_named_utf8_with_a_stray_nul_is_not_taken_for_utf16(caplog):
    data = b"A dog runs in the park.\nthe word\0next is here \xff\n"
    assert read(data, encoding="utf-8", errors="replace") == [
        "A dog runs in the park.",
        "the word\0next is here \ufffd",
    ]
    assert len(caplog.messages) == 1 and "They are replaced" in caplog.text


def test_utf16_whose_byte_order_nothing_tells_is_refused_until_it_is_named():
    with pytest.raises(NmtError, match=r"no byte order mark.*utf-16-le"):
        read("Hi\n".encode("utf-16-le"), encoding="utf-16")
    assert read("Hi\n".encode("utf-16-le"), encoding="utf-16-le") == ["Hi"]


def test_a_named_encoding_does_not_garble_a_utf8_partner():
    assert read("It’s late".encode(), encoding="cp1251") == ["It’s late"]


@pytest.mark.parametrize("name", ["klingon", "zlib", "rot13", "idna", ""])
def test_what_is_not_an_encoding_is_refused(name):
    with pytest.raises(NmtError, match="not an encoding"):
        read(b"a", encoding=name)


@pytest.mark.parametrize(("bad", "cause", "mended"), [(b"\xff", "not valid UTF-8", "a\ufffdb"), (b"\0", "NUL", "a\0b")])
def test_a_bad_byte_is_placed_or_leniently_replaced(bad, cause, mended):
    data = "schön\n".encode() * 70_000 + b"a" + bad + b"b\nlast"
    with pytest.raises(NmtError, match=f"line 70001 .*{cause}"):
        read(data)
    assert read(data, errors="replace")[-2:] == [mended, "last"]


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_damaged_compression_names_the_file(pack):
    data = pack(b"".join(b"line %d\n" % number for number in range(3000)))
    for damaged in (data[:-30], data[:200] + bytes(50) + data[250:]):
        with pytest.raises(NmtError, match="file"):
            read(damaged)


def test_a_missing_file_is_named():
    with pytest.raises(NmtError, match="Cannot read nowhere"):
        list(read_lines(Path("nowhere")))


def test_a_pipe_yields_each_line_without_waiting_for_more(monkeypatch):
    outlet, inlet = os.pipe()
    os.set_blocking(outlet, False)  # a read too many then looks like the end of the input, rather than hanging
    with open(outlet) as stdin, open(inlet, "wb", buffering=0) as caller:
        monkeypatch.setattr("sys.stdin", stdin)
        batches = read_batches(Path("-"))
        for sent, expected in [(b"a\n", ["a"]), (b"\n", [""]), (b"caf\xe9\r\nb\r", ["café"]), (b"\n", ["b"])]:
            caller.write(sent)
            assert next(batches) == expected


def test_an_overlong_line_is_refused_before_the_input_ends():
    stream = io.BytesIO(b"short\n" + b"x" * 3 * text.MAX_LINE_LENGTH)
    with pytest.raises(NmtError, match="line 2 is longer"):
        list(stream_batches(stream, "stream"))
    assert stream.tell() < 2 * text.MAX_LINE_LENGTH


def test_expansion_and_layers_are_limited():
    with pytest.raises(NmtError, match="unpacks to more than"):
        read(gzip.compress(gzip.compress((b"a" * 9999 + b"\n") * 2000)))
    data = b"a"
    for _ in range(streams.MAX_LAYERS + 1):
        assert read(data) == ["a"]
        data = gzip.compress(data)
    with pytest.raises(NmtError, match="layers deep"):
        read(data)


@given(
    st.text(
        st.one_of(
            st.sampled_from(" \t\xa0\u2028\x85\x00e\u0301\u3000"),
            st.characters(exclude_characters="\x1b", exclude_categories=["Cs", "Cf"]),
        )
    )
)
def test_normalize_agrees_with_its_definition(line):
    spaced = "".join(" " if unicodedata.category(character) == "Cc" else character for character in line)
    assert normalize(line) == unicodedata.normalize("NFC", " ".join(spaced.split()))


@pytest.mark.parametrize("line", ["10⁶，５", "می\u200cخواهم", "👩\u200d🔬", "क्षत्रिय"])
def test_normalize_keeps_what_scripts_need(line):
    assert normalize(line) == line


def test_what_only_guides_the_layout_is_dropped():
    assert normalize("\u200eA wo\xadman \u202breads\u202c \u2067 on.\u200f") == "A woman reads on."


def test_only_a_target_keeps_its_no_break_spaces():
    line = "\xa010\u202f000\xa0€ \xa0net\u2003? "
    assert (normalize(line), normalize(line, target=True)) == ("10 000 € net ?", "10\u202f000\xa0€ net ?")


def test_normalize_leaves_nothing_that_cannot_be_encoded_or_shown():
    assert normalize("\ufeff\x1b[32ma\x1b[0m \ud800") == "a \ufffd"


@pytest.mark.parametrize("tag", ["en", "EN-US", "en_us", "eng", "eng_Latn", " English ", "English (UK)"])
def test_spellings_of_a_language_agree(tag):
    assert base_language(tag) == known_language(tag) == "en"


def test_an_unknown_language_keeps_its_code():
    assert (base_language("HSB-de"), known_language("hsb"), known_language("en_note")) == ("hsb", None, None)


def test_a_long_line_is_composed_as_a_short_one_is():
    line = " ".join(["Ka\u0308se – de\u0301ja\u0300 \u1112\u1161\u11ab", "=" * 150] * 50)
    assert normalize(line) == unicodedata.normalize("NFC", line)
    accents = "\u0301\u0316" * 1000
    assert sorted(normalize(f"x{accents}")) == sorted(f"x{accents}")


def test_compressed_padding_inside_compression_is_refused():
    padding = gzip.compress(b"") * 100_000
    with pytest.raises(NmtError, match="unpacks to compressed data of more than 2 times its size"):
        read(gzip.compress(padding))
