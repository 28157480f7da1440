"""Choosing a device where torch cannot use the GPU, and knowing when memory has run out."""

import pytest
import torch

from nmt import NmtError
from nmt.engines.pytorch import devices, hardware


@pytest.fixture(autouse=True)
def _no_earlier_warning():
    devices._warn_once.cache_clear()


@pytest.mark.parametrize(
    ("capability", "architectures", "is_usable"),
    [
        ((7, 0), ["sm_75", "sm_80", "compute_80"], False),
        ((7, 5), ["sm_75", "sm_80"], True),
        ((8, 9), ["sm_75", "sm_86"], True),
        ((8, 0), ["sm_75", "sm_86"], False),
        ((9, 0), ["sm_90a"], True),
        ((12, 0), ["sm_80", "sm_90"], False),
        ((12, 0), ["sm_80", "compute_90"], True),
        ((12, 1), ["sm_100", "sm_120"], True),
    ],
)
def test_a_gpu_is_taken_only_if_torch_has_code_for_it(monkeypatch, caplog, capability, architectures, is_usable):
    answers = {"is_available": True, "device_count": 1, "get_arch_list": architectures}
    for name, answer in (answers | {"get_device_capability": capability, "get_device_name": "Card"}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    assert devices.choose_device().type == ("cuda" if is_usable else "cpu")
    assert ("has no kernels for the Card" in caplog.text) != is_usable


def test_a_gpu_that_a_build_without_cuda_cannot_use_is_mentioned_once_unless_it_is_hidden(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(devices, "_NVIDIA_DRIVERS", [__file__])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    devices.choose_device()
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    devices.choose_device("cpu")
    assert not caplog.text
    assert devices.choose_device() == devices.choose_device() == torch.device("cpu")
    assert caplog.text.count("has an NVIDIA driver, but torch") == 1
    with pytest.raises(NmtError, match="built without CUDA"):
        devices.choose_device("cuda")


@pytest.mark.parametrize(
    ("text", "is_memory"),
    [
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("CUDA error: out of memory", True),
        ("CUDA error: device-side assert triggered", False),
    ],
)
def test_a_lack_of_memory_is_known_by_its_text(text, is_memory):
    assert hardware.is_out_of_memory(RuntimeError(text)) == is_memory
