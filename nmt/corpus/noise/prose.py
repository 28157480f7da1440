"""Telling running text from short lines, names and code, which may rightly be the same in any language."""

import regex

from nmt.corpus.hashing import UNSPACED_LETTERS

_PLAIN_WORD = regex.compile(r"[\p{L}\p{M}]++(?:['’\u200c-][\p{L}\p{M}]++)*+")
_AROUND_WORDS = "\"'“”„‘’‚«»()¿¡.,;:!?…।؟،"
_MIN_WORDS = 4
_MIN_PLAIN_SHARE = 0.7
_MIN_LOWERCASE_LETTERS = 8  # The small words of a name, as in "Gone with the Wind", have fewer.
_MIN_UNSPACED_LETTERS = 10


def prose_in(line: str, other_side: str = "") -> str:
    """The words of a line that tell its language, or "" if there are too few. Names that `other_side` has do not."""
    unspaced = UNSPACED_LETTERS.findall(line)
    if sum(map(len, unspaced)) >= _MIN_UNSPACED_LETTERS:
        return " ".join(unspaced)

    tokens = _tokens(line.lower() if line.isupper() else line)
    words = [token for token in tokens if _PLAIN_WORD.fullmatch(token)]
    if len(words) < _MIN_PLAIN_SHARE * len(tokens):
        return ""
    names = {token for token in _tokens(other_side) if token[0].isupper()}
    words = [word for word in words if word not in names]
    lowercase_letters = sum(len(word) for word in words if len(word) > 1 and not word[0].isupper())
    if len(words) < _MIN_WORDS or lowercase_letters < _MIN_LOWERCASE_LETTERS:
        return ""
    return " ".join(words)


def _tokens(line: str) -> list[str]:
    stripped = (token.strip(_AROUND_WORDS) for token in line.split())
    return [token for token in stripped if token]
