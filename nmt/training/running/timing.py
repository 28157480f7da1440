"""How fast this machine trains a model, measured before a run begins."""

import gc
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from nmt.corpus.prepared import PreparedData
from nmt.model.transformer import Transformer
from nmt.recipe.settings import TrainingSettings
from nmt.store.config import ModelConfig
from nmt.training.data.batches import Pairs, Updates
from nmt.training.execution import explaining_memory, plan_execution
from nmt.training.learner import Learner

_TRIAL_SECONDS = 0.7
_MAX_WHOLE_TRIAL_TOKENS = 4096  # A larger update may take minutes, so a sample of its pairs is timed first.
_MIN_SAMPLE_TOKENS = 512
_MIN_SAMPLE_SECONDS = 1.0

_MATMUL_SECONDS = 0.2
_PRODUCTS_AT_ONCE = 4
_MIN_PRODUCT_SECONDS = 0.005  # The matrices are doubled until a product takes this long, which fills any device.
_MIN_MATRIX_SIZE = 128
_MAX_MATRIX_SIZE = 4096


def seconds_per_update(
    config: ModelConfig, settings: TrainingSettings, data: PreparedData, device: torch.device
) -> float:
    """Time real updates of a throwaway model, without compiling it."""
    plan = replace(plan_execution(config, settings, device), compiled=False)
    pairs = Updates(data, settings, config.max_positions)[1]
    with explaining_memory(device):
        seconds = _time_update(Learner(Transformer(config).initialize(), settings, plan), pairs)
    gc.collect()  # The run is about to be planned by the memory that is free.
    return seconds


def _time_update(learner: Learner, pairs: Pairs) -> float:
    def time_every(stride: int, min_seconds: float = _TRIAL_SECONDS) -> tuple[float, int]:
        """The seconds and the tokens of an update that takes one pair in `stride`."""
        sample = pairs.select(np.arange(0, len(pairs.target.lengths), stride))
        return _mean_seconds(lambda: learner.update(1, sample, 1e-4).item(), min_seconds), sample.target_tokens

    stride = pairs.target_tokens // _MIN_SAMPLE_TOKENS if pairs.target_tokens > _MAX_WHOLE_TRIAL_TOKENS else 1
    seconds, tokens = time_every(stride)
    while stride > 1 and seconds < _MIN_SAMPLE_SECONDS:
        stride = max(1, stride // 4)
        seconds, tokens = time_every(stride)
    if stride == 1:
        return seconds
    # The optimiser's step does not grow with the tokens. An update of one pair consists of little else.
    fixed_seconds, fixed_tokens = time_every(len(pairs.target.lengths), min_seconds=0)
    if tokens == fixed_tokens or fixed_seconds >= seconds:
        return seconds * pairs.target_tokens / tokens
    return seconds + (seconds - fixed_seconds) / (tokens - fixed_tokens) * (pairs.target_tokens - tokens)


def matmul_flops(device: torch.device, dtype: torch.dtype) -> float:
    """The floating-point operations per second of bare matrix products, which no training can exceed."""
    size = _MIN_MATRIX_SIZE
    while size < _MAX_MATRIX_SIZE and _seconds_per_product(size, device, dtype, 0) < _MIN_PRODUCT_SECONDS:
        size *= 2
    return 2 * size**3 / _seconds_per_product(size, device, dtype, _MATMUL_SECONDS)


def _seconds_per_product(size: int, device: torch.device, dtype: torch.dtype, min_seconds: float) -> float:
    matrix = torch.randn(size, size, device=device, dtype=dtype)

    def multiply() -> float:
        for _ in range(_PRODUCTS_AT_ONCE):
            product = matrix @ matrix
        return product[0, 0].item()  # This waits for the device.

    return _mean_seconds(multiply, min_seconds) / _PRODUCTS_AT_ONCE


def operations_per_target_token(config: ModelConfig, sources_per_target: float = 1.0) -> float:
    """The multiplications and additions in the weights' products, forwards and backwards."""
    source_weights, target_weights = 0, config.vocab_size * config.d_model
    for name, shape in config.weight_shapes.items():
        if len(shape) == 2 and (name.startswith("encoder.") or ".key_value." in name):
            source_weights += shape[0] * shape[1]
        elif len(shape) == 2 and name.startswith("decoder."):
            target_weights += shape[0] * shape[1]
    return 6 * (source_weights * sources_per_target + target_weights)


def _mean_seconds(work: Callable[[], object], min_seconds: float) -> float:
    """Repeat `work` for `min_seconds`. Work of a new size is slow at first, so its first time is not counted."""
    work()
    times: list[float] = []
    while not times or sum(times) < min_seconds:
        began = time.monotonic()
        work()
        times.append(time.monotonic() - began)
    return sum(times) / len(times)
