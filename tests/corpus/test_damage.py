"""Prepared data is checked by its content, with a manifest or, as the first release wrote it, without one."""

import json
import random
import shutil
from pathlib import Path

import pytest

from nmt.corpus.prepared import PreparedData
from nmt.errors import NmtError

DATA = Path("data")
BINARY = [f"train.{side}.{kind}" for side in ("source", "target") for kind in ("ids", "offsets")]
TEXT = [f"{split}.{side}.txt" for split in ("valid", "test") for side in ("source", "target")]


@pytest.fixture(autouse=True, params=["manifest", "none"])
def data(request, small_data):
    shutil.copytree(small_data, DATA)
    if request.param == "none":
        (DATA / "nmt-files.json").unlink()
    PreparedData.open(DATA).check()


def overwrite(name, start, new):
    old = (DATA / name).read_bytes()
    (DATA / name).write_bytes(old[:start] + new + old[start + len(new) :])


@pytest.mark.parametrize("name", BINARY + TEXT)
@pytest.mark.parametrize("byte", [b"\0", b"\xff"])
def test_zeros_and_wild_values_stop_training_and_the_file_alone_is_named(cli, tiny, name, byte):
    overwrite(name, 16, byte * 16)
    message = cli("train", tiny, "--data", DATA, status=1).err
    assert [each for each in BINARY + TEXT if each in message] == [name]
    assert not Path("runs").exists()


def test_any_changed_bit_is_noticed():
    chance = random.Random(0)
    for name in (BINARY + TEXT) * 3:
        old = (DATA / name).read_bytes()
        place = chance.randrange(len(old))
        overwrite(name, place, bytes([old[place] ^ 1 << chance.randrange(8)]))
        with pytest.raises(NmtError, match=name):
            PreparedData.open(DATA).check()
        (DATA / name).write_bytes(old)


def test_an_altered_test_set_is_not_handed_out():
    overwrite("test.target.txt", 0, b"X")
    with pytest.raises(NmtError, match=r"test\.target\.txt"):
        PreparedData.open(DATA).text("test")


@pytest.mark.parametrize("change", [{"pairs": 7}, {"longest": 2}, {"source": "fr"}, {"fingerprint": "0"}])
def test_a_record_that_does_not_describe_the_data_is_named(change):
    (DATA / "prepared.json").write_text(json.dumps(json.loads((DATA / "prepared.json").read_text()) | change))
    with pytest.raises(NmtError, match=r"prepared\.json"):
        PreparedData.open(DATA).check()
