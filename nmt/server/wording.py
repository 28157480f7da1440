"""The library's errors in words for a client of the server, who can send other text but can pass no arguments."""

from nmt.errors import Argument, Call, Message, NmtError, Wording
from nmt.text.decoding import EncodingError

_LANGUAGE_ARGUMENTS = ("source", "target")  # Both protocols have parameters for these, under different names.


class _ClientWording(Wording):
    """Words an argument in plain English, such as "the source language"."""

    def argument(self, argument: Argument) -> str:
        name = argument.name.replace("_", " ")
        if argument.name in _LANGUAGE_ARGUMENTS:
            name += " language"
        return f"the {name}" if argument.value is None else f"the {name} {argument.value}"


def for_client(error: NmtError) -> str:
    """Word an error for a client. Advice that a client cannot follow is replaced by advice that it can."""
    advice = error.advice
    if isinstance(error, EncodingError):
        advice = "If this is text, save it as UTF-8."
    elif any(map(_is_out_of_reach, Message(advice).walk())):
        advice = "Send less or other text, or ask whoever runs the server."
    return _ClientWording().render(NmtError(error.problem, advice).message)


def _is_out_of_reach(part: Message) -> bool:
    """Whether this part of some advice names a call or an argument that no request can give."""
    return isinstance(part, Call) or (isinstance(part, Argument) and part.name not in _LANGUAGE_ARGUMENTS)
