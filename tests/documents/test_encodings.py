"""A document comes back in the encoding that it came in, wherever that can hold the translation."""

import pytest

from tests.documents.helpers import always, same, translated

TEMPLATES = {
    "a.md": "# {}\r\n",
    "a.srt": "1\r\n00:00:01,000 --> 00:00:02,000\r\n{}\r\n",
    "a.html": "<p>{}</p>\r\n",
}
SENTENCES = {
    "cp1250": "Příliš žluťoučký kůň úpěl ďábelské ódy, a děti se šly večer dívat k řece.",
    "cp1251": "Вчера вечером дети пошли к реке и долго смотрели на воду.",
    "cp1254": "Dün akşam çocuklar ırmağın kıyısına gitti ve güneşin batışını izledi.",
}


@pytest.mark.parametrize("name", TEMPLATES)
@pytest.mark.parametrize("codec", SENTENCES)
def test_a_code_page_is_kept(name, codec):
    template, sentence = TEMPLATES[name], SENTENCES[codec]
    content, seen = template.format(sentence).encode(codec), []
    assert translated(name, content, seen=seen) == template.format(sentence.upper()).encode(codec)
    assert seen == [sentence]


@pytest.mark.parametrize("name", ["a.md", "a.srt"])
@pytest.mark.parametrize("codec", SENTENCES)
def test_a_code_page_that_cannot_hold_the_translation_gives_way_to_utf8(name, codec, caplog):
    content = TEMPLATES[name].format(SENTENCES[codec]).encode(codec)
    assert translated(name, content, always("ü語")) == TEMPLATES[name].format("ü語").encode()
    assert f"{name} is in {codec}, which cannot hold the translation" in caplog.text


@pytest.mark.parametrize("name", TEMPLATES)
@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["unmarked", "marked"])
@pytest.mark.parametrize("sentence", ["A dog runs.", SENTENCES["cp1254"]], ids=["ascii", "turkish"])
def test_utf16_and_utf32_keep_their_byte_order_and_their_mark(name, codec, mark, sentence):
    template = mark + TEMPLATES[name]
    content = template.format(sentence).encode(codec)
    assert translated(name, content, same) == content
    assert translated(name, content, always("ü語")) == template.format("ü語").encode(codec)


@pytest.mark.parametrize(
    ("name", "text", "encoding", "written"),
    [
        ("a.html", "<p>Käse</p>", "utf-16", "<p>ü語</p>".encode("utf-16")),
        ("a.html", "<meta charset=iso-8859-1>a", "ascii", b"<meta charset=iso-8859-1>\xfc&#35486;"),
        ("a.md", "Käse\r\n", "utf-8-sig", "ü語\r\n".encode("utf-8-sig")),
        ("a.md", "Viele Grüße\n", "cp1252", "ü語\n".encode()),
    ],
)
def test_a_document_stays_in_its_encoding_if_that_can_hold_it(name, text, encoding, written):
    assert translated(name, text.encode(encoding), same) == text.encode(encoding)
    assert translated(name, text.encode(encoding), always("ü語")) == written
