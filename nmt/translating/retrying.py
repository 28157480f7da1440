"""`retry`: translating a sentence in another way if a check found a problem, and keeping the better result."""

from collections.abc import Callable
from dataclasses import replace

from nmt.text.words import ALPHABETIC, TOKEN
from nmt.translating.context import Context
from nmt.translating.forms import Draft, Output, Passage, Remedy
from nmt.translating.problems import PROBLEMS
from nmt.translating.protecting import with_capital_and_stop
from nmt.translating.splitting import can_cut

_MAX_CUT_DEPTH = 3  # A part of a part of a part is cut no further.
# These problems show that the model lost track of the sentence as a whole.
_DERAILED = {"loop", "cut-off", "omission", "addition", "untranslated", "language"}
# A near match may have caused these. The others of that kind may be just what its translator wanted.
_LED_ASTRAY = {"loop", "cut-off", "omission"}


def retry(
    context: Context, outputs: list[list[Output]], translate: Callable[[list[Passage]], list[list[Output]]]
) -> list[list[Output]]:
    """Pass the sentences with problems to `translate` with a remedy, and keep each new result that is less severe.

    Only the best translation of a sentence is judged, so that asking for more translations never changes the first.
    """
    retries: dict[int, Passage] = {}
    for index, n_best in enumerate(outputs):
        best = n_best[0]
        remedy = _next_remedy(context, best) if best.problems else None
        if remedy:
            passage = best.drafts[0].source.passage
            names = _unreadable_names(best.drafts[0]) if remedy == "names" else passage.names
            retries[index] = replace(passage, remedies=(*passage.remedies, remedy), names=names)
    if not retries:
        return outputs

    outputs = outputs.copy()
    for index, new in zip(retries, translate(list(retries.values())), strict=True):
        old = outputs[index]
        if _severity(new[0]) < _severity(old[0]):
            outputs[index] = [*new, *old][: len(old)]
    return outputs


def _next_remedy(context: Context, output: Output) -> Remedy | None:
    """The first remedy that suits a sentence's problems and has not been tried on it."""
    [draft] = output.drafts
    problems = output.problems
    passage = draft.source.passage
    tried = passage.remedies
    search_config = context.search_config

    if not draft.is_generated or "numbers" in tried:  # Protecting the numbers is the last resort.
        return None
    if "names" not in tried and _unreadable_names(draft):
        return "names"  # The words that only the first of two models can read are protected as placeholders are.
    if "placeholder" in problems and "digits" not in tried:
        return "digits"  # Digits stand in for the placeholders, and any that are still lost are forced.
    if not context.options.retry or search_config.sample or search_config.max_length:
        return None  # A caller who asks for samples or for a length limit gets what those give.
    if draft.source.neighbours and not problems.isdisjoint(_LED_ASTRAY):
        return "no-memory"  # The memory's near matches do not steer the search.
    if not problems.isdisjoint(_DERAILED):
        if "tidy" not in tried and with_capital_and_stop(draft.source.text) != draft.source.text:
            return "tidy"  # The sentence gets the capital and the full stop that it lacks.
        # Smaller parts mend an addition no more often than they spoil the rest.
        if problems != {"addition"} and tried.count("cut") < _MAX_CUT_DEPTH and can_cut(passage):
            return "cut"  # The sentence is translated in smaller parts.
    may_be_looping = "loop" in problems or "cut-off" in problems
    if may_be_looping and "no-repeat" not in tried and not search_config.no_repeat_ngram:
        return "no-repeat"  # The search may not repeat a sequence of pieces.
    if "number" in problems and context.options.protect:
        return "numbers"  # The numbers are protected as placeholders are.
    return None


def _unreadable_names(draft: Draft) -> frozenset[str]:
    """The words that the first of two models copied from the source, and that the second cannot read."""
    if not draft.middle:
        return frozenset()
    return draft.middle.unreadable.intersection(TOKEN.findall(draft.source.text))


def _severity(output: Output) -> tuple[int, bool]:
    """A key that sorts better translations first. Among equally severe ones, a mere copy of the source comes last."""
    is_copy = "untranslated" in output.problems and all(
        ALPHABETIC.findall(draft.source.text.lower()) == ALPHABETIC.findall(draft.text.lower())
        for draft in output.drafts
    )
    return sum(PROBLEMS[problem].severity for problem in output.problems), is_copy
