"""Where tags and addresses end up when a translation joins words."""

from pathlib import Path

import numpy as np
import pytest
from linkify_it import LinkifyIt

from nmt.markup.inline import Inline
from nmt.translating.restoring.projection import TagProjection
from tests.translating.mirror import mirror
from tests.translating.test_t5 import t5


def enclosed_tokens(tokens, weights):
    """The tokens that the tags of `to <a>colour</a> option` enclose, given the attention to those three words."""
    words = [Inline("text", word) for word in ("to", "colour", "option")]
    inlines = [words[0], Inline("open", name="a"), words[1], Inline("close", name="a"), words[2]]
    opening, closing = TagProjection(inlines, {word: word.text for word in words}, tokens, np.array(weights)).project()
    return tokens[opening.gap : closing.gap]


def test_a_tag_lands_on_the_compound_that_holds_its_word():
    weights = [[0.6, 0.05, 0.0], [0.1, 0.0, 0.0], [0.0, 0.2, 0.7]]
    assert enclosed_tokens(["Um", "zu", "Farboption"], weights) == ["Farboption"]


def test_a_tag_leaves_out_the_hyphen_of_a_compound():
    weights = [[0.9, 0.0, 0.0], [0.0, 0.6, 0.0], [0.0, 0.5, 0.1], [0.0, 0.0, 0.9]]
    assert enclosed_tokens(["Um", "Farb", "-", "Option"], weights) == ["Farb"]


@pytest.mark.parametrize("address", ["https://example.com/shop", "www.example.com", "example.org", "me@example.com"])
@pytest.mark.parametrize("written", ["X-Seite", "Web-X", "Xs Seite", "X.Seite", "X/Seite"])
def test_an_autolinker_finds_an_address_that_the_model_joined_to_a_word(address, written):
    [text] = mirror(lambda _: f"die {written} frog").translate([f"the {address} frog"])
    assert address in text.split() or f"{address}." in text.split()
    assert [link.raw for link in LinkifyIt(options={"fuzzy_link": True}).match(text)] == [address]


def test_the_name_of_a_file_stays_in_its_compound():
    assert mirror(lambda _: "die X-Datei").translate(["the notes.txt file"]) == ["die notes.txt-Datei"]


def test_placeholders_that_touch_still_do():
    Path("a.html").write_text("<p>for {{a}}{{b}}</p><p>to {{a}} {{b}}</p>")
    mirror(lambda _: "um X Y").translate_file("a.html", "b.html")
    assert Path("b.html").read_text() == "<p>um {{a}}{{b}}</p><p>um {{a}} {{b}}</p>"


@pytest.mark.slow
def test_a_real_model_puts_a_link_on_a_repeated_word_in_its_compound():
    line = "To add a user, open the <a>user</a> menu and choose a name."
    assert "<a>Benutzermenü</a>" in t5("auto").translate([line], target="de")[0]
