import random
import re
from pathlib import Path

import pytest

from nmt.corpus.preparing import prepare
from nmt.errors import NmtError
from nmt.text.lines import read_lines
from nmt.vocabulary.learned import learn_vocabulary
from tests.corpus.helpers import pairs, slipped, turned, write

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


def slip_line(found):
    return int(re.search(r"near line ([\d,]+)", "\n".join(found))[1].replace(",", ""))


def test_clean_data_draws_no_warning():
    assert warnings(ROWS) == []


@pytest.mark.parametrize(
    ("line", "shift", "symptom"),
    [(200, 1, "1 line below"), (250, -1, "1 line above"), (500, 3, "3 lines below"), (250, 70, "no longer agree")],
)
def test_a_slip_is_found_with_its_line(line, shift, symptom):
    found = warnings(slipped(ROWS, line, shift))
    assert abs(slip_line(found) - line) <= 3
    assert symptom in found[0] and "were dropped" in found[0]


def test_a_slip_that_mends_is_given_with_its_end_and_does_not_hide_the_next():
    first, second, _ = warnings(slipped(ROWS[:200], 80, 1) + slipped(ROWS[200:], 250, -2))
    assert abs(int(re.search(r"to about line (\d+)", first)[1]) - 200) <= 3
    assert abs(slip_line([second]) - 450) <= 3 and "From there on" in second


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (ROWS[:500] + [(source, source) for source, _ in ROWS[500:]], "have the same text on both sides"),
        (ROWS + ROWS[:200], "200 of 800 pairs (25%) were dropped because they repeat"),
        (ROWS + [(source, "") for source, _ in ROWS[:100]], "have an empty side"),
    ],
)
def test_a_fault_is_named_with_examples(rows, expected):
    (warning,) = [warning for warning in warnings(rows) if "alignment" not in warning]
    assert expected in warning
    assert len(re.findall(r"\n  line \d+: .* ⇒", warning)) == 2


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda rows: turned(rows[:6]) + rows[6:], "have their sides swapped"),
        (lambda rows: [(source, source) for source, _ in rows], "100% of the pairs have identical sides"),
        (lambda rows: [(source, target.replace(".", " .")) for source, target in rows], "tokenised"),
        (lambda rows: [(source, target.encode().decode("cp1252")) for source, target in rows], "garbled"),
    ],
)
def test_a_fault_of_a_given_set_is_named(damage, expected):
    write("valid", damage(pairs(30, seed=5)))
    (warning,) = warnings(ROWS[:100], valid="valid")
    assert warning.startswith("valid.en") and expected in warning


def test_a_swapped_validation_set_is_refused():
    write("valid", turned(pairs(30, seed=5)))
    with pytest.raises(NmtError, match=r"valid\.en.*swapped"):
        warnings(ROWS[:100], valid="valid")


def test_test_sentences_in_the_training_data_are_counted_by_source_and_by_pair():
    write("valid", [("Other.", "Anderes.")])
    write("test", [*ROWS[:2], (ROWS[2][0], "Anders."), ("Unseen.", "Ungesehen.")])
    (warning,) = warnings(ROWS, valid="valid", test="test")
    assert warning.startswith("3 of the 4 test pairs had a side in the training data, and 2 were there whole")
    assert "was dropped" in warning


def test_the_report_shows_skipped_entries_and_never_a_control_character(cli):
    entries = [f'msgid "{source} [/b]"\nmsgstr "{source} [/b]"\n' for source, _ in ROWS[:10]]
    entries += [f'msgid "{source}"\nmsgstr "{target}"\n' for source, target in ROWS[10:40]]
    Path("\u202e.de.po").write_text("\n".join([*entries, '#, fuzzy\nmsgid "Open"\nmsgstr "Offen"\n']))
    outcome = cli("prepare", "\u202e.de.po", "--out", "data")
    assert re.search(r"Skipped +1 fuzzy", outcome.out)
    assert "\\u202e.de.po" in outcome.err and "[/b]" in outcome.err and "\u202e" not in outcome.err


@pytest.mark.slow
@pytest.mark.parametrize("corpus", REAL)
def test_real_corpora_lose_pairs_only_once_they_are_damaged(corpora, corpus):
    pattern, language = corpus.split()
    rows = list(zip(*(read_lines(corpora / pattern.format(side)) for side in ("en", language)), strict=True))
    rows = rows[::10] if "tatoeba" in corpus else rows[:14_000]
    sets = {"valid": [("Other.", "Anderes.")], "test": [("Unseen.", "Ungesehen.")]}
    report = prepare(rows, source="en", target=language, vocabulary=VOCABULARY, max_length=9999, **sets)
    found, noise = report.warnings, sum(report.dropped.values()) - report.dropped.get("repeated", 0)
    if "europarl" in corpus:  # This copy really has two misaligned stretches.
        assert abs(slip_line([found.pop()]) - 12_830) <= 10 and abs(slip_line([found.pop()]) - 11_122) <= 10
        noise -= 400
    assert found == [] and noise < 0.01 * len(rows)

    rows = random.Random(0).sample(rows, 2000) if "tatoeba" in corpus else rows[:2000]  # it is sorted by length
    assert abs(slip_line(warnings(slipped(rows, 1200, 1), ("en", language))) - 1200) <= 10
    assert "turned round" in warnings(turned(rows), ("en", language))[0]
