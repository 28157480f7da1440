"""Values that are for the program, although they stand among an app's messages. Translating one would break it."""

import re

LEFT_AS_IDENTIFIER = "left for looking like an identifier"

_SWITCH = "true|false"
_DOTTED_NAME = r"[a-z]\w*+(?:[.$]\w++)++"
_DRAWING = r"M ?-?[\d.]++[, ](?:[-\d.,\sZz]|[A-Za-z](?![A-Ya-y]))++"  # This is the path of a vector picture.
_FONT = r"sans-serif[-a-z]*+"
_KEYSTROKE = r"(?:(?:control|ctrl|alt|shift|meta) )++[A-Z\d_]++"  # Swing reads `control S`.
_CODE = re.compile(f"{_SWITCH}|{_DOTTED_NAME}|{_DRAWING}|{_FONT}|{_KEYSTROKE}")

# Under these keys, a single word in lower case is for the program. A label would begin with a capital.
_NAMING_WORD = "(?:id|key|slug|icon|type|dir|direction|variant|class(?:name)?|href|path|route)s?"
_NAMING_KEY = re.compile(rf"{_NAMING_WORD}|pref_key_\w+|\w+_key", re.I)
_NAME = re.compile(r"[a-z\d][\w./:#-]*+")


def is_identifier(key: str, text: str) -> bool:
    """Whether the value under a key is a switch, a name or other code."""
    is_name = _NAMING_KEY.fullmatch(key) and _NAME.fullmatch(text)
    return bool(is_name or _CODE.fullmatch(text))
