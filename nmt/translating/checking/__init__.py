"""The fifth step: looking for signs that a translation is wrong. `problems.py` says what each problem means."""

import math
import re

from nmt.markup.inline import Segment
from nmt.text.identifying import other_function_words
from nmt.text.words import ALPHABETIC
from nmt.translating.attention import attend
from nmt.translating.checking.coverage import coverage_problems, is_suspect
from nmt.translating.checking.quantities import RAISED_OR_FRACTION, numbers_differ
from nmt.translating.checking.repetition import is_copied, loops, may_loop
from nmt.translating.context import Context
from nmt.translating.stages import Draft, Output

_DIGIT = re.compile(f"\\d|{RAISED_OR_FRACTION}")


def check(context: Context, outputs: list[list[Output]]) -> None:
    """Add to the problems of each sentence that the model translated."""
    generated = [output for ranked in outputs for output in ranked if output.drafts[0].is_generated]
    for output in generated:
        output.problems |= _problems_of_the_text(context, output)
    if context.config.bare:
        return  # The other checks run the model again.

    # A loop is an addition, and a cut-off is an omission. Each is named once, and needs no attention.
    ended_well = [output for output in generated if output.problems.isdisjoint(("loop", "cut-off"))]
    suspect = [output for output in ended_well if is_suspect(context, output.drafts[0])]
    unseen = [output.drafts[0] for output in suspect if output.drafts[0].attention is None]
    for draft, seen in zip(unseen, attend(context, [draft.reading for draft in unseen]), strict=True):
        draft.attention = seen
    for output in suspect:
        draft = output.drafts[0]
        assert draft.attention
        output.problems |= coverage_problems(context, draft, draft.attention)


def _problems_of_the_text(context: Context, output: Output) -> set[str]:
    [draft], problems = output.drafts, set()
    source, ids = draft.source, draft.hypothesis.ids
    if ids[-1] != context.vocabulary.eos and not math.isnan(draft.hypothesis.score):
        problems.add("cut-off")
    if may_loop(ids) and loops(source.text, draft.text):
        problems.add("loop")
    if source.phrases and any(phrase.is_term for phrase in draft.missing):
        problems.add("term")
    # The capital that a retry has added must not make a copied word pass for a name.
    typed = _with_quantities(source.inlines) if "tidy" in source.passage.remedies else source.text
    keeps_its_language = context.source_language and context.source_language == context.target_language
    if not keeps_its_language and is_copied(typed, draft.text):
        problems.add("untranslated")
    elif _is_in_another_language(context, draft):
        problems.add("language")
    if _DIGIT.search(source.text) or _DIGIT.search(draft.text):
        texts = _with_quantities(source.inlines), _with_quantities(output.inlines)
        if any(map(_DIGIT.search, texts)) and numbers_differ(*texts, context.source_language, context.target_language):
            problems.add("number")
    return problems


def _is_in_another_language(context: Context, draft: Draft) -> bool:
    """Whether the model wrote function words of another language, and none of the one that it was asked for."""
    words = {word for word in ALPHABETIC.findall(draft.text.lower()) if len(word) > 1}
    if not (draft.source.passage.is_usual_direction and other_function_words(words, context.target_language)):
        return False
    return other_function_words(words - set(ALPHABETIC.findall(draft.source.text.lower())), context.target_language) > 1


def _with_quantities(inlines: Segment) -> str:
    """The prose, and the quantities that were carried over. `1,500 µg` is a thousandth of itself in German."""
    return "".join(
        "X" if inline.kind == "placeholder" and inline.name != "quantity" else inline.text for inline in inlines
    )
