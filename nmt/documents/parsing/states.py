"""Why a translation is not to be trusted, whichever format or tool says so."""

import functools
import re

DOUBTFUL = ("fuzzy", "unconfirmed")  # the reasons that a user can overrule

_REASONS = {
    "untranslated": "needstranslation|untranslated|nottranslated",
    "deleted": "deleted|removed|obsolete|vanished",
    "rejected": "rejected.*|declined",
    "fuzzy": "fuzzy.*|needs.*|outdated|initial|(mt|tm)suggestion|leveragedmt",
    "unconfirmed": "draft|(un|not)(confirmed|finished|approved|verified|started)|new|pending|inprogress|suggest(ed|ion)"
    "|(pre|machine)translated|machinetranslation|partiallyedited|assembledfromfragments|auto(joined|split).*",
}
_FINISHED = re.compile(
    "(translation|manually|reviewer.?)?(translated|confirmed|approved|reviewed|verified|proofread)|(approved)?sign(ed)?off"
    "|final|finished|done|completed?|accepted|published|active|ok"
)
_TITLE = re.compile(
    "(?:is|translation|target|segment|review)?"
    "(?:(?P<state>status|state|flags?|confirmationlevel)|(?P<good>confirmed|approved|verified)"
    "|(?P<bad>fuzzy|deleted|obsolete|rejected|draft|unconfirmed|needs(?:review|editing|work)))"
)
_YES, _NO = {"1", "true", "yes", "y", "x", "ja", "wahr", "oui", "vrai"}, {"0", "false", "no", "n", "nein", "falsch"}


@functools.lru_cache(1000)
def doubt(state: str) -> str:
    """The reason to skip a translation in this state (`Draft`, `x-needs-review`, `fuzzy, c-format`), or ""."""
    words = [_letters(word) for word in state.split(",")]
    return next((reason for reason, form in _REASONS.items() for word in words if re.fullmatch(form, word)), "")


def is_state(title: str) -> bool:
    """Whether a column, field or property of this name holds a state."""
    return _title(title) is not None


def doubt_under(title: str, value: str) -> str:
    """`doubt` for a named value: `Status: Draft`, `fuzzy: True` or `confirmed: 0`."""
    found, answer = _title(title), value.strip().lower().removesuffix(".0")
    if found is None:
        return ""
    if found["bad"] and answer in _YES:
        return doubt(found["bad"])
    return "unconfirmed" if found["good"] and answer in _NO else doubt(answer[:100])


def is_unknown(title: str, value: str) -> bool:
    """Whether a status is neither one that we trust nor one that we doubt."""
    named = (found := _title(title)) and found["state"] and not found["state"].startswith("flag")
    return bool(named and value.strip() and not doubt(value[:100]) and not _FINISHED.fullmatch(_letters(value)))


@functools.lru_cache(1000)
def _title(title: str) -> re.Match[str] | None:
    """Without what stands around the name in `meta.status`, `Att::Status` or `x-Status:SinglePicklist`."""
    return _TITLE.fullmatch(_letters(re.split(r"\.|::", title[:100])[-1].partition(":")[0]))


def _letters(word: str) -> str:
    return re.sub(r"^\s*x-|[^a-z]", "", word.lower())
