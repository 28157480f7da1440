import random
import re
from pathlib import Path

import pytest

from nmt.corpus.preparing import prepare
from nmt.text.lines import read_lines
from nmt.vocabulary.learned import learn_vocabulary
from tests.corpus.helpers import pairs, write

ROWS = pairs(600)
VOCABULARY = learn_vocabulary([line for pair in ROWS for line in pair], 400)  # spares each test learning one
REAL = [
    *(f"multi30k/train.{{}}.gz {language}" for language in ("de", "fr")),
    *(f"mixed-en-de/{name}.{{}}.gz de" for name in ("bcontrast-chat", "mt-geneval", "tatoeba")),
    *(f"mixed-en-de/wmt-{name}.{{}}.gz de" for name in ("general-2022-2024", "news-2008-2020")),
    "europarl-en-fr/europarl.{}.gz fr",
    "newstest/newstest2014-ende.{} de",
    "newstest/newstest2014-enfr.{} fr",
]


def warnings(rows, languages=("en", "de"), **options):
    source, target = languages
    files = write("train", rows, languages)
    return prepare(*files, source=source, target=target, vocabulary=VOCABULARY, max_length=9999, **options).warnings


def slipped(rows, line, shift):
    """From `line` on, each translation stands `shift` lines below its source."""
    sources, targets = map(list, zip(*rows, strict=True))
    rest = targets[line - 1 :]
    return list(zip(sources, targets[: line - 1] + rest[-shift:] + rest[:-shift], strict=True))


def turned(rows):
    return [row[::-1] for row in rows]


def slip_line(found):
    return int(re.search(r"near line ([\d,]+)", "\n".join(found))[1].replace(",", ""))


def test_clean_data_draws_no_warning():
    assert warnings(ROWS) == []


@pytest.mark.parametrize(
    ("line", "shift", "symptom"),
    [(1, 1, "1 line below"), (250, -1, "1 line above"), (500, 3, "3 lines below"), (250, 70, "no longer agree")],
)
def test_a_slip_is_found_with_its_line(line, shift, symptom):
    found = warnings(slipped(ROWS, line, shift))
    assert abs(slip_line(found) - line) <= 3
    assert symptom in found[0] and "⇒" in found[0]


def test_a_slip_that_mends_is_given_with_its_end_and_does_not_hide_the_next():
    first, second = warnings(slipped(ROWS[:200], 80, 1) + slipped(ROWS[200:], 250, -2))
    assert abs(int(re.search(r"to about line (\d+)", first)[1]) - 200) <= 3
    assert abs(slip_line([second]) - 450) <= 3 and "From there on" in second


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (turned(ROWS), "the sides seem swapped"),
        (ROWS[:540] + turned(ROWS[540:]), "have their sides swapped"),
        (ROWS[:500] + [(source, source) for source, _ in ROWS[500:]], "17% of the pairs have identical sides"),
        (ROWS + ROWS[:200], "200 of 800 pairs (25%) were dropped because they repeat"),
        (ROWS + [(source, "") for source, _ in ROWS[:100]], "have an empty side"),
        ([(source, target.replace(".", " .")) for source, target in ROWS], "tokenised"),
        ([(source, target.encode().decode("cp1252")) for source, target in ROWS], "garbled"),
    ],
)
def test_a_fault_is_named_with_examples(rows, expected):
    (warning,) = [warning for warning in warnings(rows) if "alignment" not in warning]
    assert expected in warning
    assert len(re.findall(r"\n  line \d+: .* ⇒", warning)) == 2


def test_swapped_pairs_are_found_in_languages_that_nothing_is_known_of():
    (warning,) = warnings(turned(ROWS[:120]) + ROWS[120:], ("sw", "yo"))
    assert re.search(r"about (1[89]|20)% of the pairs seem to have their sides swapped", warning)


def test_a_swapped_validation_set_is_named():
    write("valid", turned(pairs(30, seed=5)))
    assert [warning for warning in warnings(ROWS, valid="valid") if re.match("valid.en.*swapped", warning)]


def test_test_sentences_in_the_training_data_are_counted_by_source_and_by_pair():
    write("valid", [("Other.", "Anderes.")])
    write("test", [*ROWS[:2], (ROWS[2][0], "Anders."), ("Unseen.", "Ungesehen.")])
    (warning,) = warnings(ROWS, valid="valid", test="test")
    assert warning.startswith("3 of the 4 test sentences were also in the training data, 2 of them")
    assert "was dropped" in warning


def test_the_report_shows_skipped_entries_and_never_a_control_character(cli):
    entries = [f'msgid "{source} [/b]"\nmsgstr "{source} [/b]"\n' for source, _ in ROWS[:40]]
    Path("\u202e.de.po").write_text("\n".join([*entries, '#, fuzzy\nmsgid "Open"\nmsgstr "Offen"\n']))
    outcome = cli("prepare", "\u202e.de.po", "--out", "data")
    assert re.search(r"Skipped +1 fuzzy", outcome.out)
    assert "\\u202e.de.po" in outcome.err and "[/b]" in outcome.err and "\u202e" not in outcome.err


@pytest.mark.slow
@pytest.mark.parametrize("corpus", REAL)
def test_real_corpora_draw_a_warning_only_once_they_are_damaged(corpora, corpus):
    pattern, language = corpus.split()
    rows = list(zip(*(read_lines(corpora / pattern.format(side)) for side in ("en", language)), strict=True))
    found = warnings(rows, ("en", language))
    if "europarl" in corpus:  # this copy really has a misaligned stretch
        assert "near line 12,830. From there to about line 13,152" in found.pop()
    assert found == []
    rows = random.Random(0).sample(rows, 2000) if "tatoeba" in corpus else rows[:2000]  # it is sorted by length
    assert abs(slip_line(warnings(slipped(rows, 1200, 1), ("en", language))) - 1200) <= 10
    assert "sides seem swapped" in warnings(turned(rows), ("en", language))[0]
    assert "sides swapped" in "".join(warnings(rows[:1800] + turned(rows[1800:]), ("en", language)))
