"""Whether `nmt/model/` computes the network that a model was trained in, and whether that is the standard one."""

import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from nmt.store.models import TrainedModel, other_network_error
from nmt.store.probes import is_standard, same_network

_PACKAGE = Path(__file__).parents[2]
_NETWORK_SOURCES = ("model/**/[!.]*.py", "store/positions.py", "engines/compiled/architecture.py")
# With this checksum, those files are known to compute the standard network, so int8 can start without asking torch.
# An experiment must leave it as it is. `tests/model/test_probe.py` has the new value once it has tested other files.
STANDARD_SOURCE_CHECKSUM = 3669296456


class NetworkVerdict(NamedTuple):
    """What `nmt/model/` computes for a model."""

    is_standard: bool
    is_as_trained: bool


def judge(model: TrainedModel) -> NetworkVerdict:
    """Compare `nmt/model/` with the model's probe. Torch is imported only if either may be edited.

    A model of the standard network may be run with an edit, which is an experiment. One that was trained with an edit
    is refused by any other network, since its owner has most likely changed the code and forgotten it.
    """
    is_loaded = "nmt.model.transformer" in sys.modules  # Then a program may have changed it without touching a file.
    if is_standard(model.probe) and not is_loaded and not is_source_edited():
        return NetworkVerdict(is_standard=True, is_as_trained=True)

    from nmt.engines.pytorch.probing import probe_model

    present = probe_model(model, model.probe.length if model.probe else None)
    is_as_trained = same_network(model.probe, present)
    if not is_as_trained and model.probe and model.probe.values and not model.probe.is_standard:
        raise other_network_error(model.folder)
    return NetworkVerdict(present.is_standard, is_as_trained)


def is_source_edited() -> bool:
    return source_checksum() != STANDARD_SOURCE_CHECKSUM


def source_checksum() -> int:
    """The CRC-32 of the files that define the network, whatever their line endings are."""
    paths = [path for pattern in _NETWORK_SOURCES for path in sorted(_PACKAGE.glob(pattern))]
    return zlib.crc32(b"".join(path.read_bytes() for path in paths).replace(b"\r", b""))


def describe_bypassed(fast_paths: Sequence[str]) -> str:
    """A sentence on the fast paths that the probe has ruled out."""
    return f"These fast paths differ from nmt/model/, and give way to it: {', '.join(fast_paths)}."
