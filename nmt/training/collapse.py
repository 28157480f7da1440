"""Recognising a run that has collapsed: its loss is finite, but its model has stopped translating for good."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise, takewhile

from nmt.training.events import Validation

MIN_BLEU = 1  # A model with less translates nothing.
_MIN_BEST_BLEU = 5  # Below this, a fall to nothing may be noise.
_MIN_BLOWN_UP_STEP = 100  # The loss may jump in the first updates of a run that then does well.
_MIN_STUCK_VALIDATIONS = 3
_MIN_STUCK_UPDATES = 200


def has_fallen(history: Sequence[Validation]) -> bool:
    """Whether a model that once translated has lost that."""
    best = max(history, key=lambda validation: validation.bleu)
    return _lasts(lambda validation: is_ruined(validation, best), history)


def is_ruined(validation: Validation, best: Validation) -> bool:
    """Whether next to nothing is left of the best BLEU. The loss has to agree, since BLEU on a few lines is noisy."""
    if best.bleu < _MIN_BEST_BLEU or validation.loss < 1.2 * best.loss:
        return False
    # In a narrow field, even one sentence that is given for every input earns a few points.
    return validation.bleu < best.bleu / (2 if validation.is_monotonous else 10)


def has_blown_up(history: Sequence[Validation], training_losses: Mapping[int, float], initial_loss: float) -> bool:
    """Whether the model translates nothing, and fits even its training data far worse than it did at the start."""

    def is_blown_up(validation: Validation) -> bool:
        is_worse = training_losses.get(validation.step, 0) > 1.5 * initial_loss
        return is_worse and validation.bleu < MIN_BLEU and validation.step >= _MIN_BLOWN_UP_STEP

    return _lasts(is_blown_up, history)


def is_stuck(history: Sequence[Validation], initial_loss: float, warmup_steps: int) -> bool:
    """Whether the model still gives one output for every input after its warm-up, and is not on its way out of that.

    A slow start gives one output too, but its loss falls steadily.
    """
    stretch = list(takewhile(lambda validation: validation.is_monotonous, reversed(history)))[::-1]
    if len(stretch) < _MIN_STUCK_VALIDATIONS:
        return False
    first, latest = stretch[0], stretch[-1]
    if latest.step <= warmup_steps or latest.step - first.step < _MIN_STUCK_UPDATES:
        return False

    has_risen = any(later.loss > 1.01 * earlier.loss for earlier, later in pairwise(stretch))
    # The loss fell at first, as the model learnt how frequent each piece is, and hardly fell in the run's second half.
    halfway = next((validation for validation in reversed(stretch) if validation.step <= latest.step / 2), first)
    early_gain, late_gain = initial_loss - halfway.loss, halfway.loss - latest.loss
    has_levelled_off = early_gain > 0.1 * initial_loss and late_gain < 0.1 * early_gain
    return has_risen or has_levelled_off


def _lasts(has_symptom: Callable[[Validation], bool], history: Sequence[Validation]) -> bool:
    """Whether the last two validations have a symptom, since one may be a spike. The final one counts alone."""
    count = 1 if history[-1].is_final else 2
    return len(history) >= count and all(map(has_symptom, history[-count:]))
