import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import yaml
from hypothesis import example, given
from hypothesis import strategies as st
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from nmt.errors import NmtError
from nmt.families import get_family
from nmt.families.exporting.huggingface import export
from nmt.families.exporting.model_card import model_card
from nmt.families.huggingface import importing
from nmt.families.loading import open_model
from nmt.families.weight_names import from_their_layout, to_their_layout
from nmt.model.arrays import as_arrays
from nmt.store import runs
from nmt.store.models import save_model
from nmt.store.tensors import read_tensors, write_tensors
from nmt.text.normalizing import normalize
from nmt.translating.translator import Translator
from tests.families.helpers import SOURCES, TARGETS, greedy, logits, our_model, our_vocabulary, write_marian
from tests.helpers import random_network

OUT = Path("out")


@torch.no_grad()
def assert_transformers_agrees(model):
    theirs, report = AutoModelForSeq2SeqLM.from_pretrained(OUT, output_loading_info=True)
    assert not any(report.values())
    tokenizer, vocabulary = AutoTokenizer.from_pretrained(OUT), model.vocabulary
    sources, targets = vocabulary.encode_source(SOURCES), vocabulary.encode_target(TARGETS)
    labels = [torch.tensor([*target, vocabulary.eos]) for target in targets]
    labels = torch.nn.utils.rnn.pad_sequence(labels, batch_first=True, padding_value=-100)
    padded = theirs(**tokenizer(SOURCES, return_tensors="pt", padding=True), labels=labels).logits
    for found, source, target in zip(padded, sources, targets, strict=True):
        torch.testing.assert_close(found[: len(target) + 1], logits(model, source, target), atol=1e-4, rtol=0)

    # The last of the nine is the end of the sentence, which transformers forces.
    output = theirs.generate(**tokenizer(SOURCES[:1], return_tensors="pt"), num_beams=1, max_length=10)
    expected = greedy(model, sources[0], 8)
    assert output.tolist() == [[vocabulary.bos, *expected, vocabulary.eos]]
    assert normalize(tokenizer.decode(output[0], skip_special_tokens=True)) == vocabulary.decode([expected])[0]


@pytest.mark.parametrize(
    "changes", [{}, {"activation": "gelu_tanh", "scale_embeddings": False, "output_bias": True}], ids=str
)
def test_transformers_gives_our_logits_and_our_greedy_output(changes):
    model = our_model(**changes)
    export(model, OUT)
    assert_transformers_agrees(model)


@pytest.mark.parametrize("changes", [{}, {"separate_tables": True}], ids=str)
def test_an_imported_model_goes_back_out(changes):
    write_marian(Path("opus"), **changes)
    model = importing.import_model(Path("opus"))
    export(model, OUT)
    assert_transformers_agrees(model)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "out"
    export(our_model(), folder)
    return AutoTokenizer.from_pretrained(folder), importing.import_model(folder).vocabulary


@given(st.text().map(normalize))
@example("a </s> b<pad><s> <unk> <0x41> 10⁶ 猫 🐸 Ｆrog , . n't")
def test_any_text_gets_our_ids_from_their_tokenizer_and_back_in(exported, text):
    tokenizer, returned = exported
    ours = our_vocabulary()
    [ids] = ours.encode_source([text])
    assert tokenizer(text)["input_ids"] == [*ids, ours.eos]
    assert returned.encode_source([text]) == [ids]
    assert normalize(tokenizer.decode(ids, skip_special_tokens=True)) == ours.decode([ids])[0]
    assert returned.decode([ids]) == ours.decode([ids])


def test_out_and_back_in_gives_the_same_translations(cli):
    model = our_model()
    save_model(Path("model"), model)
    cli("export", "model", "--to", "huggingface", "--out", OUT)
    returned = open_model(OUT)
    assert (returned.config, returned.metadata) == (replace(model.config, family="marian"), model.metadata)
    assert returned.vocabulary.banned == model.vocabulary.banned
    before, after = (Translator(each).translate(SOURCES, max_length=12) for each in (model, returned))
    assert all(before) and after == before


@given(st.integers(1, 3), st.integers(1, 5), st.booleans(), st.sampled_from([None, 7]))
def test_the_layout_loses_nothing(heads, width, output_bias, source_size):
    sizes = {"encoder_layers": 1, "decoder_layers": 1, "heads": heads, "d_model": heads * width}
    network = random_network(**sizes, output_bias=output_bias, source_vocab_size=source_size)
    family = get_family("paper")
    layout = family.weight_names(network.config), family.feature_order(network.config)
    write_tensors(Path("theirs"), to_their_layout(as_arrays(network.weights()), *layout))
    arrays = from_their_layout(read_tensors(Path("theirs")), network.config, *layout)
    returned = {name: torch.from_numpy(array) for name, array in arrays.items()}
    assert returned.keys() == network.weights().keys()
    assert all(torch.equal(returned[name], weight) for name, weight in network.weights().items())


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"norm": "pre"}, "pre-norm"),
        ({"positions": "relative"}, "positions are relative"),
        ({"gated": True}, "model.gated is true"),
        ({"norm_kind": "rms"}, "model.norm_kind is rms"),
        ({"norm_epsilon": 0.1}, "model.norm_epsilon is 0.1"),
        ({"biases": False}, "model.biases is false"),
        ({"scale_attention": False}, "model.scale_attention is false"),
        ({"tied": False}, "model.tied is false"),
        ({"positions": "learned"}, "learned"),
        ({"d_k": 2}, "d_k is 2"),
        ({"lowercase": True}, "lowercased"),
    ],
    ids=str,
)
def test_what_the_layout_cannot_express_is_refused_with_the_reason(changes, reason):
    with pytest.raises(NmtError, match=reason):
        export(our_model(**changes), OUT)
    assert not OUT.exists()


def test_the_card_has_the_recipe_and_the_scores_of_the_exported_weights():
    run = Path("run")
    run.mkdir()
    (run / runs.RECIPE).write_text("model:\n  d_model: 12\n  heads: 2\ndecoding:\n  alpha: 0.6\n")
    events = [
        {"event": "valid", "step": 10, "bleu": 11.111, "chrf": 30, "perplexity": 9},
        {"event": "valid", "step": 20, "bleu": 22.222, "chrf": 40, "perplexity": 8},
        {"event": "final", "step": 20, "bleu": 33.333, "chrf": None, "perplexity": 7},
    ]
    (run / runs.LOG).write_text("".join(json.dumps(event) + "\n" for event in events) + '{"event": "fi')

    final, early, unscored = (
        model_card(replace(our_model(), folder=folder), "marian")
        for folder in (run, runs.checkpoint_folder(run, 10), runs.checkpoint_folder(run, 15))
    )
    assert yaml.safe_load(final.split("---")[1])["language"] == ["en", "de"]
    assert "| 20 | 33.33 | not measured | 7.00 |" in final
    assert "| 10 | 11.11 | 30.00 | 9.00 |" in early
    assert "BLEU" not in unscored
    assert yaml.safe_load(unscored.split("```yaml")[1].split("```")[0])["model"]["d_model"] == 12
