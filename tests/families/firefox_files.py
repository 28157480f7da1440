"""Tiny random models in Firefox's and Marian's files, written with no code of nmt's."""

import gzip
import io
import random
import struct
from functools import cache
from pathlib import Path

import numpy as np
import yaml
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

TEXT, FLOAT32, QUANTIZED = 0x0101, 0x0404, 0x4101
WORDS = (  # noqa: SIM905
    "The the a small green frog jumps over three quiet rivers while my old teacher was reading Hello world . , ! ? "
    "Der der ein kleiner grüner Frosch springt über drei stille Flüsse während mein Lehrer las Hallo Welt 0 1 2 3"
).split()

OPTIONS = {
    "type": "transformer",
    "dim-emb": 64,
    "enc-depth": 2,
    "dec-depth": 2,
    "dec-cell": "ssru",
    "transformer-decoder-autoreg": "rnn",
    "transformer-heads": 4,
    "transformer-dim-ffn": 128,
    "transformer-ffn-depth": 2,
    "transformer-ffn-activation": "relu",
    "transformer-preprocess": "",
    "transformer-postprocess": "dan",
    "transformer-postprocess-emb": "d",
    "transformer-tied-layers": [],
    "tied-embeddings": False,
    "tied-embeddings-src": False,
    "tied-embeddings-all": True,
}
TWO_VOCABULARIES = {"tied-embeddings": True, "tied-embeddings-all": False}


@cache
def vocabulary_bytes(size=320, byte_fallback=True):
    """A unigram model with Marian's ids. Without byte fallback, about 64 pieces are all that the words give."""
    choose = random.Random(size)
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter([" ".join(choose.choices(WORDS, k=8)) for _ in range(200)]),
        model_writer=model,
        vocab_size=size,
        byte_fallback=byte_fallback,
        character_coverage=1.0,
        eos_id=0,
        unk_id=1,
        bos_id=-1,
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()


def random_tensors(options, target_vocabulary, seed=0):
    """Marian's tensors in float32, for a model that writes varied pieces."""
    rng = np.random.default_rng(seed)
    d, d_ff = options["dim-emb"], options["transformer-dim-ffn"]
    tensors = {}

    def add(name, rows, columns, std):
        tensors[name] = rng.normal(0, std, (rows, columns)).astype(np.float32)

    def linear(weight, bias, inputs, outputs):
        add(weight, inputs, outputs, inputs**-0.5)
        if bias:
            add(bias, 1, outputs, 0.1)

    def norm(prefix):
        add(f"{prefix}_ln_scale", 1, d, 0.1)
        tensors[f"{prefix}_ln_scale"] += rng.choice([-1, 1], d)  # With one sign, the model would repeat its input.
        add(f"{prefix}_ln_bias", 1, d, 0.1)

    def attention(prefix):
        for letter in "qkvo":
            linear(f"{prefix}_W{letter}", f"{prefix}_b{letter}", d, d)
        norm(f"{prefix}_Wo")

    def feed_forward(prefix):
        linear(f"{prefix}_W1", f"{prefix}_b1", d, d_ff)
        linear(f"{prefix}_W2", f"{prefix}_b2", d_ff, d)
        norm(f"{prefix}_ffn")

    for layer in range(1, options["enc-depth"] + 1):
        attention(f"encoder_l{layer}_self")
        feed_forward(f"encoder_l{layer}_ffn")
    for layer in sorted(set(options["transformer-tied-layers"])) or range(1, options["dec-depth"] + 1):
        prefix = f"decoder_l{layer}"
        if options["transformer-decoder-autoreg"] == "rnn":
            linear(f"{prefix}_rnn_W", None, d, d)
            linear(f"{prefix}_rnn_Wf", f"{prefix}_rnn_bf", d, d)
            norm(f"{prefix}_rnn_ffn")
        else:
            attention(f"{prefix}_self")
        attention(f"{prefix}_context")
        feed_forward(f"{prefix}_ffn")

    source_size, size = options["dim-vocabs"]
    if options["tied-embeddings-all"] or options["tied-embeddings-src"]:
        add("Wemb", size, d, 0.3)
    else:
        add("encoder_Wemb", source_size, d, 0.3)
        add("decoder_Wemb", size, d, 0.3)
    if not (options["tied-embeddings-all"] or options["tied-embeddings"]):
        add("decoder_ff_logit_out_Wt", size, d, 0.3)
    if not options.get("output-omit-bias"):
        add("decoder_ff_logit_out_b", 1, size, 0.1)
        pieces = SentencePieceProcessor(model_proto=target_vocabulary)
        for number in range(1, size):
            if pieces.is_byte(number) or pieces.is_unknown(number) or pieces.id_to_piece(number) == "▁":
                tensors["decoder_ff_logit_out_b"][0, number] = -30
        tensors["decoder_ff_logit_out_b"][0, 0] = 1
    return tensors


def binary_items(tensors, options, quantized=True):
    """Each item's name, type, shape and data, as Mozilla's converter lays them out."""
    items = []

    def add(name, array, quantize):
        if quantize:
            scale = np.float32(127 / np.abs(array).max())
            stored = array if "Wemb" in name else array.T
            data = np.round(stored * scale).astype(np.int8).tobytes() + scale.tobytes()
        else:
            data = array.tobytes()
        items.append((name, QUANTIZED if quantize else FLOAT32, array.shape, data + bytes(-len(data) % 256)))

    input_scale = np.full((1, 1), 127 / 8, np.float32)
    for name, array in tensors.items():
        is_quantized = quantized and array.shape[0] > 1
        add(name, array, is_quantized)
        if is_quantized and name != "encoder_Wemb":
            add(f"{name}_QuantMultA", input_scale, "Wemb" in name)
    if quantized:
        add("none_QuantMultA", input_scale, False)
    text = yaml.safe_dump(options).encode() + b"\0"
    return [*items, ("special:model.yml", TEXT, (len(text),), text)]


def binary_bytes(items):
    content = struct.pack("<QQ", 1, len(items))
    for name, kind, shape, data in items:
        content += struct.pack("<QQQQ", len(name) + 1, kind, len(shape), len(data))
    content += b"".join(name.encode() + b"\0" for name, _, _, _ in items)
    content += b"".join(np.array(shape, "<i4").tobytes() for _, _, shape, _ in items)
    padding = 256 - (len(content) + 8) % 256
    return content + struct.pack("<Q", padding) + bytes(padding) + b"".join(data for _, _, _, data in items)


def write_npz(path, tensors, options):
    text = np.frombuffer(yaml.safe_dump(options).encode() + b"\0", np.int8)
    np.savez(path, **tensors, **{"special:model.yml": text})


def tiny_model(seed=0, changes=None, vocabularies=None):
    """The tensors and the options of a model for these two vocabularies."""
    vocabularies = vocabularies or (vocabulary_bytes(), vocabulary_bytes())
    sizes = [len(SentencePieceProcessor(model_proto=content)) for content in vocabularies]
    options = OPTIONS | {"dim-vocabs": sizes} | (changes or {})
    return random_tensors(options, vocabularies[1], seed), options


def write_tiny_model(folder, source="en", target="de", seed=0, *, two_vocabularies=False, gzipped=False):
    """Write a model and its vocabularies under Mozilla's names. The model's path comes first in the result."""
    pair = f"{source}{target}"
    if two_vocabularies:
        files = {f"srcvocab.{pair}.spm": vocabulary_bytes(312), f"trgvocab.{pair}.spm": vocabulary_bytes()}
        model = tiny_model(seed, TWO_VOCABULARIES, tuple(files.values()))
    else:
        files = {f"vocab.{pair}.spm": vocabulary_bytes()}
        model = tiny_model(seed)
    files = {f"model.{pair}.intgemm.alphas.bin": binary_bytes(binary_items(*model))} | files
    if gzipped:
        files = {f"{name}.gz": gzip.compress(content, mtime=0) for name, content in files.items()}
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        Path(folder, name).write_bytes(content)
    return [Path(folder, name) for name in files]
