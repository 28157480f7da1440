"""Checkpoints to which transformers has added tokens, as a fine-tuner would, against its own tokenizers."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from transformers import AddedToken, AutoModelForSeq2SeqLM, AutoTokenizer

import nmt
from nmt.families.loading import load_model, open_model
from nmt.store.models import save_model
from nmt.vocabulary.direction import Direction
from tests.families.helpers import ENGLISH, GERMAN, sentences, write_marian
from tests.families.pretrained import NLLB_TAGS, write_m2m, write_t5

WRITERS = {
    "t5": write_t5,
    "madlad": lambda folder: write_t5(folder, madlad=True),
    "m2m100": write_m2m,
    "nllb": lambda folder: write_m2m(folder, nllb=True),
    "opus-mt": write_marian,
}
TAGS = {"madlad": "<2kab>", "m2m100": "__kab__", "nllb": "kab_Latn", "opus-mt": ">>kab<<"}
WORDS = ["Ö", "Öl", "<", "New York", "ee", "rog", "e", "“"]
SWITCHED = [AddedToken("mm", single_word=True), AddedToken("Ll", lstrip=True, rstrip=True)]
LINES = [
    "Öl",
    "a Öl a",
    "aÖ a",
    "ÖÖ < Ö",
    "the green frog",
    "a New York frog",
    "a mm a mma amm",
    "a Ll a",
    "<formal> a",
    "“a",
]
PAIR = {"source": "en", "target": "de"}


def add_tokens(folder, words, special=(), padding=None):
    tokenizer, network = AutoTokenizer.from_pretrained(folder), AutoModelForSeq2SeqLM.from_pretrained(folder)
    tokenizer.add_tokens(words)
    tokenizer.add_special_tokens({"extra_special_tokens": list(special)})
    torch.manual_seed(0)
    network.resize_token_embeddings(len(tokenizer), pad_to_multiple_of=padding, mean_resizing=False)
    for weights in folder.glob("model*"):
        weights.unlink()
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return AutoTokenizer.from_pretrained(folder)


@pytest.fixture(scope="module", params=WRITERS)
def checkpoint(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("added") / request.param
    WRITERS[request.param](folder)
    special = ["<formal>", *([TAGS[folder.name]] if folder.name in TAGS else [])]
    tokenizer = add_tokens(
        folder, [*WORDS, *SWITCHED], special, padding=None if folder.name == "opus-mt" else 16
    )  # Marian's bias would not be padded.
    return folder, tokenizer, open_model(folder).vocabulary


def assert_reads_and_writes_alike(vocabulary, tokenizer, lines):
    expected = tokenizer(lines, add_special_tokens=False).input_ids
    assert vocabulary.encode_source(lines) == expected
    decoded = tokenizer.batch_decode(expected, skip_special_tokens=True)
    assert vocabulary.decode(expected) == [" ".join(text.split()) for text in decoded]


@given(st.lists(st.sampled_from([*WORDS, "Ll", "<formal>", "a", "g", "the", " ", " ", " "]), min_size=1).map("".join))
@example(" ".join(LINES))
def test_they_are_read_and_written_as_in_transformers(checkpoint, text):
    _, tokenizer, vocabulary = checkpoint
    assert_reads_and_writes_alike(vocabulary, tokenizer, [*LINES, " ".join(text.split())])


def test_a_fast_tokenizer_finds_them_in_the_normalised_text_unless_told_otherwise():
    write_t5(folder := Path("t5"))
    tokenizer = add_tokens(folder, ["…", "▁Zz", AddedToken("²", normalized=False)])
    assert_reads_and_writes_alike(open_model(folder).vocabulary, tokenizer, ["a… a... a²", "a Zz", "²…"])


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_the_search_may_write_them_but_no_row_after_them(checkpoint, precision):
    folder, tokenizer, vocabulary = checkpoint
    model, token = open_model(folder), tokenizer.convert_tokens_to_ids("New York")
    assert set(range(len(tokenizer), len(vocabulary))) <= set(vocabulary.banned)
    weights = dict(model.weights)
    matrix = weights["output.weight" if "output.weight" in weights else "embeddings.weight"]
    outputs = []
    for sign in (1, -1):  # One of two opposite long rows has the greatest logit.
        matrix[token] = sign * 30 * np.random.default_rng(0).normal(size=matrix.shape[1])
        translator = nmt.Translator(replace(model, weights=weights, folder=None), precision=precision)
        outputs += translator.translate(["a frog"], beam=1, max_length=1, bare=True, quiet=True, **PAIR)
    assert "New York" in outputs


def test_a_control_token_reaches_the_model_through_the_whole_pipeline(checkpoint):
    folder, tokenizer, _ = checkpoint
    line = "<formal> the frog in New York"
    [[found]] = nmt.Translator.load(folder).search([line], retry=False, max_length=3, quiet=True, **PAIR)
    assert set(tokenizer.convert_tokens_to_ids(["<formal>", "New York"])) <= set(found.source_ids)


def test_an_added_tag_is_one_more_language(checkpoint):
    folder, tokenizer, vocabulary = checkpoint
    if folder.name == "t5":
        pytest.skip("T5 has no tags")
    WRITERS[folder.name](Path("parent"))
    assert len(vocabulary.targets) == len(open_model("parent").vocabulary.targets) + 1
    tokens = Direction(vocabulary, "en", "kab").language_tokens()
    tag = tokens.decoder_prompt[-1] if vocabulary.tags_target else tokens.source_prefix[-1]
    assert tag == tokenizer.convert_tokens_to_ids(TAGS[folder.name])


def test_they_are_kept_through_saving_fine_tuning_and_export(checkpoint, cli):
    folder, _, vocabulary = checkpoint
    save_model(Path("saved"), open_model(folder))
    assert load_model(Path("saved")).vocabulary.encode_source(LINES) == vocabulary.encode_source(LINES)
    assert json.loads(Path("saved/vocabulary.json").read_bytes())["format_version"] > 3  # It had no added tokens.

    Path("mine.en").write_text("".join(f"{line} {{ New York\n" for line in sentences(ENGLISH)), "utf-8")
    Path("mine.de").write_text("".join(f"Ä{line} Öl\n" for line in sentences(GERMAN)), "utf-8")
    cli("prepare", "mine.en", "mine.de", "--vocabulary", folder)
    Path("gentle.yaml").write_text("training: {steps: 1, warmup_steps: 1, batch_tokens: 200, learning_rate: 1e-9}")
    overrides = ["training.validation_pairs=1", "decoding.beam=1"]
    nmt.train("gentle.yaml", data="prepared/en-de", start_from=folder, out="tuned", threads=1, overrides=overrides)
    tuned = open_model("tuned")
    assert len(tuned.vocabulary) > len(vocabulary)
    [[old]], [[new]] = vocabulary.encode_source(["New York"]), tuned.vocabulary.encode_source(["New York"])
    parent_row = open_model(folder).weights["embeddings.weight"][old]
    assert tuned.weights["embeddings.weight"][new] == pytest.approx(parent_row, abs=1e-5)

    nmt.export("tuned", to="huggingface", out="hf")
    lines = [*LINES, "a { Öl"]
    assert_reads_and_writes_alike(tuned.vocabulary, AutoTokenizer.from_pretrained("hf"), lines)
    again = open_model("hf").vocabulary
    assert (again.encode_source(lines), again.targets) == (
        tuned.vocabulary.encode_source(lines),
        tuned.vocabulary.targets,
    )


def test_without_tokenizer_json_the_ids_come_from_the_other_files():
    write_m2m(folder := Path("nllb"), nllb=True)
    first = open_model(folder).vocabulary.piece_count
    (folder / "tokenizer.json").unlink()
    (folder / "special_tokens_map.json").unlink()
    listed = {"additional_special_tokens": [*NLLB_TAGS, "tyv_Cyrl"]}
    mask = first + len(NLLB_TAGS)
    numbered = {mask: {"content": "<mask>", "special": True}, mask + 1: {"content": "tyv_Cyrl", "special": True}}
    for settings, added in (listed | {"added_tokens_decoder": numbered}, {}), (listed, {"tyv_Cyrl": mask + 1}):
        (folder / "tokenizer_config.json").write_text(json.dumps(settings))
        (folder / "added_tokens.json").write_text(json.dumps(added))
        vocabulary = open_model(folder).vocabulary
        assert Direction(vocabulary, "de", "tyv").language_tokens() == ((first,), (2, mask + 1))
        assert {mask, mask + 1} <= set(vocabulary.banned)
    nmt.export(folder, to="huggingface", out="hf")
    assert AutoTokenizer.from_pretrained("hf").convert_tokens_to_ids(["deu_Latn", "tyv_Cyrl"]) == [first, mask + 1]


@pytest.mark.parametrize(
    ("added", "message"),
    [
        ({"Ö": 5000}, "adds 'Ö' as id 5000, but its weights have"),
        ({"Ö": 10}, "gives 'Ö' the id 10"),
        ({"e": 75}, "gives 'e' the id 75"),
        ({"Ö": "many"}, "added_tokens.json is damaged"),
        ({"Ö": -1}, "added_tokens.json is damaged"),
    ],
)
def test_what_cannot_be_honoured_is_refused(added, message):
    write_t5(Path("t5"))
    Path("t5/added_tokens.json").write_text(json.dumps(added))
    with pytest.raises(nmt.NmtError, match=message):
        open_model("t5")


def test_a_sentencepiece_model_with_fewer_pieces_than_tokenizer_json_is_refused():
    write_m2m(Path("nllb"), nllb=True)
    tokenizer = json.loads(Path("nllb/tokenizer.json").read_text("utf-8"))
    for token in tokenizer["added_tokens"][4:]:
        token["id"] += 2
    Path("nllb/tokenizer.json").write_text(json.dumps(tokenizer))
    with pytest.raises(nmt.NmtError, match="has 93 pieces and its SentencePiece model 91"):
        open_model("nllb")


def test_m2m100_without_its_table_is_not_taken_for_nllb():
    write_m2m(Path("m2m100"))
    Path("m2m100/vocab.json").unlink()
    with pytest.raises(nmt.NmtError, match=r"vocab\.json is missing"):
        open_model("m2m100")


@pytest.mark.slow
def test_tokens_that_are_added_to_t5_small_follow_its_sentinels():
    shutil.copytree(open_model("google-t5/t5-small").folder, folder := Path("t5"))
    assert "added" not in open_model(folder).vocabulary.settings()
    tokenizer = add_tokens(folder, ["Ö", "<"])
    vocabulary = open_model(folder).vocabulary
    assert vocabulary.encode_source(["Öl"]) == [[32100, 3, 40]] and 32100 not in vocabulary.banned
    assert_reads_and_writes_alike(vocabulary, tokenizer, ["Das Öl ist < 5 Euro."])
    nmt.export(folder, to="huggingface", out="hf")
    assert_reads_and_writes_alike(vocabulary, AutoTokenizer.from_pretrained("hf"), ["Das Öl ist < 5 Euro."])
    assert open_model("hf").vocabulary.digest == vocabulary.digest
