"""T5, MADLAD, M2M100 and NLLB against transformers, and their exports against CTranslate2 too."""

import json
import re
import shutil
from pathlib import Path

import ctranslate2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.models.t5.modeling_t5 import T5Attention

import nmt
from nmt.engines.compiled import library
from nmt.families.loading import load_model, open_model
from nmt.model.arrays import load_network
from nmt.model.sequences import Sequences
from nmt.store.models import save_model
from nmt.store.positions import relative_buckets
from tests.families.helpers import ENGLISH, GERMAN, SOURCES, TARGETS, sentences
from tests.families.pretrained import PROMPTS, write_m2m, write_t5
from tests.helpers import small_config

PAIR = {"source": "en", "target": "de"}
# How each is written, what its users type before the text, and the languages that its tokenizer is told.
FAMILIES = {
    "t5": (write_t5, PROMPTS["de"], {}),
    "madlad": (lambda folder: write_t5(folder, madlad=True), "<2de> ", {}),
    "m2m100": (write_m2m, "", {"src_lang": "en", "tgt_lang": "de"}),
    "nllb": (lambda folder: write_m2m(folder, nllb=True), "", {"src_lang": "eng_Latn", "tgt_lang": "deu_Latn"}),
}
KNOWN = SOURCES[:2]  # transformers' T5 tokenizer takes id 2 for the unknown piece, which in MADLAD it is not


@pytest.fixture(scope="module", params=FAMILIES)
def family(request, tmp_path_factory):
    write, prompt, languages = FAMILIES[request.param]
    folder = tmp_path_factory.mktemp("family") / request.param
    return folder, write(folder), prompt, languages


@torch.no_grad()
def assert_agrees(name, tokenizer, theirs, prompt, sources, targets, length=10):
    """Ids, logits, forced scores and greedy output, on a batch that needs padding."""
    model, translator = open_model(name), nmt.Translator.load(name, precision="float32")
    batch = tokenizer([prompt + line for line in sources], text_target=targets, return_tensors="pt", padding=True)
    rows = [row[row != tokenizer.pad_token_id].tolist() for row in batch["labels"]]
    expected, network = theirs(**batch).logits, load_network(model)
    scored = translator.score(sources, targets, **PAIR)
    for number, (ours, labels) in enumerate(zip(scored, rows, strict=True)):
        assert ours.source_ids == batch["input_ids"][number, : batch["attention_mask"][number].sum()].tolist()
        assert ours.target_ids == labels[model.vocabulary.tags_target :]
        states = network(
            Sequences.from_lists([ours.source_ids]), Sequences.from_lists([[model.vocabulary.bos, *labels[:-1]]])
        )
        torch.testing.assert_close(network.output(states), expected[number, : len(labels)], atol=5e-4, rtol=1e-4)
        chances = expected[number].log_softmax(-1)[range(len(labels)), labels]
        assert ours.log_probs == pytest.approx(chances[model.vocabulary.tags_target :].tolist(), abs=1e-3)

    start = torch.tensor([[model.vocabulary.bos, *rows[0][: model.vocabulary.tags_target]]] * len(sources))
    search = {"num_beams": 1, "max_new_tokens": length, "min_new_tokens": 2, "forced_eos_token_id": None}
    inputs = {key: batch[key] for key in ("input_ids", "attention_mask")}
    written = theirs.generate(**inputs, decoder_input_ids=start, suppress_tokens=model.vocabulary.banned, **search)
    found = translator.search(sources, beam=1, min_length=2, max_length=length, bare=True, **PAIR)
    for [ours], row in zip(found, written[:, start.size(1) :].tolist(), strict=True):
        assert ours.target_ids == row[: len(ours.target_ids)]
        assert ours.text == " ".join(tokenizer.decode(row, skip_special_tokens=True).split())


def test_ids_logits_and_greedy_output_equal_those_of_transformers(family):
    folder, theirs, prompt, languages = family
    sources = KNOWN if folder.name == "madlad" else SOURCES
    assert_agrees(
        folder, AutoTokenizer.from_pretrained(folder, **languages), theirs, prompt, sources, TARGETS[: len(sources)]
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_published_weights_equal_transformers(name, corpora):
    sources, targets = (
        (corpora / f"newstest/newstest2013.{side}").read_text("utf-8").split("\n") for side in ("en", "de")
    )
    tokenizer, vocabulary = AutoTokenizer.from_pretrained(name), open_model(name).vocabulary
    ours = [[*ids, 1] for ids in vocabulary.encode_source(sources) + vocabulary.encode_target(targets)]
    both = zip(ours, tokenizer(sources + targets)["input_ids"], strict=True)
    # "Hmmm" is as likely as H mm m as it is as H m mm, and transformers' rewrite of SentencePiece rounds otherwise.
    ties = [(ids, expected) for ids, expected in both if ids != expected]
    assert [(ids, expected) for ids, expected in ties if sorted(ids) != sorted(expected)] == [] and len(ties) < 6
    theirs = AutoModelForSeq2SeqLM.from_pretrained(name)
    assert_agrees(name, tokenizer, theirs, PROMPTS["de"], sources[:12], targets[:12], length=80)


@pytest.mark.slow
def test_the_readme_opens_with_a_real_translation(cli):
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    text, arguments, expected = re.search(r'```console\n\$ echo "(.*)" \| nmt (.*)\n(.*\n)```', readme).groups()
    assert cli(*arguments.split(), stdin=text).out == expected


@given(st.sampled_from([8, 32, 64]), st.sampled_from([40, 128, 256]), st.booleans())
def test_relative_buckets_are_t5s(count, distance, causal):
    offsets = torch.arange(-600, 600)
    expected = T5Attention._relative_position_bucket(offsets, not causal, count, distance)
    shape = small_config(relative_buckets=count, relative_distance=distance)
    assert relative_buckets(shape, offsets.numpy(), causal).tolist() == expected.tolist()


def test_a_beam_scores_its_cached_steps_as_whole_sentences_are_scored(family):
    translator = nmt.Translator.load(family[0], precision="float32")
    found = [ranked[-1] for ranked in translator.search(SOURCES, beam=3, n_best=3, max_length=20, bare=True, **PAIR)]
    for step, whole in zip(found, translator.score(SOURCES, [one.target_ids for one in found], **PAIR), strict=True):
        assert step.log_probs == pytest.approx(whole.log_probs, abs=1e-3)


@pytest.mark.skipif(not library.available_levels(), reason="the core is not built")
def test_the_compiled_engine_takes_the_languages_and_stays_close_to_float32(family):
    quantised, exact = (nmt.Translator.load(family[0], precision=precision) for precision in ("int8", "float32"))
    found = [ranked[0] for ranked in quantised.search(SOURCES, max_length=20, bare=True, **PAIR)]
    scored = exact.score(SOURCES, [one.target_ids for one in found], **PAIR)
    assert [one.source_ids for one in found] == [one.source_ids for one in scored]
    ours, expected = (np.concatenate([one.log_probs for one in side]) for side in (found, scored))
    assert 0 < np.median(np.abs(ours - expected)) < 0.05


def test_it_is_stored_with_its_family_and_comes_back_whole(family):
    save_model(Path("ours"), theirs := open_model(family[0]))
    ours = load_model(Path("ours"))
    assert (ours.config, ours.metadata, ours.vocabulary.digest) == (
        theirs.config,
        theirs.metadata,
        theirs.vocabulary.digest,
    )
    assert json.loads(Path("ours/model.json").read_text())["shape"]["family"] == family[0].name


def test_sharded_bfloat16_pickles_are_read(family):
    folder, theirs, *_ = family
    shutil.copytree(folder, "pickled", ignore=shutil.ignore_patterns("*safetensors*"))
    tensors = {name: tensor.bfloat16() for name, tensor in theirs.state_dict().items()}
    homes = {name: f"part-{number % 2}.bin" for number, name in enumerate(tensors)}
    for part in set(homes.values()):
        torch.save({name: tensor for name, tensor in tensors.items() if homes[name] == part}, f"pickled/{part}")
    Path("pickled/pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": homes}))
    rounded = open_model("pickled").weights
    for name, weight in open_model(folder).weights.items():
        np.testing.assert_array_equal(rounded[name], torch.from_numpy(weight).bfloat16().float())
    Path("pickled/part-1.bin").unlink()
    with pytest.raises(nmt.NmtError, match=r"part-1\.bin is missing"):
        open_model("pickled")


def test_fine_tuning_adds_characters_and_both_exports_hold_the_result(family, cli):
    folder, _, prompt, languages = family
    Path("mine.en").write_text("".join(f"{line} {{x}}\n" for line in sentences(ENGLISH)), "utf-8")
    Path("mine.de").write_text("".join(f"Ä{line} {{x}}\n" for line in sentences(GERMAN)), "utf-8")
    assert "pieces were unknown: x { } Ä" in cli("prepare", "mine.en", "mine.de", "--vocabulary", folder).out
    Path("gentle.yaml").write_text("training: {steps: 2, warmup_steps: 1, batch_tokens: 200, learning_rate: 1e-9}")
    nmt.train(
        "gentle.yaml",
        data="prepared/en-de",
        start_from=folder,
        out="tuned",
        threads=1,
        overrides=["training.validation_pairs=1", "decoding.beam=1"],
    )

    mean = open_model(nmt.average(folder, "tuned", out="mean").folder)  # The parent gets the added characters too.
    np.testing.assert_allclose(
        mean.weights["embeddings.weight"], open_model("tuned").weights["embeddings.weight"], atol=1e-6
    )

    parent, tuned = (nmt.Translator.load(name, precision="float32") for name in (folder, "tuned"))
    sources, targets = [f"{line} {{x}}" for line in KNOWN], [f"Ä{line} {{x}}" for line in TARGETS[:2]]
    scored = tuned.score(sources, targets)  # the data's languages are now the default
    assert [one.text for one in scored] == targets
    assert len(tuned.vocabulary) == len(parent.vocabulary) + 4
    # Old pieces keep their logits, so a sentence loses only the chance that the new ones take.
    [before], [after] = parent.score(KNOWN[:1], TARGETS[:1], **PAIR), tuned.score(KNOWN[:1], TARGETS[:1])
    assert all(-1.5 < new - old < 1e-4 for old, new in zip(before.log_probs, after.log_probs, strict=True))

    nmt.export("tuned", to="huggingface", out="hf")
    theirs = AutoModelForSeq2SeqLM.from_pretrained("hf")
    assert_agrees("tuned", AutoTokenizer.from_pretrained("hf", **languages), theirs, prompt, sources, targets)
    assert nmt.Translator.load("hf", precision="float32").score(sources, targets) == scored

    [file] = (path for path in nmt.export("tuned", to="ctranslate2", out="ct2").files if path.suffix == ".model")
    cut = SentencePieceProcessor(model_file=str(file)).encode
    tags = [[f"__{code}__" if len(code) == 2 else code] for code in languages.values()] or [[], []]
    results = ctranslate2.Translator("ct2", compute_type="float32", intra_threads=1).score_batch(
        [tags[0] + cut(prompt + line, out_type=str) for line in sources],
        [tags[1] + cut(line, out_type=str) for line in targets],
    )
    for ours, result in zip(scored, results, strict=True):
        assert ours.log_probs == pytest.approx(result.log_probs[len(tags[1]) :], abs=2e-3)


def test_the_commands_take_the_languages(family, cli):
    folder, flags = family[0], ["--source", "en-GB", "--target", "German"]
    [expected] = nmt.Translator.load(folder, precision="float32").translate(KNOWN[:1], bare=True, **PAIR)
    assert (
        cli("translate", "--model", folder, *flags, "--precision=float32", "--bare", stdin=KNOWN[0]).out
        == f"{expected}\n"
    )
    assert cli("attend", KNOWN[0], "--model", folder, *flags).out == f"{expected}\n"
    Path("in").write_text(KNOWN[0]), Path("ref").write_text(expected, "utf-8")
    scored = cli("score", "--model", folder, *flags, "--input=in", "--ref=ref", "--paper", "--json")
    assert json.loads(scored.out)["chrf"] == 100
    assert float(cli("translate", "in", "--model", folder, *flags, "--force", "ref").out) < 0
    assert "fr" in cli("translate", "--model", folder, stdin=KNOWN[0], status=1).err
    shown = cli("info", folder).out
    assert '"de", ' in shown and ("non-commercial" in shown) == (folder.name == "nllb")
