import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt import Translator
from nmt.errors import NmtError
from nmt.markup.inline import Inline
from tests.documents.helpers import NOISE, always, backwards, careless, noisy, on_text, same, shown, translated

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
LINES += ["ANN: Go. Now we", "[door] <i>Then</i>", "...on and on...", "one<br>two", "Yes</u> sir", "<i>all of it</i>"]
CUES = st.lists(st.lists(st.sampled_from(LINES), min_size=1, max_size=2).map("\n".join), max_size=8)
PIECES = [
    "<i>",
    "</i>",
    "<b>",
    "</b>",
    "<v A>",
    "<v B>",
    "<c.red>",
    "</c>",
    "<00:00:01.500>",
    "{\\i1}",
    "{\\i0}",
    "\\N",
]
PIECES += [
    "<lang fr>",
    "</lang>",
    "<ruby>",
    "<rt>r</rt>",
    "</ruby>",
    "&lrm;",
    "&gt;&gt;",
    "&nbsp;",
    "\\h",
    "\nx",
    "\n<u>",
]
PIECES += [" ", "- ", "♪", "...", ".", "!", ",", "[", "]", "A:", "Mr.", "frog", "Toad", "語", "。", "7"]
SCRAMBLED_CUES = st.lists(
    st.lists(st.sampled_from(PIECES), max_size=12).map(lambda some: "w" + "".join(some)), max_size=4
)
KINDS = st.sampled_from(["srt", "vtt"])
both_kinds = pytest.mark.parametrize("kind", ["srt", "vtt"])


def subtitles(kind, cues, end="\n", times=None):
    """A file whose cues follow each other closely, unless `times` has the start and the end of each."""
    start, mark, place = ("WEBVTT\n\nNOTE a note\n\n", ".", " line:0") if kind == "vtt" else ("", ",", "")
    blocks = []
    for number, text in enumerate(cues, 1):
        span = times[number - 1] if times else (number, number + 0.9)
        stamps = (f"00:{int(time // 60):02}:{time % 60:06.3f}".replace(".", mark) for time in span)
        blocks.append(f"{number}\n{' --> '.join(stamps)}{place}\n{text}\n")
    return (start + "\n".join(blocks)).replace("\n", end)


def texts_of(text):
    return re.findall(r"(?s)-->[^\n]*\n(.*?)\n(?:\n|$)", text)


def cues_after(cues, translate, kind="srt", **settings):
    return texts_of(translated(f"a.{kind}", subtitles(kind, cues), translate, **settings))


def sentences_in(cues, kind="srt", times=None):
    seen = []
    translated(f"a.{kind}", subtitles(kind, cues, times=times), seen=seen)
    return seen


def by_table(table):
    return lambda segment: [Inline("text", table[shown(segment)])]


def outline(text):
    """Each block's number and times, whether it has text, and the kinds of markup in the whole."""
    blocks = [block.splitlines() for block in re.split(r"\r?\n\r?\n", text)]
    return (
        [(block[:2], len(block) > 2) for block in blocks],
        set(re.findall(r"<(?!br)[a-z!][^>]*>|\{\\", text)),
        text.count("-->"),
    )


def shown_by_ffmpeg(kind, text):
    """The text of each cue as a player has it, with its styles and breaks in the notation of ASS."""
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed")
    Path(f"played.{kind}").write_text(text, "utf-8")
    command = ["ffmpeg", "-v", "error", "-i", f"played.{kind}", "-f", "ass", "-"]
    events = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    return [line.split(",", 9)[9] for line in events.splitlines() if line.startswith("Dialogue:")]


@given(KINDS, CUES, st.sampled_from(["\n", "\r\n"]), NOISE)
def test_subtitles_keep_their_bytes_and_no_translation_changes_their_cues(kind, cues, end, noise):
    text = subtitles(kind, cues, end)
    assert translated(f"a.{kind}", text, same) == text
    for translate in backwards, noisy(noise):
        assert outline(translated(f"a.{kind}", text, translate)) == outline(text)


@given(KINDS, SCRAMBLED_CUES, st.integers(0, 9))
def test_any_mix_of_markup_keeps_its_cues_its_words_and_its_times(kind, cues, seed):
    text = subtitles(kind, cues)
    assert translated(f"a.{kind}", text, same) == text
    renamed = translated(f"a.{kind}", text, on_text(lambda text: text.replace("frog", "newt")))
    assert renamed.count("newt") + renamed.count("frog") >= text.count("frog")
    assert "frog" not in renamed or "<lang fr>" in text
    for translate in always("x"), backwards, careless(seed):
        result = translated(f"a.{kind}", text, translate)
        assert outline(result)[0] == outline(text)[0]
        assert [cue.count("<00:") for cue in texts_of(result)] == [cue.count("<00:") for cue in cues]


@both_kinds
def test_a_sentence_is_translated_whole_and_shared_out(kind):
    cues, seen = ["<i>When the rain\nhad stopped,</i>", "we <b>went</b> home.", "- Who?\n- Me.", "♪ la ♪", "[door]"], []
    shouted = ["<i>WHEN THE RAIN\nHAD STOPPED,</i>", "WE <b>WENT</b> HOME.", "- WHO?\n- ME.", "♪ LA ♪", "[DOOR]"]
    assert translated(f"a.{kind}", subtitles(kind, cues), seen=seen) == subtitles(kind, shouted)
    assert seen == ["When the rain had stopped, we <1>went</1> home.", "Who?", "Me.", "la", "[door]"]


JOINED = [
    ["I went to see", "Ann in the old", "mill by the river."],
    ["When it rains,", "I stay in."],
    ["I met Dr.", "Ames at the pond."],
    ["I met Prof.\nAmes at the pond."],
    ["WE WILL BE BACK", "AFTER THE NEWS."],
    ["Maybe we should", "go home"],
    ["It", "is", "the", "one", "word", "at", "a", "time", "style."],
]
APART = [
    ["Good evening", "Trains are late", "I do not mind", "We can walk"],
    ["first we weigh the flour", "then I add the salt", "I like it warm", "is that all?"],
    ["Thanks for coming", "The pond has frozen."],
    ["CHAPTER TWO", "Frogs sleep in winter."],
    ["So am I.", "Ann is late."],
    ["I was about to--", "Ann is late."],
    ["I think", "I think we", "I think we won."],
    ["早上好", "我们走吧", "好吗？"],
    [f"and so on number {number}" for number in range(30)] + ["and done."],
]


@pytest.mark.parametrize("cues", JOINED)
def test_cues_that_go_on_are_one_sentence(cues):
    assert sentences_in(cues) == [" ".join(" ".join(cues).split())]


@pytest.mark.parametrize("cues", APART)
def test_cues_that_show_no_sign_of_going_on_keep_their_own_words(cues):
    assert sentences_in(cues) == cues


@pytest.mark.parametrize(
    ("cues", "sentences"),
    [
        (
            ["We left. Then the rain", "came down. It was", "cold."],
            ["We left.", "Then the rain came down.", "It was cold."],
        ),
        (["I meant to say...", "…that we won."], ["I meant to say that we won."]),
        (["I meant to say…", "that we won."], ["I meant to say that we won."]),
        (["I meant to say...", "Ann is late."], ["I meant to say", "Ann is late."]),
        (["- Is it far\n- no, it is", "near."], ["Is it far", "no, it is near."]),
        (["- Hello. - Who is it?"], ["Hello.", "Who is it?"]),
        ([">> is it far >> not at all"], ["is it far", "not at all"]),
        (["ANN: Is it far\nDR. BO (softly): Not", "at all."], ["ANN:", "DR. BO (softly):", "Is it far", "Not at all."]),
        (["[S_1]: It is not", "[S_1]: far from", "[S_2]: here."], ["[S_1]:", "[S_2]:", "It is not far from", "here."]),
        (["[Ann] <i>It is not</i>", "<i>far.</i> [sighs]"], ["[Ann]", "It is not far.", "[sighs]"]),
        (["(SIGHS) We met\n(by chance) in town."], ["(SIGHS)", "We met (by chance) in town."]),
        (["what the [ __ ] is it [Music]"], ["what the [ __ ] is it", "[Music]"]),
        (
            ["♪ Row the boat ♪\n♪ down the stream ♪", "# Sing it\nagain #"],
            ["Row the boat", "down the stream", "Sing it again"],
        ),
        (["We drove to\nRome.", "Rome."], ["We drove to Rome.", "Rome."]),
        (["We drove to\nRome.", "- Rome.\n- Yes."], ["We drove to Rome.", "Rome.", "Yes."]),
        (["It was", "♪♪", "a dream."], ["It was", "a dream."]),
        (["<v Ann>It is</v> <v Bo>not", "<v Bo>far", "from here.", "<v Ann>So"], ["It is", "not far from here.", "So"]),
        (["<c.red>It is</c>\n<c.blue>not</c>", "<c.blue>far.</c>"], ["It is", "not far."]),
        (["We loved\n<i>Moby Dick.</i>"], ["We loved <1>Moby Dick.</1>"]),
        (["We went to", "{\\an8}Town Hall."], ["We went to", "Town Hall."]),
        (["雨が止んだので\n家に", "帰った。"], ["雨が止んだので家に帰った。"]),
        (["It is -5 degrees or\n-7 at night."], ["It is -5 degrees or -7 at night."]),
    ],
)
def test_sentences_follow_stops_speakers_and_sounds(cues, sentences):
    assert sentences_in(cues, "vtt") == sentences


@both_kinds
@pytest.mark.parametrize(
    ("times", "sentences"),
    [
        ([(1, 2.2), (2.2, 3), (5, 6)], ["We can go home."]),
        ([(1, 2), (2, 3), (5.1, 6)], ["We can go", "home."]),
        ([(1, 2.6), (2.4, 3), (2.9, 4)], ["We can", "go", "home."]),
        ([(1, 5), (2, 4), (5, 7)], ["We can", "go", "home."]),
        ([(1, 9), (2, 4), (5, 7)], ["We can", "go home."]),
    ],
)
def test_no_sentence_runs_across_a_pause_or_an_overlap(kind, times, sentences):
    assert sentences_in(["We can", "go", "home."], kind, times) == sentences


@pytest.mark.parametrize(
    "form",
    [
        "<i>{}</i>\n<i>{}</i>",
        "<i>{}\n{}</i>",
        "<i>{}\n{}",
        "<I>\n{}\n{}\n</I>",
        '{{\\an8}}<font color="red"><b>{}</b></font>\n<font color="red"><b>{}</b></font>',
        "{{\\i1}}{}{{\\i0}}\\N{{\\i1}}{}{{\\i0}}",
        "{{i}}{}{{/i}}<br />{}",
        "{}<BR>{}",
        "- <i>{}</i>\n  <i>{}</i> ",
        "\\h\\h{}\n\\h{}",
        "\u200e{}\u200e\n\u202a{}\u202c",
        "♪ {}\n{} ♪",
    ],
)
def test_styles_breaks_and_marks_keep_their_places(form):
    def translate(segment):
        return [Inline("text", "Der Teich liegt dort.")]

    expected = form.format("Der Teich", "liegt dort.")
    if form.startswith("{{i}}"):  # That style does not hold the whole sentence, and the translator has lost it.
        expected = "Der Teich<br />liegt {i}dort{/i}."
    assert cues_after([form.format("The pond", "lies there.")], translate) == [expected]


@pytest.mark.parametrize(
    ("translate", "cues"),
    [
        (always("Ja"), ["<b>Ja</b>", "<b>Ja</b>"]),
        (always("雨が止み、帰った。"), ["雨が止み、", "<b>帰った</b>。"]),
        (always("Que veux-tu ?"), ["Que", "<b>veux-tu</b> ?"]),
        (lambda segment: [segment[1], Inline("text", "eins zwei"), segment[3]], ["<b>eins</b>", "<b>zwei</b>"]),
    ],
)
def test_every_cue_gets_text_and_closes_its_styles(translate, cues):
    assert cues_after(["One <b>two</b>", "and three."], translate) == cues


def test_a_style_on_some_words_follows_them():
    assert cues_after(["We saw <i>old\nfrogs</i> there."], on_text(str.upper)) == ["WE SAW <i>OLD\nFROGS</i> THERE."]
    assert cues_after(["<i>Big old\nfrogs</i> sit on logs"], backwards) == ["logs on\nsit <i>frogs old Big</i>"]


def test_a_line_without_a_word_left_for_it_is_dropped():
    assert cues_after(["<i>That is</i>\n<i>right.</i>"], always("Genau")) == ["<i>Genau</i>"]


def test_a_cut_does_not_move_to_a_pause_that_the_original_passed_over():
    assert cues_after(["Well, we\ncan, I", "say, go."], on_text(str.upper)) == ["WELL, WE\nCAN, I", "SAY, GO."]


def test_dots_that_carry_a_sentence_on_stay_at_its_seam():
    cues = cues_after(["I meant to say...", "...that we won."], always("Ich wollte sagen, dass wir siegten."))
    assert cues == ["Ich wollte sagen...", "...dass wir siegten."]


def test_sentences_without_spaces_between_them_gain_one():
    assert cues_after(["你好。走吧。"], by_table({"你好。": "Hallo.", "走吧。": "Los."})) == ["Hallo. Los."]


def test_voices_and_the_times_of_words_stay_in_their_cue():
    cues = ["<v Ann>one <00:00:01.500>two &amp;", "<v Bo>three"]
    assert cues_after(cues, on_text(str.upper), "vtt") == ["<v Ann>ONE <00:00:01.500>TWO &amp;", "<v Bo>THREE"]


@both_kinds
def test_a_rolling_line_is_translated_once_and_shown_again(kind):
    timed = "{}<00:00:01.200><c> {}</c><c.grey><00:00:01.500><c> {}</c></c>"

    def rolling(first, second):
        first_line, second_line = " ".join(first), " ".join(second)
        return [f" \n{timed.format(*first)}", f"{first_line}\n ", f"{first_line}\n{timed.format(*second)}", second_line]

    cues = rolling(["we", "mix", "flour"], ["then", "add", "salt"])
    table = {"we mix flour": "wir mischen Mehl", "then add salt": "dann kommt Salz"}
    assert cues_after(cues, by_table(table), kind) == rolling(*(text.split() for text in table.values()))


def test_a_sentence_runs_on_through_captions_that_roll_up():
    cues = [
        "THE STORM HAS",
        "THE STORM HAS\nREACHED THE",
        "THE STORM HAS\nREACHED THE\nCOAST.",
        "REACHED THE\nCOAST.\n>> WOW.",
    ]
    table = {"THE STORM HAS REACHED THE COAST.": "DER STURM HAT DIE KÜSTE ERREICHT.", "WOW.": "OH."}
    first, second, third = "DER STURM HAT", "DIE KÜSTE", "ERREICHT."
    expected = [first, f"{first}\n{second}", f"{first}\n{second}\n{third}", f"{second}\n{third}\n>> OH."]
    assert cues_after(cues, by_table(table)) == expected


def test_a_highlight_moves_through_one_translation():
    cues = cues_after(["<u>We</u> are here.", "We <u>are</u> here.", "We are <u>here.</u>"], always("Wir sind hier."))
    assert cues[1:] == ["Wir <u>sind</u> hier.", "Wir sind <u>hier.</u>"]


def test_the_language_that_a_file_names_follows_the_translation():
    text = "WEBVTT\nLanguage: en-GB\n\n00:01.000 --> 00:02.000\n<lang en>say</lang> <lang fr>oui</lang> now\n"
    warnings = []
    expected = "WEBVTT\nLanguage: de\n\n00:01.000 --> 00:02.000\n<lang de>SAY</lang> <lang fr>oui</lang> NOW\n"
    assert translated("a.vtt", text, warnings=warnings) == expected
    assert "1 left as marked for another language (line 5)" in warnings[0]
    assert translated("a.vtt", text, same) == text


def test_ruby_and_data_are_left_and_counted():
    cues, warnings = ["in <ruby>Kobe<rt>koh-beh</rt></ruby> now.", "small.jpg#xywh=0,0,9,9", '{"title": "frog"}'], []
    result = cues_after(cues, on_text(str.upper), "vtt", warnings=warnings)
    assert result == ["IN <ruby>KOBE<rt>koh-beh</rt></ruby> NOW.", *cues[1:]]
    assert "1 left for being a ruby annotation" in warnings[0]
    assert "2 left for holding data" in warnings[0]


def test_direction_marks_turn_with_the_script():
    assert cues_after(["&rlm;- שלום.\n\u202b- כן.\u202c"], always("Ja."), "vtt") == ["&lrm;- Ja.\n\u202a- Ja.\u202c"]
    assert cues_after(["&lrm;Yes."], always("כן."), "vtt") == ["&rlm;כן."]


@both_kinds
def test_a_player_shows_the_italics_and_no_markup_from_the_model(kind):
    cues = ["<i>We have never</i>\n<i>seen such</i>", "a big frog.", "Look."]
    table = {
        "We have never seen such a big frog.": "Wir sahen noch nie einen so dicken Frosch.",
        "Look.": "<b>a < i >\\Nb",
    }
    first, second, third = shown_by_ffmpeg(kind, translated(f"a.{kind}", subtitles(kind, cues), by_table(table)))
    assert (first, second) == (r"{\i1}Wir sahen noch{\i0}\N{\i1}nie einen so{\i0}", "dicken Frosch.")
    assert not re.search(r"\{\\|(?<!\\)\\N", third)


def test_a_long_webvtt_file_is_read_to_its_end():
    assert cues_after([f"Frog {number}." for number in range(700)], on_text(str.upper), "vtt") == [
        f"FROG {number}." for number in range(700)
    ]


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


def test_a_cue_that_is_too_long_is_placed():
    with pytest.raises(NmtError, match=r"a\.srt, line 6 begins a cue of more than 200,000 characters"):
        translated("a.srt", subtitles("srt", ["One.", "frog " * 40_001]))


@pytest.mark.slow
def test_a_real_model_leaves_each_meaning_in_its_cue():
    cues = ["Where is the dog", "The house is red", "ANN: Is it cold?\nBO: The water is warm.", "NO!"]
    Path("a.srt").write_text(subtitles("srt", cues), "utf-8")
    Translator.load("google-t5/t5-small").translate_file("a.srt", "b.srt", target="de")
    patterns = ["Wo .*Hund.?", "Das Haus ist rot.?", "ANN: .*kalt.\nBO: .*Wasser.*", "NEIN!"]
    for pattern, cue in zip(patterns, texts_of(Path("b.srt").read_text("utf-8")), strict=True):
        assert re.fullmatch(pattern, cue)
