"""Text as people type it: capitals, slips, and strings to copy, after OpusTrainer (Bogoychev et al. 2023)."""

import re
import string
from collections.abc import Callable
from itertools import takewhile
from random import Random

from nmt.recipe.settings import TrainingSettings
from nmt.vocabulary import Vocabulary

Texts = tuple[str, str]  # a source and its target
Ids = tuple[list[int], list[int]]

_END = re.compile(r"(?<=[^\s.!?…。！？])\s?[.!?。！？]$")
_WORD = re.compile(r"(?<!\S)[^\W\d_]+(?:['’-][^\W\d_]+)*(?=[,.:;!?]*(?:\s|$))")  # not in an address or a placeholder
_KEYBOARD = "qwertyuiop", "asdfghjkl", "zxcvbnm"
_PLACEHOLDERS = "%s", "%d", "%({})s", "{{{}}}", "{{{{{}}}}}", "${}"
_RARE = [
    range(*ends) for ends in [(0x3B1, 0x3C9), (0x430, 0x450), (0x2190, 0x2195), (0x4E00, 0x9FA0), (0x1F600, 0x1F640)]
]


def without_final_mark(texts: Texts, _: Random) -> Texts:
    source, target = texts
    return (_END.sub("", source), _END.sub("", target)) if all(map(_END.search, texts)) else texts


def with_typo(texts: Texts, random: Random) -> Texts:
    """In the source only, a letter is swapped with the next, left out, doubled, or missed by one key."""
    source, target = texts
    places = [at for word in _WORD.finditer(source) for at in range(word.start() + 1, word.end() - 1)]
    if not places:
        return texts
    at = random.choice(places)
    letter, following = source[at], source[at + 1]
    near = [key for row in _KEYBOARD if letter in row for key in row if abs(row.index(key) - row.index(letter)) == 1]
    slips = [following + letter, following, 2 * letter + following, random.choice(near or [""]) + following]
    return source[:at] + random.choice(slips) + source[at + 2 :], target


def in_title_case(texts: Texts, _: Random) -> Texts:
    source, target = (_WORD.sub(lambda word: word[0][0].upper() + word[0][1:], text) for text in texts)
    return source, target


def in_capitals(texts: Texts, _: Random) -> Texts:
    """Addresses and placeholders keep their case."""
    source, target = (
        re.sub(r"\S+", lambda w: w[0] if re.search(r"://|[@%{$<]", w[0]) else w[0].upper(), t) for t in texts
    )
    return source, target


def with_span(texts: Texts, random: Random) -> Texts:
    """With no alignment to go by, a string to copy replaces a name or number that both sides have, or joins an end."""
    span, (source, target) = _span(random), (text.split(" ") for text in texts)
    shared = [word for word in source if source.count(word) == target.count(word) == 1]
    if names := [word for word in shared if word.isdecimal() or (len(word) > 3 and word.istitle() and word.isalpha())]:
        name = random.choice(names)
        source[source.index(name)] = target[target.index(name)] = span
        return " ".join(source), " ".join(target)
    form = random.choice(["{1} {0}", "{0} {1}"])
    return form.format(texts[0], span), form.format(texts[1], span)


def _span(random: Random) -> str:
    word, other = ("".join(random.choices(string.ascii_lowercase, k=random.randint(2, 7))) for _ in range(2))
    spans = [
        str(random.randrange(10 ** random.randint(1, 7))),
        random.choice([f"https://{word}.org/{other}", f"www.{word}.com", f"{word}@{other}.net"]),
        random.choice(_PLACEHOLDERS).format(word),
        "".join(map(chr, random.choices(random.choice(_RARE), k=random.randint(1, 3)))),
    ]
    return random.choice(spans)


def longest_source(settings: TrainingSettings, longest: int) -> int:
    """Capitals are spelt in short pieces, so a sentence of the usual length needs more of them."""
    return 2 * longest if settings.capitals else longest


class Augmenter:
    """Spells a pair, changes it, and encodes it again. A change that is too long, or cannot be spelt, is dropped."""

    def __init__(self, vocabulary: Vocabulary, settings: TrainingSettings, longest: float) -> None:
        self._vocabulary, self._longest = vocabulary, longest
        self._changes: list[tuple[float, Callable[[Texts, Random], Texts]]] = [
            (settings.no_final_mark, without_final_mark),
            (settings.typos, with_typo),
            (settings.title_case, in_title_case),
            (settings.capitals, in_capitals),
            (settings.copied_spans, with_span),
        ]
        self._pieces = (
            vocabulary.source_pieces(range(vocabulary.source_size or len(vocabulary))),
            vocabulary.target_pieces(range(len(vocabulary))),
        )
        self._textless = set(vocabulary.target_pieces(vocabulary.banned))

    def __call__(self, pair: Ids, random: Random) -> Ids:
        if not (changes := [change for chance, change in self._changes if random.random() < chance]):
            return pair
        (source_tags, source), (target_tags, target) = map(self._spell, pair, self._pieces)
        prompt, source = self._vocabulary.split_tag(source)

        def encode(texts: Texts) -> Ids:
            source = self._vocabulary.encode_line(f"{prompt} {texts[0]}".strip(), target=False)
            return source_tags + source, target_tags + self._vocabulary.encode_line(texts[1], target=True)

        if encode(texts := (source.strip(), target)) != pair:  # unknown pieces and bytes do not spell their text
            return pair
        for change in changes:
            texts = change(texts, random)
        changed = encode(texts)
        return pair if any(len(ids) > self._longest or self._vocabulary.unk in ids for ids in changed) else changed

    def _spell(self, ids: list[int], pieces: list[str]) -> tuple[list[int], str]:
        """The language tags at the start, and the text after them."""
        tags = list(takewhile(lambda each: pieces[each] in self._textless, ids))
        return tags, "".join(pieces[each] for each in ids[len(tags) :]).replace("▁", " ").strip()
