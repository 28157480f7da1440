"""A state that nmt does not know, such as `Entwurf` or `With the client`, does not confirm a translation."""

from collections.abc import Iterable

from nmt.corpus.readers.request import ReadRequest
from nmt.documents.parsing.states import is_unknown_state, skip_reason_for_field
from nmt.errors import Argument, Message
from nmt.text.inputs import InputFile

# These are no steps of a translator's workflow, but they say that an entry is in order.
_APPROVING = {"preferred", "admitted", "valid", "validated", "checked", "correct", "released", "yes", "true"}
_MAX_WARNINGS = 5
_MAX_QUOTED_LENGTH = 30


class UnknownStates:
    """Gives the skip reasons for the states of one file, and names the first few that are unknown.

    Two kinds of field are trusted to hold a translation's state only if some value in them is known. One is titled
    `State` and no more, and may be part of an address. The other is in a glossary or a memory, whose user has no
    argument that would take what is skipped.
    """

    def __init__(self, file: InputFile, request: ReadRequest, sample: Iterable[tuple[str, str]] = ()) -> None:
        """`sample` has the names and the values of the fields at the start of the file."""
        self._file = file
        self._request = request
        self._fields_with_known_states = {name for name, value in sample if not _is_unknown(name, value)}
        self._named: set[tuple[str, str]] = set()

    def skip_reason(self, name: str, value: str) -> str:
        """The reason to skip a translation whose field `name` has `value`, or "" if there is none."""
        if self._request.unconfirmed or not _is_unknown(name, value):
            return skip_reason_for_field(name, value)
        is_doubtful_field = self._request.lookup or name.strip().lower() == "state"
        is_skipped = name in self._fields_with_known_states or not is_doubtful_field
        self._warn(name.strip(), value.strip()[:_MAX_QUOTED_LENGTH], is_skipped)
        return "unconfirmed" if is_skipped else ""

    def _warn(self, name: str, state: str, is_skipped: bool) -> None:
        if (name, state) in self._named or len(self._named) >= _MAX_WARNINGS:
            return
        self._named.add((name, state))
        entries = f"{self._file.name}: entries whose {name} is {state!r}"
        if not is_skipped:
            self._file.warn(f"{entries} are read as confirmed. If they are not, remove them, or mark them as Draft.")
            return
        advice = Message("If they are confirmed, mark them as Approved")
        if not self._request.lookup:
            advice = Message(advice, ", or take every entry with ", Argument("unconfirmed", True))
        self._file.warn(Message(f"{entries} are skipped, since nmt does not know that state. ", advice, "."))


def _is_unknown(name: str, value: str) -> bool:
    return is_unknown_state(name, value) and value.strip().lower() not in _APPROVING
