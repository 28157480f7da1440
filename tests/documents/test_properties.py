"""Java's resource bundles."""

import javaproperties
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.documents.helpers import always, same, translated


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("old.frog = old frog", "old.frog = OLD FROG"),
        ("  a:old", "  a:OLD"),
        ("a old", "a OLD"),
        (r"a\ b\=c=old\: frog", r"a\ b\=c=OLD: FROG"),
        ("a=old \\\r\n    frog", "a=OLD FROG"),
        (r"a=caf\u00e9\nPond", r"a=CAF\u00c9\nPOND"),
        ("a=café", "a=CAFÉ"),
        ("a=it''s {0}", "a=IT''S {0}"),
        ("a=it's old", "a=IT'S OLD"),
        ("a=true\r\nb=org.pond.Frog\r\nc\r\n! old", "a=true\r\nb=org.pond.Frog\r\nc\r\n! old"),
    ],
)
def test_only_the_value_changes(line, expected):
    assert translated("a.properties", f"# old frog\r\n{line}\r\n") == f"# old frog\r\n{expected}\r\n"


@given(st.lists(st.sampled_from([*"ab =:#!\\\n\t", "\r\n", "\\\n"]), max_size=15).map("".join))
def test_a_file_has_the_entries_that_the_library_finds_in_it_as_a_whole(text):
    text = "a=b\n" + text
    expected = {key: value.upper().split() for key, value in javaproperties.loads(text).items()}
    result = javaproperties.loads(translated("a.properties", text))
    assert {key: value.upper().split() for key, value in result.items()} == expected
    assert translated("a.properties", text, same) == text


def test_an_apostrophe_is_doubled_only_where_message_format_reads_the_text():
    def elide(segment):
        return [*always("l'")(segment), *segment]

    assert translated("a.properties", "a=eau\nb=eau {0}\n", elide) == "a=l'eau\nb=l''eau {0}\n"


def test_a_file_in_latin1_gets_escapes_which_every_java_reads():
    source = "# Café de la grenouille, près de l'étang\na=frog\n".encode("latin-1")
    assert translated("a.properties", source, always("ä語")) == source.replace(b"frog", rb"\u00e4\u8a9e")


def test_new_entries_are_encoded_like_the_existing_file():
    source = "a=old\nb=frog\n"
    assert translated("a.properties", source, always("ä"), existing="a=älter") == "a=älter\nb=ä"
    assert translated("a.properties", source, always("ä"), existing="# Leer\n") == "# Leer\na=\\u00e4\nb=\\u00e4\n"
    assert translated("a.properties", source, existing="b\nz=y\n") == "a=OLD\nb=FROG\nz=y\n"


def test_a_doubled_apostrophe_shows_that_message_format_reads_the_text():
    assert translated("a.properties", "a=the frog''s pond", always("l'eau")) == "a=l''eau"
