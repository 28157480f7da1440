import base64
import json
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from transformers import AutoModelForSeq2SeqLM

from nmt.families.exporting import huggingface
from nmt.plots.attention import AttentionMap, Selection, SentenceAttention, readable_pieces, record_attention
from nmt.plots.heatmaps import select_panels, write_heatmaps
from nmt.plots.page import write_page
from nmt.store.models import save_model
from nmt.translating.translator import Translator
from tests.families.helpers import SOURCES, our_model


def attention_to(pieces):
    weights = np.random.default_rng(0).dirichlet(np.ones(len(pieces)), (2, 3, len(pieces)))
    return SentenceAttention(" ".join(pieces), "", {"cross": AttentionMap(pieces, pieces, weights)})


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.data = [], None
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        if self.data is None and self.tags and self.tags[-1][1].get("id") == "data":
            self.data = json.loads(text)


@pytest.fixture
def model():
    save_model(Path("model"), found := our_model(max_positions=24))
    return found


def test_the_weights_are_those_that_transformers_reports(model):
    attention = record_attention(model, SOURCES[0])
    [[best, *_]] = Translator(model, precision="float32").search(SOURCES[:1], bare=True)
    assert attention.translation == best.text

    huggingface.export(model, Path("out"))
    theirs = AutoModelForSeq2SeqLM.from_pretrained("out", attn_implementation="eager")
    with torch.no_grad():
        output = theirs(torch.tensor([best.source_ids]), labels=torch.tensor([best.target_ids]), output_attentions=True)
    for kind, (queries, keys, weights) in attention.maps.items():
        np.testing.assert_allclose(weights, torch.cat(output[f"{kind}_attentions"]), atol=1e-5)
        assert weights.shape[2:] == (len(queries), len(keys))
    written, read, _ = attention.maps["decoder"]
    assert read == ["<s>", *written[:-1]]
    assert written == readable_pieces(model.vocabulary.target_pieces(best.target_ids))


def test_only_a_piece_that_continues_a_word_gets_a_hyphen():
    pieces = ["▁rot", "es", ",", "▁didn", "'", "t", "▁", "<0x41>", "</s>"]
    assert readable_pieces(pieces) == ["rot", "-es", ",", "didn", "'", "t", "▁", "<0x41>", "</s>"]


def test_a_sentence_longer_than_the_model_has_seen_is_shown_whole():
    attention = record_attention(our_model(max_positions=64), "A frog. " * 3 + "☃" * 10)
    assert 40 < len(attention.maps["cross"].keys) < 64
    assert "</s>" not in attention.maps["cross"].queries[:-1]


@given(st.lists(st.text(), min_size=1, max_size=4))
@example(["</script><script>alert(1)</script>", "<!--<script>", "{{data}}", "\u2028"])
def test_any_text_reaches_the_page_as_data_and_adds_no_element(pieces):
    attention = attention_to(pieces)
    write_page(attention_to(["plain"]), Path("plain.html"), Selection())
    write_page(attention, Path("page.html"), Selection())
    page = Page(Path("page.html"))
    assert page.tags == Page(Path("plain.html")).tags
    assert not any({"src", "href"} & attributes.keys() for _, attributes in page.tags)
    assert page.data["sentence"] == attention.sentence and page.data["maps"]["cross"]["keys"] == pieces
    stored = np.frombuffer(base64.b64decode(page.data["maps"]["cross"]["weights"]), np.uint8)
    np.testing.assert_allclose(stored / 255, attention.maps["cross"].weights.ravel(), atol=0.002)


def test_the_panels_are_the_layers_and_heads_asked_for():
    weights = np.arange(6.0).reshape(2, 3, 1, 1)

    def shown(**wanted):
        return {title: matrix.item() for title, matrix in select_panels(weights, Selection(**wanted)).items()}

    assert shown() == {"layer 1, mean of heads": 1, "layer 2, mean of heads": 4}
    assert shown(layer=2) == {"layer 2, head 1": 3, "layer 2, head 2": 4, "layer 2, head 3": 5}
    assert shown(head=3) == {"layer 1, head 3": 2, "layer 2, head 3": 5}
    assert shown(layer=1, head=2) == {"layer 1, head 2": 1}


def test_heat_maps_keep_text_as_text_and_warn_once_of_missing_glyphs(caplog):
    attention, one = attention_to(["$\\frac$", "<b>&", "猫", "\x1b"]), Selection(layer=1, head=1)
    write_heatmaps(attention, Path("map.svg"), one)
    assert {"$\\frac$", "<b>&", "猫", "\\x1b"} <= set(ElementTree.parse("map.svg").getroot().itertext())
    assert not caplog.records
    write_heatmaps(attention, Path("map.png"), one)
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")
    assert [".svg" in message for message in caplog.messages] == [True]


def test_the_command_prints_the_translation_and_its_page_needs_no_matplotlib(model, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    outcome = cli("attend", SOURCES[0], "--model", "model", "--kind", "encoder", "--layer", 2)
    data = Page(Path("attention.html")).data
    assert (data["translation"] + "\n", data["kind"], data["layer"]) == (outcome.out, "encoder", 2)
    assert "[plot]" in cli("attend", SOURCES[0], "--model", "model", "--out", "map.png", status=1).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([" \t"], "is empty"),
        (["☃" * 20], "at most 23"),
        (["frog", "--out", "a.txt"], ".html, .png or .svg"),
        (["frog", "--kind", "encoder", "--layer", 3], "encoder attention has 1 to 2"),
        (["frog", "--head", 4, "--out", "a.png"], "--head is 4"),
    ],
    ids=str,
)
def test_bad_input_is_a_message_and_writes_nothing(model, cli, arguments, message):
    assert message in cli("attend", *arguments, "--model", "model", status=1).err
    assert [path.name for path in Path().iterdir()] == ["model"]
