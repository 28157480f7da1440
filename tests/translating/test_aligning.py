"""Word alignments, and the choice of the heads that they are read from."""

import ctypes
import json
from pathlib import Path

import numpy as np
import pytest

from nmt.store.models import save_model
from nmt.translating import heads
from nmt.translating.attention import SpanAttention, piece_spans, word_links
from nmt.translating.translator import Translator
from tests.engines.helpers import LINES, model
from tests.translating.mirror import mirror


@pytest.mark.parametrize(("head", "late"), [((0, 0), False), ((1, 2), False), ((0, 1), True)])
def test_the_one_head_that_aligns_is_found(head, late):
    translator, expected = mirror(head=head, late=late), [(n, 5 - n) for n in range(6)]
    [[found]] = translator.search([LINES[4]], align=True)
    [given] = translator.score([LINES[4]], [found.text], align=True)
    assert found.alignment == given.alignment == expected


def test_the_links_of_a_given_translation_count_the_words_of_its_text():
    [given] = mirror().score(["old frog"], ["frog \x00 old"], align=True)
    assert [given.text.split()[target] for _, target in given.alignment] == ["old", "frog"]


def test_diffuse_attention_links_the_words_that_are_each_others_best():
    weights = np.full((4, 4), 0.2) + 0.05 * np.eye(4)[[1, 0, 2, 3]]
    weights[3] = 0
    assert word_links(weights) == [(0, 1), (1, 0), (2, 2)]


def test_words_count_through_sentences_tags_and_wide_spaces():
    [[found]] = mirror().search([' Old  frog. A <a href="b">green</a> {x}'], align=True, protect=True, paragraphs=True)
    assert found.text == ' frog. Old {x} <a href="b">green</a> A'
    assert found.alignment == [(0, 1), (1, 0), (2, 5), (4, 4), (5, 2)]


def test_aligning_changes_no_translation_and_a_given_one_aligns_alike(babbler):
    found = [one for [one] in babbler.search([*LINES, ""], align=True, max_length=30, quiet=True)]
    assert [one.text for one in found] == babbler.translate([*LINES, ""], max_length=30, quiet=True)
    given = babbler.score([*LINES, ""], [one.target_ids for one in found], align=True)
    assert [one.alignment for one in given] == [one.alignment for one in found]
    assert found[1].alignment and found[-1].alignment == []


def test_a_stored_models_choice_is_remembered_and_a_damaged_one_is_made_again(monkeypatch):
    save_model(Path(), model())
    choices, choose = [], heads.estimate_weights
    monkeypatch.setattr(heads, "estimate_weights", lambda *arguments: choices.append(1) or choose(*arguments))

    def links():
        return (
            Translator.load(".", precision="float32", threads=1).score(LINES[:1], LINES[1:2], align=True)[0].alignment
        )

    first = links()
    assert (links(), len(choices)) == (first, 1)
    [stored] = Path(".cache").rglob("heads/*.json")
    stored.write_text(json.dumps({"format_version": 1, "weights": [1]}))
    assert (links(), len(choices)) == (first, 2)


@pytest.mark.parametrize(
    ("pieces", "text", "expected"),
    [
        (["▁Hel", "lo", "▁", "X"], "Hello X", ["Hel", "lo", "X", "X"]),
        (["▁a", "<0xC3>", "<0xA4>", "▁b"], "aä b", ["a", "ä", "ä", "b"]),
        (["▁ü", "ber", "▁", "<unk>", "▁c"], "Über 語 c", ["Ü", "ber", "語", "語", "c"]),
    ],
)
def test_pieces_are_found_in_a_text_that_they_only_nearly_spell(pieces, text, expected):
    assert [text[start:end] for start, end in piece_spans(pieces, text)] == expected


@pytest.mark.filterwarnings("error")
def test_a_word_gets_its_weights_without_a_warning_whatever_the_stack_held():
    class Litter(ctypes.Structure):  # passed by value, so it is left on the stack
        _fields_ = [("signalling_nans", ctypes.c_uint32 * 20_000)]

    litter, spans = Litter((0x7FA00000,) * 20_000), [(n, n + 1) for n in range(5)]
    weights = np.array([[0.5, 0.25, 0.125, 0.125, 0]], np.float32)
    seen = SpanAttention(weights, ["▁a"], "a", ["▁a", *"bcde"], "abcde")
    ctypes.CDLL(None).getpid(litter)
    assert seen.between(spans[:1], [(0, 2), (2, 5)]).tolist() == [[0.75, 0.25]]
