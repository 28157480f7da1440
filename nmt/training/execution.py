"""How to train a given shape on a given device: the precision, the kernels and the size of a micro-batch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from nmt.engines.pytorch import hardware
from nmt.errors import Argument, Message, NmtError
from nmt.recipe.settings import TrainingSettings
from nmt.store.config import ModelConfig
from nmt.training.data.batches import Multiples

_BYTES_PER_PARAMETER = 20  # weight, gradient, Adam's two moments, and the copies made while computing and saving
_CPU_MICRO_BATCH = 2560  # larger ones fall out of the cache


@dataclass(frozen=True)
class ExecutionPlan:
    device: torch.device
    dtype: torch.dtype
    micro_batch_tokens: int
    loss_chunk: int  # tokens whose logits exist at once
    multiples: Multiples
    compiled: bool

    def __str__(self) -> str:
        paths = "attention as batched products, windowed dropout" if self.device.type == "cpu" else "fused attention"
        if self.device.type == "cuda":
            paths += ", compiled layers" if self.compiled else ", not compiled (no Triton or C compiler)"
        dtype = str(self.dtype).removeprefix("torch.")
        return f"{dtype}, {paths}, fused loss and Adam, up to {self.micro_batch_tokens:,} tokens at once"


def plan_execution(config: ModelConfig, settings: TrainingSettings, device: torch.device) -> ExecutionPlan:
    dtype, cpu = choose_dtype(settings.precision, device), device.type == "cpu"
    # What the backward pass keeps for one source and one target token, rounded up.
    inner = 4 * config.heads * max(config.d_k, config.d_v) + 6 * config.d_model
    values = config.encoder_layers * (inner + 2 * config.d_ff) + config.decoder_layers * 2 * (inner + config.d_ff)
    per_token = values * (4 if dtype == torch.float32 else 3)
    room = 0.6 * (hardware.total_memory(device) - _BYTES_PER_PARAMETER * config.parameters)
    fitting = max(256, int(room / per_token) // 256 * 256)
    return ExecutionPlan(
        device=device,
        dtype=dtype,
        micro_batch_tokens=settings.micro_batch_tokens or (min(fitting, _CPU_MICRO_BATCH) if cpu else fitting),
        loss_chunk=512 if cpu else min(8192, fitting),
        # oneDNN, behind bfloat16, compiles a kernel for each size that it meets, and tensor cores want eights.
        multiples=(1, 1, 1) if dtype == torch.float32 else (32, 4, 2) if cpu else (8, 2, 8),
        compiled=hardware.can_compile(device),
    )


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    native = {"float32": torch.float32}
    if device.type == "cuda" and torch.cuda.get_device_capability(device) >= (7, 0):
        native["float16"] = torch.float16
    if hardware.native_bfloat16(device):
        native["bfloat16"] = torch.bfloat16
    if precision == "auto":
        return [*native.values()][-1]
    if precision not in native:
        raise NmtError(
            f"training.precision is {precision}, which {hardware.device_name(device)} would only emulate, slowly.",
            f"Use auto or {' or '.join(native)}.",
        )
    return native[precision]


def check_memory(config: ModelConfig, device: torch.device, replicas: int) -> None:
    """Refuse a model that cannot fit, before the system kills the process for it."""
    parameters = config.parameters
    needed, present = _BYTES_PER_PARAMETER * parameters * replicas, hardware.total_memory(device)
    if needed > present:
        raise NmtError(
            f"Training {parameters:,} parameters takes about {needed / 1000000000.0:,.1f} GB, and {device} has "
            f"{present / 1000000000.0:,.1f} GB.",
            "Lower model.d_model, model.d_ff or model.layers.",
        )


@contextmanager
def explaining_memory(plan: ExecutionPlan, settings: TrainingSettings) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not hardware.is_out_of_memory(error):
            raise
        half = max(1, min(plan.micro_batch_tokens, settings.batch_tokens) // 2)
        raise NmtError(
            f"{plan.device} ran out of memory.",
            Message(
                "Try again with ",
                Argument("overrides", [f"training.micro_batch_tokens={half}"]),
                ": the run resumes from the last checkpoint, and the updates stay the same size.",
            ),
        ) from error


def cause_of(error: BaseException) -> str:
    """torch follows the cause with stacks and advice for its own developers."""
    return " ".join(str(error).strip().split("\n\n")[0].split())[:300].rstrip(".")
