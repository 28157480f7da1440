from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from nmt.text.normalizing import normalize
from nmt.translating.sentences import split_line
from tests.engines.helpers import LINES, model, translator, vocabulary


@given(st.text('aT .,?。"日😀\n', max_size=120), st.integers(8, 30))
def test_parts_fit_and_no_character_is_lost(line, most):
    parts, _ = split_line(line, vocabulary(), most)
    assert all(0 < len(ids) <= most for ids in parts)
    assert "".join(vocabulary().decode(parts)).replace(" ", "") == normalize(line).replace(" ", "")


def test_paragraphs_are_translated_sentence_by_sentence_and_joined(caplog):
    plain, paragraph = translator(), " ".join(LINES[:3])
    assert plain.translate([paragraph, ""], paragraphs=True) == [" ".join(plain.translate(LINES[:3])), ""]
    assert "longer than" not in caplog.text


def test_chinese_sentences_are_joined_without_spaces():
    chinese = translator(replace(model(), about=replace(model().about, target_language="zh-CN")))
    assert chinese.translate([" ".join(LINES[:2])], paragraphs=True) == ["".join(chinese.translate(LINES[:2]))]


def test_a_line_longer_than_the_model_has_seen_is_split_with_a_warning(caplog):
    line = "frog " * 200
    _, [[found]] = translator(model(longest_source=999)).stream([["A"], [line]], max_length=2)
    assert vocabulary().decode([found.source_ids]) == [line.strip()]
    assert "Line 2: longer than the 63 pieces" in caplog.text
