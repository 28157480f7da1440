"""Each stored file is damaged in turn, and whoever reads it has to name it."""

import json
import random
import shutil
from functools import partial, reduce
from operator import getitem
from pathlib import Path

import pytest

import nmt
from nmt.corpus.prepared import PreparedData, open_training_data
from nmt.families.loading import open_model
from nmt.store import runs
from nmt.store.models import save_model
from nmt.training.run import Run
from tests.families.helpers import write_marian
from tests.families.pretrained import write_m2m, write_t5

RELEASE = Path(__file__).parents[1] / "releases/a7e3590"
CHECKPOINT = "half/checkpoints/step-0000300"
MODEL = ["model.json", "model.safetensors", "vocabulary.json", "sentencepiece.model"]
STATE = ["optimizer.json", "optimizer.safetensors"]
DATA = [path.name for path in sorted((RELEASE / "data").iterdir()) if path.name != "dropped.jsonl"]  # nothing reads it
WRONG = [None, "text", -1, 1.5, True, [1], {"a": 1}, 10**30, float("nan")]
MAY_BE_MISSING = {"nmt-files.json", "nmt-export.json", "run.json"}  # as in older or other kinds of folder
MAY_BE_NULL = {"source_language", "target_language", "source_vocab_size", "minutes", "licence", "probe"}


def open_data(folder):
    PreparedData.open(folder).check()


READERS = {
    **{f"finished/{name}": lambda: open_model("finished") for name in MODEL},
    "finished/run.json": lambda: open_training_data(Path("finished")),
    **{f"{CHECKPOINT}/{name}": lambda: Run(Path("half")).load_checkpoint(300) for name in [*MODEL, *STATE]},
    **{f"data/{name}": lambda: open_data("data") for name in DATA},
    "huggingface/nmt-export.json": lambda: open_model("huggingface"),
}


@pytest.fixture(autouse=True)
def _stored():
    shutil.copytree(RELEASE, ".", dirs_exist_ok=True)


def places(content, above=()):
    for key, value in content.items():
        yield *above, key
        if isinstance(value, dict):
            yield from places(value, (*above, key))


def mistyped(original, optional=()):
    """The record with each field missing, and with each value that is not of its type."""
    for *above, key in places(json.loads(original)):
        for wrong in [..., *WRONG]:
            record = json.loads(original)
            holder = reduce(getitem, above, record)
            right = holder.pop(key)
            if wrong is ...:
                if key not in optional:
                    yield json.dumps(record).encode()
                continue
            fits = (
                (wrong is None and key in MAY_BE_NULL)
                or (wrong == "text" and key.endswith(("_language", "licence")))
                or (type(wrong) is type(right) and isinstance(right, str | bool))
                or (wrong in (1.5, 10**30) and (type(right) is float or key == "minutes"))
            )
            if not fits:
                holder[key] = wrong
                yield json.dumps(record).encode()


def spoilt(original, is_record):
    choose = random.Random(len(original))
    yield from (b"", original[: len(original) // 2], choose.randbytes(len(original)))
    for _ in range(0 if is_record else 8):
        place = choose.randrange(len(original))
        yield original[:place] + bytes([original[place] ^ 1 << choose.randrange(8)]) + original[place + 1 :]


def assert_always_named(path, read, optional=()):
    original, is_record = path.read_bytes(), path.suffix == ".json" and path.name != "vocab.json"
    read()
    for content in [*spoilt(original, is_record), *(mistyped(original, optional) if is_record else ())]:
        path.write_bytes(content)
        with pytest.raises(nmt.NmtError) as refusal:
            read()
            print("accepted:", content[:2000])
        assert path.name in str(refusal.value) and "\n" not in str(refusal.value), content[:2000]
    if path.name not in MAY_BE_MISSING and path != Path("finished/model.json"):
        path.unlink()
        with pytest.raises(nmt.NmtError, match=path.name):
            read()
    path.write_bytes(original)


@pytest.mark.parametrize("name", READERS)
def test_what_the_release_stored(name):
    assert_always_named(Path(name), READERS[name])


def test_data_with_a_manifest():
    nmt.prepare("text/train.en", "text/train.de", vocabulary="data", out="new", threads=1)
    for name in [*DATA, "nmt-files.json"]:
        assert_always_named(
            Path("new", name), lambda: open_data("new"), optional=[path.name for path in Path("new").iterdir()]
        )


@pytest.mark.parametrize("write", [write_t5, write_m2m, partial(write_m2m, nllb=True), write_marian])
def test_a_pretrained_model_that_we_stored(write):
    write(Path("theirs"))
    save_model(Path("ours"), open_model("theirs"))
    for path in sorted(Path("ours").iterdir()):
        assert_always_named(path, lambda: open_model("ours"))


@pytest.mark.parametrize(
    "command", ["train half", "train recipe.yaml --out half", "info half", "compare finished half"]
)
def test_a_runs_recipe_that_is_cut_short_is_not_filled_in_with_defaults(cli, command):
    path = Path("half/recipe.yaml")
    original = path.read_bytes()
    for content in [
        *spoilt(original, is_record=True),
        *(original.partition(key)[0] for key in (b"  seed", b"  alpha")),
    ]:
        path.write_bytes(content)
        assert "half/recipe.yaml" in cli(*command.split(), status=1).err
    path.unlink()
    assert "half/recipe.yaml" in cli(*command.split(), status=1).err


def test_no_file_that_we_store_today_is_left_out(tiny, small_data):
    """An export's other files are in another tool's format, and have no checksum that it would honour."""
    run = nmt.train(tiny, threads=1).folder
    nmt.export(run, to="ctranslate2", out="exported")
    stored = {path.name for folder in (run, small_data) for path in Path(folder).rglob("[!.]*") if path.is_file()}
    stored |= {path.name for path in Path("exported").glob("nmt-*")}
    tested = {Path(name).name for name in READERS} | {"nmt-files.json", "recipe.yaml", "log.jsonl"}
    assert stored - tested == {"dropped.jsonl", "cleaned.jsonl"}


def test_a_damaged_event_is_named_and_passed_over(caplog):
    log = Path("finished/log.jsonl")
    *earlier, last = runs.read_log(log.parent)
    log.write_text("".join(json.dumps(event) + "\n" for event in [*earlier, last | {"bleu": "high"}]) + '{"event": "tr')
    assert runs.read_log(log.parent) == earlier
    [message] = caplog.messages
    assert message.startswith(f"{log}, line {len(earlier) + 1} is damaged") and "bleu" in message


@pytest.mark.parametrize("line", ['{"event": "final", "step": 1, "bleu": null}', '{"event": "valid", "step": 1}', "{"])
def test_no_damaged_line_of_a_log_is_passed_over_in_silence(line, caplog):
    Path("finished/log.jsonl").write_text(line + "\n")
    assert runs.read_log(Path("finished")) == []
    assert "log.jsonl, line 1 is damaged" in caplog.text


@pytest.mark.parametrize(
    "name", ["finished/run.json", "data/prepared.json", "data/vocabulary.json", "data/test.source.txt"]
)
def test_info_names_what_keeps_it_from_the_data(name, caplog):
    Path(name).write_text("{")
    assert not nmt.info("finished").data.prepared
    assert Path(name).name in caplog.text


def test_compare_names_the_record_of_any_run(cli):
    Path("half/run.json").write_text('{"format_version": 1}')
    assert "run.json is damaged" in cli("compare", "finished", "half", status=1).err
