"""The events that `Trainer.fit` sends to its callbacks."""

from dataclasses import replace

import pytest
import torch

from nmt.corpus.prepared import PreparedData
from nmt.recipe.reading import load_recipe
from nmt.training.callbacks import Callback, CallbackList
from nmt.training.data.batches import Pairs
from nmt.training.events import Validation
from nmt.training.running.assignment import initial_model
from nmt.training.trainer import Trainer


class RecordingCallback(Callback):
    """Records every event. After update 2 it asks for metrics, validates, and may give the run a new length."""

    def __init__(self, new_steps=None):
        self.new_steps = new_steps
        self.events = []
        self.planned_steps = []

    def on_batch_end(self, state, position, seconds):
        self.events.append(("on_batch_end", position))

    def needs_metrics(self, state):
        self.events.append(("needs_metrics", state.step))
        return state.step == 2

    def on_metrics(self, state, metrics):
        self.events.append(("on_metrics", state.step))
        if self.new_steps is None:
            return None
        return replace(state.recipe, training=replace(state.recipe.training, steps=self.new_steps))

    def on_update_end(self, state, snapshot):
        self.events.append(("on_update_end", state.step))
        self.planned_steps.append(state.steps)
        if state.step != 2:
            return None
        return Validation(state.step, loss=1, perplexity=1, bleu=0, chrf=0, beam=1, signature="", samples=[])

    def on_validation(self, validation):
        self.events.append(("on_validation", validation.step))


@pytest.fixture
def trainer(tiny, small_data):
    """A trainer for four updates, each of which is one micro-batch."""
    recipe = load_recipe(tiny, ["training.steps=4", "training.micro_batch_tokens=100000"])
    data = PreparedData.open(small_data)
    return Trainer(initial_model(recipe, data), recipe, data, torch.device("cpu"))


def test_events_come_in_the_documented_order(trainer, monkeypatch):
    batches = Pairs.batches
    monkeypatch.setattr(Pairs, "batches", lambda *arguments: 2 * batches(*arguments))
    callback = RecordingCallback()

    trainer.fit(CallbackList([callback]))

    def batch_events(step):
        return [("on_batch_end", step - 0.5), ("on_batch_end", step)]

    assert callback.events == [
        *batch_events(1),
        ("needs_metrics", 1),
        ("on_update_end", 1),
        *batch_events(2),
        ("needs_metrics", 2),
        ("on_metrics", 2),
        ("on_update_end", 2),
        ("on_validation", 2),
        *batch_events(3),
        ("needs_metrics", 3),
        ("on_update_end", 3),
        *batch_events(4),
        ("needs_metrics", 4),
        ("on_update_end", 4),
    ]


@pytest.mark.parametrize(("new_steps", "planned_steps"), [(2, [4, 2]), (3, [4, 3, 3]), (6, [4, 6, 6, 6, 6, 6])])
def test_the_trainer_adopts_the_length_that_on_metrics_returns(trainer, new_steps, planned_steps):
    callback = RecordingCallback(new_steps)

    trainer.fit(CallbackList([callback]))

    assert callback.planned_steps == planned_steps
    assert trainer.step == trainer.recipe.training.steps == new_steps
