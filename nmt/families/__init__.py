"""The families of models that nmt runs. Each has one module here, and a line in `FAMILIES`.

`loading.py` opens a model by its name. `huggingface/` reads the checkpoints of transformers, `firefox/` reads Marian's
own files, and `exporting/` writes both.
"""

import functools
import importlib

from nmt.families.base import Family, TransformersFamily

# The key is the name that stored records have, and the value is the family's module and class. A checkpoint belongs
# to the first family that recognises it, so a variant stands before the family that it derives from.
FAMILIES = {
    "opus-mt": "opus_mt.OpusMt",
    "marian": "marian.Marian",
    "madlad": "madlad.Madlad",
    "t5": "t5.T5",
    "nllb": "nllb.Nllb",
    "m2m100": "m2m100.M2M100",
    "firefox": "firefox.Firefox",
    "paper": "paper.Paper",
}


@functools.cache
def get_family(name: str) -> Family:
    """The family of this name. Only its own module is imported, which keeps start-up short."""
    module, class_name = FAMILIES[name].split(".")
    return getattr(importlib.import_module(f"{__name__}.{module}"), class_name)()


def families_of_type(model_type: object) -> list[TransformersFamily]:
    """The families that transformers stores under this `model_type`, in the order of the registry."""
    families = (family for family in map(get_family, FAMILIES) if isinstance(family, TransformersFamily))
    return [family for family in families if family.model_type == model_type]
