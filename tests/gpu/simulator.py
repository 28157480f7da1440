"""A simulated CUDA device, on which a build of torch without CUDA runs nmt's CUDA branches.

A `DeviceTensor` says that it is on cuda:0, and wraps a tensor of the CPU, which does the arithmetic. Every operator
passes through `Card.run`, which refuses tensors on the wrong device, counts the waits for the device, and runs out of
memory as the card would. A card with `numbers=False` wraps tensors without storage, so that models of any size cost
nothing here, and whatever is fetched from it is zero.

It knows nothing of real kernels, of their workspace or of the allocator's gaps, nor of compiling, NCCL or speed.
"""

import sys
import weakref
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

import torch
import torch._dynamo  # Every optimiser imports this, and it must not find a GPU when it is first imported.
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import nmt

aten = torch.ops.aten
CUDA = torch.device("cuda", 0)
PACKAGE = str(Path(nmt.__file__).parent)


class Model(NamedTuple):
    capability: tuple[int, int]
    memory: float


MODELS = {
    "H100": Model((9, 0), 85e9),
    "T4": Model((7, 5), 15.8e9),
    "RTX 3070": Model((8, 6), 8.4e9),
    "P100": Model((6, 0), 17.1e9),
}
ARCHITECTURES = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "compute_120"]
CONTEXT_BYTES = 600_000_000  # The driver and the libraries take about this much before any tensor does.
ALLOCATION_MULTIPLE = 512

INDEXING = {aten.index.Tensor, aten.index_put.default, aten.index_put_.default, aten._index_put_impl_.default}
# The host cannot go on without the result of these, or without its size.
READING = {"_local_scalar_dense", "item", "is_nonzero", "equal", "nonzero", "masked_select", "_unique2", "bincount"}
# Inference mode passes these on whole. They may copy to another device, or may return their argument itself.
COMPOSITE = {"to", "contiguous", "reshape", "flatten"}


class WrongDeviceError(RuntimeError):
    pass


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = cls._make_wrapper_subclass(cls, values.shape, **layout, dtype=values.dtype, device=CUDA)
        tensor.values_on_host = values
        return tensor

    def __repr__(self):
        return f"DeviceTensor({self.values_on_host})"

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        raise WrongDeviceError(f"{operator} got a tensor of a simulated card outside that card's block or thread")


class Card(TorchDispatchMode):
    """One card, and what has been observed on it. `waits` and `unfused_attention` count by the line in nmt."""

    def __init__(self, name, memory, numbers):
        super().__init__()
        self.name = name
        self.capability = MODELS[name].capability
        self.memory = int(memory or MODELS[name].memory)
        self.host = torch.device("cpu" if numbers else "meta")
        self.taken_by_others = 0
        self.allocated = self.peak = self.failed_allocations = self.largest_download = 0
        self.waits = Counter()
        self.unfused_attention = Counter()
        self._storages = {}

    @property
    def free(self):
        return self.memory - CONTEXT_BYTES - self.taken_by_others - self.allocated

    def leave_free(self, free_bytes):
        """Let another program take all the memory that is free but this much."""
        self.taken_by_others += self.free - int(free_bytes)

    def reset_peak(self, device=None):
        self.peak = self.allocated

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.overloadpacket.__name__ in COMPOSITE:
            with self:
                return operator.decompose(*args, **kwargs or {})
        return self.run(operator, args, kwargs or {})

    def run(self, operator, args, kwargs):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        on_card = [tensor for tensor in tensors if isinstance(tensor, DeviceTensor)]
        destination = kwargs.get("device")
        makes_on_card = bool(on_card) if destination is None else destination.type == "cuda"
        if not on_card and not makes_on_card:
            return operator(*args, **kwargs)
        if self.capability < (7, 5):
            raise torch.AcceleratorError("CUDA error: no kernel image is available for execution on the device")
        self._check_devices(operator, args, tensors)
        if self._waits(operator, args, kwargs, tensors, makes_on_card):
            self.waits[place_in_nmt()] += 1

        host_args, host_kwargs = tree_map_only(DeviceTensor, lambda tensor: tensor.values_on_host, (args, kwargs))
        if destination is not None and makes_on_card:
            host_kwargs["device"] = self.host
        if not makes_on_card:
            self.largest_download = max(self.largest_download, args[0].nbytes)
        if self.host.type == "meta" and not makes_on_card:
            return torch.zeros(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
        if self.host.type == "meta" and operator.overloadpacket.__name__ in ("_local_scalar_dense", "item"):
            return torch.zeros((), dtype=args[0].dtype).item()
        result = operator(*host_args, **host_kwargs)

        if operator._schema.is_mutable:
            wrappers = {id(tensor.values_on_host): tensor for tensor in on_card}
            return tree_map_only(torch.Tensor, lambda values: wrappers.get(id(values), values), result)
        if not makes_on_card:
            return result
        with torch.inference_mode(args[0].is_inference()) if operator.is_view else nullcontext():
            return tree_map_only(torch.Tensor, self._allocate, result)

    def _check_devices(self, operator, args, tensors):
        """CUDA takes a scalar from the host anywhere, a host's tensor in a copy, and its indices in indexing."""
        if operator is aten.copy_.default:
            return
        if operator in INDEXING:
            values = [tensor for tensor in args[2:3] if tensor.dim()]
            tensors = [args[0], *values]
            is_mixed = not all(isinstance(tensor, DeviceTensor) for tensor in tensors)
        else:
            is_mixed = len({tensor.device for tensor in tensors if tensor.dim() or tensor.is_cuda}) > 1
        if is_mixed:
            raise WrongDeviceError(f"{operator} got tensors on cuda:0 and on cpu, at {place_in_nmt()}")

    def _waits(self, operator, args, kwargs, tensors, makes_on_card):
        """Whether the host has to wait here until the device has done all its work."""
        has_host_tensor = not all(isinstance(tensor, DeviceTensor) for tensor in tensors)
        if operator is aten._to_copy.default:
            is_upload = has_host_tensor
            return not kwargs.get("non_blocking") if is_upload else not makes_on_card
        if operator is aten.copy_.default:
            return has_host_tensor
        if operator in INDEXING:  # A host's indices or value are uploaded, and a mask has to be counted.
            return has_host_tensor or any(index is not None and index.dtype == torch.bool for index in args[1])
        return operator.overloadpacket.__name__ in READING

    def _allocate(self, values):
        storage = values.untyped_storage()
        if storage._cdata not in self._storages:
            size = storage.nbytes() + -storage.nbytes() % ALLOCATION_MULTIPLE
            if size > self.free:
                self.failed_allocations += 1
                raise torch.OutOfMemoryError(f"CUDA out of memory. Tried to allocate {size:,} bytes.")
            self._storages[storage._cdata] = size
            self.allocated += size
            self.peak = max(self.peak, self.allocated)
            weakref.finalize(storage, self._release, storage._cdata)
        return DeviceTensor(values)

    def _release(self, key):
        self.allocated -= self._storages.pop(key)

    def attention(self, q, k, v, attn_mask=None, *, is_causal=False, scale=None):
        """Torch's attention, by the CPU's fused kernel wherever CUDA would take one of its own."""
        tensors = [tensor for tensor in (q, k, v, attn_mask) if tensor is not None]
        can_fuse = all(tensor.dim() == 4 and tensor.stride(-1) == 1 for tensor in tensors)
        if q.is_cuda and not can_fuse:
            self.unfused_attention[place_in_nmt()] += 1
        if not q.is_cuda or not can_fuse or q.size(-1) != v.size(-1):
            return torch._C._nn.scaled_dot_product_attention(q, k, v, attn_mask, is_causal=is_causal, scale=scale)
        if torch.is_autocast_enabled("cuda"):
            q, k, v = (tensor.to(torch.get_autocast_dtype("cuda")) for tensor in (q, k, v))
        if attn_mask is not None and attn_mask.dtype == torch.bool:
            attn_mask = torch.zeros_like(attn_mask, dtype=q.dtype).masked_fill(~attn_mask, -torch.inf)
        return aten._scaled_dot_product_flash_attention_for_cpu(
            q, k, v, is_causal=is_causal, attn_mask=attn_mask, scale=scale
        )[0]


def place_in_nmt():
    frame = sys._getframe()
    while frame and not frame.f_code.co_filename.startswith(PACKAGE):
        frame = frame.f_back
    return f"{Path(frame.f_code.co_filename).relative_to(PACKAGE)}:{frame.f_lineno}" if frame else "a test"


@contextmanager
def simulated_card(name, memory=None, numbers=True):
    """Within this block and this thread, torch has one card of this name, with `memory` bytes if that is given."""
    card = Card(name, memory, numbers)
    major, minor = card.capability
    properties = SimpleNamespace(name=name, major=major, minor=minor, total_memory=card.memory)

    def nothing(*_, **__):
        pass

    cuda = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "get_arch_list": lambda: ARCHITECTURES,
        "get_device_properties": lambda device=None: properties,
        "mem_get_info": lambda device=None: (card.free, card.memory),
        "memory_allocated": lambda device=None: card.allocated,
        "memory_reserved": lambda device=None: card.allocated,
        "max_memory_allocated": lambda device=None: card.peak,
        "reset_peak_memory_stats": card.reset_peak,
        "is_current_stream_capturing": lambda: False,
        "manual_seed": torch.default_generator.manual_seed,  # The CPU's generator does the card's sampling.
        **dict.fromkeys(("_lazy_init", "get_rng_state", "set_rng_state"), nothing),
    }
    with ExitStack() as stack:
        stack.enter_context(patch.multiple(torch.cuda, **cuda))
        stack.enter_context(patch.object(torch.Tensor, "pin_memory", lambda tensor: tensor))
        stack.enter_context(patch.object(torch.accelerator, "device_index", lambda index: nullcontext()))
        stack.enter_context(patch.object(F, "scaled_dot_product_attention", card.attention))
        stack.enter_context(patch("nmt.engines.selection._has_gpu_driver", lambda: True))
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))  # The backward pass stays in this thread.
        # `torch.tensor(..., device=)` then copies by an operator, and `Module.to` keeps tied weights tied.
        for switch in (torch._C._set_only_lift_cpu_tensors, torch.__future__.set_swap_module_params_on_conversion):
            switch(True)
            stack.callback(switch, False)
        yield stack.enter_context(card)
