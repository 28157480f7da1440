import json
from pathlib import Path

import ctranslate2
import pytest
import torch
from sentencepiece import SentencePieceProcessor

from nmt.errors import NmtError
from nmt.families.exporting.ctranslate2 import export
from nmt.families.huggingface import importing
from nmt.store.models import save_model
from tests.families.helpers import SOURCES, TARGETS, greedy, log_probs, our_model, write_marian

OUT = Path("out")


def assert_ctranslate2_agrees(model, source_spm, target_spm):
    """CTranslate2 gets nothing but the exported folder."""
    theirs, vocabulary = ctranslate2.Translator(str(OUT), compute_type="float32", intra_threads=1), model.vocabulary
    sources = SentencePieceProcessor(model_file=str(OUT / source_spm)).encode(SOURCES, out_type=str)
    targets = SentencePieceProcessor(model_file=str(OUT / target_spm)).encode(TARGETS, out_type=str)
    source_ids, target_ids = vocabulary.encode_source(SOURCES), vocabulary.encode_target(TARGETS)
    for scored, source, target in zip(theirs.score_batch(sources, targets), source_ids, target_ids, strict=True):
        ours = log_probs(model, source, target)[range(len(target) + 1), [*target, vocabulary.eos]]
        torch.testing.assert_close(torch.tensor(scored.log_probs), ours, atol=1e-4, rtol=0)

    bans = [[piece] for piece in vocabulary.target_pieces(vocabulary.banned) if piece != "<unk>"]
    found = theirs.translate_batch(
        sources, beam_size=1, max_decoding_length=8, suppress_sequences=bans, disable_unk=True
    )
    expected = [vocabulary.target_pieces(greedy(model, source, 8)) for source in source_ids]
    assert [result.hypotheses[0] for result in found] == expected


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"norm": "pre"},
        {"positions": "learned"},
        {"heads": 1},
        {"gated": True, "activation": "swish", "norm_kind": "rms", "output_bias": True},
        {"biases": False, "norm_epsilon": 0.1, "tied": False, "scale_attention": False, "scale_embeddings": False},
        {"positions": "relative"},
        {"positions": "relative", "d_k": 6, "d_v": 6, "activation": "gelu_tanh"},
    ],
    ids=str,
)
def test_forced_scores_and_greedy_output_equal_ours(changes):
    model = our_model(**changes)
    export(model, OUT)
    assert_ctranslate2_agrees(model, "sentencepiece.model", "sentencepiece.model")


@pytest.mark.parametrize(
    "changes", [{}, {"separate_tables": True}, {"activation_function": "gelu", "scale_embedding": False}], ids=str
)
def test_an_imported_model_exports_too(changes):
    write_marian(Path("opus"), **changes)
    model = importing.import_model(Path("opus"))
    export(model, OUT)
    assert_ctranslate2_agrees(model, "source.spm", "target.spm")


def test_ids_that_an_imported_table_skips_are_not_taken_for_the_unknown_piece():
    write_marian(Path("opus"))
    table = json.loads(Path("opus/vocab.json").read_text())
    table["<unk>"] = table.pop(">>nld<<")  # id 1 is now skipped, and comes before the unknown piece
    Path("opus/vocab.json").write_text(json.dumps(table))
    model = importing.import_model(Path("opus"))
    export(model, OUT)
    assert_ctranslate2_agrees(model, "source.spm", "target.spm")


@pytest.mark.parametrize("changes", [{"d_k": 2}, {"d_k": 6, "d_v": 6}, {"d_k": 2, "positions": "relative"}], ids=str)
def test_other_head_sizes_are_refused(changes):
    with pytest.raises(NmtError, match="d_model / heads = 4"):
        export(our_model(**changes), OUT)
    assert not OUT.exists()


def test_the_command_warns_that_a_lowercased_model_needs_lowercased_text(cli):
    save_model(Path("model"), our_model(lowercase=True))
    assert "lowercase the text" in cli("export", "model", "--to", "ctranslate2", "--out", OUT).err
    assert (OUT / "model.bin").is_file()
