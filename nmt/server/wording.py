"""The library's errors in words for a client of the server, who can send other text but can pass no arguments."""

import traceback

from nmt.errors import Argument, Call, Message, MessageLike, NmtError, Wording
from nmt.server.errors import RequestError
from nmt.text.decoding import EncodingError
from nmt.translating.pair_files import PairFileError

_LANGUAGE_ARGUMENTS = ("source", "target")  # Both protocols have parameters for these, under different names.
_REQUEST_ARGUMENTS = (*_LANGUAGE_ARGUMENTS, "columns")


class _ClientWording(Wording):
    """Words an argument in plain English, such as "the source language"."""

    def argument(self, argument: Argument) -> str:
        if argument.name == "columns":
            return "the field column"
        name = argument.name.replace("_", " ")
        if argument.name in _LANGUAGE_ARGUMENTS:
            name += " language"
        return f"the {name}" if argument.value is None else f"the {name} {argument.value}"


def as_request_error(error: Exception) -> RequestError:
    """What a client and the log are told of an error. The result can be sent from one process to another."""
    if isinstance(error, RequestError):
        return error
    if isinstance(error, PairFileError):
        # A glossary or a memory is read again when it changes. If that fails, it is no fault of the client's.
        advice = " names a file that can no longer be read. Restore it, or start again to see why."
        log_message = Message(Argument(error.argument), advice)
        return RequestError(500, f"The server cannot read its {error.argument}.", log_message)
    if isinstance(error, NmtError):
        return RequestError(400, for_client(error))
    if isinstance(error, MemoryError):
        return RequestError(413, "The request needs more memory than the server allows for one. Send it in parts.")
    # An exception's message may quote a user's text, so only its type and its traceback are logged.
    frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    return RequestError(
        500,
        "The server failed to translate this. Its log says where.",
        f"A request failed with {type(error).__name__}, at:\n{frames}",
    )


def for_client(error: NmtError) -> str:
    """Word an error for a client. Advice that a client cannot follow is replaced by advice that it can."""
    advice = error.advice
    if isinstance(error, EncodingError):
        advice = "If this is text, save it as UTF-8."
    elif any(map(_is_out_of_reach, Message(advice).walk())):
        advice = "Send less or other text, or ask whoever runs the server."
    return _ClientWording().render(NmtError(error.problem, advice).message)


def warning_for_client(warning: MessageLike) -> str:
    """Word a warning for a client. A last sentence with advice that a client cannot follow is left out."""
    text = _ClientWording().render(warning)
    if any(map(_is_out_of_reach, Message(warning).walk())) and ". " in text:
        return text.rpartition(". ")[0] + "."
    return text


def _is_out_of_reach(part: Message) -> bool:
    """Whether this part of some advice names a call or an argument that no request can give."""
    return isinstance(part, Call) or (isinstance(part, Argument) and part.name not in _REQUEST_ARGUMENTS)
