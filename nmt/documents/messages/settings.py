"""Messages that are no text. A program reads them as settings, which only a person can choose for a language."""

import re

LEFT_FOR_TRANSLATORS = "left for the names of the translators"

_CREDITS = re.compile(r"translator[-_]credits")
# A toolkit reads the names of the keys in English, and shows them in the user's language.
SHORTCUT = r"(?:(?i:ctrl|alt|shift|meta|cmd)\+){1,4}+(?:Page (?:Up|Down)|\w++|\S)"
_SETTING = re.compile(rf"(?:default|calendar):\w++(?::\d)?|QT_LAYOUT_DIRECTION|LTR|ltr|{SHORTCUT}")
_WORD_IN_BRACKETS = re.compile(r"\[[a-z]{2,}+\]")  # A game fills this in, and other programs show it.

# A field of a date is a repeated letter, as in `MMM d, yyyy`, or in PHP a single one, as in `F j, Y`.
_FIELD_LETTER = "[aAcdDeEFgGhHijkKlLmMnNPqQsSTuvVwyYzZ]"
_FIELDS = rf"(?:(?P<letter>{_FIELD_LETTER})(?P=letter)++|(?<=dd|DD)T)++|Do|{_FIELD_LETTER}"
_DATE_PATTERN = re.compile(rf"(?:(?:{_FIELDS})(?![^\W_])|'[^']*+'|\[\w++\]|\\\w|[-\s,./:()])++")
_SIGN_OF_DATE = re.compile(r"yy|YY|MMM|EEE|ddd|[dDjMm][-\s,./]++[dDjMmyY]|Y[-./][mMn]|[gGhHm]:[ims]")
_STRFTIME = re.compile(r"(?:%[-_0^]?[EO]?[A-Za-z]|[^\w%])++")
_SIGN_OF_STRFTIME = re.compile(r"%[-_0^]?[EO]?[AbBHIMYy]")
_MAX_LENGTH = 100


def why_not_text(message: str) -> str | None:
    """The note under which a message is counted if it must not be translated."""
    message = message.strip()
    if len(message) > _MAX_LENGTH:
        return None
    if _CREDITS.fullmatch(message):
        return LEFT_FOR_TRANSLATORS
    if _SETTING.fullmatch(message):
        return "left for being a program's setting"
    if _WORD_IN_BRACKETS.fullmatch(message):
        return "left for looking like a placeholder"
    is_date_pattern = _DATE_PATTERN.fullmatch(message) and _SIGN_OF_DATE.search(message)
    if is_date_pattern or (_STRFTIME.fullmatch(message) and _SIGN_OF_STRFTIME.search(message)):
        return "left for being a pattern for dates"
    return None
