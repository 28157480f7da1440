import json
import os
import shutil
import sys
from pathlib import Path

import huggingface_hub
import pytest
import safetensors.torch
import torch
from transformers import AutoModelForSeq2SeqLM, MarianTokenizer

from nmt.errors import NmtError
from nmt.families.huggingface import importing
from nmt.families.huggingface.hub import find_checkpoint as find
from nmt.families.loading import load_model, open_model
from nmt.store.models import save_model
from nmt.system import cache_folder
from nmt.translating.translator import Translator
from tests.families.helpers import SOURCES, TARGETS, logits, write_marian
from tests.families.pretrained import write_m2m, write_t5

OPUS = Path("opus")
VARIANTS = [
    {},
    {"activation_function": "gelu", "scale_embedding": False},
    {"activation_function": "relu", "d_model": 15},
    {"share_encoder_decoder_embeddings": False},
    {"separate_tables": True},
]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marian") / "opus"
    return folder, write_marian(folder)


@pytest.fixture
def theirs(template):
    """A copy of the usual model in OPUS, to alter at will."""
    shutil.copytree(template[0], OPUS)
    return template[1]


@torch.no_grad()
def assert_same_ids_and_logits(ours, theirs):
    tokenizer, vocabulary = MarianTokenizer.from_pretrained(OPUS), ours.vocabulary
    for line, reference in zip([f">>deu<< {SOURCES[0]}", *SOURCES[1:]], TARGETS, strict=True):
        batch = tokenizer([line], text_target=[reference], return_tensors="pt")
        [source], [target] = vocabulary.encode_source([line]), vocabulary.encode_target([reference])
        assert batch["input_ids"].tolist() == [[*source, vocabulary.eos]]
        assert batch["labels"].tolist() == [[*target, vocabulary.eos]]
        torch.testing.assert_close(logits(ours, source, target), theirs(**batch).logits[0], atol=1e-4, rtol=0)


def configure(**changes):
    config = json.loads((OPUS / "config.json").read_text()) | changes
    (OPUS / "config.json").write_text(json.dumps({key: value for key, value in config.items() if value is not None}))


def pickle_weights(tensors):
    (OPUS / "model.safetensors").unlink()
    torch.save(tensors, OPUS / "pytorch_model.bin", _use_new_zipfile_serialization=False)


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
def test_ids_logits_and_greedy_output_equal_those_of_transformers(changes):
    theirs = write_marian(OPUS, **changes)
    ours = open_model("opus")
    assert_same_ids_and_logits(ours, theirs)

    batch = MarianTokenizer.from_pretrained(OPUS)([f">>deu<< {SOURCES[0]}"], return_tensors="pt")
    bans = {"suppress_tokens": ours.vocabulary.banned, "min_new_tokens": 8, "forced_eos_token_id": None}
    [[_, *expected]] = theirs.generate(**batch, num_beams=1, max_new_tokens=8, **bans).tolist()
    [[found]] = Translator(ours, precision="float32").search(SOURCES[:1], beam=1, min_length=8, max_length=8)
    assert found.target_ids == expected


def test_an_old_pickle_with_copies_of_the_tied_matrix_and_the_sinusoids_is_read(theirs):
    assert {"lm_head.weight", "model.encoder.embed_positions.weight"} <= theirs.state_dict().keys()
    pickle_weights(theirs.state_dict())
    assert_same_ids_and_logits(importing.import_model(OPUS), theirs)


def test_half_precision_weights_without_an_output_bias_become_float32(theirs):
    tensors = safetensors.torch.load((OPUS / "model.safetensors").read_bytes())
    halves = {name: tensor.half() for name, tensor in tensors.items() if name != "final_logits_bias"}
    safetensors.torch.save_file(halves, OPUS / "model.safetensors", {"format": "pt"})
    reference = AutoModelForSeq2SeqLM.from_pretrained(OPUS, dtype=torch.float32)
    assert_same_ids_and_logits(importing.import_model(OPUS), reference)


def test_an_imported_model_can_be_saved_as_one_of_ours(theirs):
    save_model(Path("ours"), importing.import_model(OPUS))
    ours = load_model(Path("ours"))
    assert_same_ids_and_logits(ours, theirs)
    assert (ours.metadata.source_language, ours.metadata.target_language) == ("en", "de")


def test_a_pickle_runs_no_code(theirs):
    class Payload:
        def __reduce__(self):
            return open, ("ran", "w")

    pickle_weights({"model.shared.weight": Payload()})
    with pytest.raises(NmtError, match="more than tensors"):
        importing.import_model(OPUS)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "bert"}, "type 'bert'"),
        ({"model_type": None}, "not a transformers model"),
        ({"activation_function": "tanh"}, "activation is 'tanh'"),
        ({"decoder_attention_heads": 2}, "encoder_attention_heads differs"),
        ({"d_model": 6}, r"has the size \(\d+, 12\), and its configuration says \(\d+, 6\)"),
        ({"d_model": None}, "lacks 'd_model'"),
        ({"encoder_layers": "two"}, "encoder_layers"),
        ({"encoder_layers": 1}, "no place for its tensor model.encoder.layers.1"),
        ({"encoder_layers": 3}, "lacks 'model.encoder.layers.2"),
        ({"pad_token_id": 9999}, "not all in its vocabulary"),
    ],
    ids=str,
)
def test_a_configuration_that_we_cannot_run_is_refused_with_the_reason(theirs, changes, message):
    configure(**changes)
    with pytest.raises(NmtError, match=message):
        open_model("opus")


@pytest.mark.parametrize(
    ("name", "message"),
    [("model.decoder.embed_tokens.weight", "embeddings differ"), ("model.decoder.embed_positions.weight", "sinusoids")],
)
def test_weights_that_we_would_ignore_are_refused(theirs, name, message):
    pickle_weights(theirs.state_dict() | {name: theirs.state_dict()[name] + 0.1})
    with pytest.raises(NmtError, match=message):
        importing.import_model(OPUS)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "vocab.json", "source.spm"])
def test_a_file_that_is_cut_short_or_missing_is_an_error_with_a_message(theirs, name):
    (OPUS / name).write_bytes((OPUS / name).read_bytes()[:100])
    with pytest.raises(NmtError, match="opus"):
        open_model("opus")
    (OPUS / name).unlink()
    with pytest.raises(NmtError, match="opus"):
        open_model("opus")


@pytest.fixture
def hub(monkeypatch):
    """Serves OPUS as `owner/opus`, and lists the files that were downloaded. Its branch `old` is in the folder `old`.

    The cache has the hub's own layout, and the client itself looks into it.
    """
    cache, downloaded = Path("hub/models--owner--opus").absolute(), []
    commits = {None: "a" * 40, "main": "a" * 40, "old": "b" * 40, "refs/pr/1": "b" * 40}
    folders = {"a" * 40: OPUS, "b" * 40: Path("old")}

    def listed(name, revision):
        if name != "owner/opus" or commits.get(revision, revision) not in folders:
            raise OSError("404 Client Error.\n\nRepository Not Found")
        return [path.name for path in folders[commits.get(revision, revision)].iterdir()]

    def download(name, file, revision):
        commit = commits.get(revision, revision)
        copy = cache / "snapshots" / commit / file
        if revision in commits:
            reference = cache / "refs" / (revision or "main")
            reference.parent.mkdir(parents=True, exist_ok=True)
            reference.write_text(commit)
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            downloaded.append(file)
            shutil.copy(folders[commit] / file, copy)
        return str(copy)

    monkeypatch.setattr(huggingface_hub, "list_repo_files", listed)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(cache.parent))
    return downloaded


def go_offline(monkeypatch):
    def fail(*_, **__):
        raise ConnectionError("no network")

    monkeypatch.setattr(huggingface_hub, "list_repo_files", fail)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)


def test_a_hub_model_is_downloaded_once_with_one_copy_of_its_weights(theirs, hub, cli):
    torch.save(theirs.state_dict(), OPUS / "pytorch_model.bin")
    assert_same_ids_and_logits(open_model("owner/opus"), theirs)
    assert hub[-1] == "model.safetensors" and "pytorch_model.bin" not in hub
    hub.clear()
    assert cli("translate", "--model", "owner/opus", stdin=SOURCES[0]).out.strip()
    assert hub == []


def test_a_download_that_broke_off_is_completed_and_falls_back_to_the_pickle(theirs, hub):
    pickle_weights(theirs.state_dict())
    (find("owner/opus") / "pytorch_model.bin").unlink()
    assert_same_ids_and_logits(open_model("owner/opus"), theirs)


def test_another_architecture_is_refused_before_its_weights_are_downloaded(theirs, hub):
    configure(model_type="bert")
    with pytest.raises(NmtError, match="owner/opus is a model of type 'bert'"):
        open_model("owner/opus")
    assert hub == ["config.json"]


def test_a_name_that_the_hub_lacks_is_one_line(hub):
    with pytest.raises(NmtError, match=r"^owner/other is not a folder, .*\(404 Client Error\)\. Check[^\n]*$"):
        open_model("owner/other")


@pytest.mark.parametrize(
    "name", ["runs/typo", "here/typo", "./a/b", "../a", "/a/b", "~/a", "a/b/c", "a/b/", "typo", "a/b@", "a/b@../c"]
)
def test_a_mistyped_path_never_goes_to_the_hub(name, monkeypatch):
    Path("here").mkdir()
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert find(name) is None
    with pytest.raises(ImportError):
        find("owner/name")


def test_every_shard_is_downloaded_even_after_a_break(hub):
    write_t5(OPUS, madlad=True)
    shard = min(find("owner/opus").glob("model-*"))
    shard.unlink()
    hub.clear()
    assert open_model("owner/opus").weights.shapes == open_model(OPUS).weights.shapes
    assert [name for name in hub if name.startswith("model")] == [shard.name]


def test_a_whole_copy_needs_no_network(theirs, hub, monkeypatch, caplog):
    folder = find("owner/opus")
    go_offline(monkeypatch)
    assert find("owner/opus") == folder and "could not" not in caplog.text


def fetch_only(*files):
    for file in ("config.json", *files):
        huggingface_hub.hf_hub_download("owner/opus", file, revision=None)


def test_a_copy_of_which_another_program_fetched_only_some_files_is_completed(hub):
    write_m2m(OPUS)
    fetch_only("model.safetensors", "sentencepiece.bpe.model")
    hub.clear()
    assert open_model("owner/opus").vocabulary.digest == open_model(OPUS).vocabulary.digest
    assert sorted(hub) == ["special_tokens_map.json", "vocab.json"]


def test_a_cached_pickle_is_not_downloaded_again_as_safetensors(theirs, hub):
    torch.save(theirs.state_dict(), OPUS / "pytorch_model.bin")
    fetch_only("pytorch_model.bin")
    assert_same_ids_and_logits(open_model("owner/opus"), theirs)
    assert "model.safetensors" not in hub


def test_offline_a_copy_that_may_be_whole_is_used_with_a_warning_and_one_that_cannot_be_is_not(
    theirs, hub, monkeypatch, caplog
):
    fetch_only("model.safetensors", "source.spm", "target.spm", "vocab.json", "tokenizer_config.json")
    go_offline(monkeypatch)
    model = open_model("owner/opus")
    assert_same_ids_and_logits(model, theirs)
    assert "added_tokens.json, and the hub could not be asked" in caplog.text
    (model.folder / "vocab.json").unlink()
    with pytest.raises(NmtError, match=r"could not be downloaded .*\(no network\)"):
        open_model("owner/opus")


@pytest.mark.parametrize("revision", ["old", "refs/pr/1", "b" * 40])
def test_a_revision_is_downloaded_and_cached_beside_the_main_branch(theirs, hub, monkeypatch, revision):
    write_marian(Path("old"), d_model=15)
    names = f"owner/opus@{revision}", "owner/opus", "owner/opus@main"
    assert [open_model(name).config.d_model for name in names] == [15, 12, 12]
    with pytest.raises(NmtError, match=r"^owner/opus@typo is not a folder, .*404"):
        open_model("owner/opus@typo")
    go_offline(monkeypatch)
    assert [open_model(name).config.d_model for name in names] == [15, 12, 12]


def converted_copies():
    return {path: path.stat().st_ino for path in (cache_folder() / "converted").glob("*.safetensors")}


def test_a_pickle_is_converted_again_only_if_its_content_changes_and_leaves_no_stale_copy(theirs):
    pickle, tensors = OPUS / "pytorch_model.bin", theirs.state_dict()
    pickle_weights(tensors)
    open_model(OPUS)
    first = converted_copies()
    pickle.chmod(0o600)
    pickle.touch()
    assert_same_ids_and_logits(open_model(OPUS), theirs)
    assert converted_copies() == first and len(first) == 1

    before = pickle.stat()
    tensors["final_logits_bias"] += 1
    torch.save(tensors, pickle, _use_new_zipfile_serialization=False)
    os.utime(pickle, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_same_ids_and_logits(open_model(OPUS), theirs)
    assert len(converted_copies()) == 1

    shutil.copytree(OPUS, "other")
    open_model("other")
    assert len(converted_copies()) == 2
    Path("other").rename("moved")
    open_model("moved")
    assert len(converted_copies()) == 2


def test_a_pickle_is_read_even_if_there_is_no_cache_to_write_to(theirs, monkeypatch, caplog):
    pickle_weights(theirs.state_dict())
    Path("a-file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("a-file").absolute()))
    assert_same_ids_and_logits(open_model(OPUS), theirs)
    assert "XDG_CACHE_HOME" in caplog.text
