import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.errors import NmtError
from nmt.markup.inline import Inline
from tests.documents.helpers import NOISE, always, backwards, noisy, same, translated

LINES = [
    "I met",
    "a frog.",
    "<i>Who is it?</i>",
    "- Me.",
    "{\\an8}Up <b>here</b> now",
    "♪ la la ♪",
    "12",
    "so <u>it",
    "a",
]
CUES = st.lists(st.lists(st.sampled_from(LINES), min_size=1, max_size=2).map("\n".join), max_size=8)


def subtitles(kind, cues, end="\n"):
    start, mark, place = ("WEBVTT\n\nNOTE a note\n\n", ".", " line:0") if kind == "vtt" else ("", ",", "")
    times = "00:00:{0:02}{1}000 --> 00:00:{0:02}{1}900{2}"
    blocks = (f"{n}\n{times.format(n, mark, place)}\n{text}\n" for n, text in enumerate(cues, 1))
    return (start + "\n".join(blocks)).replace("\n", end)


def outline(text):
    """Each block's number and times, whether it has text, and the kinds of markup in the whole."""
    blocks = [block.splitlines() for block in re.split(r"\r?\n\r?\n", text)]
    return (
        [(block[:2], len(block) > 2) for block in blocks],
        set(re.findall(r"<[a-z!][^>]*>|\{\\", text)),
        text.count("-->"),
    )


@given(st.sampled_from(["srt", "vtt"]), CUES, st.sampled_from(["\n", "\r\n"]), NOISE)
def test_subtitles_keep_their_bytes_and_no_translation_changes_their_cues(kind, cues, end, noise):
    text = subtitles(kind, cues, end)
    assert translated(f"a.{kind}", text, same) == text
    for translate in backwards, noisy(noise.replace("{\\an8}", "") if kind == "vtt" else noise):
        assert outline(translated(f"a.{kind}", text, translate)) == outline(text)


@pytest.mark.parametrize("kind", ["srt", "vtt"])
def test_a_sentence_is_translated_whole_and_shared_out(kind):
    cues, seen = ["<i>When the rain\nhad stopped,</i>", "we <b>went</b> home.", "- Who?\n- Me.", "♪ la ♪", "[door]"], []
    shouted = ["<i>WHEN THE RAIN\nHAD STOPPED,</i>", "WE <b>WENT</b> HOME.", "- WHO?\n- ME.", "♪ LA ♪", "[DOOR]"]
    assert translated(f"a.{kind}", subtitles(kind, cues), seen=seen) == subtitles(kind, shouted)
    assert seen == ["When the rain had stopped, we <1>went</1> home.", "Who?", "Me.", "la", "[door]"]


@pytest.mark.parametrize(
    ("translate", "cues"),
    [
        (always("Ja"), ["Ja<b></b>", "Ja"]),
        (always("雨が止み、帰った。"), ["雨が止み、", "帰った。<b></b>"]),
        (lambda segment: [segment[1], Inline("text", "eins zwei"), segment[3]], ["<b>eins</b>", "<b>zwei</b>"]),
    ],
)
def test_every_cue_gets_text_and_closes_its_styles(translate, cues):
    assert translated("a.srt", subtitles("srt", ["one <b>two</b>", "and three"]), translate) == subtitles("srt", cues)


def test_voices_and_the_times_of_words_stay_in_their_cue():
    cues = ["<v Ann>one <00:00:01.500>two &amp;", "<v Bo>three"]
    expected = ["<v Ann>ONE<00:00:01.500> TWO &amp;", "<v Bo>THREE"]
    assert translated("a.vtt", subtitles("vtt", cues)) == subtitles("vtt", expected)


@pytest.mark.parametrize(
    ("kind", "old", "new", "line"),
    [
        ("srt", "00:00:02,000", "two", 6),
        ("srt", "00:00:01,000", "one", 2),
        ("srt", "02,000 -->", "02,000 ->", 6),
        ("vtt", "00:00:02.000", "two", 10),
        ("vtt", "WEBVTT", "VTT", 1),
    ],
)
def test_a_broken_cue_is_placed(kind, old, new, line):
    with pytest.raises(NmtError, match=rf"a\.{kind}, line {line}\b"):
        translated(f"a.{kind}", subtitles(kind, ["One.", "Two.", "Three."]).replace(old, new))


@pytest.mark.parametrize(("kind", "line"), [("srt", 6), ("vtt", 10)])
@pytest.mark.parametrize("digits", [14, 5000])
def test_a_time_that_is_too_large_is_placed(kind, line, digits):
    text = subtitles(kind, ["One.", "Two.", "Three."]).replace("00:00:02", "9" * digits + ":00:02")
    with pytest.raises(NmtError, match=rf"a\.{kind}, line {line} begins no valid cue"):
        translated(f"a.{kind}", text)
