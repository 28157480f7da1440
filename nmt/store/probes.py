"""The probes that are stored with a model and with a run, which say what code trained them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

# Two computations of one network in float32 differ by a small fraction of this.
_TOLERANCE = 3e-5
_GRADIENT_TOLERANCE = 0.01  # A rounding error may switch a ReLU, and its gradient with it.


@dataclass(frozen=True)
class Probe:
    """What a network gave for the cases of `engines/probing/cases.py`. It does not depend on the trained weights."""

    length: Annotated[int, Meta(ge=1)]  # The sentences of the long case had this many pieces.
    is_standard: bool  # The weights' names and the values were those of `engines/probing/reference.py`.
    values: list[list[float]]  # Each case has its log-probabilities, and the short case comes first.


@dataclass(frozen=True)
class TrainingProbe:
    """A first pass of training through a narrow network. It shows edits to initial weights, dropout and loss."""

    generator: float  # This sums some of torch's random numbers, which may differ between platforms.
    values: list[float]  # These are the number of trained parameters, the loss, and the next random number.
    gradient_norm: float


def is_standard(probe: Probe | None) -> bool:
    """A model without a probe is pretrained, or comes from a release that stored none."""
    return probe is None or probe.is_standard


def same_network(first: Probe | None, second: Probe | None) -> bool:
    """Whether two probes of one configuration show the same network."""
    if first is None or second is None or (first.is_standard and second.is_standard):
        return is_standard(first) and is_standard(second)
    cases = list(zip(first.values, second.values, strict=False))
    comparable = cases if first.length == second.length else cases[:1]
    return bool(comparable) and all(agree(*values) for values in comparable)


def same_training(first: TrainingProbe | None, second: TrainingProbe | None) -> bool:
    """Whether nothing shows two probes of one recipe to differ. Those with other random numbers can show nothing."""
    if first is None or second is None or not math.isclose(first.generator, second.generator, rel_tol=_TOLERANCE):
        return True
    has_same_gradient = math.isclose(first.gradient_norm, second.gradient_norm, rel_tol=_GRADIENT_TOLERANCE)
    values = zip(first.values, second.values, strict=False)
    return has_same_gradient and all(math.isclose(*pair, rel_tol=_TOLERANCE) for pair in values)


def agree(
    found: Sequence[float] | np.ndarray, expected: Sequence[float] | np.ndarray, tolerance: float = _TOLERANCE
) -> bool:
    """Whether the difference is small, relative to the norm of the expected values. NaN agrees with nothing."""
    if np.shape(found) != np.shape(expected):
        return False
    return bool(np.linalg.norm(np.subtract(found, expected)) <= tolerance * np.linalg.norm(expected))
