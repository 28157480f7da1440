"""`torch.compile`, with a fallback to eager execution on machines where compiling fails."""

import logging
from collections.abc import Callable
from typing import Any

import torch

from nmt.engines.pytorch.hardware import is_out_of_memory
from nmt.training.execution import summarize_error

log = logging.getLogger(__name__)


class FallbackCompiler:
    """Compiles functions for inputs of any size. Once compiling has failed for one of them, they all run uncompiled."""

    def __init__(self) -> None:
        self._has_failed = False

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        from torch._dynamo import config as dynamo_config
        from torch._functorch import config as autograd_config
        from torch.fx.experimental import _config as tracing_config

        compiled = torch.compile(function, dynamic=True)

        def call_with_fallback(*arguments: Any) -> Any:
            if self._has_failed:
                return function(*arguments)
            try:
                # Torch compiles during a call, so our settings need to hold only for that long.
                with (
                    # The gradients are sent to the other processes layer by layer already.
                    dynamo_config.patch(optimize_ddp=False),
                    # Two sizes that happen to be equal now may differ in the next batch.
                    tracing_config.patch(use_duck_shape=False),  # type: ignore[attr-defined]
                    # The backward pass is compiled at once, so that it fails here if it fails at all.
                    autograd_config.patch(force_non_lazy_backward_lowering=True),
                ):
                    return compiled(*arguments)
            except Exception as error:
                if is_out_of_memory(error):
                    raise
                self._has_failed = True
                cause = summarize_error(error)
            result = function(*arguments)  # If the fault lies in the function itself, it is raised here.
            log.warning(
                f"torch.compile failed ({cause}), so training goes on uncompiled, and slower. It needs a C compiler "
                "and Python's headers. TORCHDYNAMO_DISABLE=1 skips the attempt."
            )
            return result

        return call_with_fallback
