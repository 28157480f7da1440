"""The simulator notices the faults that the other tests rely on it for."""

import pytest
import torch

pytestmark = pytest.mark.simulated


def test_tensors_on_two_devices_are_refused(simulate):
    with simulate("T4"):
        on_card = torch.ones(3, device="cuda")
        assert (on_card * torch.tensor(2.0)).cpu().tolist() == [2, 2, 2]
        for mixing in (lambda: on_card + torch.ones(3), lambda: torch.ones(3)[on_card.long()]):
            with pytest.raises(RuntimeError, match="on cuda:0 and on cpu"):
                mixing()


@pytest.mark.parametrize(
    ("operation", "waits"),
    [
        (lambda x: x.sum().item(), 1),
        (lambda x: bool(x[0]), 1),
        (lambda x: x.cpu(), 1),
        (lambda x: x[x > 0], 1),
        (lambda x: x[torch.tensor([0, 1])], 1),
        (lambda x: torch.tensor([1, 2], device="cuda"), 1),
        (lambda x: torch.ones(2).pin_memory().to("cuda", non_blocking=True), 0),
        (lambda x: x.mul(2).topk(2), 0),
    ],
)
@pytest.mark.parametrize("inference", [False, True])
def test_waits_are_counted(simulate, operation, waits, inference):
    with simulate("H100") as card, torch.inference_mode(inference):
        operation(torch.ones(3, device="cuda"))
    assert card.waits.total() == waits


def test_memory_is_counted_freed_and_exhausted(simulate):
    with simulate("T4", numbers=False) as card:
        first = torch.empty(10**9, device="cuda")
        view = first[::2]
        del first
        assert card.allocated == 4 * 10**9
        with pytest.raises(torch.OutOfMemoryError):
            torch.empty(3 * 10**9, device="cuda")
        del view
        assert torch.empty(3 * 10**9, device="cuda").is_cuda
        assert (card.allocated, card.peak) == (0, 12 * 10**9)
