"""`check`: looking for signs that a translation is wrong. `problems.py` says what each problem means."""

import math
import re

from nmt.markup.inline import Segment
from nmt.text.identifying import count_foreign_function_words, is_another_language
from nmt.text.words import ALPHABETIC
from nmt.translating.attention import compute_attention
from nmt.translating.checking.coverage import coverage_problems, is_suspect
from nmt.translating.checking.quantities import RAISED_OR_FRACTION, numbers_differ
from nmt.translating.checking.repetition import has_loop, is_copied, may_loop
from nmt.translating.context import Context
from nmt.translating.forms import Draft, Output, ProtectedSentence

_DIGIT = re.compile(f"\\d|{RAISED_OR_FRACTION}")
_MIN_WORDS_TO_IDENTIFY = 3
_MIN_ODDS = 1000  # The language identifier must favour another language by this much.


def check(context: Context, outputs: list[list[Output]]) -> None:
    """Check every output that the model generated, and add what is found to its `problems`."""
    generated = [output for n_best in outputs for output in n_best if output.drafts[0].is_generated]
    for output in generated:
        output.problems |= _text_problems(context, output)
    if not context.options.bare:  # This check runs the model again.
        _check_coverage(context, generated)


def _check_coverage(context: Context, outputs: list[Output]) -> None:
    """Look for omissions and additions, with attention only for the outputs that give grounds for suspicion."""
    # A loop is an addition, and a cut-off is an omission. Each is reported only once, and needs no attention.
    ended_well = [output for output in outputs if output.problems.isdisjoint(("loop", "cut-off"))]
    suspects = [output for output in ended_well if is_suspect(context, output.drafts[0])]
    to_attend = [output.drafts[0] for output in suspects if output.drafts[0].attention is None]
    attentions = compute_attention(context, [draft.tokenized_pair for draft in to_attend])
    for draft, attention in zip(to_attend, attentions, strict=True):
        draft.attention = attention
    for output in suspects:
        draft = output.drafts[0]
        assert draft.attention
        output.problems |= coverage_problems(context, draft, draft.attention)


def _text_problems(context: Context, output: Output) -> set[str]:
    """The problems that show in the text of a sentence's translation, without running the model."""
    [draft] = output.drafts
    source = draft.source
    ids = draft.hypothesis.ids
    problems = set(draft.middle.problems if draft.middle else ())  # The second model may hide what the first did.
    if ids[-1] != context.vocabulary.eos and not math.isnan(draft.hypothesis.score):
        problems.add("cut-off")
    if may_loop(ids) and has_loop(source.text, draft.text):
        problems.add("loop")
    if source.phrases and any(phrase.is_term for phrase in draft.missing_phrases):
        problems.add("term")

    # The capital that a retry has added must not make a copied word pass for a name.
    original = _text_with_quantities(source.inlines) if "tidy" in source.passage.remedies else source.text
    is_monolingual = context.source_language and context.source_language == context.target_language
    if not is_monolingual and is_copied(original, draft.text):
        problems.add("untranslated")
    elif _is_in_another_language(context, draft):
        problems.add("language")

    if (_DIGIT.search(source.text) or _DIGIT.search(draft.text)) and _has_changed_number(context, source, output):
        problems.add("number")
    return problems


def _is_in_another_language(context: Context, draft: Draft) -> bool:
    """Whether the model wrote function words of another language, and none of the one that it was asked for."""
    words = {word for word in ALPHABETIC.findall(draft.text.lower()) if len(word) > 1}
    if not (draft.source.passage.is_default_direction and count_foreign_function_words(words, context.target_language)):
        return False
    new_words = words - set(ALPHABETIC.findall(draft.source.text.lower()))
    count = count_foreign_function_words(new_words, context.target_language)
    if count == 1 and len(new_words) >= _MIN_WORDS_TO_IDENTIFY:  # A short message may have no second one.
        return is_another_language(draft.text, context.target_language, _MIN_ODDS)
    return count > 1


def _has_changed_number(context: Context, source: ProtectedSentence, output: Output) -> bool:
    source_text = _text_with_quantities(source.inlines)
    target_text = _text_with_quantities(output.inlines)
    if not (_DIGIT.search(source_text) or _DIGIT.search(target_text)):  # The only digits were those of stand-ins.
        return False
    return numbers_differ(source_text, target_text, context.source_language, context.target_language)


def _text_with_quantities(inlines: Segment) -> str:
    """The text with `X` for each placeholder that is not a quantity.

    A quantity is checked even though it was copied, because `1,500 µg` is a thousandth of itself in German.
    """
    return "".join(
        "X" if inline.kind == "placeholder" and inline.name != "quantity" else inline.text for inline in inlines
    )
