import unicodedata
from itertools import groupby

from hypothesis import given
from hypothesis import strategies as st

from nmt.corpus.hashing import hash_words, sentence_keys

LINES = st.lists(st.text("aAbßSéÉσςΣ1 .,„’-\xa0", max_size=7), max_size=12)


def is_letter(character):
    return unicodedata.category(character)[0] in "LMN"


def classes(items):
    """For each item, the index of the first that equals it."""
    items = list(items)
    return [items.index(item) for item in items]


@given(LINES)
def test_two_lines_have_one_key_exactly_if_they_differ_only_in_case_and_punctuation(lines):
    bare = ["".join(filter(is_letter, line.casefold())) or line for line in lines]
    keys = sentence_keys(lines).tolist()
    assert classes(keys) == classes(bare)
    assert keys == [sentence_keys([line])[0] for line in lines]


@given(LINES)
def test_words_are_the_runs_of_letters(lines):
    by_line = [["".join(run) for letters, run in groupby(line.casefold(), is_letter) if letters] for line in lines]
    words = [word for line in by_line for word in line]
    hashed = hash_words(lines)
    assert hashed.counts.tolist() == list(map(len, by_line))
    assert classes(hashed.hashes) == classes(words)
    assert classes(hashed.stems) == classes(word[:5] for word in words)


def test_each_letter_is_a_word_in_a_script_without_spaces():
    assert classes(hash_words(["猫と猫cat猫。"]).hashes) == [0, 1, 0, 3, 0]
