"""Turns logits on a device into each sentence's best continuations.

Everything is sent to the device without waiting for it. So a step waits only once, for the candidates at its end.
"""

import math

import numpy as np
import torch
from torch import Tensor

from nmt.engines.beams import Beams, Candidates
from nmt.engines.engine import Sampling, StepConstraints
from nmt.model.sequences import to_device

BLOCK = 64  # The log-probabilities of this many neighbouring pieces are first judged by their maximum.


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    return to_device(torch.from_numpy(array), device)


def ensemble_log_probs(logits: list[Tensor]) -> Tensor:
    """The logarithm of the networks' mean probabilities, in float32. This may overwrite `logits`."""
    log_probs = [torch.log_softmax(x, 1, out=x if x.is_cpu else None) for x in map(Tensor.float, logits)]
    if len(log_probs) == 1:
        return log_probs[0]
    return torch.stack(log_probs).logsumexp(0) - math.log(len(log_probs))


class ConstraintMask:
    """Applies the constraints of each step of one search. The bans that hold for every beam stay on the device."""

    def __init__(self) -> None:
        self._banned: np.ndarray | None = None
        self._banned_on_device = torch.empty(0)

    def __call__(self, log_probs: Tensor, constraints: StepConstraints) -> Tensor:
        """The log-probabilities with -∞ for every piece that may not come next. This may overwrite `log_probs`."""
        device, pieces = log_probs.device, log_probs.size(1)
        flat = log_probs.view(-1)
        if constraints.banned is not self._banned:
            self._banned = constraints.banned
            self._banned_on_device = upload(constraints.banned, device)

        forced = constraints.forced
        if forced is not None:  # A forced piece overrides the bans, so its log-probability is saved from them.
            rows = (forced >= 0).nonzero()[0]
            forced_rows, forced_places = upload(np.stack([rows, rows * pieces + forced[rows]]), device)
            forced_log_probs = flat.index_select(0, forced_places)
        log_probs.index_fill_(1, self._banned_on_device, -math.inf)
        if constraints.row_bans.size:
            rows, ids = constraints.row_bans
            flat.index_fill_(0, upload(rows * pieces + ids, device), -math.inf)
        if forced is not None:
            log_probs.index_fill_(0, forced_rows, -math.inf)
            flat.index_copy_(0, forced_places, forced_log_probs)
        if constraints.sampling:
            return _mask_all_but_sample(log_probs, constraints.sampling)
        return log_probs


def _mask_all_but_sample(log_probs: Tensor, sampling: Sampling) -> Tensor:
    """Sample one piece in each row by inverting the cumulative distribution, and give every other piece -∞."""
    eligible = log_probs
    top_ids = None
    if sampling.top_k and sampling.top_k < log_probs.size(1):
        eligible, top_ids = log_probs.topk(sampling.top_k)
    cumulative = ((eligible - eligible.amax(1, keepdim=True)) / sampling.temperature).softmax(1).cumsum(1)
    uniform = upload(sampling.uniform, log_probs.device)
    sampled = (cumulative < uniform[:, None] * cumulative[:, -1:]).sum(1, keepdim=True)  # [rows, 1]
    if top_ids is not None:
        sampled = top_ids.gather(1, sampled)
    return torch.full_like(log_probs, -math.inf).scatter_(1, sampled, log_probs.gather(1, sampled))


def top_candidates(beams: Beams, log_probs: Tensor, width: int) -> Candidates:
    """Each sentence's `width` best continuations. `log_probs` is [beams, a multiple of BLOCK].

    They lie in the `width` blocks with the greatest maxima, so one quick pass finds where to look.
    """
    host_rows, host_totals = _beams_by_sentence(beams)
    rows = upload(host_rows, log_probs.device)  # [sentences, beams]
    totals = upload(host_totals, log_probs.device)  # [sentences, beams]
    blocks = log_probs.view(len(beams), -1, BLOCK)

    # First find each sentence's best blocks, over all its beams.
    block_totals = (blocks.amax(2)[rows] + totals[:, :, None]).flatten(1)  # [sentences, the blocks of all its beams]
    top_blocks = block_totals.topk(min(width, block_totals.size(1))).indices  # [sentences, width]
    beam, block = top_blocks // blocks.size(1), top_blocks % blocks.size(1)

    # Then find the best pieces in those blocks.
    pieces = blocks[rows.gather(1, beam), block]  # [sentences, width, BLOCK]
    piece_totals = (pieces + totals.gather(1, beam)[:, :, None]).flatten(1)
    top_totals, top = piece_totals.topk(min(width, piece_totals.size(1)))  # each [sentences, width]
    top_beam = beam.gather(1, top // BLOCK)
    top_id = block.gather(1, top // BLOCK) * BLOCK + top % BLOCK
    top_log_prob = pieces.flatten(1).gather(1, top).masked_fill(top_totals == -math.inf, -math.inf)

    # The log-probabilities travel as their bits, so that one copy brings everything to the host.
    ranks, ids, bits = torch.stack([top_beam.int(), top_id.int(), top_log_prob.view(torch.int32)]).cpu().numpy()
    log_prob = bits.view(np.float32)
    parent = np.take_along_axis(host_rows, ranks, 1)
    return Candidates(beams, parent, np.where(log_prob > -np.inf, ids, 0).astype(np.int64), log_prob)


def _beams_by_sentence(beams: Beams) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the totals of each sentence's beams. A sentence with fewer repeats its first, with a total of -∞."""
    _, first_rows, counts = np.unique(beams.sentence, return_index=True, return_counts=True)
    ranks = np.arange(counts.max())
    is_real = ranks < counts[:, None]  # [sentences, beams]
    rows = first_rows[:, None] + np.where(is_real, ranks, 0)
    return rows, np.where(is_real, beams.total[rows], np.float32(-np.inf))
