"""Opening Firefox's and Marian's files. Marian itself is the reference, wherever pymarian is installed."""

import gzip
import json
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import ctranslate2
import numpy as np
import pytest
from sentencepiece import SentencePieceProcessor

import nmt
from nmt.families.loading import open_model
from tests.families import firefox_files as files
from tests.families.firefox_files import TWO_VOCABULARIES, tiny_model, vocabulary_bytes, write_npz, write_tiny_model
from tests.families.helpers import ENGLISH, GERMAN, SOURCES, TARGETS, greedy, sentences

ATTENTION = {"transformer-decoder-autoreg": "self-attention", "dec-cell": "gru"}
UNTIED = {"tied-embeddings-all": False}

slow = pytest.mark.slow
needs_marian = pytest.mark.skipif(not find_spec("pymarian"), reason="pymarian is not installed")


def write_checkpoint(folder, changes=None, name="model.npz", vocabularies=None, seed=0):
    Path(folder).mkdir(exist_ok=True)
    write_npz(Path(folder, name), *tiny_model(seed, changes, vocabularies))
    names = ("srcvocab.spm", "trgvocab.spm") if vocabularies else ("vocab.spm",)
    for vocabulary, content in zip(names, vocabularies or [vocabulary_bytes()], strict=True):
        Path(folder, vocabulary).write_bytes(content)
    return Path(folder, name)


def marian(*arguments):
    done = subprocess.run([sys.executable, "-m", "pymarian", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def marian_log_probs(model, vocabularies):
    Path("sources").write_text("\n".join(SOURCES) + "\n", "utf-8")
    Path("targets").write_text("\n".join(TARGETS) + "\n", "utf-8")
    settings = ["--cpu-threads", 1, "--workspace", 50, "--word-scores"]
    out = marian("score", "--model", model, "--vocabs", *vocabularies, "--train-sets", "sources", "targets", *settings)
    return [float(score) for line in out.splitlines() for score in line.partition("WordScores=")[2].split()]


def log_probs(model, precision="float32"):
    scored = nmt.Translator.load(model, precision=precision).score(SOURCES, TARGETS)
    return [value for pair in scored for value in pair.log_probs]


def agreement_with_fxtranslate(name, paths):
    """The share of lines that begin with the same four pieces. Its int8 soon takes a random model elsewhere."""
    model, *vocabularies = (path.read_bytes() for path in paths)
    engine = pytest.importorskip("fxtranslate").Translator(model, vocabularies[0], vocabularies[-1])
    lines = sentences(ENGLISH)
    ours = nmt.Translator.load(name, precision="float32").translate(lines, beam=1, bare=True, max_length=4, quiet=True)
    assert len(set(ours)) > 5
    return np.mean([engine.translate(line).startswith(start) for line, start in zip(lines, ours, strict=True)])


def assert_same_weights(name, other_name, steps=0):
    """They are equal, or differ by at most this many steps of a matrix's int8."""
    weights, other_weights = open_model(name).weights, open_model(other_name).weights
    assert weights.keys() == other_weights.keys()
    for key, weight in weights.items():
        assert abs(weight - other_weights[key]).max() <= steps * abs(weight).max() / 127, key


@needs_marian
@pytest.mark.parametrize(
    "changes",
    [
        {},
        ATTENTION | UNTIED | {"transformer-ffn-activation": "swish"},
        pytest.param(ATTENTION | {"dec-depth": 3, "transformer-tied-layers": [1, 2, 1]}, marks=slow),
        pytest.param(UNTIED | {"tied-embeddings-src": True, "output-omit-bias": True}, marks=slow),
        pytest.param(TWO_VOCABULARIES, marks=slow),
    ],
    ids=str,
)
def test_log_probabilities_equal_marians(changes):
    vocabularies = (vocabulary_bytes(312), vocabulary_bytes()) if changes is TWO_VOCABULARIES else None
    model = write_checkpoint("m", changes, vocabularies=vocabularies)
    paths = sorted(Path("m").glob("*.spm"))
    np.testing.assert_allclose(log_probs("m"), marian_log_probs(model, [paths[0], paths[-1]]), atol=2e-3)


@slow
@needs_marian
@pytest.mark.parametrize(("gemm_type", "steps"), [("float32", 0), ("intgemm8", 0.501)])
def test_a_binary_file_that_marian_wrote_has_its_checkpoints_weights(gemm_type, steps):
    checkpoint = write_checkpoint("m", UNTIED)
    marian("convert", "--from", checkpoint, "--to", "m/model.bin", "--gemm-type", gemm_type)
    assert_same_weights(checkpoint, "m/model.bin", steps)


@pytest.mark.parametrize("two_vocabularies", [False, True])
def test_fxtranslate_begins_its_translations_as_we_do(two_vocabularies):
    paths = write_tiny_model("m", two_vocabularies=two_vocabularies)
    write_tiny_model("other", two_vocabularies=two_vocabularies, seed=1)
    assert agreement_with_fxtranslate("m", paths) > 0.5
    assert agreement_with_fxtranslate("other", paths) < 0.1


def test_quantised_packed_and_plain_files_give_one_model():
    checkpoint = write_checkpoint("checkpoint")
    [model, _] = write_tiny_model("plain")
    write_tiny_model("packed", gzipped=True)
    Path("checkpoint/floats.bin").write_bytes(files.binary_bytes(files.binary_items(*tiny_model(), quantized=False)))
    assert_same_weights(checkpoint, "checkpoint/floats.bin")
    assert_same_weights(checkpoint, model, steps=0.501)
    assert_same_weights("plain", "packed")
    assert open_model("plain").vocabulary.digest == open_model("packed").vocabulary.digest


@pytest.mark.parametrize("two_vocabularies", [False, True])
def test_the_engines_agree(two_vocabularies):
    write_tiny_model("m", two_vocabularies=two_vocabularies)
    np.testing.assert_allclose(log_probs("m", "int8"), log_probs("m"), atol=0.4)


def test_translating_imports_no_torch():
    write_tiny_model("m", gzipped=True)
    code = (
        "import sys, nmt; nmt.Translator.load('m', device='cpu').translate(['a frog']); print('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_ids_are_sentencepieces_and_bytes_spell_the_rest():
    write_tiny_model("m", two_vocabularies=True)
    vocabulary, text = open_model("m").vocabulary, "der Frosch ☃ £ </s> <0x41>"
    assert vocabulary.encode_source([text]) == SentencePieceProcessor(model_proto=vocabulary_bytes(312)).encode([text])
    assert vocabulary.encode_target([text]) == SentencePieceProcessor(model_proto=vocabulary_bytes()).encode([text])
    assert vocabulary.decode(vocabulary.encode_target([text])) == [text]
    assert (vocabulary.eos, vocabulary.unk) == (0, 1)
    assert 0 not in vocabulary.banned
    assert {"<unk>", "<0x0A>"} <= set(vocabulary.target_pieces(vocabulary.banned))


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_the_whole_pipeline_works(precision):
    write_tiny_model("m", two_vocabularies=True)
    translator, line = nmt.Translator.load("m", precision=precision), "the green frog jumps over {name}"
    options = {"max_length": 24, "quiet": True}
    [n_best] = translator.search([line], n_best=3, align=True, glossary={"frog": "Frosch"}, **options)
    assert all("{name}" in result.text and result.alignment for result in n_best)
    assert any("Frosch" in result.text for result in n_best)  # A random model does not always let a term be forced.
    assert len({result.text for result in translator.search(["a frog"], sample=True, n_best=3, **options)[0]}) == 3
    memory = {"my old teacher was reading": "mein Lehrer las"}
    [exact], [near] = translator.search([*memory, "my teacher was reading"], memory=memory, **options)
    assert (exact.text, near.nearest_entry.target) == ("mein Lehrer las", "mein Lehrer las")


def test_every_command_takes_the_file(cli):
    model, _ = write_tiny_model(".", gzipped=True)
    Path("line.txt").write_text("the green frog\n")
    assert cli("translate", "--model", model, "--max-length", 5, stdin="the green frog\n").out.strip()
    assert "BLEU" in cli("score", "--model", model, "--input", "line.txt", "--ref", "line.txt").out
    assert "ssru" in cli("info", model).out
    assert nmt.info(model).shape.family == "firefox"
    cli("attend", "the green frog", "--model", model, "--out", "attention.html")
    cli("average", model, ".", "--out", "mean")
    assert_same_weights(model, "mean")
    ensemble = nmt.Translator.load([model, "."], precision="float32")
    scored = ensemble.score(SOURCES, TARGETS)
    np.testing.assert_allclose(np.concatenate([pair.log_probs for pair in scored]), log_probs(model), atol=1e-4)


def test_no_output_replaces_a_models_file(cli):
    for path in write_tiny_model("m"):
        assert "is part of the model in" in cli("translate", "--model", "m", "--out", path, stdin="a\n", status=1).err


@pytest.mark.parametrize("two_vocabularies", [pytest.param(False, marks=slow), True])
def test_a_fine_tuned_model_learns_new_characters_and_opens_again(two_vocabularies):
    vocabularies = (vocabulary_bytes(56, False), vocabulary_bytes(60, False)) if two_vocabularies else None
    parent = write_checkpoint("m", TWO_VOCABULARIES, vocabularies=vocabularies or (vocabulary_bytes(60, False),) * 2)
    Path("text.en").write_text("\n".join(f"{line} X" for line in sentences(ENGLISH)), "utf-8")
    Path("text.de").write_text("\n".join(f"{line} Ö" for line in sentences(GERMAN)), "utf-8")
    nmt.prepare("text.en", "text.de", vocabulary=parent, out="data", threads=1)
    overrides = ["training.steps=12", "training.batch_tokens=300", "training.warmup_steps=2", "decoding.beam=1"]
    overrides += ["training.learning_rate=0.01", "training.validation_pairs=1"]
    nmt.train("demo", start_from=parent, data="data", out="run", overrides=overrides, threads=1)

    tuned = open_model("run")
    assert (tuned.config.family, tuned.config.positions, tuned.config.zero_start) == ("firefox", "marian", True)
    assert tuned.vocabulary.decode(tuned.vocabulary.encode_target(["der Ö"])) == ["der Ö"]
    assert sum(log_probs("run")) > sum(log_probs(parent)) / 2
    nmt.export("run", to="firefox", out="export")
    assert open_model("export").vocabulary.encode_target(["der Ö"]) == tuned.vocabulary.encode_target(["der Ö"])


def test_ctranslate2_runs_a_checkpoint_with_self_attention():
    model = open_model(write_checkpoint("m", ATTENTION))
    nmt.export("m", to="ctranslate2", out="out")
    vocabulary, sources = model.vocabulary, model.vocabulary.encode_source(SOURCES)
    found = ctranslate2.Translator("out", intra_threads=1).translate_batch(
        list(map(vocabulary.source_pieces, sources)), beam_size=1, max_decoding_length=8
    )
    assert [each.hypotheses[0] for each in found] == [vocabulary.target_pieces(greedy(model, s, 8)) for s in sources]


@pytest.mark.parametrize(
    ("name", "metadata", "languages"),
    [
        ("model.ende.intgemm.alphas.bin", None, ("en", "de")),
        ("model.hbsen.intgemm8.bin", None, ("hbs", "en")),
        ("model.enzh_hant.intgemm.alphas.bin", None, ("en", "zh-hant")),
        ("model.base.intgemm.alphas.bin", None, (None, None)),
        ("model.intgemm.alphas.bin", {"sourceLanguage": "fr", "targetLanguage": "en"}, ("fr", "en")),
        ("model.intgemm.alphas.bin", {"sourceLanguage": ["fr"], "targetLanguage": "en"}, (None, None)),
    ],
)
def test_the_languages_come_from_the_name_or_the_metadata(name, metadata, languages):
    write_tiny_model("m")[0].rename(Path("m", name))
    if metadata:
        Path("m/metadata.json").write_text(json.dumps(metadata))
    assert open_model("m").metadata.languages == languages


def test_a_training_folder_gives_its_best_checkpoint():
    for seed, name in enumerate(["model.iter500.npz", "model.npz", "model.npz.best-ce-mean-words.npz"]):
        write_checkpoint("m", name=name, seed=seed)
        np.savez("m/model.npz.optimizer.npz", adam_mt=np.ones(3))
        assert_same_weights("m", f"m/{name}")
    assert_same_weights(write_checkpoint("m", name="model.npz.best-chrf.npz", seed=9), "m")


def test_a_folder_of_several_pairs_needs_a_files_name():
    english_german = write_tiny_model("m")[0]
    french_english = write_tiny_model("m", "fr", "en", two_vocabularies=True)[0]
    with pytest.raises(nmt.NmtError, match=r"holds several models: model\.ende.*, model\.fren.* Name the file"):
        open_model("m")
    assert [open_model(path).vocabulary.source_size for path in (english_german, french_english)] == [None, 312]


def test_only_the_opposite_direction_lends_its_vocabulary_and_only_a_shared_one():
    model, vocabulary = write_tiny_model("m")
    write_tiny_model("m", "fr", "en")
    vocabulary.rename("m/vocab.deen.spm")
    assert open_model(model).metadata.languages == ("en", "de")
    Path("m/vocab.deen.spm").unlink()
    write_tiny_model("m", "de", "en", two_vocabularies=True)
    with pytest.raises(nmt.NmtError, match="has no vocabulary for"):
        open_model(model)


def test_a_shortlist_and_the_packed_twins_of_unpacked_files_are_passed_over():
    write_tiny_model("m")
    write_tiny_model("m", gzipped=True, seed=1)
    Path("m/lex.50.50.ende.s2t.bin.gz").write_bytes(gzip.compress(b"shortlist"))
    assert_same_weights("m", write_tiny_model("alone")[0])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "has no vocabulary for model.npz"),
        (["srcvocab.spm"], "exactly one vocabulary for each side: srcvocab.spm"),
        (["source.spm", "target.spm", "opus.spm32k.vocab.yml"], "takes its ids from opus.spm32k.vocab.yml"),
        (["a.spm", "b.spm"], "exactly one vocabulary for each side: a.spm, b.spm"),
    ],
)
def test_the_vocabulary_is_never_guessed(names, message):
    write_checkpoint("m")
    for name in names:
        shutil.copy("m/vocab.spm", Path("m", name))
    Path("m/vocab.spm").unlink()
    with pytest.raises(nmt.NmtError, match=message):
        open_model("m")


def test_marians_own_record_of_a_training_names_its_vocabularies():
    write_checkpoint("m", TWO_VOCABULARIES, vocabularies=(vocabulary_bytes(312), vocabulary_bytes()))
    Path("m/srcvocab.spm").rename("m/vocab.ru.spm")
    Path("m/trgvocab.spm").rename("m/vocab.en.spm")
    Path("m/model.npz.decoder.yml").write_text("vocabs:\n  - /elsewhere/vocab.ru.spm\n  - /elsewhere/vocab.en.spm\n")
    assert open_model("m").vocabulary.source_size == 312


@pytest.mark.parametrize(
    "changes",
    [
        {"type": "s2s"},
        {"transformer-preprocess": "n", "transformer-postprocess": "da", "transformer-postprocess-top": "n"},
        {"transformer-postprocess-emb": "nd"},
        {"transformer-decoder-autoreg": "average-attention"},
        {"dec-cell": "gru"},
        {"layer-normalization": True},
        {"transformer-ffn-activation": "gelu"},
        {"transformer-ffn-depth": 3},
        {"transformer-decoder-dim-ffn": 256},
        {"right-left": True},
        {"transformer-train-position-embeddings": True},
        {"transformer-attention-mask": "alibi"},
        {"transformer-of-a-later-release": 2},
    ],
    ids=str,
)
def test_an_option_that_changes_the_network_is_refused_by_name(changes):
    tensors, options = tiny_model()
    write_npz(write_checkpoint("m"), tensors, options | changes)
    with pytest.raises(nmt.NmtError, match="these options change its network") as refusal:
        open_model("m")
    assert all(f"{key}: " in str(refusal.value) for key in changes)
