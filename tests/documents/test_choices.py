"""Messages with choices, against the formatter of ICU itself."""

from pathlib import Path

import icu
import polib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt import Translator
from tests.documents.helpers import NOISE, backwards, careless, noisy, on_text, same, upper
from tests.documents.message_helpers import message


def formatted(pattern, language="de", **arguments):
    formatter = icu.MessageFormat(pattern, icu.Locale(language))
    return formatter.format(list(arguments), [icu.Formattable(value) for value in arguments.values()])


def choice(head, selectors, branch):
    def spell(*branches):
        return f"{{{head} {' '.join(f'{name} {{{text}}}' for name, text in zip(selectors, branches, strict=True))}}}"

    return st.builds(spell, *[branch] * len(selectors))


WORDS = st.sampled_from(["frog ", "it's ", "# ", "{x} ", "'{' ", "a''b ", "<b>toad</b> ", ". "])
MESSAGES = st.recursive(
    st.lists(WORDS, max_size=3).map("".join),
    lambda inner: st.lists(
        st.one_of(
            WORDS,
            choice("n, plural,", ["one", "other"], inner),
            choice("m, plural, offset:1", ["=0", "one", "other"], inner),
            choice("g, select,", ["she", "other"], inner),
        ),
        max_size=3,
    ).map("".join),
    max_leaves=8,
)


@settings(max_examples=150)
@given(MESSAGES, st.integers(0, 3), st.integers(0, 3), st.sampled_from(["she", "he"]))
def test_a_translation_says_the_same_for_all_arguments(source, n, m, g):
    def words(pattern):
        return formatted(pattern, n=n, m=m, g=g, x="X").replace("’", "'").split()

    translation = message(source, on_text(lambda text: text.replace("frog", "Frosch")), "icu")
    assert words(translation) == words(source.replace("frog", "Frosch"))
    assert message(source, same) == source


@settings(max_examples=100)
@given(MESSAGES, NOISE, st.integers(0, 9), st.sampled_from(["de", "ru", "ja"]))
def test_whatever_a_model_writes_the_message_parses_and_keeps_its_arguments(source, noise, seed, target):
    source = f"{{k, select, other {{{source} by {{y}}}}}}"
    for translate in backwards, noisy(noise), careless(seed):
        translation = message(source, translate, target=target)
        assert formatted(translation, target, k="a", n=1, m=2, g="he", x="X", y="Ann").count("Ann") == 1


def test_each_branch_is_a_whole_sentence():
    seen = []
    source = "Ann has {n, plural, =0 {no cat} one {# cat} other {# cats}} at home."
    translation = message(source, seen=seen)
    assert seen == ["Ann has no cat at home.", "Ann has <1/> cat at home.", "Ann has <1/> cats at home."]
    assert translation == (
        "{n, plural, =0 {ANN HAS NO CAT AT HOME.} one {ANN HAS # CAT AT HOME.} other {ANN HAS # CATS AT HOME.}}"
    )


def test_two_choices_on_one_number_become_one():
    source = "There {n, plural, one {is} other {are}} {n, plural, one {# cat} other {# cats}}"
    assert message(source) == "{n, plural, one {THERE IS # CAT} other {THERE ARE # CATS}}"


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("de", "one {ONE CAT} other {# CATS}"),
        ("fr", "one {# CAT} many {# CATS} other {# CATS}"),
        ("ru", "one {# CAT} few {# CATS} many {# CATS} other {# CATS}"),
        ("ja", "other {# CATS}"),
        (None, "one {ONE CAT} other {# CATS}"),
    ],
)
def test_a_plural_gets_the_categories_of_the_target(target, expected):
    source = "{n, plural, =0 {none} one {One cat} other {# cats}}"
    assert message(source, target=target) == f"{{n, plural, =0 {{NONE}} {expected}}}"


def test_a_singular_takes_the_placeholder_of_the_plural():
    assert " one {{n} CAT} " in message("{n, plural, =1 {1 cat} other {{n} cats}}", target="fr")


def test_the_branch_for_exactly_one_is_not_used_for_twenty_one():
    translation = message("{n, plural, =1 {a cat} other {some cats}}", target="ru")
    assert [formatted(translation, "ru", n=n) for n in (1, 21)] == ["A CAT", "SOME CATS"]


def test_an_ordinal_takes_the_ending_of_the_target():
    source = "your {n, selectordinal, one {#st} two {#nd} few {#rd} other {#th}} year"
    translation = message(source, on_text(lambda text: text.replace("th ", ". ").upper()))
    assert translation == "{n, selectordinal, other {YOUR #. YEAR}}"


def test_many_choices_in_a_sentence_stay_where_they_are():
    source = " and ".join(f"{{n{number}, plural, one {{# cat}} other {{# cats}}}}" for number in range(20))
    assert message(source) == source.replace("cats", "CATS").replace("cat", "CAT").replace("and", "AND")


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("{n, plural, one {a cat} other {cats}", "de"),
        ("{n, plural, }", "de"),
        ("{0,choice,no cat}", "de"),
        ("{n, plural, other {" * 6 + "cats" + "}}" * 6, "ar"),
        ("{n, select, other {" * 500 + "cats" + "}}" * 500, "de"),
    ],
    ids=range(5),
)
def test_what_cannot_be_read_or_would_grow_too_much_is_left_and_counted(source, target):
    notes = {}
    assert message(source, target=target, notes=notes) == source
    assert list(notes.values()) == [[1]]


def test_the_choice_of_java():
    source = "There {0,choice,0#are no cats|1#is a cat|1<are {0,number,integer} cats} in Ann''s {1}."
    translation = message(source, lambda segment: noisy("|'")(upper(segment)), "java")
    formatter = icu.MessageFormat(translation, icu.Locale("en"))
    shown = [formatter.format([icu.Formattable(count), icu.Formattable("house")]) for count in (0, 1, 5)]
    assert [text.replace("’", "").split()[:4] for text in shown] == [
        ["THERE", "ARE", "NO", "CATS"],
        ["THERE", "IS", "A", "CAT"],
        ["THERE", "ARE", "5", "CATS"],
    ]
    assert all("house" in text for text in shown)


@pytest.mark.slow
def test_a_real_model_gives_each_branch_its_grammatical_number():
    source = "The file was saved {n, plural, one {# minute} other {# minutes}} ago."
    Path("a.pot").write_text(f'msgid "{source}"\nmsgstr ""\n')
    Translator.load("google-t5/t5-small").translate_file("a.pot", "a.po", target="fr")
    [entry] = polib.pofile("a.po")
    assert formatted(entry.msgstr, "fr", n=1).endswith("il y a 1 minute.")
    assert formatted(entry.msgstr, "fr", n=5).endswith("il y a 5 minutes.")
