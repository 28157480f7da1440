import shlex
from pathlib import Path

import pytest
import torch

import nmt
from nmt.cli.wording import WORDING
from nmt.families.loading import open_model
from nmt.model.arrays import load_network
from tests.families.helpers import ENGLISH, GERMAN, SOURCES, sentences, write_marian


@pytest.mark.parametrize("separate_tables", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_imported_model_is_adapted_by_the_command_that_prepare_suggests(cli, separate_tables):
    write_marian(Path("opus"), separate_tables, max_position_embeddings=64)
    Path("mine.en").write_text("".join(f">>deu<< {line}\n" for line in sentences(ENGLISH)), "utf-8")
    Path("mine.de").write_text("".join(f"{line}\n" for line in sentences(GERMAN)), "utf-8")
    suggested = cli("prepare", "mine.en", "mine.de", "--vocabulary", "opus").out.rpartition("Next: ")[2].strip()
    assert suggested == "nmt train --from opus --data prepared/en-de --minutes 10"
    assert WORDING.call(nmt.prepare("mine.en", "mine.de", vocabulary=Path("opus")).next_step) == suggested

    cli(*shlex.split(suggested)[1:-1], 0.5, "--threads", 1)  # so little data ends it well before its time
    parent, adapted = open_model("opus"), open_model(None)
    assert adapted.vocabulary.digest == parent.vocabulary.digest
    assert not torch.equal(load_network(adapted).embeddings.weight, load_network(parent).embeddings.weight)
    translations = cli("translate", stdin="\n".join(SOURCES)).out.splitlines()
    assert [bool(line) for line in translations] == [True] * len(SOURCES)
