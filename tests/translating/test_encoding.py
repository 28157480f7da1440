from hypothesis import given
from hypothesis import strategies as st

from nmt.text.normalizing import normalize
from nmt.translating.encoding import SourceEncoder
from tests.engines.helpers import LINES, vocabulary

WORDS = st.sampled_from([*" ".join(LINES).split(), " ", "▁", "\xa0", "frog" * 20]) | st.text(max_size=3)


@given(st.lists(WORDS, max_size=12))
def test_remembered_words_give_the_ids_of_the_whole_sentence(words):
    encode, text = SourceEncoder(vocabulary()), normalize(" ".join(words))
    for _ in range(2):
        ids = encode(text)
        assert ids == vocabulary().encode_line(text, target=False)
        ids.clear()  # What a caller does with its list must not reach the cache.
