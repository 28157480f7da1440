from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.text.sentences import sentence_ends


def split_sentences(text, language):
    return [text[start:end].strip() for start, end in pairwise([0, *sentence_ends(text, language), len(text)])]


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("en", "It rains. |Does it? |Yes!"),
        ("en", "Dr. Smith met J. R. Jones at 3.30 p.m. in the U.S. Army. |They left."),
        ("en", 'He said "Stop." |"Why?" she asked... |Nobody knew.'),
        ("en", '"Is it far?" Tom asked. |"Yes!" |They walked on in the rain.'),
        ("en", '"It rains. |We stay. |You go."'),
        ("en", "As Smith et al. (2020) show, it works. |I am 25. |She is 30."),
        ("en", "See example.com/a.B for more"),
        ("en", "See No. 5 in Vol. 2 first. |He said no. |Pears, figs etc. are fine."),
        ("en", "... Well, yes. |I think so! 😀"),
        ("en", "it rains. |dr. smith stays at home. |does he?"),
        ("en", "sure I can. |what is your name?"),
        ("de", "Am 3. Oktober kam z.B. Frau Roth. |Das war 1990. |„Gut.“ |Ende"),
        ("de-AT", "Abb. 3 zeigt seinen 100. Geburtstag am 3. Okt. 1990 in Wien. |Schön."),
        ("fr", "M. Dupont est là. |« Vraiment ? » demanda-t-il. |Oui !"),
        ("zh", "下雨了。|真的吗？|「是的。」|好"),
        (None, "真的吗?|是的!|再见"),
        (None, "هل تمطر؟ |نعم. |बारिश हो रही है। |हाँ।"),
        ("ka", "გამარჯობა. |როგორ ხარ?"),
    ],
)
def test_sentences_end_where_a_reader_would_end_them(language, marked):
    assert split_sentences(marked.replace("|", ""), language) == [part.strip() for part in marked.split("|")]


def test_a_paragraph_of_any_length_is_split_alike():
    sentences = [f"Dr. Roth saw {number} frogs." for number in range(600)]
    assert split_sentences(" ".join(sentences), "en") == sentences


@given(st.text('aT1 .,?。"(日😀\n', max_size=60), st.sampled_from(["en", "de", "zh", "auto", None]))
def test_no_character_is_lost(text, language):
    assert "".join("".join(split_sentences(text, language)).split()) == "".join(text.split())
