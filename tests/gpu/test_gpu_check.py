"""`make gpu-check`, at a tiny size."""

import re

import pytest

from benchmarks import gpu
from nmt.engines.pytorch import engine

pytestmark = pytest.mark.simulated

SIZES = ["model.layers=1", "model.d_model=16", "model.d_ff=32", "model.heads=2", "training.batch_tokens=200"]
TINY = ["--seconds=0", "--updates=4", "--lines=80", "--pairs=500", "--pieces=400", *(f"--set={s}" for s in SIZES)]


def test_it_passes_and_prints_its_figures(simulate, capsys):
    with simulate("T4"):
        gpu.main(TINY)
    shown = capsys.readouterr().out
    assert len(re.findall("^ok ", shown, re.MULTILINE)) == 4
    for name, steps in (("base", "100,000"), ("big", "300,000")):
        figures = rf"{name}: float16.*\n.* [\d,]+ target tokens/s.*\n.*\n.* [\d.]+ MB\n.* [\d,.]+ hours for {steps} "
        assert re.search(figures + r".*\n.* [\d,]+ sentences/s", shown)


def test_it_fails_if_the_device_computes_something_else(simulate, monkeypatch, capsys):
    log_probs = engine.ensemble_log_probs
    monkeypatch.setattr(engine, "ensemble_log_probs", lambda x: log_probs([x[0].roll(1, 1)] if x[0].is_cuda else x))
    monkeypatch.setattr(gpu, "UPDATES_TO_LEARN", 5)
    monkeypatch.setattr(gpu, "AIMS_ON_H100", {})
    with simulate("T4"), pytest.raises(SystemExit, match="2 of the checks against the CPU failed"):
        gpu.main([*TINY, "--lines=10"])
    assert "FAILED Translating, float32: 0 of 1 lines" in capsys.readouterr().out
