import numpy as np
import pytest

from nmt import NmtError, prepare
from tests.corpus.helpers import contents, pairs, write

ROWS = [("English", "Deutsch"), *pairs(80)]  # the first is a pair, though in a table it would be a header
LAYOUTS = {
    "tuples": list,
    "a generator": lambda rows: (list(row) for row in rows),
    "an array": np.array,
    "records": lambda rows: [{"de": de, "en": en, "sound": object()} for en, de in rows],
    "Hugging Face's": lambda rows: [{"id": n, "translation": {"de": de, "en": en}} for n, (en, de) in enumerate(rows)],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_pairs_in_memory_give_the_data_that_their_files_give(layout):
    write("dev", ROWS[70:])
    prepare(*write("train", ROWS[:70]), valid="dev", out="files")
    held = LAYOUTS[layout]
    report = prepare(held(ROWS[:70]), valid=held(ROWS[70:]), source="en", target="de", out="memory")
    assert (report.read, report.pairs["valid"], report.files[0].name) == (70, 11, "pairs")
    assert contents("memory") == contents("files")


def test_memory_and_files_mix():
    report = prepare(ROWS[:30], *write("train", ROWS[30:60]), [*ROWS[60:], ("Alone.", None)])
    assert [(file.name, file.read) for file in report.files] == [
        ("pairs", 30), ("train.en + train.de", 30), ("pairs-2", 21)
    ]  # fmt: skip
    assert (report.target_language, report.skipped) == ("de", {"untranslated": 1})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "pairs is empty"),
        (["ab", "cd"], "Item 1 of pairs is 'ab'"),
        ([("a", "b"), ("a", "b", "c")], "Item 2 of pairs"),
        ([("a", 1.5)], "Item 1 of pairs"),
        ({"train": ROWS}, "give one split"),
        (7, "of type int"),
    ],
)
def test_what_is_not_pairs_is_refused(rows, message, tmp_path):
    with pytest.raises(NmtError, match=message):
        prepare(rows, source="en", target="de")
    assert list(tmp_path.iterdir()) == []
