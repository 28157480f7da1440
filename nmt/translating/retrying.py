"""Trying another way where a check has found a problem. The new translation is kept only if it has less wrong."""

from collections.abc import Callable
from dataclasses import replace

from nmt.text.words import ALPHABETIC
from nmt.translating.context import Context
from nmt.translating.problems import PROBLEMS
from nmt.translating.protecting import tidied
from nmt.translating.splitting import can_cut
from nmt.translating.stages import Output, Passage, Remedy

_MOST_CUTS = 3  # A part of a part of a part is cut no further.
_LOST_ITS_WAY = {"loop", "cut-off", "omission", "addition", "untranslated", "language"}


def retry(
    context: Context, outputs: list[list[Output]], translate: Callable[[list[Passage]], list[list[Output]]]
) -> list[list[Output]]:
    """The best translation of a sentence decides, so that asking for more translations never changes the first."""
    failed: dict[int, Passage] = {}
    for place, (best, *_) in enumerate(outputs):
        if best.problems and (remedy := _next_remedy(context, best)):
            passage = best.drafts[0].source.passage
            failed[place] = replace(passage, remedies=(*passage.remedies, remedy))
    if not failed:
        return outputs
    outputs = outputs.copy()
    for place, ranked in zip(failed, translate(list(failed.values())), strict=True):
        if _severity(ranked[0]) < _severity(outputs[place][0]):
            outputs[place] = [*ranked, *outputs[place]][: len(outputs[place])]
    return outputs


def _next_remedy(context: Context, output: Output) -> Remedy | None:
    """The first remedy that suits a sentence's problems and has not been tried on it."""
    [draft], problems, settings = output.drafts, output.problems, context.config.search
    passage, tried = draft.source.passage, draft.source.passage.remedies
    if not draft.is_generated or "numbers" in tried:  # Carrying the numbers over is the last resort.
        return None
    if "placeholder" in problems and "digits" not in tried:
        return "digits"  # Digits stand in for the placeholders, and those that are still lost are forced.
    if not context.config.retry or settings.sample or settings.max_length:
        return None  # The caller asked for chance, or for a cap, and gets what that gives.
    if not problems.isdisjoint(_LOST_ITS_WAY):
        if "tidy" not in tried and tidied(draft.source.text) != draft.source.text:
            return "tidy"  # The sentence gets the capital and the full stop that it lacks.
        # Smaller parts mend an addition no more often than they spoil the rest.
        if problems != {"addition"} and tried.count("cut") < _MOST_CUTS and can_cut(passage):
            return "cut"  # The sentence is translated in smaller parts.
    if not problems.isdisjoint(("loop", "cut-off")) and "no-repeat" not in tried and not settings.no_repeat_ngram:
        return "no-repeat"  # The search may not repeat a run of pieces.
    if "number" in problems and context.config.protect:
        return "numbers"  # The numbers are carried over, as placeholders are.
    return None


def _severity(output: Output) -> tuple[int, bool]:
    """Of two translations with the same problems, one that is wholly a copy of its source is the worse."""
    words = ((ALPHABETIC.findall(text.lower()) for text in (draft.source.text, draft.text)) for draft in output.drafts)
    is_a_copy = "untranslated" in output.problems and all(source == written for source, written in words)
    return sum(PROBLEMS[problem].severity for problem in output.problems), is_a_copy
