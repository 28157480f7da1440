"""Leaving torch as the host program had set it up."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from nmt.engines.pytorch.hardware import without_cudnn_attention
from nmt.system.environment import restoring_variable


@contextmanager
def using_device(device: torch.device) -> Iterator[None]:
    """Make `device` the current one. Afterwards, restore that, cuDNN's setting, the threads and the generators."""
    accelerators = [] if device.type == "cpu" else [device]
    with ExitStack() as stack:
        stack.enter_context(without_cudnn_attention(device))
        stack.enter_context(torch.accelerator.device_index(device.index))
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        # Torch sets this variable when it imports its compiler, which every optimiser makes it do.
        stack.enter_context(restoring_variable("TORCHINDUCTOR_CACHE_DIR"))
        stack.enter_context(torch.random.fork_rng(accelerators, device_type=device.type))
        yield
