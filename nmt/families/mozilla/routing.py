"""From two languages, as people type them, to the pairs of the registry that lead from one to the other."""

from collections.abc import Collection

from nmt.errors import Argument, Message, NmtError
from nmt.text.languages import base_language, best_matches, full_tag

PIVOT = "en"
Pair = tuple[str, str]

_SERBO_CROATIAN = "hbs"  # Mozilla has one model that reads these three languages.
_SERBO_CROATIAN_MEMBERS = ("bs", "hr", "sr")


def check_language(side: str, wanted: object) -> None:
    if not isinstance(wanted, str) or not wanted.strip():
        raise NmtError(Message(Argument(side, wanted), " is not a language."), "Give a code such as de.")


def find_route(source: str, target: str, pairs: Collection[Pair]) -> tuple[Pair, ...]:
    """One pair if it is among `pairs`, or else the two that go through English."""
    first, last = match_language("source", source, pairs), match_language("target", target, pairs)
    if first == last or full_tag(source) == full_tag(target):
        raise NmtError(
            Message(Argument("source", source), " and ", Argument("target", target), " are the same language."),
            "Change one of them.",
        )
    for route in ((first, last),), ((first, PIVOT), (PIVOT, last)):
        if all(pair in pairs for pair in route):
            return route
    reachable = {to for start, to in pairs if start == first or (start == PIVOT and (first, PIVOT) in pairs)}
    raise NmtError(
        f"Firefox has no released models that lead from {first} to {last}.",
        f"From {first}, they translate into: {', '.join(sorted(reachable - {first}))}.",
    )


def match_language(side: str, wanted: str, pairs: Collection[Pair]) -> str:
    """The registry's code for a `source` or a `target`. Another region will do, but never another script."""
    check_language(side, wanted)
    offered = sorted({pair[side == "target"] for pair in pairs})
    same_language = best_matches(wanted, offered)
    if matches := [code for code in same_language if _script(code) == _script(wanted)]:
        return matches[0]
    if side == "source" and base_language(wanted) in _SERBO_CROATIAN_MEMBERS and _SERBO_CROATIAN in offered:
        return _SERBO_CROATIAN

    if in_other_script := [code for code in offered if base_language(code) == base_language(wanted)]:
        code = in_other_script[0]
        problem = f" is in the script {_script(wanted)}, and Firefox's {side} language {code} is in {_script(code)}."
        advice = Message("Give ", Argument(side, code), " if that will do, or name a ", Argument("model"), ".")
        raise NmtError(Message(Argument(side, wanted), problem), advice)
    raise NmtError(
        Message(Argument(side, wanted), f" is not among the {side} languages of Firefox's released models."),
        Message("Name a ", Argument("model"), f", or give one of: {', '.join(offered)}."),
    )


def _script(tag: str) -> str | None:
    """The script that a tag names, or else the one that is usual for its language and region."""
    import langcodes

    spelling = full_tag(tag).replace("-latin", "-latn").replace("-cyrillic", "-cyrl")  # gettext has `sr@latin`.
    try:
        script = langcodes.Language.get(spelling).maximize().script
    except ValueError:
        script = langcodes.Language.get(base_language(tag)).maximize().script
    return "Kore" if script == "Hang" else script  # FLORES and NLLB call the usual Korean `kor_Hang`.
