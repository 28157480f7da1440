"""A damaged file of Firefox's or Marian's gets one message. One that still opens translates without a crash."""

import gzip
import io
import struct
import tracemalloc
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nmt
from nmt.families.loading import open_model
from tests.families import firefox_files as files
from tests.families.firefox_files import FLOAT32, QUANTIZED, TEXT, binary_bytes, vocabulary_bytes

BINARY, NPZ, VOCABULARY = "model.ende.intgemm.alphas.bin", "model.npz", "vocab.ende.spm"
TENSORS, OPTIONS = files.tiny_model(changes={"dim-emb": 8, "transformer-dim-ffn": 8, "enc-depth": 1, "dec-depth": 1})
ITEMS = files.binary_items(TENSORS, OPTIONS)


def npz_bytes(tensors=TENSORS, options=OPTIONS):
    content = io.BytesIO()
    files.write_npz(content, tensors, options)
    return content.getvalue()


@cache
def sound(name):
    if name.endswith(".gz"):
        return gzip.compress(sound(name.removesuffix(".gz")), mtime=0)
    return {BINARY: lambda: binary_bytes(ITEMS), NPZ: npz_bytes, VOCABULARY: vocabulary_bytes}[name]()


def write(name, content):
    """A folder with a sound model, but for this one file."""
    Path("m").mkdir(exist_ok=True)
    for path in Path("m").iterdir():
        path.unlink()
    other = BINARY if "vocab" in name else VOCABULARY
    Path("m", other).write_bytes(sound(other))
    Path("m", name).write_bytes(content)


def translate():
    return nmt.Translator.load("m", precision="int8", threads=1).translate(["a frog ☃"], max_length=6, quiet=True)


def refusal(name, content):
    """The message, which names the file, and which took next to no memory."""
    write(name, content)
    tracemalloc.start()
    try:
        with pytest.raises(nmt.NmtError) as caught:
            dict(open_model("m").weights)
        assert tracemalloc.get_traced_memory()[1] < 150e6
    finally:
        tracemalloc.stop()
    assert name in str(caught.value)
    return str(caught.value)


def with_item(name, kind, shape, data):
    return binary_bytes([item for item in ITEMS if item[0] != name] + [(name, kind, shape, data)])


def with_options(text):
    return with_item("special:model.yml", TEXT, (len(text),), text)


_PATCHES = st.binary(min_size=1, max_size=4) | st.sampled_from([b"\xff" * 8, bytes(8), b"\xff\xff\xff\x7f", b"9999"])
# Most of what describes a file lies near one of its ends.
_PLACES = st.integers(0, 4000) | st.integers(-3500, -1) | st.integers(0, 10**6)


@settings(max_examples=60)
@pytest.mark.parametrize("name", [BINARY, f"{BINARY}.gz", NPZ, VOCABULARY])
@given(patches=st.lists(st.tuples(_PLACES, _PATCHES), min_size=1, max_size=3), cut=st.none() | st.none() | _PLACES)
def test_any_damage_gives_a_message_or_a_translation(name, patches, cut):
    content = bytearray(sound(name))
    for place, patch in patches:
        start = place % len(content)
        content[start : start + len(patch)] = patch
    write(name, content[:cut])
    try:
        [outcome] = translate()
    except nmt.NmtError as error:
        outcome = str(error)
        assert name in outcome
    assert outcome.splitlines() == [outcome] or not outcome


@pytest.mark.parametrize("name", [BINARY, f"{BINARY}.gz", NPZ, VOCABULARY, f"{VOCABULARY}.gz"])
def test_a_cut_file_and_a_pointer_of_git_lfs_are_refused(name):
    write(name, sound(name))
    assert len(translate()) == 1
    for length in (0, 7, 300, len(sound(name)) - 1):
        assert "again" in refusal(name, sound(name)[:length])
    assert "again" in refusal(name, b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 17140899\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (struct.pack("<QQ", 1, 2**60), "does not begin as"),
        (sound(BINARY)[:40] + struct.pack("<Q", 2**62) + sound(BINARY)[48:], "sizes that it cannot have"),
        (sound(BINARY) + bytes(256), "goes on after"),
        (with_item("Wemb", QUANTIZED, (2**31 - 1, 2**31 - 1), bytes(256)), "too little data"),
        (with_item("Wemb", QUANTIZED, (-320, -8), bytes(4000)), "too little data"),
        (with_item("Wemb", 0x4102, (320, 8), bytes(6000)), "has the type 0x4102"),
        *(
            (with_item("Wemb", QUANTIZED, (320, 8), bytes(2560) + struct.pack("<f", scale)), "has the scale")
            for scale in (0, -1, np.nan, np.inf, 1e-30)
        ),
        *(
            (with_item("decoder_l1_rnn_bf", FLOAT32, (1, 8), struct.pack("<8f", *[value] * 8)), "not finite")
            for value in (np.nan, -np.inf, 1e30)
        ),
        (with_item("Wpos", FLOAT32, (1, 8), bytes(32)), "no place for its tensor 'Wpos'"),
        (binary_bytes(ITEMS + ITEMS[:1]), "the same name"),
        (binary_bytes(ITEMS[1:]), "lacks encoder_l1_self_Wq"),
        (binary_bytes(ITEMS[:-1]), "has no special:model.yml"),
        (with_options(b"[" * 5000), "far too long"),
        (with_options(b"a: [b"), "is not YAML"),
        (with_options(b"a: 1\n" * 20_000), "far too long"),
        (with_options(b"- dim-emb"), "no list of options"),
    ],
)
def test_a_binary_file_is_checked(content, message):
    assert message in refusal(BINARY, content)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dim-emb": 16}, r"configuration says (16, 16)"),
        ({"dim-emb": 2**40}, "is not valid"),
        ({"dim-emb": "wide"}, "is not valid"),
        ({"transformer-heads": 3}, "no multiple of its transformer-heads"),
        ({"transformer-heads": 0}, "is not valid"),
        ({"enc-depth": 2}, "lacks encoder_l2"),
        ({"enc-depth": 10**7}, "more layers than"),
        ({"transformer-tied-layers": [1, 1]}, "a number for each layer"),
        ({"dim-vocabs": [320]}, "is not valid"),
        ({"dim-vocabs": [999, 320]}, "trained with 999"),
    ],
    ids=str,
)
def test_a_configuration_must_agree_with_the_weights(changes, message):
    assert message in refusal(NPZ, npz_bytes(options=OPTIONS | changes))


def test_a_vocabulary_of_another_size_is_refused():
    assert "has 312 pieces, and model.ende.intgemm.alphas.bin was trained with 320" in refusal(
        VOCABULARY, vocabulary_bytes(312)
    )


def test_bombs_are_not_unpacked():
    zeros = gzip.compress(bytes(10**7)) * 100
    header = binary_bytes([("Wemb", QUANTIZED, (10**6, 999), b"")])
    header = header[:40] + struct.pack("<Q", 10**9) + header[48:]
    assert "sizes that it cannot have" in refusal(f"{BINARY}.gz", gzip.compress(header) + zeros)
    assert "which no vocabulary has" in refusal(f"{VOCABULARY}.gz", zeros)
    content = io.BytesIO()
    np.savez_compressed(content, Wemb=np.zeros(10**7, np.float32))
    assert "sizes that it cannot have" in refusal(NPZ, content.getvalue())


def test_an_array_is_no_larger_than_its_data():
    header, content = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)})
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("Wemb.npy", header.getvalue())
    assert "does not fit its shape" in refusal(NPZ, content.getvalue())


def test_a_checkpoint_is_never_unpickled_and_must_be_finite():
    class Marker:
        def __reduce__(self):
            return Path("unpickled").touch, ()

    assert "no floating-point numbers" in refusal(NPZ, npz_bytes(TENSORS | {"Wemb": np.array([Marker()])}))
    assert not Path("unpickled").exists()
    assert "not finite" in refusal(NPZ, npz_bytes(TENSORS | {"Wemb": TENSORS["Wemb"] * np.nan}))
