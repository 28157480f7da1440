import pytest

from nmt.translating import cautions
from nmt.vocabulary import Vocabulary
from tests.engines.helpers import translator, vocabulary


@pytest.mark.parametrize(
    ("line", "several"),
    [
        ("I need milk. I am not sick. She is tired.", True),
        ('"Who?" "A frog."', True),
        ("下雨了。我们回家。", True),
        ("Mr. Smith paid $3.50 at example.com.", False),
        ("A frog jumps . . . 🙂", False),
    ],
)
def test_several_sentences_are_told_from_one(caplog, line, several):
    cautions.Cautions(vocabulary()).check_sentences(line, 7)
    assert ("Line 7 holds several sentences" in caplog.text) == several


def test_plain_lines_never_load_the_splitters_library(monkeypatch):
    monkeypatch.setattr("nmt.text.sentences._detector", lambda *_: pytest.fail("a plain line was split"))
    assert len(translator().translate(["A frog jumps.", "Who paid 3.50?", ""], max_length=1)) == 3


@pytest.mark.parametrize(
    ("line", "script"),
    [
        ("Лягушка прыгает.", "CYRILLIC"),
        ("The sign says 出口.", "CJK"),
        ("मुझे किताब पसंद है", "DEVANAGARI"),
        ("雨", "CJK"),
        ("Łukasz met Şule in Århus.", None),  # new letters of a familiar script
        ("α is 5 µm, the 1º and 2ª ＦＲＯＧ.", None),
        ("🙂 1,000 €", None),
    ],
)
def test_a_strange_script_is_named(caplog, line, script):
    cautions.Cautions(vocabulary()).check_scripts(["A frog.", line], 10)
    assert f"Line 12 has text in a script ({script})" in caplog.text if script else not caplog.text


def test_latin_can_be_the_strange_script_and_a_stray_word_in_training_does_not_make_it_familiar(caplog):
    russian = Vocabulary.learn(["Лягушка прыгает через три тихие реки."] * 20 + ["ok"], 300)
    watch = cautions.Cautions(russian)
    watch.check_scripts(["Щенок спит."], 0)
    assert not caplog.text
    watch.check_scripts(["ok"], 1)
    assert "(LATIN)" in caplog.text


def test_a_translator_warns_once_of_each_and_not_when_quiet(caplog):
    shared, lines = translator(), ["A frog. A teacher.", "Лягушка", "Who? My teacher.", "青蛙"]
    shared.translate(lines, max_length=1, quiet=True)
    assert not caplog.text
    for _ in range(2):
        shared.translate(lines, max_length=1)
    assert (caplog.text.count("`paragraphs=True`"), caplog.text.count("in a script")) == (1, 1)


def test_plain_lines_never_reach_the_splitter(monkeypatch):
    monkeypatch.setattr(cautions, "split_sentences", lambda *_: pytest.fail("a plain line was split"))
    assert len(translator().translate(["A frog jumps.", "Who paid 3.50?", ""], max_length=1)) == 3
