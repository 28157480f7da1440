"""Which characters a model can read and write."""

import functools
import re
import unicodedata
from collections import Counter

from nmt.text.normalizing import normalize
from nmt.text.words import TOKEN, Span
from nmt.vocabulary import Vocabulary

# A model that lacks a typographer's sign reads the plain one in its place.
_PLAIN_SIGNS = (
    dict.fromkeys("“”„‟«»", '"')
    | dict.fromkeys("‘’‚‛‹›ʼ´", "'")
    | dict.fromkeys("‐‑‒–—―", "-")
    | {"…": "...", "\u200b": "", "\u200c": "", "\u200d": "", "\ufe0e": "", "\ufe0f": ""}
)
_MEANINGFUL_SIGNS = ("Nd", "Nl", "No", "Sc", "Sm")  # These are Unicode's numbers, currencies and mathematical signs.
# Unicode's compatibility mappings of these sorts change only how a character looks.
_HARMLESS_MAPPINGS = ("<wide>", "<narrow>", "<initial>", "<medial>", "<final>", "<isolated>", "<vertical>", "<small>")
_MIN_WORDS_OF_KNOWN_SCRIPT = 3
_ACCENTED_LATIN = range(0xC0, 0x250)
_FIRST_UNSPACED_LETTER = "\u0e00"  # Thai begins here, and the other scripts without spaces come after it.
_FIRST_STYLED_LETTER = "\U0001d400"  # Mathematical bold and italic letters begin here.


class Alphabet:
    """The characters that a vocabulary covers. Each is tested when it is first met. Threads may share an alphabet."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._readable: set[str] = set()  # The model reads these as they are.
        self._readable_forms: dict[str, str | None] = {}

    def is_readable(self, text: str) -> bool:
        """Whether the model reads each character of `text` as it is."""
        if self._readable.issuperset(text):
            return True
        return all(self.readable_form(character) == character for character in set(text))

    def readable_form(self, character: str) -> str | None:
        """What the model reads for a character: itself, a plainer sign, or None if it must bypass the model."""
        if character not in self._readable_forms:
            if self._can_read(character):
                self._readable.add(character)
                self._readable_forms[character] = character
            else:
                plain = _PLAIN_SIGNS.get(character)
                can_substitute = plain is not None and all(map(self._can_read, plain))
                self._readable_forms[character] = plain if can_substitute else None
        return self._readable_forms[character]

    def respell(self, text: str) -> str:
        """Replace the signs that the model lacks with plain ones."""
        if self.is_readable(text):
            return text
        forms = map(self.readable_form, text)
        return "".join(character if form is None else form for character, form in zip(text, forms, strict=True))

    def added_word_spans(self, text: str) -> list[Span]:
        """Where a text has tokens that a fine-tuner added. The model reads those even if it lacks their characters."""
        words = [word for word in self._vocabulary.added_words if word in text]
        return [match.span() for word in words for match in re.finditer(re.escape(word), text)]

    def knows_script(self, character: str) -> bool:
        """Whether the script of a character was common in the model's training data.

        Stray letters get pieces of their own, but only a common script has pieces that begin words.
        """
        script = _script(character)
        if script in ("", "LATIN"):  # Names and units are in Latin letters in every language.
            return True
        return self._words_by_script[script] >= _MIN_WORDS_OF_KNOWN_SCRIPT

    def can_write(self, text: str) -> bool:
        """Whether the model can write `text` without `<unk>`."""
        return self._vocabulary.unk not in self._vocabulary.encode_target([text])[0]

    def writable_start(self, text: str, source: str) -> tuple[str, bool]:
        """As much of a translation of `source` as the model can write, and whether that is all of it.

        A sign that it lacks becomes a plain one, or is dropped if it is an ornament or the source has it too. The text
        ends before any other that it lacks, since `½ cup` without its first sign says something else.
        """
        if self.can_write(text):
            return text, True
        for character in set(text):
            if not (character.isalpha() or self.can_write(character)):
                plain = _PLAIN_SIGNS.get(character, "")
                if plain and self.can_write(plain):
                    text = text.replace(character, plain)
                elif character in source or unicodedata.category(character) not in _MEANINGFUL_SIGNS:
                    text = text.replace(character, "")
        lacking = {character for character in set(text) if not self.can_write(character)}
        for word in TOKEN.finditer(text):
            # The search writes `<unk>` for the capital of a word, which is then spelt.
            is_spelt = word[0][0] in self.unwritable_capitals and len(word[0]) > 1
            if not lacking.isdisjoint(word[0][1:] if is_spelt else word[0]):
                return text[: word.start()].rstrip(), False
        return text, True

    @functools.cached_property
    def unwritable_capitals(self) -> list[str]:
        """The capitals that the model can write only as small letters. T5 has `ä` and `ö`, but no `Ä` or `Ö`."""
        capitals = filter(str.isupper, map(chr, _ACCENTED_LATIN))
        return [letter for letter in capitals if not self.can_write(letter) and self.can_write(letter.lower())]

    @functools.cached_property
    def target_pieces(self) -> str:
        """All the pieces that the model can write, in small letters, with spaces between them."""
        return " ".join(self._vocabulary.target_pieces(range(len(self._vocabulary)))).lower()

    def _can_read(self, character: str) -> bool:
        if not normalize(character):
            return True  # It is white space, or only guides the layout.
        if _is_symbol(character) or not self.knows_script(character):
            return False
        pieces = self._vocabulary.source_pieces(self._vocabulary.encode_source([character])[0])
        if any(piece == "<unk>" or piece.startswith("<0x") for piece in pieces):
            return False  # Bytes can spell any character, but the model has never seen this one.
        decoded = "".join(pieces).replace("▁", "")
        return decoded in (normalize(character), normalize(character).lower()) or _is_harmless_to_normalize(character)

    @functools.cached_property
    def _words_by_script(self) -> Counter[str]:
        """How many source pieces of each script begin a word."""
        vocabulary = self._vocabulary
        pieces = vocabulary.source_pieces(range(vocabulary.source_size or len(vocabulary)))
        # A script without spaces has few pieces that begin words, so any piece of several characters counts there.
        first_letters = Counter(piece[1] for piece in pieces if len(piece) > 2 and piece[0] == "▁")
        first_letters.update(
            piece[0] for piece in pieces if len(piece) > 1 and piece[0] >= _FIRST_UNSPACED_LETTER and piece[0] != "▁"
        )
        counts: Counter[str] = Counter()
        for letter, count in first_letters.items():
            counts[_script(letter)] += count
        return counts


def _is_symbol(character: str) -> bool:
    """Whether a character is a symbol of the sort that models drop or change, even if they have a piece for it."""
    return not character.isascii() and character != "°" and unicodedata.category(character) in ("So", "Sm", "No")


def _is_harmless_to_normalize(character: str) -> bool:
    """Whether Unicode normalisation keeps the meaning of a character.

    The ligature `ﬁ` means what `fi` does, but `10⁶` is not `106`, and the `µ` of a unit is not a Greek letter.
    """
    mapping = unicodedata.decomposition(character)
    is_ligature = (
        mapping.startswith("<compat>") and len(mapping.split()) > 2 and (character.isalpha() or character == "…")
    )
    is_styled_letter = mapping.startswith("<font>") and character >= _FIRST_STYLED_LETTER
    return is_ligature or is_styled_letter or mapping.startswith(_HARMLESS_MAPPINGS)


def _script(character: str) -> str:
    """The first word of a letter's Unicode name: `LATIN`, `CYRILLIC`, `CJK`. Other characters have no script."""
    plain = unicodedata.normalize("NFKC", character)[0]  # The letters º and ｍ are Latin.
    is_letter = character.isalpha() and unicodedata.category(plain) in ("Lu", "Ll", "Lo")
    return unicodedata.name(plain, "").partition(" ")[0] if is_letter else ""
