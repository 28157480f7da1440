import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from data.demo_grammar import corpus
from nmt.cli import score as command
from nmt.corpus.prepared import PreparedData
from nmt.corpus.preparing import prepare
from nmt.families.loading import load_model
from nmt.model.arrays import as_arrays
from nmt.store import runs
from nmt.store.models import ModelMetadata, TrainedModel, save_model
from nmt.system.records import write_record
from tests.engines.helpers import model
from tests.helpers import random_network


def make_run(lowercase=False):
    """An untrained model in a run's folder, with its text in `test.en`, `test.de` and so on."""
    for (split, pairs), size in zip(corpus().items(), (300, 4, 5), strict=True):
        for side, language in enumerate(("en", "de")):
            Path(f"{split}.{language}").write_text("".join(f"{pair[side]}\n" for pair in pairs[:size]), "utf-8")
    prepare("train.en", "train.de", valid="valid", test="test", out="data", lowercase=lowercase, threads=1)
    data, run = PreparedData.open("data"), Path("runs/small")
    metadata = ModelMetadata(source_language="en", target_language="de", longest_source=data.longest, beam=2, alpha=0.6)
    network = random_network(vocab_size=len(data.vocabulary))
    save_model(run, TrainedModel(network.config, as_arrays(network.weights()), data.vocabulary, metadata))
    place = {"relative": "../../data", "absolute": str(data.folder.resolve()), "fingerprint": data.fingerprint}
    write_record(run / runs.RECORD, runs.FORMAT_VERSION, {"data": place, "minutes": None})


def figures(outcome):
    found = json.loads(outcome.out)
    return found["bleu"], found["chrf"], found["hypothesis_length"]


def test_every_way_to_score_a_model_agrees(cli):
    make_run()
    bare = cli("score", "--json")
    assert "runs/small" in bare.err
    assert "beam 2, alpha 0.6" in bare.err
    translated = cli("translate", stdin=Path("test.en").read_bytes()).out
    assert figures(bare) == figures(cli("score", "--ref", "test.de", "--json", stdin=translated))
    assert figures(bare) == figures(cli("score", "--json", stdin=translated))
    assert figures(bare) == figures(cli("score", "--input", "test.en", "--ref", "test.de", "--json"))

    greedy = cli("score", "--split", "valid", "--beam", 1, "--alpha", 0, "--json")
    assert json.loads(greedy.out)["search"].items() >= {"beam": 1, "alpha": 0, "fast": False, "protect": True}.items()
    translated = cli("translate", "--beam", 1, "--alpha", 0, stdin=Path("valid.en").read_bytes()).out
    assert figures(greedy) == figures(cli("score", "--ref", "valid.de", "--json", stdin=translated))


def test_a_lower_case_run_is_scored_without_case_and_says_so(cli):
    make_run(lowercase=True)
    outcome = cli("score", "--split", "valid", "--json", stdin=Path("valid.de").read_text("utf-8").lower())
    assert figures(outcome)[:2] == (100, 100)
    assert "ignores case" in outcome.err
    assert "case:lc" in cli("score", "--input", "test.en", "--ref", "test.de").out


def test_the_papers_score_is_that_of_the_bare_search_in_float32(cli):
    make_run()
    papers = cli("score", "--paper", "--json")
    assert "float32, bare" in papers.err
    bare, default = (
        figures(cli("score", "--json", stdin=cli("translate", "test.en", "--precision", "float32", *flags).out))
        for flags in (["--bare"], [])
    )
    assert figures(papers) == bare != default


def test_a_slow_pipe_is_waited_for_with_a_note(monkeypatch):
    """The translations are written only once the command has said that it is waiting."""
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "w") as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr(command, "_SECONDS_BEFORE_WAITING_NOTE", 0)
        monkeypatch.setattr(command.terminal, "print_message", lambda note: writer.write("late\n") and writer.close())
        assert [list(text) for text in command._read_piped_system(None, may_translate=True)] == [["late"]]


def test_every_repeated_input_is_used_and_the_last_setting_wins(cli):
    make_run()
    first = load_model(Path("runs/small"))
    other = random_network(1, vocab_size=len(first.vocabulary))
    save_model(Path("other"), replace(first, weights=as_arrays(other.weights())))
    for language in "en", "de":
        Path(f"both.{language}").write_bytes(b"".join(Path(f"{s}.{language}").read_bytes() for s in ("valid", "test")))
    ensemble = "--model", "runs/small", "--model", "other", "--beam", 3, "--beam", 1

    def scored(arguments, models=ensemble):
        return figures(cli("score", "--json", *models, *arguments.split()))

    translated = cli("translate", "both.en", *ensemble).out
    wanted = figures(cli("score", "--ref", "both.de", "--json", stdin=translated))
    assert scored("--split valid --split test") == wanted
    assert scored("--input valid.en --input test.en --ref both.de") == wanted
    assert scored("--input valid.en --ref valid.de --input test.en --ref test.de") == wanted
    assert scored("--input both.en --ref both.de", ensemble[2:]) != wanted
    crossed = cli(
        "score", *ensemble, "--input=valid.en", "--ref=test.de", "--input=test.en", "--ref=valid.de", status=1
    )
    assert "5 in test.de, 4 in valid.en" in crossed.err
    assert "--data once" in cli("info", "demo", "--data", "data", "--data", "other", status=1).err


@pytest.mark.parametrize(
    ("claim", "name", "line", "tokenizer"),
    [
        ("mul", "ref.txt", "今天下午我们去公园。", "zh"),
        ("mul", "ref.zh", "OK", "zh"),
        ("sit", "ref.txt", "今天下午我们去公园。", "zh"),
        ("mul", "ref.de", "Guten Tag.", "13a"),
        ("zh", "ref.txt", "OK", "zh"),
    ],
)
def test_a_model_of_many_languages_leaves_the_tokeniser_to_the_references(cli, claim, name, line, tokenizer):
    trained = model()
    save_model(Path("model"), replace(trained, metadata=replace(trained.metadata, target_language=claim)))
    Path(name).write_text(line, "utf-8")
    assert f"tok:{tokenizer}|" in cli("score", "--model", "model", "--input", "-", "--ref", name, stdin="A").out
