"""The probe passes every unedited network, and a fast path gives way to just the edits that it does not follow."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from nmt.engines.compiled import architecture
from nmt.engines.compiled.probing import core_is_standard
from nmt.engines.probing import verdict
from nmt.engines.pytorch.probing import probe_model, probe_network
from nmt.engines.pytorch.search_paths import choose_search_paths
from nmt.engines.selection import _load_core
from nmt.model import attention, layers
from nmt.model.arrays import load_network
from nmt.store.models import TrainedModel
from nmt.store.probes import Probe, same_network
from nmt.training.probing import check_fast_paths
from tests.engines.helpers import LINES, log_probs, model, translator
from tests.helpers import METADATA, random_network, small_config
from tests.model.edits import EDITS, TRAINING_EDITS, Edit, apply
from tests.training.test_fast_paths import SOURCES, TARGETS, plain_gradients, tuned_gradients

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
FAST = ("fast", True)
SWITCHES = ("gated", "biases", "tied", "output_bias", "scale_attention", "scale_embeddings", "zero_start")
KEYS = st.fixed_dictionaries(
    {
        "heads": st.sampled_from([1, 2, 3, 40]),
        "encoder_layers": st.integers(1, 2),
        "decoder_layers": st.integers(1, 2),
        "d_k": st.sampled_from([4, 6]),
        "d_v": st.just(4),
        "norm": st.sampled_from(["post", "pre"]),
        "norm_kind": st.sampled_from(["layer", "rms"]),
        "norm_epsilon": st.sampled_from([1e-5, 0.1]),
        "positions": st.sampled_from(["sinusoidal", "learned", "relative", "m2m", "marian"]),
        "decoder": st.sampled_from(["attention", "ssru"]),
        "activation": st.sampled_from(list(layers.ACTIVATIONS)),
        "source_vocab_size": st.sampled_from([None, 50]),
        "output_scale": st.sampled_from([1.0, 0.04]),
        **dict.fromkeys(("dropout", "attention_dropout", "activation_dropout"), st.sampled_from([0.0, 0.3])),
        **dict.fromkeys(SWITCHES, st.booleans()),
    }
).filter(lambda keys: (keys["decoder"], keys["positions"]) != ("ssru", "relative"))


def without_vocabulary(longest=10, **changes):
    network = random_network(**changes)
    return TrainedModel(network.config, network.weights(), None, replace(METADATA, longest_source=longest))


def assert_unedited(trained, device=CPU):
    assert probe_model(trained).is_standard
    assert choose_search_paths(trained) == FAST
    assert check_fast_paths(trained.config, 0.1, device, trained.metadata.longest_source + 1) == (True, True)
    assert core_is_standard(trained, _load_core())


def test_no_key_trips_the_probe_and_the_checksum_is_that_of_the_files_that_show_it():
    @settings(max_examples=15)
    @given(KEYS, st.sampled_from([CPU, CUDA]))
    def no_key_trips_it(keys, device):
        assert_unedited(without_vocabulary(**keys), device)

    no_key_trips_it()
    checksum = verdict.source_checksum()
    assert checksum == verdict.STANDARD_SOURCE_CHECKSUM, f"The network is standard, so the checksum may be {checksum}."


@pytest.mark.slow
@pytest.mark.parametrize(("depth", "longest"), [(32, 10), (1, 1000)])
def test_neither_depth_nor_length_trips_it(depth, longest):
    sizes = {"encoder_layers": depth, "decoder_layers": depth, "max_positions": 1024}
    assert_unedited(without_vocabulary(longest, **sizes, scale_attention=False, positions="relative"))


def test_it_neither_minds_nor_changes_the_hosts_settings():
    trained = without_vocabulary(decoder_layers=1)
    before = torch.get_rng_state()
    with torch.autocast("cpu", torch.bfloat16), torch.inference_mode():
        assert_unedited(trained)
        assert torch.is_autocast_enabled("cpu") and torch.backends.mkldnn.enabled
    assert torch.equal(before, torch.get_rng_state())


def test_the_probe_still_gives_what_models_have_stored():
    short = [
        -59.0419,
        -40.689,
        -78.8717,
        -30.7512,
        -50.9449,
        -65.4908,
        -66.8272,
        -56.9174,
        -50.7634,
        -37.9629,
        -86.1501,
        -43.9879,
    ]
    long = [
        -28.7565,
        -74.6637,
        -4.1532,
        -83.6212,
        -62.0002,
        -22.5417,
        -35.6805,
        -15.1573,
        0.0,
        -83.0377,
        -1.1722,
        -94.0285,
    ]
    stored = Probe(61, False, [short, long])
    assert same_network(stored, probe_model(without_vocabulary()))


@pytest.mark.parametrize("name", EDITS | TRAINING_EDITS)
def test_a_fast_path_gives_way_if_and_only_if_it_does_not_follow_the_edit(name, monkeypatch):
    apply(monkeypatch, edit := (EDITS | TRAINING_EDITS)[name])
    trained = without_vocabulary(decoder_layers=1)
    assert probe_model(trained).is_standard == (name in TRAINING_EDITS)
    assert choose_search_paths(trained) == edit.search
    expected = ("attention" not in edit.training, "loss" not in edit.training)
    assert check_fast_paths(trained.config, 0.1, CPU, 61) == expected
    if edit.module is attention:  # The probe runs a GPU's kernel on the CPU.
        assert check_fast_paths(trained.config, 0.1, CUDA, 61) == expected


@pytest.mark.parametrize("name", ["window", "rotation", "temperature", "gate at 1", "no gradient for keys"])
def test_training_has_the_gradients_of_the_edited_network(name, monkeypatch):
    apply(monkeypatch, (EDITS | TRAINING_EDITS)[name])
    network, sources = random_network(decoder_layers=1), [*SOURCES[1:], list(range(4, 28)) * 2]
    tuned = tuned_gradients(network, sources, TARGETS, loss_chunk_size=5, multiples=(8, 2, 8))
    assert_close(tuned, plain_gradients(network, sources, TARGETS), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("name", ["window", "rotation", "temperature", "only in forward", "sinusoids' base"])
def test_a_model_from_before_an_edit_translates_with_it_and_gets_one_note(name, monkeypatch, caplog):
    trained, options = model(), {"bare": True, "min_length": 44, "max_length": 45}
    unedited = translator(trained).search(LINES[:2], **options)
    apply(monkeypatch, EDITS[name])
    edited = translator(trained, precision="auto")
    for [found], [before] in zip(edited.search(LINES[:2], **options), unedited, strict=True):
        plain = log_probs(load_network(trained), found.source_ids, found.target_ids)
        assert found.log_probs == pytest.approx(plain, abs=2e-4)
        assert found.log_probs != pytest.approx(before.log_probs, abs=2e-3)
    assert edited.score(LINES[1:2], [found.target_ids])[0].log_probs == pytest.approx(plain, abs=2e-4)
    [note] = [message for message in caplog.messages if "nmt/model/" in message]
    assert "trained without the present edits" in note and "int8" in note


def test_a_stored_model_takes_the_initial_value_of_a_new_parameter(monkeypatch, caplog):
    def search():
        return [translator(trained, precision=name).search(LINES[:1], bare=True) for name in ("int8", "float32")]

    trained = model()
    expected = search()
    apply(monkeypatch, EDITS["gate at 1"])
    assert search() == expected
    assert "nmt/model/" not in caplog.text


def test_an_edit_that_needs_the_real_sizes_is_probed_at_those(monkeypatch):
    config = small_config(decoder_layers=1, vocab_size=40)
    apply(
        monkeypatch,
        Edit(attention, {"* self.scale": "* self.scale + q.unflatten(-1, (2, 2))[..., :1, 0] * k[..., 0][:, :, None]"}),
    )
    probe = probe_network(config, config.weight_shapes, 9)
    assert not probe.is_standard and check_fast_paths(config, 0.1, CPU, 9) == (False, True)


def test_an_edit_to_the_compiled_cores_program_alone_rules_int8_out(monkeypatch):
    apply(monkeypatch, Edit(architecture, {"if self._config.scale_attention:": "if False:"}))
    monkeypatch.setattr(verdict, "STANDARD_SOURCE_CHECKSUM", 0)
    assert translator(precision="auto").precision == "float32"
