"""What holds for every catalogue of an app, checked with readers that are not ours."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt import NmtError
from tests.documents.app_files import APP_FILES
from tests.documents.helpers import NOISE, always, noisy, same, translated, upper

WORDS = [
    "old frog",
    "the pond",
    "it's",
    '"so"',
    "über",
    "語",
    "🐸",
    "a: b",
    "# c",
    "d, e",
    "1 < 2",
    "[!]",
    "=",
    "?",
    "@",
]
GAPS = [" ", " ", " ", "\n", "\n\n", "\t"]
TEXT = st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from(GAPS)), max_size=4).map(
    lambda parts: "".join(word + gap for word, gap in parts) + "still water"
)
KEYS = st.sampled_from(["title", "menu.open", "b", "a1", "z_z", "intro"])
MESSAGES = st.dictionaries(KEYS, TEXT, min_size=1)
EVERY_FILE = pytest.mark.parametrize("name", APP_FILES)
HOLD_ORIGINALS = ("Localizable.xcstrings", "app.ts")


@EVERY_FILE
@settings(max_examples=20)
@given(messages=MESSAGES)
def test_a_translator_that_returns_its_input_changes_no_message(name, messages):
    write, read = APP_FILES[name]
    source = write(messages)
    result = translated(name, source, same)
    assert read(result) == messages
    if name not in HOLD_ORIGINALS:
        assert result == (source.replace("en", "de", 1) if name.endswith(".yml") else source)


@EVERY_FILE
@settings(max_examples=20)
@given(messages=MESSAGES)
def test_the_app_gets_exactly_what_the_translator_wrote(name, messages):
    write, read = APP_FILES[name]
    assert read(translated(name, write(messages), upper)) == {key: text.upper() for key, text in messages.items()}


@EVERY_FILE
@pytest.mark.parametrize(
    "text", ["yes", "12", "null", "- a", "a: b", "*a", "@string/a", "?a", "a #b", "'", '"a', "a\\"]
)
def test_a_translation_that_looks_like_syntax_stays_text(name, text):
    write, read = APP_FILES[name]
    assert read(translated(name, write({"a": "frog", "b": "1"}), always(text))) == {"a": text, "b": "1"}


@EVERY_FILE
@settings(max_examples=20)
@given(messages=MESSAGES, noise=NOISE)
def test_no_translation_breaks_the_file(name, messages, noise):
    write, read = APP_FILES[name]
    result = read(translated(name, write(messages), noisy(noise)))
    assert result.keys() == messages.keys()
    assert all("still water" in text for text in result.values())


@EVERY_FILE
@settings(max_examples=20)
@given(messages=MESSAGES, by_people=st.dictionaries(KEYS, st.sampled_from(["Frosch", "Teich\nWasser", ""]), min_size=1))
def test_peoples_translations_stay_and_only_the_rest_is_translated(name, messages, by_people):
    write, read = APP_FILES[name]
    kept = {key: text for key, text in by_people.items() if text}
    seen = []
    result = translated(name, write(messages), upper, seen, existing=write(by_people, "de"))

    expected = {key: text.upper() for key, text in messages.items()} | kept
    assert {key: text for key, text in read(result).items() if key in expected} == expected
    assert bool(seen) == bool(messages.keys() - kept.keys())
    assert translated(name, write(messages), always("other"), existing=result) == result


@EVERY_FILE
def test_a_copy_of_the_source_holds_no_translation(name):
    write, read = APP_FILES[name]
    source = write({"a": "old frog"})
    assert read(translated(name, source, existing=source)) == {"a": "OLD FROG"}


@EVERY_FILE
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_what_is_added_has_the_line_ends_of_the_existing_file(name, line_end):
    write, read = APP_FILES[name]
    source = write({"a": "old", "b": "frog\npond", "c": "still"}).replace("\n", "\r\n")
    existing = write({"a": "alt", "c": "leise"}, "de").replace("\n", line_end)
    result = translated(name, source, existing=existing)
    assert len({line.endswith("\r") for line in result.split("\n")[:-1]}) <= 1
    assert list(read(result)) == ["a", "b", "c"]


@EVERY_FILE
@settings(max_examples=30)
@given(
    messages=MESSAGES, place=st.floats(0, 1), length=st.integers(0, 30), insert=st.sampled_from([*'{}[]<>"\\:&*\0', ""])
)
def test_a_damaged_file_gives_a_translation_or_a_message(name, messages, place, length, insert):
    source = APP_FILES[name][0](messages)
    cut = int(place * len(source))
    damaged = source[:cut] + insert + source[cut + length :]
    for content, existing in ((damaged, None), (source, damaged)):
        try:
            assert isinstance(translated(name, content, existing=existing), str)
        except NmtError as error:
            assert name in str(error)


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("a.json", '{\n"a": "b",\n}', "a.json, line 3, column 1 is not valid JSON"),
        ("a.json", '{"a": "b"}\n{"a": "c"}', "line 2"),
        ("a.json", "[" * 101 + "]" * 101, "nests more than 100 deep"),
        ("a.json", "[" * 100_000, "nests more than 100 deep"),
        ("a.xcstrings", '{"sourceLanguage": "en", "strings": {"a": []}}', r"not a string catalogue.*\$.strings"),
        ("a.yml", "en:\n  a: b\n c: d\n", "a.yml, line 3 is not valid YAML"),
        ("a.yml", "en:\n  a: *b\n", r"line 2 uses \*b"),
        ("a.yml", "a: b\n---\nc: d\n", "line 3 begins a second document"),
        ("a.yml", "[" * 200, "nests more than 100 deep"),
        ("a.properties", "a=b\nc=C:\\users\n", r"a.properties, line 2 has \\users"),
        ("a.xml", '\n<resources>\n<string name="a">A & B</string></resources>', "a.xml, line 3, column 21"),
        ("a.xml", "<project/>", "not a file of Android's resources"),
        ("a.xml", f"<resources>{'<b>' * 101}{'</b>' * 101}</resources>", "nests more than 100 deep"),
        ("a.ts", "<TS>\n<context></TS>", "a.ts, line 2"),
        ("a.ts", "export const a = 1;", "not a Qt translation file"),
    ],
    ids=lambda value: value[:30],
)
def test_a_file_that_does_not_parse_is_refused_with_the_place(name, content, place):
    with pytest.raises(NmtError, match=place):
        translated(name, content)
