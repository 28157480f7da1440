"""Input that a model translates wrongly with no sign of it: several sentences on a line, capitals, a strange script."""

import logging
import unicodedata
from collections.abc import Sequence

from nmt.errors import named
from nmt.text.normalizing import normalize
from nmt.text.sentences import INNER_STOP, split_sentences
from nmt.translating.recasing import is_in_capitals, recased
from nmt.vocabulary import Vocabulary

log = logging.getLogger(__name__)


class Cautions:
    """Gives each warning once, for the first line that earns it, and then stops looking."""

    def __init__(self, vocabulary: Vocabulary, language: str | None = None) -> None:
        self._language = language
        self._vocabulary, self._of_sentences, self._of_capitals, self._of_script = vocabulary, False, False, False
        self._familiar: dict[str, bool] = {"": True}  # by script

    def check_sentences(self, line: str, number: int) -> None:
        """For a line that the model is about to read whole."""
        if self._of_sentences or not INNER_STOP.search(line):  # few lines have one, and splitting is far slower
            return
        if len(split_sentences(normalize(line), self._language)) > 1:
            self._of_sentences = True
            log.warning(
                f"Line {number:,} holds several sentences, and a model that learnt from single ones leaves some out. "
                f"Use {named('paragraphs', True)} to translate them one by one. Later lines get no such warning."
            )

    def check_capitals(self, lines: Sequence[str], before: int) -> None:
        """A word or two may be an abbreviation, and a model that knows capitals has long pieces for them."""
        for number, line in enumerate(() if self._of_capitals else lines, before + 1):
            if is_in_capitals(line) and len(words := line.split()) > 2:
                typed, usual = self._vocabulary.encode_source([line, " ".join(recased(words, self._vocabulary))])
                if len(typed) > 2 * len(usual):
                    self._of_capitals = True
                    log.warning(
                        f"Line {number:,} is in capitals, which the model has seen little of. Use "
                        f"{named('recase', True)} to have it read as ordinary text. Later lines get no such warning."
                    )
                    return

    def check_scripts(self, lines: Sequence[str], before: int) -> None:
        """`before` lines came earlier. A lone letter in a sentence, such as the α of a formula, is let pass."""
        if self._of_script:
            return
        strange = {letter for letter in set("".join(lines)) if not self._knows(_script(letter))}
        for number, line in enumerate(lines if strange else (), before + 1):
            for word in () if strange.isdisjoint(line) else line.split():
                found = [letter for letter in word if letter in strange]
                if len(found) > 1 or (found and sum(map(str.isalpha, line)) == 1):
                    self._of_script = True
                    log.warning(
                        f"Line {number:,} has text in a script ({_script(found[0])}) that the model has seen little "
                        "or nothing of, so its translation may be invented. Check the input's language, and the "
                        "model's. Later lines get no such warning."
                    )
                    return

    def _knows(self, script: str) -> bool:
        """Stray characters get pieces of their own, but only a script that was common gets longer pieces."""
        if script not in self._familiar:
            ids = range(self._vocabulary.source_size or len(self._vocabulary))
            pieces = (self._vocabulary.source_pieces([piece])[0].lstrip("▁") for piece in ids)
            self._familiar[script] = any(len(text) > 1 and _script(text[0]) == script for text in pieces)
        return self._familiar[script]


def _script(character: str) -> str:
    """The first word of a letter's Unicode name: `LATIN`, `CYRILLIC`, `CJK`. Other characters have no script."""
    plain = unicodedata.normalize("NFKC", character)[0]  # º and ｍ are Latin
    is_letter = character.isalpha() and unicodedata.category(plain) in ("Lu", "Ll", "Lo")
    return unicodedata.name(plain, "").partition(" ")[0] if is_letter else ""
