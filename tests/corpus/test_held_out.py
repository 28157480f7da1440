"""What would make a score mean less than it seems, and the account of every pair."""

import re
from pathlib import Path

import pytest

from nmt.corpus.prepared import PreparedData
from nmt.corpus.preparing import prepare
from tests.corpus.helpers import dropped, pairs, training_pairs, write


def held_out(folder, split):
    return list(zip(*PreparedData.open(folder).text(split), strict=True))


@pytest.mark.parametrize("tags", [("", ""), (">>de<< ", ">>en<< ")])
@pytest.mark.parametrize("given", [False, True])
def test_no_held_out_pair_is_trained_on_the_other_way_round(tags, given):
    rows = [(tags[0] + english, german) for english, german in pairs(200)]
    rows += [(tags[1] + german, english) for english, german in pairs(200)]
    write("valid", rows[:5])
    write("test", rows[205:215])
    report = prepare(*write("train", rows), **({"valid": "valid", "test": "test"} if given else {}))

    def undirected(rows):
        return {frozenset((source.split("<< ")[-1], target)) for source, target in rows}

    unseen = undirected(held_out(report.folder, "valid") + held_out(report.folder, "test"))
    trained = training_pairs(PreparedData.open(report.folder))
    assert undirected(trained) == undirected(rows) - unseen
    assert len(trained) == 400 - 2 * len(unseen)
    reversed_ = [entry for entry in dropped(report.folder) if entry["reason"] == "held out pair reversed"]
    assert len(reversed_) == report.dropped["held out pair reversed"] >= 15


def test_a_no_break_space_does_not_hide_a_reversed_pair():
    rows = [(english, german.replace(".", "\u202f!")) for english, german in pairs(100)]
    report = prepare(*write("train", rows + [row[::-1] for row in rows]))
    trained = {target.replace("\u202f", " ") for _, target in training_pairs(PreparedData.open(report.folder))}
    unseen = {source for source, _ in held_out(report.folder, "test")}
    assert any(source.endswith(" !") for source in unseen) and trained.isdisjoint(unseen)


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
