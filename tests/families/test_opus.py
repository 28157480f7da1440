"""What holds for OPUS-MT's own weights, and not for our exports in the same layout."""

import json
import shutil
from pathlib import Path

import ctranslate2
import pytest
import safetensors.torch
import torch
from torch.nn import functional as F
from transformers import MarianTokenizer

import nmt
from nmt.families.loading import open_model
from nmt.model.arrays import load_network
from nmt.store.models import save_model
from nmt.training.loss import FusedLoss, PlainLoss
from tests.families.helpers import ENGLISH, GERMAN, SOURCES, TARGETS, our_model, sentences, write_marian

OPUS = Path("opus")


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """As in the real ones, the padding row's logit is far above all the others."""
    theirs = write_marian(folder := tmp_path_factory.mktemp("marian") / "opus")
    theirs.final_logits_bias[0, :-1] -= 20
    theirs.save_pretrained(folder)
    return folder, theirs


@pytest.fixture(autouse=True)
def theirs(template):
    shutil.copytree(template[0], OPUS)
    return template[1]


def load(name=OPUS):
    return nmt.Translator.load(name, precision="float32")


def edit(name, **changes):
    (OPUS / name).write_text(json.dumps(json.loads((OPUS / name).read_text()) | changes))


@torch.no_grad()
def test_the_padding_row_is_left_out_of_scores_and_of_the_search(theirs):
    batch = MarianTokenizer.from_pretrained(OPUS)(
        [f">>deu<< {SOURCES[0]}"], text_target=TARGETS[:1], return_tensors="pt"
    )
    expected = theirs(**batch).logits[0, :, :-1].log_softmax(-1).gather(1, batch["labels"].T).flatten()
    assert load().score(SOURCES[:1], TARGETS[:1])[0].log_probs == pytest.approx(expected.tolist(), abs=1e-4)
    [[found]] = load().search(SOURCES[:1], max_length=5)
    assert min(found.log_probs) > -10


@pytest.mark.parametrize("loss", [PlainLoss, FusedLoss])
def test_the_loss_leaves_it_out(loss):
    output = load_network(open_model(OPUS)).output
    torch.manual_seed(0)
    states, labels = torch.randn(7, 12, requires_grad=True), torch.randint(len(output.weight) - 1, (7,))
    ours = loss(0.1, chunk_size=3)(output, states, labels, torch.ones(7))
    plain = F.cross_entropy(output(states)[:, :-1], labels, label_smoothing=0.1, reduction="sum")
    wanted = states, output.weight, output.bias
    torch.testing.assert_close((ours, *torch.autograd.grad(ours, wanted)), (plain, *torch.autograd.grad(plain, wanted)))


def test_fine_tuning_leaves_the_start_vector_zero_and_adds_the_datas_quotation_marks():
    Path("mine.en").write_text("".join(f"“{line}”\n" for line in sentences(ENGLISH)), "utf-8")
    Path("mine.de").write_text("".join(f"„{line}“\n" for line in sentences(GERMAN)), "utf-8")
    assert {"„", "“"} <= set(nmt.prepare("mine.en", "mine.de", vocabulary=OPUS, out="data").added_characters)
    Path("quick.yaml").write_text("training: {steps: 2, warmup_steps: 1, batch_tokens: 200, validation_pairs: 1}")
    nmt.train("quick.yaml", data="data", start_from=OPUS, out="tuned", threads=1, overrides=["decoding.beam=1"])
    tuned = open_model("tuned")
    assert not tuned.weights["embeddings.weight"][tuned.vocabulary.pad].any()
    assert load("tuned").score(["“a frog”"], ["„ein Frosch“"])[0].text == "„ein Frosch“"


def test_the_exports_never_write_padding():
    nmt.export(OPUS, to="ctranslate2", out="ct2")
    [result] = ctranslate2.Translator("ct2", intra_threads=1).translate_batch([["▁the"]], max_decoding_length=5)
    assert result.hypotheses[0] and "<pad>" not in result.hypotheses[0]
    nmt.export(OPUS, to="huggingface", out="hf")
    assert json.loads(Path("hf/generation_config.json").read_text())["renormalize_logits"]


def test_a_stale_output_matrix_counts_only_where_the_configuration_unties_it():
    tied = load().score(SOURCES, TARGETS)
    tensors = safetensors.torch.load((OPUS / "model.safetensors").read_bytes())
    tensors["lm_head.weight"] = torch.zeros_like(tensors["model.shared.weight"])
    safetensors.torch.save_file(tensors, OPUS / "model.safetensors")
    assert load().score(SOURCES, TARGETS) == tied
    edit("config.json", tie_word_embeddings=False)
    [untied, *_] = load().score(SOURCES, TARGETS)
    expected = tensors["final_logits_bias"][0, :-1].log_softmax(0)[untied.target_ids]
    assert untied.log_probs == pytest.approx(expected.tolist(), abs=1e-4)


def test_punctuation_that_would_be_unknown_is_read_as_ascii():
    edit("vocab.json", **{'"': 1 + len(json.loads((OPUS / "vocab.json").read_text())) - 3})
    vocabulary = open_model(OPUS).vocabulary
    [curly, plain] = vocabulary.encode_source(["the “frog”", 'the "frog"'])
    assert curly == plain and vocabulary.unk not in curly


def test_a_tag_is_chosen_or_typed_and_goes_before_every_part():
    translator, line = load(), "the frog jumps. A" + " green frog" * 70
    [dutch] = translator.vocabulary.encode_source([">>nld<<"])[0]
    [[chosen]] = translator.search([line], target="nl", max_length=2)
    assert chosen.source_ids[0] == dutch and chosen.source_ids.count(dutch) == chosen.source_ids.count(0) > 2
    assert translator.search([f">>nld<< {line}", f">>dut<<{line}"], max_length=2) == [[chosen], [chosen]]
    assert translator.translate([">>deu<<", " >>deu<< "]) == ["", ""]
    with pytest.raises(nmt.NmtError, match=r">>fra<< is not among .*: de, nl"):
        translator.translate([">>fra<< a frog"])


def test_a_group_of_targets_has_no_default_and_a_folders_name_is_no_language():
    edit("tokenizer_config.json", source_lang="out/opus-mt-en", target_lang="gem")
    assert open_model(OPUS).metadata.source_language == "en"
    with pytest.raises(nmt.NmtError, match="Give `target`: de, nl"):
        load().translate(SOURCES)


def test_a_name_that_the_hub_forbids_gets_a_message(cli):
    assert "Check the name" in cli("info", "Helsinki-NLP/opus-mt-en-", status=1).err


def test_an_export_of_ours_has_none_of_these_habits():
    save_model(Path("ours"), our_model())
    nmt.export("ours", to="huggingface", out="hf")
    sources = [*SOURCES, ">>deu<< “a frog”…"]
    assert load("hf").score(sources, sources) == load("ours").score(sources, sources)
