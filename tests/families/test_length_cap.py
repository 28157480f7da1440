"""How long a translation may get, in each family and on both engines."""

from dataclasses import replace
from pathlib import Path

import pytest

import nmt
from nmt.engines.engine import SearchRequest
from nmt.engines.rules import length_cap
from nmt.families.loading import open_model
from nmt.store.models import save_model
from nmt.text.lines import read_lines
from tests.families.firefox_files import write_tiny_model
from tests.families.helpers import our_model, write_marian
from tests.families.pretrained import write_m2m, write_t5


def write_export(folder):
    save_model(Path("ours"), our_model(max_positions=128))
    nmt.export("ours", to="huggingface", out=folder)


FAMILIES = {
    "paper": (lambda folder: save_model(folder, our_model(max_positions=128)), 1),
    "marian": (write_export, 1),
    "t5": (write_t5, 2),
    "m2m100": (write_m2m, 2),
    "opus-mt": (write_marian, 2),
    "firefox": (write_tiny_model, 2),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_only_a_pretrained_model_may_write_twice_its_source(family):
    write, factor = FAMILIES[family]
    write(folder := Path("model"))
    assert open_model(folder).config.family == family
    for precision in ("float32", "int8"):
        translator = nmt.Translator.load(folder, precision=precision)
        [[found]] = translator.search(["a frog"], source="en", target="de", beam=1, min_length=1000, bare=True)
        assert len(found.target_ids) == factor * (len(found.source_ids) - 1) + 50


@pytest.mark.slow
@pytest.mark.parametrize(("language", "beyond_the_papers"), [("de", 1), ("fr", 9)])
def test_every_reference_of_newstest2013_fits_in_the_pieces_of_t5(corpora, language, beyond_the_papers):
    context = nmt.Translator.load("google-t5/t5-small").context({"target": language})
    vocabulary, tokens = context.vocabulary, context.direction.language_tokens()
    sources, targets = (read_lines(corpora / f"newstest/newstest2013.{side}") for side in ("en", language))
    requests = [SearchRequest(context.encoder_input(tokens, ids), (0,)) for ids in vocabulary.encode_source(sources)]
    lengths = [len(ids) + 1 for ids in vocabulary.encode_target(targets)]

    def too_long(settings):
        return sum(n > length_cap(request, settings, 512) for request, n in zip(requests, lengths, strict=True))

    assert too_long(context.search_config) == 0
    assert too_long(replace(context.search_config, length_factor=1)) == beyond_the_papers
