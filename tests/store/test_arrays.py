"""Stored models as arrays, against the safetensors library and torch."""

import shutil
import subprocess
import sys
import weakref
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

import nmt
from nmt.families.loading import load_model
from nmt.model.embeddings import sinusoids
from nmt.store.models import save_model
from nmt.store.positions import position_table
from nmt.store.tensors import Tensors, read_tensors, write_tensors
from tests.families.helpers import our_model, write_marian
from tests.helpers import small_config

MODEL = Path("model")
WIDTHS = [torch.float64, torch.float32, torch.float16, torch.bfloat16]


@given(st.lists(st.tuples(st.sampled_from(WIDTHS), st.lists(st.integers(0, 4), max_size=3)), max_size=5))
def test_numbers_of_every_width_are_read_as_torch_widens_them(kinds):
    torch.manual_seed(0)
    written = {str(number): torch.randn(size).to(dtype) for number, (dtype, size) in enumerate(kinds)}
    safetensors.torch.save_file(written, "file")
    read = {name: torch.from_numpy(np.asarray(array)) for name, array in read_tensors(Path("file")).items()}
    torch.testing.assert_close(read, {name: tensor.float() for name, tensor in written.items()}, atol=0, rtol=0)


@given(st.dictionaries(st.text("ab.0", min_size=1), st.lists(st.integers(0, 4), max_size=3)), st.booleans())
def test_a_written_file_has_the_bytes_that_the_library_writes(shapes, has_metadata):
    arrays = {name: np.random.default_rng(0).random(shape, np.float32).T for name, shape in shapes.items()}
    metadata = {"format": "pt"} if has_metadata else None
    crc32 = write_tensors(Path("file"), arrays, metadata)
    wanted = safetensors.numpy.save({name: np.array(array, order="C") for name, array in arrays.items()}, metadata)
    assert (Path("file").read_bytes(), crc32) == (wanted, zlib.crc32(wanted))


def test_lazy_arrays_are_written_one_at_a_time():
    fetched = []

    def fetch(name):
        assert sum(earlier() is not None for earlier in fetched) <= 1
        array = np.full(3, int(name), np.float32)
        fetched.append(weakref.ref(array))
        return array

    write_tensors(Path("file"), Tensors(dict.fromkeys("12345", (3,)), fetch, ""))
    assert (len(fetched), read_tensors(Path("file"))["4"].tolist()) == (5, [4, 4, 4])


@given(st.integers(0, 150))
def test_a_file_that_is_cut_anywhere_is_refused_on_opening(length):
    Path("file").write_bytes(safetensors.torch.save({"a": torch.ones(5, 5)})[:length])
    with pytest.raises(nmt.NmtError, match="file cannot be read"):
        read_tensors(Path("file"))


def test_a_stored_model_keeps_no_tensor_and_outlives_its_folder():
    save_model(MODEL, model := our_model())
    stored = load_model(MODEL)
    shutil.rmtree(MODEL)
    stored.weights["embeddings.weight"][:] = 0
    np.testing.assert_equal(dict(stored.weights), dict(model.weights))


def test_the_fingerprint_follows_the_files():
    save_model(MODEL, our_model())
    first = load_model(MODEL)
    assert first.fingerprint == load_model(MODEL).fingerprint is not None
    assert replace(first, weights=dict(first.weights)).fingerprint is None
    save_model(MODEL, our_model(seed=1))
    assert first.fingerprint != load_model(MODEL).fingerprint


@pytest.mark.parametrize("d_model", [15, 48])
def test_the_table_of_positions_is_the_networks(d_model):
    np.testing.assert_allclose(position_table(small_config(d_model=d_model), {}), sinusoids(256, d_model), atol=1e-7)


def test_models_open_average_and_export_without_torch():
    save_model(Path("a"), a := our_model())
    noise = our_model(seed=1).weights
    save_model(Path("b"), b := replace(a, weights={name: a.weights[name] + noise[name] / 9 for name in noise}))
    torch.save(write_marian(Path("opus")).state_dict(), "opus/pytorch_model.bin")
    Path("opus/model.safetensors").unlink()
    assert Path("first/config.json") in nmt.export("opus", to="huggingface", out="first").files  # converts the pickle
    program = """
import sys, nmt
sys.modules["torch"] = None
from nmt.families.loading import open_model
open_model("a"), open_model("opus")
assert not {"yaml", "huggingface_hub"} & sys.modules.keys()
assert len(nmt.average("a", "b", out="mean").models) == 2
nmt.export("opus", to="huggingface", out="second")
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert Path("first/model.safetensors").read_bytes() == Path("second/model.safetensors").read_bytes()
    for name, mean in load_model(Path("mean")).weights.items():
        np.testing.assert_allclose(mean, (a.weights[name] + b.weights[name]) / 2, atol=1e-7)
