"""What Marian's two formats of weights have in common."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from nmt.store.tensors import Tensors
from nmt.system.records import DamagedFileError

OPTIONS = "special:model.yml"  # This item holds the configuration, as text.

MAX_ITEMS = 10_000
MAX_COMPRESSION = 50  # Weights shrink by a quarter or so. A file that claims to unpack to far more holds none.
MAX_WEIGHT = 1e6  # No training gives such a weight, and the sums of larger ones might overflow.


class MarianCheckpoint(NamedTuple):
    options: bytes
    tensors: Tensors  # They are float32, and have Marian's names and shapes, in which a matrix is [in, out].


def check_values(name: str, array: np.ndarray) -> None:
    if not -MAX_WEIGHT <= float(array.min()) <= float(array.max()) <= MAX_WEIGHT:  # NaN fails any comparison.
        raise ValueError(f"{name!r} has values that are not finite, or are far too large")


def damage_error(path: Path, cause: object) -> DamagedFileError:
    advice = "Copy or download it again (in a clone, `git lfs pull`)."
    return DamagedFileError(f"{path} cannot be read: {str(cause).strip().rstrip('.')}.", advice)
