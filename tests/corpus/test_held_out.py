"""What would make a score mean less than it seems, and the account of every pair."""

import re
from pathlib import Path

import pytest

from nmt.corpus.prepared import PreparedData
from nmt.corpus.preparing import prepare
from tests.corpus.helpers import dropped, held_out, pairs, training_pairs, write


@pytest.mark.parametrize("tags", [("", ""), (">>de<< ", ">>en<< ")])
@pytest.mark.parametrize("given", [False, True])
def test_no_held_out_pair_is_trained_on_the_other_way_round(tags, given):
    rows = [(tags[0] + english, german) for english, german in pairs(200)]
    rows += [(tags[1] + german, english) for english, german in pairs(200)]
    write("valid", rows[:5])
    write("test", rows[205:215])
    report = prepare(*write("train", rows), keep_noise=True, **({"valid": "valid", "test": "test"} if given else {}))

    def undirected(rows):
        return {frozenset((source.split("<< ")[-1], target)) for source, target in rows}

    unseen = undirected(held_out(report.folder, "valid") + held_out(report.folder, "test"))
    trained = training_pairs(PreparedData.open(report.folder))
    assert undirected(trained) == undirected(rows) - unseen
    assert len(trained) == 400 - 2 * len(unseen)
    assert len(dropped(report.folder)) == sum(report.dropped.values()) >= 15


def test_a_no_break_space_does_not_hide_a_reversed_pair():
    rows = [(english, german.replace(".", "\u202f!")) for english, german in pairs(100)]
    report = prepare(*write("train", rows + [row[::-1] for row in rows]), keep_noise=True)
    trained = {target.replace("\u202f", " ") for _, target in training_pairs(PreparedData.open(report.folder))}
    unseen = {source for source, _ in held_out(report.folder, "test")}
    assert any(source.endswith(" !") for source in unseen) and trained.isdisjoint(unseen)


DISGUISES = [
    lambda source, target: ("Something else.", target),
    lambda source, target: (source, "Etwas anderes."),
    lambda source, target: (source.upper(), "Etwas anderes."),
    lambda source, target: ("Something else.", f"„{target.upper().replace(' ', ', ', 1)[:-1]}“!"),
    lambda source, target: (target, "Etwas anderes."),
]


@pytest.mark.parametrize("given", [False, True])
def test_no_side_of_a_held_out_pair_is_trained_on_in_any_case_or_punctuation(given):
    rows = pairs(100)
    sets = {"valid": rows[:5], "test": rows[5:10]} if given else {}
    options = {"source": "en", "target": "de", "keep_noise": True, "max_ratio": 99, **sets}
    disguised = [disguise(*row) for row in rows for disguise in DISGUISES]
    folder = prepare(rows + disguised, **options).folder

    def bare(line):
        return re.sub(r"\W", "", line.casefold())

    unseen = {bare(line) for split in ("valid", "test") for pair in held_out(folder, split) for line in pair}
    expected = [row for row in rows + disguised if unseen.isdisjoint(map(bare, row))]
    assert training_pairs(PreparedData.open(folder)) == expected != []


def test_pairs_are_drawn_so_that_no_others_are_lost_with_them():
    rows = pairs(200)
    variants = [(source.upper(), f"Also {target}") for source, target in rows[:150]]
    report = prepare(rows + variants, source="en", target="de")
    assert (report.held_out, report.dropped) == (34, {})
    assert set(held_out(report.folder, "valid") + held_out(report.folder, "test")) <= set(rows[150:])


def test_a_held_out_line_is_found_in_any_script_and_punctuation_alone_matches_only_itself():
    test = [("…", "我们，走吧！"), ("<b>Cats</b> &amp; dogs", "İYİ ΟΔΌΣ"), ("Green.", "GrÃ¼n.")]
    leaks = [("…", "a"), ("b", "我们走吧"), ("cats & dogs!", "c"), ("d", "iyi οδός"), ("e", "Grün")]
    others = [("?", "!"), ("f", "我们走"), ("Cats", "Grun")]
    report = prepare(pairs(20) + leaks + others, source="en", target="de", valid=pairs(3, seed=1), test=test)
    assert training_pairs(PreparedData.open(report.folder)) == pairs(20) + others
    assert report.dropped == {"sentence in test set": len(leaks)}


@pytest.mark.parametrize("split", ["valid", "test"])
def test_a_given_set_that_is_shifted_by_a_line_draws_a_warning(split):
    sources, targets = zip(*pairs(101, seed=1), strict=True)
    write("sound", pairs(60, seed=2))
    write("shifted", list(zip(sources, targets[1:], strict=False)))
    [warning] = prepare(*write("train", pairs(60)), **{split: ["sound", "shifted"]}).warnings
    assert re.match(r"shifted\.en.* slip out of alignment near line \d\..* 1 line above", warning)


def test_a_test_set_that_is_the_validation_set_draws_a_warning():
    write("dev", pairs(20, seed=1))
    write("copy", pairs(20, seed=1)[::-1])
    [warning] = prepare(*write("train", pairs(60)), valid="dev", test="copy").warnings
    assert re.match(r"20 of the 20 test sentences \(copy.*also in the validation set \(dev", warning)


def test_every_set_that_is_named_is_used(cli):
    for seed, name in enumerate("abcd", 1):
        write(name, pairs(3, seed))
    sets = "--test", "a", "--valid", "b", "--test", "c", "--valid", "d", "--test", "./a"
    cli("prepare", *write("train", pairs(40)), *sets, "--out", "first", "--out", "data")
    assert held_out("data", "test") == pairs(3, 1) + pairs(3, 3)
    assert held_out("data", "valid") == pairs(3, 2) + pairs(3, 4)
    message = cli("prepare", "train.en", "train.de", "--vocabulary", "data", "--vocabulary", "other", status=1).err
    assert "both data and other" in message


def test_the_counts_add_up_to_what_was_read_in_all_and_for_each_file(cli):
    rows = pairs(100)
    Path("more.csv").write_text("en,de\nNot yet.,\n" + "".join(f"{en},{de}\n" for en, de in rows[55:]), "utf-8")
    write("test", rows[:2])
    shown = cli("prepare", *write("train", rows[:60]), "more.csv", "--test", "test", "--out", "data").out
    files, totals = shown.split("\n\n")
    parts = re.findall(r"^  (\w+) +(\d+)", totals, re.M)
    assert re.match(r"Read +106 ", totals) and sum(int(count) for _, count in parts) == 106
    assert [title for title, _ in parts] == ["Skipped", "Dropped", "Dropped", "Training", "Validation"]
    first = len(set(held_out("data", "valid")) & set(rows[:60]))
    counts = [list(map(int, line.split()[-5:])) for line in files.splitlines()[1:]]
    assert counts == [[60, 0, 2, 58 - first, first], [46, 1, 5, 40 - (4 - first), 4 - first]]
