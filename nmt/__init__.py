"""Train and run the Transformer of "Attention Is All You Need".

The names here are the Python API. Everything in the submodules may change between releases.
"""

import importlib
from typing import TYPE_CHECKING, Any

from nmt.errors import NmtError

if TYPE_CHECKING:
    from nmt.corpus.preparing import prepare
    from nmt.engines.exporting import export
    from nmt.experiments.comparing import compare
    from nmt.experiments.sweeping import sweep
    from nmt.inspecting.describing import info
    from nmt.scoring import score
    from nmt.training.averaging import average
    from nmt.training.running.train import train
    from nmt.translating.translator import Translator

__version__ = "0.1.0"
__all__ = ["NmtError", "Translator", "average", "compare", "export", "info", "prepare", "score", "sweep", "train"]

# Imported on first use, because torch takes seconds to load and most commands begin without it.
_HOMES = {
    "average": "training.averaging",
    "compare": "experiments.comparing",
    "sweep": "experiments.sweeping",
    "export": "engines.exporting",
    "prepare": "corpus.preparing",
    "train": "training.running.train",
    "Translator": "translating.translator",
    "score": "scoring",
    "info": "inspecting.describing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nmt' has no attribute {name!r}")
    return getattr(importlib.import_module(f"nmt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
