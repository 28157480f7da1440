import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.text.wrapping import paragraphs, rewrap


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("We have read it and we do not\nthink that it will do.", [2]),
        ("Hi Sam,\n\nWe read it, and on the next\nday we sent it to\nRobin in Leeds.\nThanks", [1, 1, 3, 1]),
        ("A heading of five words\nThe text begins here.", [1, 1]),
        ("Things that we have to buy\n- bread and some cheese.", [1, 1]),
        ("can you send it to me\ni need it right now", [1, 1]),
        ("buy two bottles of milk\ncall the doctor about it\npay the rent on Friday.", [1, 1, 1]),
        ("It is a whole sentence.\nand another follows it.", [1, 1]),
    ],
)
def test_only_the_lines_of_one_wrapped_sentence_are_grouped(text, sizes):
    assert list(map(len, paragraphs(text.split("\n")))) == sizes


@given(st.lists(st.text("ab .A", max_size=20), max_size=6))
def test_each_line_is_in_one_group(lines):
    assert [place for group in paragraphs(lines) for place in group] == list(range(len(lines)))


@given(st.text("ab 語", max_size=30), st.lists(st.sampled_from(["a", "  a b c d", "a b"]), min_size=1, max_size=4))
def test_a_text_is_wrapped_over_as_many_lines_and_loses_no_character(text, lines):
    wrapped = rewrap(text, lines)
    assert len(wrapped) == len(lines)
    assert "".join(wrapped).replace(" ", "") == text.replace(" ", "")
