"""From two languages, as people type them, to the pairs of the registry that lead from one to the other."""

from collections.abc import Collection

from nmt.errors import Argument, Message, NmtError
from nmt.text.languages import base_language, best_matches, differ_in_script, language_with_script, script_of
from nmt.vocabulary.direction import check_language

PIVOT = "en"
Pair = tuple[str, str]

SERBO_CROATIAN = "hbs"  # Mozilla has one model that reads these three languages.
SERBO_CROATIAN_MEMBERS = ("bs", "hr", "sr")


def find_route(source: str, target: str, pairs: Collection[Pair]) -> tuple[Pair, ...]:
    """The route among `pairs` for two languages as they were typed. The lack of one is an error."""
    first, last = match_language("source", source, pairs), match_language("target", target, pairs)
    if first == last or is_same_language(source, target):
        raise NmtError(
            Message(Argument("source", source), " and ", Argument("target", target), " are the same language."),
            "Change one of them.",
        )
    if route := shortest_route(first, last, pairs):
        return route
    reachable = {to for start, to in pairs if start == first or (start == PIVOT and (first, PIVOT) in pairs)}
    raise NmtError(
        f"Firefox has no released models that lead from {first} to {last}.",
        f"From {first}, they translate into: {', '.join(sorted(reachable - {first}))}.",
    )


def shortest_route(first: str, last: str, pairs: Collection[Pair]) -> tuple[Pair, ...]:
    """For two of the registry's codes, their pair, or else the two that go through English, or else nothing."""
    for route in ((first, last),), ((first, PIVOT), (PIVOT, last)):
        if all(pair in pairs for pair in route):
            return route
    return ()


def is_same_language(tag: str, other: str) -> bool:
    return language_with_script(tag) == language_with_script(other)


def match_language(side: str, wanted: str, pairs: Collection[Pair]) -> str:
    """The registry's code for a `source` or a `target`. Another region will do, but never another script."""
    check_language(side, wanted)
    offered = sorted({pair[side == "target"] for pair in pairs})
    if matches := best_matches(wanted, offered):
        return matches[0]
    if side == "source" and base_language(wanted) in SERBO_CROATIAN_MEMBERS and SERBO_CROATIAN in offered:
        return SERBO_CROATIAN

    if in_other_script := [code for code in offered if differ_in_script(wanted, code)]:
        code = in_other_script[0]
        typed, released = (str(script_of(tag)).title() for tag in (wanted, code))
        problem = f" is in the script {typed}, and Firefox's {side} language {code} is in {released}."
        advice = Message(
            "Give ", Argument(side, code), " if that will do, or translate with a ", Argument("model"), "."
        )
        raise NmtError(Message(Argument(side, wanted), problem), advice)
    raise NmtError(
        Message(Argument(side, wanted), f" is not among the {side} languages of Firefox's released models."),
        Message(f"Give one of: {', '.join(offered)}. For another, translate with a ", Argument("model"), "."),
    )
