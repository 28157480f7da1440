import json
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
from nmt.translating.translator import Translator
from tests.families.helpers import SOURCES, TARGETS, logits, write_marian
from tests.families.pretrained import write_t5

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
    """Serves OPUS as `owner/opus`, and lists the files that were downloaded."""
    snapshot, downloaded = Path("snapshot"), []

    def listed(name):
        if name != "owner/opus":
            raise OSError("404 Client Error.\n\nRepository Not Found")
        return [path.name for path in OPUS.iterdir()]

    def download(name, file):
        snapshot.mkdir(exist_ok=True)
        downloaded.append(file)
        return shutil.copy(OPUS / file, snapshot)

    def cached(name, file):
        return str(snapshot / file) if (snapshot / file).exists() else None

    monkeypatch.setattr(huggingface_hub, "list_repo_files", listed)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", cached)
    return downloaded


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


@pytest.mark.parametrize("name", ["runs/typo", "here/typo", "./a/b", "../a", "/a/b", "~/a", "a/b/c", "a/b/", "typo"])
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
