import gzip
import inspect
import json
import re
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nmt
from nmt.corpus import preparing
from nmt.corpus.building import default_vocab_size
from nmt.corpus.cleaning import clean
from nmt.corpus.ids import _MAX_CACHE_BYTES, ChunkEncoder
from nmt.corpus.prepared import PreparedData
from nmt.corpus.preparing import prepare
from nmt.corpus.readers import Part
from nmt.corpus.workers import ordered_map
from nmt.errors import NmtError
from nmt.text.normalizing import normalize
from nmt.vocabulary.learned import learn_vocabulary
from tests.corpus.helpers import contents, dropped, pairs, training_pairs, write

SCRIPTS = [  # model-written
    ("The library opens at nine o'clock every morning except on Sundays.", "图书馆除周日外每天九点开门。"),
    ("I would like to reserve a table for two people this evening.", "今晩二名で予約したいです。"),
    ("Thank you very much for everything that you have done.", "해 주신 모든 것에 감사합니다."),
    ("Where is the nearest railway station?", "أين أقرب محطة قطار؟"),
    ("My brother works in a large hospital.", "मेरा भाई एक बड़े अस्पताल में काम करता है।"),
    ("The weather is very good today.", "วันนี้อากาศดีมาก"),
    ("A family 👨‍👩‍👧 and 10⁶ stars ✨", "Eine Familie 👨‍👩‍👧 und 10⁶ Sterne ✨"),
]


def given_sets():
    write("valid", pairs(5, seed=1))
    write("test", pairs(5, seed=2))
    return {"valid": "valid", "test": "test"}


def in_batches(rows, size):
    batches = [tuple(map(list, zip(*rows[at : at + size], strict=True))) for at in range(0, len(rows), size)]
    return Part("part", "en", "de", lambda _: iter(batches))


def test_ids_decode_to_the_pairs_that_were_given_in_any_script():
    rows = pairs(50) + SCRIPTS + [("A\ttab and </s>.", "Ein Tab und </s>.")]
    data = PreparedData.open(prepare(*write("train", rows), keep_noise=True, **given_sets()).folder)
    assert data.folder == Path("prepared/en-de")
    assert training_pairs(data) == [(source.replace("\t", " "), target) for source, target in rows]
    assert data.source.lengths().tolist() == [len(ids) for ids in data.vocabulary.encode_source(s for s, _ in rows)]
    assert data.longest == max(data.source.lengths().max(), data.target.lengths().max())
    assert isinstance(data.target.ids, np.memmap)


def test_each_dropped_pair_is_saved_with_its_reason_and_line():
    rows = pairs(100)
    rows[10:10] = [
        (" ", "Nur Ziel."),
        ("A sentence that is far longer than its translation.", "@@"),
        ("word " * 50, "Wort " * 50),
        (rows[0][0] + " ", unicodedata.normalize("NFD", rows[0][1])),
        ("qzxjkvwy" * 20, "ywvkjxzq" * 20),  # too long only once it is cut into pieces
        ("▁", "Leer"),
    ]
    report = prepare(*write("train", rows), max_length=45, vocab_size=320, **given_sets())
    reasons = {11: "empty", 12: "length ratio", 13: "too long", 14: "repeated", 15: "too long", 16: "empty"}
    saved = {entry["line"]: entry["reason"] for entry in dropped(report.folder)}
    assert reasons.items() <= saved.items()
    assert report.read == len(rows) == report.pairs["train"] + sum(report.dropped.values())
    assert training_pairs(PreparedData.open(report.folder)) == [row for n, row in enumerate(rows, 1) if n not in saved]


def test_the_default_limits_are_those_that_the_help_states(cli):
    words = [("a " * count, "b " * count) for count in (256, 257)]
    ratios = [("a" * 10, "b" * count) for count in (40, 41)]  # (40 + 10) / (10 + 10) is 2.5
    shown = cli("prepare", *write("train", words + ratios), "--dump").out
    assert [json.loads(line)["target"] for line in shown.splitlines()] == [words[0][1].strip(), ratios[0][1]]
    assert re.findall(r"Default:\W+([\d.]+)\.", cli("prepare", "--help").out) == ["256", "2.5"]


def test_no_source_that_is_held_out_is_trained_on_in_any_translation():
    rows = pairs(200)
    report = prepare(*write("train", rows + [(source, f"Also {target}") for source, target in rows] + rows))
    data = PreparedData.open(report.folder)
    valid, test = (set(zip(*data.text(split), strict=True)) for split in ("valid", "test"))
    assert len(valid) == len(test) == 10 and valid.isdisjoint(test) and valid | test <= set(rows)
    assert {source for source, _ in valid | test}.isdisjoint(source for source, _ in training_pairs(data))
    assert (report.held_out, report.dropped, data.pairs) == (20, {"repeated": 200, "held out source": 20}, 360)


def test_no_source_of_a_given_set_is_trained_on_in_any_translation():
    rows = pairs(100)
    write("valid", [rows[0], (f" {rows[1][0]}", "Anders.")])
    write("test", [rows[1], rows[2], ("Unseen.", "Ungesehen.")])
    files = write("train", [*rows, (rows[2][0], f"Also {rows[2][1]}")])
    report = prepare(*files, valid="valid", test="test")
    assert training_pairs(PreparedData.open(report.folder)) == rows[3:]
    assert report.dropped == {"sentence in validation set": 2, "sentence in test set": 2}
    assert [entry["line"] for entry in dropped(report.folder)] == [1, 2, 3, 101]
    assert report.overlap == {"valid": (2, 1), "test": (2, 2)}


def test_a_drawn_set_shares_no_source_with_a_given_one():
    rows = pairs(200)
    write("test", rows[20:])
    data = PreparedData.open(prepare(*write("train", rows), test="test").folder)
    assert sorted([*training_pairs(data), *zip(*data.text("valid"), strict=True)]) == sorted(rows[:20])
    with pytest.raises(NmtError, match=r"(?s)No pairs are left.*`test` other sentences"):
        prepare("train.en", "train.de", test="train")


def test_given_sets_are_neither_filtered_nor_rewritten():
    rows = [("Two  spaces\u00a0here", unicodedata.normalize("NFD", "Tür")), ("", ""), ("x " * 999, "y"), ("a", "b")] * 2
    write("held", rows)
    data = PreparedData.open(prepare(*write("train", pairs(40)), test="held").folder)
    assert list(zip(*data.text("test"), strict=True)) == rows


@pytest.mark.parametrize(
    ("train", "valid", "option"),
    [
        (("train.en", "train.de"), ("dev.en.txt", "dev.de.txt"), "dev"),
        (("train.en", "train.de"), ("dev_EN-us.en", "dev_EN-us.de"), "dev_EN-us."),
        (("train.src", "train.tgt"), ("dev.src", "dev.tgt"), "dev"),
    ],
)
def test_a_prefix_finds_its_two_files(train, valid, option):
    for names, rows in (train, pairs(40)), (valid, pairs(3, seed=1)):
        for path, name in zip(write("made", rows), names, strict=True):
            path.rename(name)
    data = PreparedData.open(prepare(*train, valid=option).folder)
    assert list(zip(*data.text("valid"), strict=True)) == pairs(3, seed=1)


def test_a_table_with_line_breaks_may_be_the_validation_set():
    Path("dev.csv").write_text('de,en\n"Zwei\nZeilen","Two\nlines"\n')
    data = PreparedData.open(prepare(*write("train", pairs(40)), valid="dev.csv").folder)
    assert data.text("valid") == (["Two lines"], ["Zwei Zeilen"])


def test_the_bytes_depend_on_neither_threads_nor_the_way_the_files_were_saved():
    rows = pairs(420)
    rows += rows[::7]
    files = [path for part in range(6) for path in write(f"part{part}", rows[part * 80 : part * 80 + 80])]
    prepare(*files, out="one", threads=1)
    for path in files:
        saved = unicodedata.normalize("NFD", path.read_text()).replace("\n", "\r\n").encode("utf-16")
        path.write_bytes(gzip.compress(saved))
    prepare(*files, out="three", threads=3)
    assert contents("one") == contents("three")


def test_the_fingerprint_follows_the_content():
    rows, sets = pairs(40), given_sets()
    first = PreparedData.open(prepare(*write("a", rows), out="first", **sets).folder)

    def fingerprint(rows):
        report = prepare(*write("b", rows), vocabulary=first.vocabulary, **sets)
        return PreparedData.open(report.folder).fingerprint

    assert fingerprint([*rows, rows[0]]) == first.fingerprint != fingerprint(rows[::-1])
    write("test", pairs(5, seed=3))
    assert fingerprint(rows) != first.fingerprint


def test_dump_prints_the_kept_pairs_and_writes_nothing(cli):
    files = write("train", [*SCRIPTS, SCRIPTS[0], ("", "Leer"), ("Bell\x07  here", "Glocke hier")])
    outcome = cli("prepare", *files, "--dump", "--source", "de")
    expected = [{"source": target, "target": source} for source, target in [*SCRIPTS, ("Bell here", "Glocke hier")]]
    assert list(map(json.loads, outcome.out.splitlines())) == expected
    assert "8 pairs kept, 2 dropped" in outcome.err
    assert sorted(Path().iterdir()) == sorted(files)


def test_a_vocabulary_is_reused_with_its_case(cli):
    cli("prepare", *write("old", pairs(60)), "--out", "old", "--lowercase")
    cli("prepare", *write("new", SCRIPTS + pairs(9, seed=4)), "--out", "new", "--vocabulary", "old")
    old, new = PreparedData.open("old"), PreparedData.open("new")
    assert new.vocabulary.digest == old.vocabulary.digest
    assert set(training_pairs(new)) < {(source.lower(), target.lower()) for source, target in SCRIPTS + pairs(9, 4)}


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([], [], "train.en"),
        ([("", "Leer")] * 9, [], "No pairs are left"),
        (pairs(2), [], "--valid and --test"),
        (pairs(40), ["--max-length", "1"], "--max-length"),
        (pairs(40), ["--max-length", "0"], "--max-length"),
        (pairs(40), ["--max-ratio", "nan"], "--max-ratio"),
        (pairs(40), ["--vocab-size", "100"], "--vocab-size"),
        (pairs(40), ["--valid", "nowhere"], "nowhere.en"),
    ],
)
def test_what_cannot_be_prepared_gets_a_message_and_leaves_no_folder(cli, rows, options, message):
    assert message in cli("prepare", *write("train", rows), *options, status=1).err
    assert not [path for path in Path().glob("prepared/*") if path.is_dir()]


def test_the_vocabulary_size_suits_the_corpus():
    sizes = [default_vocab_size(characters, 100) for characters in (100, 3_900_000, 32_000_000, 1_300_000_000)]
    assert sizes == [1000, 4000, 11_000, 32_000]
    assert default_vocab_size(100_000, 3000) > 2 * 3000


@given(st.lists(st.tuples(st.text("ab ", max_size=3), st.text("ab", max_size=2))), st.integers(1, 9))
def test_cleaning_keeps_the_first_of_each_pair_however_they_are_batched(rows, size):
    chunks = clean([in_batches(rows, size)], max_length=9, max_ratio=9, noise=None, cores=1, progress=lambda *_: None)
    kept = [(pair.source, pair.target) for chunk in chunks for pair in chunk.pairs(chunk.kept)]
    tidy = ((" ".join(source.split()), target) for source, target in rows)
    assert kept == list(dict.fromkeys(filter(all, tidy)))


@pytest.fixture(scope="module", params=[False, True], ids=["cased", "lowercase"])
def encoder(request):
    lines = [line for pair in pairs(100) + SCRIPTS for line in pair]
    return ChunkEncoder(learn_vocabulary(lines, 600, lowercase=request.param))


_FRAGMENTS = st.sampled_from([" ", " ", "the", "Katze", "▁", "</s>", "Σ", "İ", "\u0301"]) | st.text(max_size=3)


@given(lines=st.lists(st.lists(_FRAGMENTS).map("".join), min_size=1), forget=st.booleans())
def test_remembering_words_gives_the_ids_of_sentencepiece(encoder, lines, forget):
    encoder.word_cache.size += forget * _MAX_CACHE_BYTES
    ids, lengths = encoder.encode("\n".join(map(normalize, lines)).encode(), target=False)
    rows = encoder.vocabulary.encode_source(lines)
    assert (ids.tolist(), lengths.tolist()) == ([piece for row in rows for piece in row], list(map(len, rows)))


@pytest.mark.parametrize(("quota", "cores"), [("300000 100000", 3), ("20000 100000", 1), ("max 100000", 8)])
def test_workers_keep_to_a_containers_quota(monkeypatch, quota, cores):
    Path("cpu.max").write_text(quota)
    monkeypatch.setattr("nmt.system.cores._QUOTA", Path("cpu.max"))
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    assert (preparing._count_workers(None), preparing._count_workers(5)) == (cores, 5)


def test_a_worker_that_dies_is_an_error_and_not_a_hang():
    with pytest.raises(NmtError, match="`threads`"):
        list(ordered_map(sys.exit, [0] * 20, cores=2))


def test_the_public_prepare_shows_and_checks_its_arguments():
    assert inspect.signature(nmt.prepare).parameters["max_ratio"].annotation == float | None
    assert "pretrained model" in nmt.prepare.__doc__
    with pytest.raises(TypeError, match="max_ration"):
        nmt.prepare("demo", max_ration=2)


def test_preparing_never_imports_torch():
    script = (
        "import sys; from nmt.corpus.preparing import prepare; prepare(*sys.argv[1:]); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, *write("train", pairs(40))]) == b"False\n"


def test_a_given_set_loses_no_entry_in_silence_and_one_side_alone_is_explained():
    files = write("train", pairs(50))
    Path("test.csv").write_text("en,de\nOne.,Eins.\nTwo.,\n")
    assert prepare(*files, test="test.csv").warnings == [
        "The test set is not all of test.csv: 1 skipped as untranslated."
    ]
    with pytest.raises(NmtError, match=r"`valid='train\.en'` is one side.* `valid='train'`$"):
        prepare(*files, valid="train.en")


def test_a_given_set_is_read_in_the_region_that_was_asked_for():
    Path("dev.csv").write_text("en,de-DE,de-CH\nThe street.,Die Straße.,Die Strasse.\n", "utf-8")
    data = PreparedData.open(prepare(*write("train", pairs(40)), target="de-CH", valid="dev.csv").folder)
    assert data.text("valid") == (["The street."], ["Die Strasse."])


def test_folders_are_read_with_their_fuzzy_entries_on_request_and_never_written_into(cli):
    for name, rows in ("locale", pairs(40)), ("dev", pairs(3, seed=1)):
        Path(name, "de").mkdir(parents=True)
        entries = (f'#, fuzzy\nmsgid "{source}"\nmsgstr "{target}"\n\n' for source, target in rows)
        Path(name, "de/app.po").write_text("".join(entries), "utf-8")
    arguments = "prepare", "locale", "--source", "en", "--target", "de"
    assert "--unconfirmed" in cli(*arguments, status=1).err
    cli(*arguments, "--unconfirmed", "--valid", "dev", "--out", "data")
    assert list(zip(*PreparedData.open("data").text("valid"), strict=True)) == pairs(3, seed=1)
    assert "would be read as input" in cli(*arguments, "--unconfirmed", "--out", "locale/data", status=1).err
