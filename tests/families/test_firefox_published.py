"""What is public about Mozilla's released files, though their weights are out of reach.

The options and the counts are from the `metadata.json` of each model in mozilla/firefox-translations-models.
"""

import io
from pathlib import Path

import pytest
import yaml
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

import nmt
from nmt.families.firefox.names import marian_names
from nmt.families.firefox.options import read_options
from nmt.store.config import count_parameters
from tests.families.firefox_files import WORDS, binary_bytes, binary_items, tiny_model

OF_2020 = yaml.safe_load("""{
    bert-train-type-embeddings: true, bert-type-vocab-size: 2, dec-cell: ssru, dec-cell-base-depth: 2,
    dec-cell-high-depth: 1, dec-depth: 2, dim-emb: 256, dim-rnn: 1024, dim-vocabs: [32000, 32000], enc-cell: gru,
    enc-cell-depth: 1, enc-depth: 6, enc-type: bidirectional, input-types: [], layer-normalization: false,
    lemma-dim-emb: 0, right-left: false, skip: false, tied-embeddings: false, tied-embeddings-all: true,
    tied-embeddings-src: false, transformer-aan-activation: swish, transformer-aan-depth: 2,
    transformer-aan-nogate: false, transformer-decoder-autoreg: rnn, transformer-dim-aan: 1536,
    transformer-dim-ffn: 1536, transformer-ffn-activation: relu, transformer-ffn-depth: 2,
    transformer-guided-alignment-layer: last, transformer-heads: 8, transformer-no-projection: false,
    transformer-postprocess: dan, transformer-postprocess-emb: d, transformer-preprocess: "",
    transformer-tied-layers: [], transformer-train-position-embeddings: false, type: transformer, ulr: false,
    ulr-dim-emb: 0, ulr-trainable-transformation: false, version: "v1.8.40 b3a2310 2020-01-17 21:52:33 +0000"
}""")
OF_2024 = OF_2020 | yaml.safe_load("""{
    factors-combine: sum, factors-dim-emb: 0, lemma-dependency: "", output-omit-bias: false,
    transformer-decoder-dim-ffn: 0, transformer-decoder-ffn-depth: 0, transformer-dim-aan: 2048,
    transformer-no-affine: false, transformer-no-bias: false, transformer-pool: false, transformer-postprocess-top: "",
    transformer-rnn-projection: false, version: "v1.12.14 2d067af 2024-02-16 11:44:13 -0500"
}""")
BASE_MEMORY = OF_2024 | {"dim-emb": 384, "dec-depth": 4}
RELEASED = {
    "tiny/esen": (OF_2020, 16_907_062),
    "tiny/uken": (OF_2024, 16_907_062),
    "base/enzh": (OF_2024 | {"dim-emb": 512, "transformer-dim-ffn": 2048}, 42_686_774),
    "base-memory/zhen": (BASE_MEMORY | {"dim-vocabs": [64000, 64000]}, 43_568_966),
    "base-memory/enja": (BASE_MEMORY | {"tied-embeddings": True, "tied-embeddings-all": False}, 43_536_965),
}


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_models_options_are_taken_and_account_for_every_number_in_its_file(name):
    given, numbers = RELEASED[name]
    options = read_options(yaml.safe_dump(given).encode())
    shapes = options.to_config(has_two_vocabularies=False).weight_shapes
    in_layers = [ours for ours, shape in shapes.items() if len(shape) == 2 and not ours.startswith("embeddings")]
    # Each matrix has a scale for its input. That of shared embeddings is stored under two names.
    scales = sum(len(marian_names(ours, options)) for ours in in_layers) + (2 if options.shares_embeddings else 1)
    assert count_parameters(shapes) + scales == numbers


def vocabulary_as_mozilla_trains_it(words):
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter([" ".join(words)] * 20),
        model_writer=model,
        vocab_size=312,
        byte_fallback=True,
        user_defined_symbols="__source__,__target__,__done__,__start__,__end__",
        bos_id=-1,
        eos_id=0,
        unk_id=1,
        minloglevel=2,
    )
    return model.getvalue()


def test_two_vocabularies_of_mozillas_kind_may_share_one_matrix():
    """`base/enzh` has a srcvocab and a trgvocab, and yet ties all its embeddings."""
    vocabularies = vocabulary_as_mozilla_trains_it(WORDS), vocabulary_as_mozilla_trains_it([*WORDS, "青蛙。"])
    Path("model.enzh.intgemm.alphas.bin").write_bytes(binary_bytes(binary_items(*tiny_model(0, None, vocabularies))))
    Path("srcvocab.enzh.spm").write_bytes(vocabularies[0])
    Path("trgvocab.enzh.spm").write_bytes(vocabularies[1])
    source, target = (SentencePieceProcessor(model_proto=content) for content in vocabularies)

    line = "a ﬁne frog… __start__ 10⁶ ☃"
    for precision in "int8", "float32":
        [result] = nmt.Translator.load(".", precision=precision).score([line], ["青蛙，☃。"])
        assert list(result.target_ids) == [*target.encode("青蛙，☃。"), 0]
    vocabulary = nmt.Translator.load(".").vocabulary
    assert vocabulary.encode_source([line]) == source.encode([line]) != target.encode([line])
