"""Data augmentation for text as people type it: capitals, typos, and strings to copy.

The augmentations follow OpusTrainer (Bogoychev et al. 2023). Each maps a source and its target to a changed pair.
"""

import re
import string
from collections.abc import Callable
from itertools import takewhile
from random import Random

from nmt.recipe.settings import TrainingSettings
from nmt.vocabulary import Vocabulary

# Each pair is a source and its target.
TextPair = tuple[str, str]
IdPair = tuple[list[int], list[int]]
Augmentation = Callable[[TextPair, Random], TextPair]

_FINAL_MARK = re.compile(
    r"""
    (?<=[^\s.!?…。！？])  # The mark follows text, and is not the last of several marks.
    \s?                   # French puts a space before it.
    [.!?。！？]$
    """,
    re.VERBOSE,
)
# A word stands between spaces, so that no part of an address or a placeholder counts as one.
_WORD = re.compile(
    r"""
    (?<!\S)
    [^\W\d_]+ (?:['’-][^\W\d_]+)*  # It has letters, which apostrophes or hyphens may join.
    (?=[,.:;!?]*(?:\s|$))          # Punctuation may follow it.
    """,
    re.VERBOSE,
)
_NON_SPACE = re.compile(r"\S+")
_ADDRESS_OR_PLACEHOLDER = re.compile(r"://|[@%{$<]")

_KEYBOARD_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_MIN_NAME_LENGTH = 4
_RARE_CHARACTERS = [
    range(0x3B1, 0x3C9),  # Greek
    range(0x430, 0x450),  # Cyrillic
    range(0x2190, 0x2195),  # Arrows
    range(0x4E00, 0x9FA0),  # Chinese
    range(0x1F600, 0x1F640),  # Emoji
]


def without_final_mark(pair: TextPair, _rng: Random) -> TextPair:
    """Remove the punctuation mark that ends the sentence, if both sides have one."""
    source, target = pair
    if _FINAL_MARK.search(source) and _FINAL_MARK.search(target):
        return _FINAL_MARK.sub("", source), _FINAL_MARK.sub("", target)
    return pair


def with_typo(pair: TextPair, rng: Random) -> TextPair:
    """Put one typo into the source. It never starts at the first or the last letter of a word."""
    source, target = pair
    positions = [index for word in _WORD.finditer(source) for index in range(word.start() + 1, word.end() - 1)]
    if not positions:
        return pair
    index = rng.choice(positions)
    letter, next_letter = source[index], source[index + 1]

    swapped = next_letter + letter
    omitted = next_letter
    doubled = letter + letter + next_letter
    mistyped = rng.choice(_adjacent_keys(letter) or [""]) + next_letter
    typo = rng.choice([swapped, omitted, doubled, mistyped])
    return source[:index] + typo + source[index + 2 :], target


def _adjacent_keys(letter: str) -> list[str]:
    """The keys to the left and the right of `letter`. There are none if it is not on the keyboard."""
    for row in _KEYBOARD_ROWS:
        if letter in row:
            column = row.index(letter)
            return [key for index, key in enumerate(row) if abs(index - column) == 1]
    return []


def in_title_case(pair: TextPair, _rng: Random) -> TextPair:
    """Start every word of both sides with a capital."""
    source, target = pair
    return _WORD.sub(_capitalize_first, source), _WORD.sub(_capitalize_first, target)


def _capitalize_first(match: re.Match[str]) -> str:
    word = match[0]
    return word[0].upper() + word[1:]


def in_capitals(pair: TextPair, _rng: Random) -> TextPair:
    """Write both sides in capitals, except for addresses and placeholders."""
    source, target = pair
    return _NON_SPACE.sub(_upper_unless_verbatim, source), _NON_SPACE.sub(_upper_unless_verbatim, target)


def _upper_unless_verbatim(match: re.Match[str]) -> str:
    word = match[0]
    return word if _ADDRESS_OR_PLACEHOLDER.search(word) else word.upper()


def with_span(pair: TextPair, rng: Random) -> TextPair:
    """Put the same random string into both sides, so that the model learns to copy it.

    There is no alignment to go by. So the string replaces a name or a number that each side has exactly once, or else
    it is added at the start or the end.
    """
    source, target = pair
    span = _sample_span(rng)
    source_words, target_words = source.split(" "), target.split(" ")
    shared_words = [word for word in source_words if source_words.count(word) == target_words.count(word) == 1]
    replaceable = [word for word in shared_words if _is_name_or_number(word)]
    if replaceable:
        word = rng.choice(replaceable)
        source_words[source_words.index(word)] = span
        target_words[target_words.index(word)] = span
        return " ".join(source_words), " ".join(target_words)
    if rng.choice(["start", "end"]) == "start":
        return f"{span} {source}", f"{span} {target}"
    return f"{source} {span}", f"{target} {span}"


def _is_name_or_number(word: str) -> bool:
    return word.isdecimal() or (len(word) >= _MIN_NAME_LENGTH and word.istitle() and word.isalpha())


def _sample_span(rng: Random) -> str:
    """Sample a string that a translation should copy: a number, an address, a placeholder or rare characters."""
    word = _sample_word(rng)
    other_word = _sample_word(rng)
    number = str(rng.randrange(10 ** rng.randint(1, 7)))
    address = rng.choice([f"https://{word}.org/{other_word}", f"www.{word}.com", f"{word}@{other_word}.net"])
    placeholder = rng.choice(["%s", "%d", f"%({word})s", "{" + word + "}", "{{" + word + "}}", f"${word}"])
    code_points = rng.choices(rng.choice(_RARE_CHARACTERS), k=rng.randint(1, 3))
    return rng.choice([number, address, placeholder, "".join(map(chr, code_points))])


def _sample_word(rng: Random) -> str:
    return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 7)))


def max_source_length(settings: TrainingSettings, max_data_length: int) -> int:
    """The length in pieces that a source may reach in training, given that of the longest sentence in the data.

    Capitals are spelt in short pieces, so a sentence in capitals needs more of them.
    """
    return 2 * max_data_length if settings.capitals else max_data_length


class Augmenter:
    """Decodes a pair of sentences, applies each augmentation with its probability, and encodes the pair again.

    The pair stays as it was if the result would exceed `max_length` pieces, or if the vocabulary cannot spell it.
    """

    def __init__(self, vocabulary: Vocabulary, settings: TrainingSettings, max_length: float) -> None:
        self._vocabulary = vocabulary
        self._max_length = max_length
        self._probabilities: dict[Augmentation, float] = {
            without_final_mark: settings.no_final_mark,
            with_typo: settings.typos,
            in_title_case: settings.title_case,
            in_capitals: settings.capitals,
            with_span: settings.copied_spans,
        }
        self._source_pieces = vocabulary.source_pieces(range(vocabulary.source_size or len(vocabulary)))
        self._target_pieces = vocabulary.target_pieces(range(len(vocabulary)))
        self._special_pieces = set(vocabulary.target_pieces(vocabulary.banned))

    def __call__(self, pair: IdPair, rng: Random) -> IdPair:
        augmentations = [augment for augment, probability in self._probabilities.items() if rng.random() < probability]
        if not augmentations:
            return pair
        source_ids, target_ids = pair
        source_tags, tagged_source = self._decode(source_ids, self._source_pieces)
        target_tags, target = self._decode(target_ids, self._target_pieces)
        prompt, source = self._vocabulary.split_tag(tagged_source)

        def encode(source: str, target: str) -> IdPair:
            return (
                source_tags + self._vocabulary.encode_line(f"{prompt} {source}".strip(), target=False),
                target_tags + self._vocabulary.encode_line(target, target=True),
            )

        texts = (source.strip(), target)
        if encode(*texts) != pair:  # Unknown pieces and bytes do not spell their text.
            return pair
        for augment in augmentations:
            texts = augment(texts, rng)
        augmented = encode(*texts)
        if any(len(ids) > self._max_length or self._vocabulary.unk in ids for ids in augmented):
            return pair
        return augmented

    def _decode(self, ids: list[int], pieces: list[str]) -> tuple[list[int], str]:
        """Return the ids of the language tags at the start of a sentence, and the text after them."""
        tags = list(takewhile(lambda token: pieces[token] in self._special_pieces, ids))
        text = "".join(pieces[token] for token in ids[len(tags) :])
        return tags, text.replace("▁", " ").strip()
