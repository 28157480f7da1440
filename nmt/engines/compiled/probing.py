"""Runs the probe on the compiled core."""

import ctypes
from dataclasses import replace
from types import SimpleNamespace
from typing import cast

from nmt.engines.compiled.engine import CompiledEngine
from nmt.engines.probing.cases import narrowed, probe_weight, short_case
from nmt.engines.probing.reference import standard_result
from nmt.store.models import TrainedModel
from nmt.store.probes import agree
from nmt.vocabulary import Vocabulary

_INT8_TOLERANCE = (
    0.012  # Rounding to 8 bits would hide a mild edit to `nmt/model/`, so those are looked for in float32.
)


def core_is_standard(model: TrainedModel, core: ctypes.CDLL) -> bool:
    """Whether the core computes the standard network for this model, which an edit to its programs would change."""
    config, case = replace(narrowed(model.config), encoder_layers=1, decoder_layers=1), short_case()
    weights = {name: probe_weight(config, name, shape, loudness=1) for name, shape in config.weight_shapes.items()}
    narrow_model = TrainedModel(config, weights, cast(Vocabulary, SimpleNamespace(absent=())), model.metadata)
    found = CompiledEngine([narrow_model], core, threads=1, workers=1).score(case.sources, case.targets, case.labels)
    return agree(found, standard_result(config, case, loudness=1), _INT8_TOLERANCE)
