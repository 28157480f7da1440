"""Exports to Firefox's format, read by code that shares nothing with nmt's, and run by fxtranslate and by Marian."""

import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2

import nmt
from nmt.families.exporting.firefox_vocabulary import renumber
from nmt.families.loading import open_model
from nmt.store.models import save_model
from nmt.vocabulary.learned import learn_vocabulary
from tests import helpers
from tests.families.firefox_files import FLOAT32, QUANTIZED, write_npz, write_tiny_model
from tests.families.helpers import ENGLISH, GERMAN, SOURCES, TARGETS, logits, our_model, our_vocabulary, sentences
from tests.families.test_firefox import agreement_with_fxtranslate, log_probs, marian_log_probs, needs_marian

STUDENT = helpers.STUDENT | {"d_model": 64, "d_ff": 64, "heads": 4, "d_k": 16, "d_v": 16}
MODEL, VOCABULARY = Path("out/model.ende.intgemm.alphas.bin"), Path("out/vocab.ende.spm")


def export(model=None, to="firefox", **changes):
    save_model(Path("student"), model or our_model(**STUDENT | changes))
    return nmt.export("student", to=to, out="out").files


def read_items(path):
    """The tensors in float32, their types, and the options."""
    content = path.read_bytes()
    count = struct.unpack_from("<Q", content, 8)[0]
    headers = np.frombuffer(content, "<u8", 4 * count, 16).reshape(count, 4).tolist()
    start = 16 + 32 * count
    names = content[start:].split(b"\0")[:count]
    start += sum(header[0] for header in headers)
    sizes = np.frombuffer(content, "<i4", sum(header[2] for header in headers), start).tolist()
    start += 4 * len(sizes)
    start += 8 + struct.unpack_from("<Q", content, start)[0]
    tensors, types = {}, {}
    for name, (_, kind, rank, length) in zip(map(bytes.decode, names), headers, strict=True):
        assert start % 256 == 0
        shape, sizes, data, start = sizes[:rank], sizes[rank:], content[start : start + length], start + length
        size, types[name] = np.prod(shape), kind
        if kind == QUANTIZED:
            values = np.frombuffer(data, np.int8, size) / np.frombuffer(data, "<f4", 1, size)
            tensors[name] = values.reshape(shape) if "Wemb" in name else values.reshape(shape[::-1]).T.copy()
        elif kind == FLOAT32:
            tensors[name] = np.frombuffer(data, "<f4", size).reshape(shape)
        else:
            options = yaml.safe_load(data.rstrip(b"\0"))
    assert start == len(content)
    return tensors, types, options


def test_the_files_have_what_the_engine_looks_for():
    assert {MODEL, VOCABULARY} <= set(export())
    tensors, types, options = read_items(MODEL)
    matrices = [name for name in tensors if types[name] == QUANTIZED]
    assert all(name == "Wemb" or name.rpartition("_")[2].startswith("W") for name in matrices)
    scales = {name: tensors[f"{name}_QuantMultA"].item() for name in [*matrices, "none"]}
    assert all(127 / 50 < scale < 127 * 50 for scale in scales.values())
    assert scales["decoder_l1_context_Wk"] == scales["decoder_l2_context_Wv"] != scales["decoder_l1_context_Wq"]

    pieces = SentencePieceProcessor(model_file=str(VOCABULARY))
    assert (pieces.eos_id(), pieces.unk_id(), len(our_vocabulary())) == (0, 1, 340)
    assert options["dim-vocabs"] == [len(pieces), len(pieces)] == [344, 344]
    unwritable = pieces.id_to_piece(np.flatnonzero(tensors["decoder_ff_logit_out_b"] <= -100).tolist())
    banned = our_vocabulary().target_pieces(our_vocabulary().banned)
    assert set(unwritable) == {*banned, "<unused340>", "<unused341>", "<unused342>", "<unused343>"}


@needs_marian
@pytest.mark.parametrize("changes", [{}, pytest.param({"decoder": "attention"}, marks=pytest.mark.slow)], ids=str)
def test_marian_follows_the_exports_options_and_vocabulary(changes):
    """Marian cannot read its fork's type of int8, so it gets the same numbers as a checkpoint."""
    export(**changes)
    tensors, _, options = read_items(MODEL)
    write_npz("same.npz", {name: tensors[name] for name in tensors if "QuantMultA" not in name}, options)
    np.testing.assert_allclose(marian_log_probs("same.npz", [VOCABULARY] * 2), log_probs("out"), atol=2e-3)


@pytest.mark.parametrize("changes", [{}, {"biases": False}, {"output_bias": True, "activation": "swish"}], ids=str)
def test_an_export_opens_as_the_model_that_it_was(changes):
    export(**changes)
    original, exported = open_model("student"), open_model("out")
    written = sorted(set(range(len(original.vocabulary))) - set(original.vocabulary.banned))
    pieces = SentencePieceProcessor(model_file=str(VOCABULARY))
    renumbered = pieces.piece_to_id(original.vocabulary.target_pieces(written))
    before, after = (
        logits(model, *model.vocabulary.encode_source(SOURCES[:1]), *model.vocabulary.encode_target(TARGETS[:1]))
        for model in (original, exported)
    )
    assert (after[:, renumbered] - before[:, written]).std() < 0.1 * before.std()
    assert open_model("out").metadata == open_model("student").metadata


@pytest.mark.parametrize("two_vocabularies", [False, True])
def test_a_model_of_firefox_comes_back_with_its_weights_and_runs_in_fxtranslate(two_vocabularies):
    paths = write_tiny_model("m", two_vocabularies=two_vocabularies)
    nmt.export("m", to="firefox", out="out")
    before, after = read_items(paths[0])[0], read_items(MODEL)[0]
    for name in before.keys() - {"decoder_ff_logit_out_b"}:
        if "QuantMultA" not in name:
            np.testing.assert_allclose(after[name], before[name], atol=1e-6)
    assert open_model("out").vocabulary.digest == open_model("m").vocabulary.digest  # So they can be averaged.
    assert agreement_with_fxtranslate("m", [Path("out", path.name) for path in paths]) > 0.5


@given(st.lists(st.sampled_from([*ENGLISH, *GERMAN, " ", " ", "☃", "<s>", "<unused340>", "eee"])).map("".join))
def test_sentencepiece_cuts_any_text_into_the_same_pieces(text):
    content = our_vocabulary().files["sentencepiece.model"]
    model, old_ids = renumber(content, is_bpe=True)
    expected = SentencePieceProcessor(model_proto=content).encode(text)
    assert [old_ids[number] for number in SentencePieceProcessor(model_proto=model).encode(text)] == expected
    assert [
        old_ids[number] for number in SentencePieceProcessor(model_proto=renumber(model, True).model).encode(text)
    ] == (expected)


def test_a_reader_of_unigram_models_cuts_known_words_as_the_merges_do():
    content = our_vocabulary().files["sentencepiece.model"]
    proto = sentencepiece_model_pb2.ModelProto.FromString(renumber(content, is_bpe=True).model)
    assert (proto.trainer_spec.eos_id, proto.trainer_spec.bos_id, proto.trainer_spec.vocab_size) == (0, -1, 344)
    proto.trainer_spec.model_type = proto.trainer_spec.UNIGRAM
    merged = SentencePieceProcessor(model_proto=content).encode(ENGLISH + GERMAN, out_type=str)
    cut = SentencePieceProcessor(model_proto=proto.SerializeToString()).encode(ENGLISH + GERMAN, out_type=str)
    assert sum(ours == theirs for ours, theirs in zip(merged, cut, strict=True)) >= 0.9 * len(merged)


def test_a_model_that_does_not_fit_is_refused_with_every_reason():
    changes = {"norm": "pre", "tied": False, "gated": True, "activation": "gelu", "d_ff": 40, "norm_epsilon": 0.1}
    with pytest.raises(nmt.NmtError, match="distil a student") as refusal:
        export(our_model(lowercase=True, d_k=2, **changes))
    reasons = [
        *(f"model.{key} is" for key in [*changes, "d_model"]),
        "model.positions",
        "zeros",
        "d_k is 2",
        "lowercased",
    ]
    assert [reason for reason in reasons if reason not in str(refusal.value)] == []
    assert not Path("out").exists()


def test_a_model_of_several_directions_is_refused():
    vocabulary = learn_vocabulary(sentences(ENGLISH) + sentences(GERMAN), 340, pairs=[("en", "de"), ("de", "en")])
    with pytest.raises(nmt.NmtError, match="has to be told its target language"):
        export(replace(our_model(**STUDENT), vocabulary=vocabulary))


@pytest.mark.parametrize("to", ["ctranslate2", "huggingface"])
def test_the_other_formats_refuse_an_ssru(to):
    write_tiny_model("m")
    for attempt in (lambda: export(to=to), lambda: nmt.export("m", to=to, out="out")):
        with pytest.raises(nmt.NmtError, match=r"SSRU.*to='firefox'"):
            attempt()
