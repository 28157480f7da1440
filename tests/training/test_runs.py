"""What a run leaves behind, and what each recipe key does to it."""

import json
import math
from dataclasses import fields
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional as F
from torch.testing import assert_close

from nmt.corpus.prepared import PreparedData
from nmt.engines.pytorch import hardware
from nmt.families.loading import load_model
from nmt.model.arrays import load_network
from nmt.model.sequences import Sequences
from nmt.recipe.reading import load_recipe
from nmt.recipe.settings import ModelSettings, TrainingSettings
from nmt.store import runs
from nmt.training import validation
from nmt.training.callbacks import progress as reporting
from nmt.training.events import Status
from nmt.training.run import Run
from nmt.training.running.train import train
from tests.training.helpers import losses, stop_after, weights

CHANGES_THE_WEIGHTS = """
model.layers=2 model.decoder_layers=2 model.d_model=8 model.d_ff=8 model.heads=4 model.d_k=3 model.d_v=3
model.dropout=0.2 model.norm=pre model.positions=learned training.steps=5 training.passes=0.5
training.batch_tokens=300 training.optimizer=muon training.schedule=linear training.learning_rate=0.02
training.warmup_steps=3 training.adam_beta1=0.5 training.adam_beta2=0.5 training.adam_epsilon=0.01
training.label_smoothing=0 training.weight_decay=0.1 training.clip_norm=0.001
training.seed=2 training.micro_batch_tokens=200 training.batching=random training.subword_dropout=0.5
training.sublayer_gain=0.5 training.capitals=0.5 training.title_case=0.5 training.no_final_mark=0.5
training.typos=0.5 training.copied_spans=0.5 training.embedding_gain=0.5 training.batches_per_update=1
model.attention_dropout=0.2 model.activation_dropout=0.2 model.activation=gelu model.gated=true model.norm_kind=rms
model.norm_epsilon=0.1 model.biases=false model.scale_attention=false model.scale_embeddings=false model.tied=false
model.output_bias=true model.positions=relative training.counted_gain=0.5 model.decoder=ssru
""".split()  # noqa: SIM905
TESTED_APART = {"max_positions", "start_from", "precision", "validate_every", "validation_pairs", "save_every"}
TESTED_APART |= {"keep_checkpoints", "average_last", "muon_momentum", "muon_iterations", "tensorboard"}
TESTED_APART |= {"weights", "language_temperature", "refits"}


def test_every_key_changes_the_model(tiny, monkeypatch):
    tested = {change.split("=")[0].split(".")[1] for change in CHANGES_THE_WEIGHTS} | TESTED_APART
    assert tested == {key.name for key in (*fields(ModelSettings), *fields(TrainingSettings))}
    monkeypatch.setattr("nmt.training.validation.Translator.translate", lambda _, lines, **__: lines)  # saves time
    changes = ["training.seed=1", *CHANGES_THE_WEIGHTS]
    found = {weights(train(tiny, out=change, overrides=[change], device="cpu").folder): change for change in changes}
    assert list(found.values()) == changes


@pytest.mark.skipif(not hardware.has_native_bfloat16(torch.device("cpu")), reason="needs native bfloat16")
def test_bfloat16_is_the_default_where_it_is_native_and_changes_the_model(tiny):
    auto, bfloat16, float32 = (
        weights(train(tiny, out=name, overrides=[f"training.precision={name}"], device="cpu").folder)
        for name in ("auto", "bfloat16", "float32")
    )
    assert auto == bfloat16 != float32


def test_a_key_of_a_file_that_can_have_no_effect_is_named(cli, tiny):
    Path("both.yaml").write_text(f"extends: {tiny}\ntraining: {{muon_iterations: 3, sublayer_gain: 0.5}}\n")
    new = cli("train", "both.yaml", "--set=training.optimizer=muon", "--set=model.d_ff=24", "--out", "new").err
    assert "no effect" not in new
    assert "sublayer_gain 0.5" in new
    adapted = cli("train", "both.yaml", "--from", "new").err
    assert "keeps the model's own model.d_ff, whatever" in adapted
    assert all(f"training.{key} has no effect" in adapted for key in ("muon_iterations", "sublayer_gain"))


def test_notes_speak_only_of_keys_that_the_user_set(cli, tiny, small_data):
    train(tiny, out="parent")
    short = ["--set=training.steps=1", "--set=training.validation_pairs=1", "--set=training.optimizer=adam"]
    arguments = "--data", small_data, "--from", "parent", *short
    keys = "vocab_size", "sublayer_gain", "muon_momentum"
    inherited = cli("train", "demo", *arguments, "--out", "a").err + cli("train", "a").err
    assert [key for key in keys if key in inherited] == []
    Path("own.yaml").write_text("extends: demo\ndata: {vocab_size: 77}\n")
    Path("child.yaml").write_text("extends: own\ntraining: {sublayer_gain: 0.5}\n")
    shown = cli("train", "child.yaml", *arguments).err
    assert [key for key in keys if key in shown] == ["vocab_size", "sublayer_gain"]


def test_the_progress_line_says_what_its_percentage_is(cli, tiny, monkeypatch):
    monkeypatch.setattr("nmt.cli.terminal.SECONDS_BETWEEN_PLAIN_LINES", -1)
    halves = "--set=training.micro_batch_tokens=450", "--set=training.batches_per_update=1"
    assert "update 1/6 and 50% of the next" in cli("train", tiny, *halves).err


def test_a_run_holds_its_log_recipe_and_model(cli, tiny):
    shown = cli("train", tiny, "--set", "training.validate_every=3", "--set", "decoding.alpha=0.9").err
    assert all(word in shown for word in ("perplexity", "BLEU", "parameters", "nmt translate"))
    assert "\x1b" not in shown
    events = [json.loads(line) for line in Path("runs/tiny/log.jsonl").read_text().splitlines()]
    assert [(e["event"], e["step"]) for e in events if e["event"] != "train"] == [("valid", 3), ("final", 6)]
    assert losses("runs/tiny")[-1] < losses("runs/tiny")[0]
    assert load_model(Path("runs/tiny")).metadata.alpha == 0.9
    assert weights(train("runs/tiny/recipe.yaml", out="again").folder) == weights("runs/tiny")


def test_validation_perplexity_is_the_unsmoothed_cross_entropy_of_the_chosen_pairs(tiny, small_data):
    outcome, data = train(tiny), PreparedData.open(small_data)
    network, vocabulary = load_network(load_model(outcome.folder)), data.vocabulary
    sources, references = (side[::3] for side in data.text("valid"))  # 2 of the 6
    sources, targets = vocabulary.encode_source(sources), vocabulary.encode_target(references)
    states = network(
        Sequences.from_lists([[*ids, 3] for ids in sources]), Sequences.from_lists([[2, *ids] for ids in targets])
    )
    loss = F.cross_entropy(network.output(states), torch.tensor([i for ids in targets for i in (*ids, 3)]))
    assert outcome.final.perplexity == pytest.approx(math.exp(loss.item()), rel=1e-4)


def test_the_final_model_is_the_mean_of_the_last_checkpoints_and_the_rest_are_pruned(cli, tiny):
    overrides = ["training.steps=11", "training.save_every=2", "training.average_last=4"]
    stop_after(7, tiny, overrides=overrides)  # a checkpoint off the schedule, which is not to be averaged
    saved = runs.checkpoints(train(tiny, overrides=overrides).folder)
    assert list(saved) == [6, 8, 10, 11]
    assert [(folder / "optimizer.safetensors").exists() for folder in saved.values()] == [False, False, True, True]
    parts = [load_file(folder / "model.safetensors") for folder in saved.values()]
    for name, weight in load_network(load_model(Path("runs/tiny"))).weights().items():
        assert_close(weight, torch.stack([part[name] for part in parts]).mean(0))
    cli("average", "runs/tiny", "--out", "mean")
    assert weights("mean") == weights("runs/tiny")
    cli("average", saved[6], saved[8], saved[10], "--last", 1, "--out", "one")
    assert weights("one") == weights(saved[10])
    assert "--out" in cli("average", "mean", "--out", "runs/tiny", status=1).err


def test_models_of_different_shapes_are_not_averaged(cli, tiny):
    train(tiny, out="a")
    train(tiny, out="b", overrides=["model.heads=4"])  # the same tensors, which mean something else
    assert "another shape" in cli("average", "a", "b", "--out", "c", status=1).err
    assert not Path("c").exists()


def test_pruning_keeps_the_latest_and_the_best():
    run = Run(Path("run"))
    for step in range(1, 9):
        runs.checkpoint_folder(run.folder, step).mkdir(parents=True)
        for name in ("model.json", "optimizer.json"):
            (runs.checkpoint_folder(run.folder, step) / name).touch()
        run.log("valid", step, bleu=30 - abs(step - 2), loss=1, perplexity=1, chrf=1, beam=1, signature="")
    run.prune_checkpoints(TrainingSettings(keep_checkpoints=3), steps=100)
    assert list(runs.checkpoints(run.folder)) == [2, 6, 7, 8]
    assert list(filter(run.can_resume_from, range(1, 9))) == [2, 7, 8]


def test_progress_moves_inside_an_update(tiny):
    events = []
    train(tiny, overrides=["training.micro_batch_tokens=200"], progress=events.append)
    assert len([event for event in events if isinstance(event, Status) and 1 < event.step < 2]) >= 2


def test_a_run_of_weeks_says_so_and_points_to_a_smaller_recipe(tiny, monkeypatch, caplog):
    monkeypatch.setattr(reporting, "_SECONDS_BEFORE_ESTIMATE", 0)
    stop_after(1, tiny, overrides=["training.steps=1e13"], device="cpu")
    assert "weeks" in caplog.text
    assert "nmt.train('multi30k')" in caplog.text


def test_a_run_that_ends_inside_its_warm_up_is_warned_of(cli, tiny):
    assert "ends before its warm-up of 4000" in cli("train", tiny, "--set", "training.warmup_steps=4000").err


@pytest.mark.parametrize(
    ("output", "warned"),
    [(lambda line: "Ja.", True), (lambda line: "Die" + " sucht" * len(line), True), (lambda line: line, False)],
    ids=["same", "looping to each line's cap", "different"],
)
def test_one_output_for_every_input_is_warned_of(cli, tiny, monkeypatch, output, warned):
    cli("prepare", "demo")
    monkeypatch.setattr(validation.Translator, "translate", lambda _, lines, **__: [*map(output, lines)])
    shown = cli("train", tiny, "--data", "prepared/demo", "--set", "training.validation_pairs=30").err
    assert ("same output for every input" in shown) == warned


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("model.max_positions=8", "Raise model.max_positions"),
        ("training.batch_tokens=2", "counts tokens, not sentences"),
        ("data.lowercase=true", "keeps its capitals"),
        ("model.d_model=99000", "Lower model.d_model"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused_before_the_first_update(cli, tiny, change, said):
    assert said in cli("train", tiny, "--set", change, "--set", "model.layers=900", status=1).err
    assert not runs.is_run(Path("runs/tiny"))


@pytest.mark.parametrize("flag", ["--data", "--from"])
def test_a_second_input_is_refused_and_not_dropped(cli, tiny, flag):
    assert f"Give {flag} once" in cli("train", tiny, flag, "a", flag, "b", status=1).err


def test_fine_tuning_starts_from_the_model_and_reports_before_and_after(cli, tiny, small_data):
    parent = train(tiny, overrides=["model.d_ff=24"])
    child = train(tiny, start_from=parent.folder, overrides=["training.learning_rate=1e-7", "model.dropout=0.3"])
    assert child.before.loss == pytest.approx(parent.final.loss)
    assert child.final.loss == pytest.approx(parent.final.loss, rel=1e-3)
    model = load_recipe(child.folder / "recipe.yaml").model
    assert (child.folder.name, model.d_ff, model.dropout) == ("tiny-adapted", 24, 0.3)
    assert "went from" in cli("train", "--from", parent.folder, "--data", small_data, "--minutes", 0.01).err


def test_a_resumed_fine_tuning_still_knows_the_score_before(tiny):
    parent = train(tiny)
    stop_after(2, tiny, start_from=parent.folder)
    assert train(tiny, start_from=parent.folder).before.loss == pytest.approx(parent.final.loss)


def test_fine_tuning_needs_the_models_vocabulary(cli, tiny, small_data):
    train(tiny)
    files = small_data.parent / "train.en", small_data.parent / "train.de"
    cli("prepare", *files, "--vocab-size", 450, "--out", "other")
    refused = cli("train", tiny, "--from", "runs/tiny", "--data", "other", status=1)
    assert "--vocabulary runs/tiny" in refused.err
    cli("prepare", *reversed(files), "--vocabulary", "runs/tiny", "--out", "other")
    assert "but this data is de to en" in cli("train", tiny, "--from", "runs/tiny", "--data", "other").err
