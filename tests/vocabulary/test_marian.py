"""OPUS-MT's vocabularies against transformers, with real SentencePiece models and a shuffled table."""

import io
import json
import random

import pytest
import sentencepiece

from nmt.corpus.prepared import PreparedData
from nmt.corpus.preparing import prepare
from nmt.errors import NmtError
from nmt.families.opus_mt import OpusMtVocabulary
from tests.corpus.helpers import pairs, write

ROWS = pairs(300)
AWKWARD = [">>deu<< the cat", ">>xyz<<the cat", "a >>deu<< door", "ﬁ 10⁶ “green” 中文 Straße", "  the   cat ", ""]


def make(folder, separate):
    pieces = []
    for side, name in enumerate(("source.spm", "target.spm")):
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(row[side] for row in ROWS), model_writer=model, vocab_size=60, hard_vocab_limit=False,
            num_threads=1, minloglevel=2,
        )  # fmt: skip
        (folder / name).write_bytes(model.getvalue())
        processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
        pieces.append({processor.id_to_piece(number) for number in range(3, len(processor))})
    tables = {"vocab.json": pieces[0] | pieces[1]}
    if separate:
        tables = {"vocab.json": pieces[0], "target_vocab.json": pieces[1]}
    for name, listed in tables.items():
        shuffled = random.Random(0).sample(sorted(listed | {">>deu<<"}), len(listed) + 1)
        table = {piece: number for number, piece in enumerate(["</s>", "<unk>", *shuffled, "<pad>"])}
        (folder / name).write_text(json.dumps(table))
    return OpusMtVocabulary.read(folder, pad=table["<pad>"], eos=0, bos=table["<pad>"])


@pytest.mark.slow  # importing transformers takes seconds
@pytest.mark.parametrize("separate", [False, True])
def test_ids_and_text_equal_those_of_transformers(tmp_path, separate):
    transformers = pytest.importorskip("transformers")
    ours = make(tmp_path, separate)
    theirs = transformers.MarianTokenizer(
        *(str(tmp_path / name) for name in ("source.spm", "target.spm", "vocab.json")),
        target_vocab_file=str(tmp_path / "target_vocab.json") if separate else None,
        separate_vocabs=separate,
    )
    sources, targets = ([row[side] for row in ROWS[:40]] + AWKWARD for side in (0, 1))
    assert [[*ids, ours.eos] for ids in ours.encode_source(sources)] == theirs(sources)["input_ids"]
    expected = theirs(text_target=targets)["input_ids"]
    assert [[*ids, ours.eos] for ids in ours.encode_target(targets)] == expected
    assert ours.decode(expected[:40]) == theirs.batch_decode(expected[:40], skip_special_tokens=True) == targets[:40]


@pytest.mark.parametrize("separate", [False, True])
def test_it_survives_saving_and_prepares_data(tmp_path, separate):
    vocabulary = make(tmp_path, separate)
    write("held", ROWS[-5:])
    for _ in range(2):  # the second time replaces a folder that holds these files
        report = prepare(*write("train", ROWS[:50]), valid="held", test="held", vocabulary=vocabulary)
    data = PreparedData.open(report.folder)
    assert (data.vocabulary.digest, data.vocabulary.source_size is not None) == (vocabulary.digest, separate)
    assert "".join(data.vocabulary.source_pieces(data.source.ids)) == "".join(
        f">>deu<< {source}".replace(" ", "▁") for source, _ in ROWS[:50]
    )
    assert data.vocabulary.decode([data.target.ids]) == [" ".join(target for _, target in ROWS[:50])]
    assert data.vocabulary.banned == [1, len(vocabulary) - 1]
    assert data.vocabulary.source_pieces(vocabulary.encode_source([">>deu<< the"])[0])[0] == ">>deu<<"


@pytest.mark.parametrize("table", ["{}", '{"a": 0}', "[1]", '{"<unk>": "x"}', "{"])
def test_a_bad_table_is_refused(tmp_path, table):
    make(tmp_path, separate=False)
    (tmp_path / "vocab.json").write_text(table)
    with pytest.raises(NmtError, match="cannot be read"):
        OpusMtVocabulary.read(tmp_path, pad=0, eos=0, bos=0)
