import sys
from pathlib import Path

import pytest

from nmt import NmtError, train
from nmt.store import runs
from tests.training.helpers import stop_after

ON = ["training.tensorboard=true"]


def test_tensorboard_reads_the_whole_log_once_however_the_run_was_resumed(tiny):
    reading = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    stop_after(2, tiny, out="run")
    stop_after(4, tiny, out="run", overrides=ON)
    final = train(tiny, out="run", overrides=ON).final
    board = reading.EventAccumulator("run/tensorboard").Reload()
    logged = [event for event in runs.read_log(Path("run")) if event["event"] == "train"]
    assert [point.step for point in board.Scalars("train/loss")] == [1, 2, 3, 4, 5, 6]
    assert [point.value for point in board.Scalars("train/loss")] == pytest.approx([event["loss"] for event in logged])
    assert [point.value for point in board.Scalars("final/chrf")] == pytest.approx([final.chrf])


def test_a_missing_tensorboard_is_named_before_anything_is_written(tiny, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    with pytest.raises(NmtError, match="pip install tensorboard"):
        train(tiny, out="run", overrides=ON)
    assert not Path("run").exists()
