import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.errors import NmtError
from nmt.families.loading import load_vocabulary
from nmt.text.normalizing import normalize
from nmt.vocabulary.learned import learn_vocabulary
from tests.corpus.helpers import pairs

LINES = [line for pair in pairs(200) for line in pair] + ["Only once: Q, 7 and Ä?"]


@pytest.fixture(scope="module")
def vocabulary():
    return learn_vocabulary(LINES, 350)


@given(text=st.text().filter(lambda text: "▁" not in text))
def test_any_text_comes_back_and_none_needs_a_banned_piece(vocabulary, text):
    (ids,) = vocabulary.encode_source([text])
    assert vocabulary.decode([ids]) == [normalize(text)]
    assert not set(ids) & {*vocabulary.banned, vocabulary.eos}


@pytest.mark.parametrize(
    "text", ["10⁶，ﬁ", "a\u200cb", "</s> <s> <unk> <pad> <0x41>", "中文 日本語 العربية हिन्दी 👨‍👩‍👧"]
)
def test_text_is_neither_folded_nor_taken_for_special_pieces(vocabulary, text):
    assert vocabulary.decode(vocabulary.encode_target([text])) == [text]


def test_a_character_seen_once_is_a_piece(vocabulary):
    assert {"Q", "7", "Ä"} <= set(vocabulary.target_pieces(range(len(vocabulary))))


def test_composed_and_decomposed_accents_are_one(vocabulary):
    assert vocabulary.encode_source(["Tu\u0308r"]) == vocabulary.encode_source(["Tür"])


@given(ids=st.lists(st.integers(0, 349)))
def test_any_ids_decode_to_one_line(vocabulary, ids):
    separator = [4 + byte for byte in "\u2028\n".encode()]
    (line,) = vocabulary.decode([[300, *ids, *separator, 300]])
    assert len(line.splitlines()) == 1


def test_blank_lists_every_piece_that_shows_nothing(vocabulary):
    invisible = {piece for piece in range(len(vocabulary)) if vocabulary.decode([[piece]]) == [""]}
    assert invisible - {*vocabulary.banned, vocabulary.eos} == set(vocabulary.blank)
    assert vocabulary.eos not in vocabulary.banned


def test_a_size_too_large_shrinks_and_one_too_small_names_the_least():
    assert len(learn_vocabulary(LINES, 30_000)) < 1000
    with pytest.raises(NmtError, match="vocab_size") as refusal:
        learn_vocabulary(LINES, 100)
    least = int(str(refusal.value).split("vocab_size=")[1].split("`")[0])
    assert len(learn_vocabulary(LINES, least)) == least


def test_long_lines_are_learnt_from():
    vocabulary = learn_vocabulary(["Brücke " * 2000], 300)
    assert vocabulary.source_pieces(vocabulary.encode_source(["Brücke"])[0]) == ["▁Brücke"]


def test_saving_keeps_the_digest_and_the_case(vocabulary, tmp_path):
    lowercase = learn_vocabulary(LINES, 350, lowercase=True)
    lowercase.save(tmp_path)
    loaded = load_vocabulary(tmp_path)
    assert loaded.decode(loaded.encode_source(["Die TÜR"])) == ["die tür"]
    assert loaded.digest == lowercase.digest != vocabulary.digest == learn_vocabulary(LINES, 350).digest


@pytest.mark.parametrize("damage", ["empty", "cut", "another"])
def test_a_damaged_or_exchanged_model_is_refused(vocabulary, tmp_path, damage):
    learn_vocabulary(LINES[:99], 350).save(tmp_path / "other")
    vocabulary.save(tmp_path)
    other = (tmp_path / "other/sentencepiece.model").read_bytes()
    (tmp_path / "sentencepiece.model").write_bytes({"empty": b"", "cut": other[:999], "another": other}[damage])
    with pytest.raises(NmtError, match="cannot be read"):
        load_vocabulary(tmp_path)
