"""Turns logits on a device into each sentence's best continuations."""

import math

import numpy as np
import torch
from torch import Tensor

from nmt.engines.beams import Beams, Candidates
from nmt.engines.engine import Sampling, StepConstraints

BLOCK = 64  # The log-probabilities of this many neighbouring pieces are first judged by their maximum.


def ensemble_log_probs(logits: list[Tensor]) -> Tensor:
    """The logarithm of the networks' mean probabilities, in float32. This may overwrite `logits`."""
    log_probs = [torch.log_softmax(x, 1, out=x if x.is_cpu else None) for x in map(Tensor.float, logits)]
    if len(log_probs) == 1:
        return log_probs[0]
    return torch.stack(log_probs).logsumexp(0) - math.log(len(log_probs))


def apply_constraints(log_probs: Tensor, constraints: StepConstraints) -> Tensor:
    """The log-probabilities with -∞ for every piece that may not come next. This may overwrite `log_probs`."""
    forced, row_bans = constraints.forced, constraints.row_bans
    if forced is not None:  # A forced piece overrides the bans, so its log-probability is saved from them.
        forced_rows = (forced >= 0).nonzero()[0]
        forced_log_probs = log_probs[forced_rows, forced[forced_rows]]
    log_probs.index_fill_(1, torch.as_tensor(constraints.banned, device=log_probs.device), -math.inf)
    if row_bans.size:
        log_probs[row_bans[0], row_bans[1]] = -math.inf
    if forced is not None:
        log_probs[forced_rows] = -math.inf
        log_probs[forced_rows, forced[forced_rows]] = forced_log_probs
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
    uniform = torch.as_tensor(sampling.uniform, device=log_probs.device)
    sampled = (cumulative < uniform[:, None] * cumulative[:, -1:]).sum(1, keepdim=True)  # [rows, 1]
    if top_ids is not None:
        sampled = top_ids.gather(1, sampled)
    return torch.full_like(log_probs, -math.inf).scatter_(1, sampled, log_probs.gather(1, sampled))


def top_candidates(beams: Beams, log_probs: Tensor, width: int) -> Candidates:
    """Each sentence's `width` best continuations. `log_probs` is [beams, a multiple of BLOCK].

    They lie in the `width` blocks with the greatest maxima, so one quick pass finds where to look.
    """
    blocks = log_probs.view(-1, BLOCK)
    blocks_per_beam = log_probs.size(1) // BLOCK
    _, first_beam, sentence_of_beam = np.unique(beams.sentence, return_index=True, return_inverse=True)
    rank_of_beam = np.arange(len(beams)) - first_beam[sentence_of_beam]
    sentence_count = len(first_beam)
    sentences = np.arange(sentence_count)[:, None]

    # First find each sentence's best blocks, over all its beams. A sentence with fewer beams is padded with -∞.
    block_maxima = blocks.amax(1).cpu().numpy().reshape(len(beams), blocks_per_beam)
    block_totals = np.full((sentence_count, rank_of_beam.max() + 1, blocks_per_beam), -np.inf, np.float32)
    block_totals[sentence_of_beam, rank_of_beam] = block_maxima + beams.total[:, None]
    block_totals = block_totals.reshape(sentence_count, -1)  # [sentences, the blocks of all its beams]
    top_blocks = _top_k_indices(block_totals, width)
    is_real = block_totals[sentences, top_blocks] > -np.inf
    block_rows = first_beam[:, None] * blocks_per_beam + np.where(is_real, top_blocks, 0)  # [sentences, width]

    # Then fetch only those blocks from the device, and find the best pieces in them.
    fetched = blocks.index_select(0, torch.as_tensor(block_rows.ravel(), device=blocks.device)).cpu().numpy()
    fetched = np.where(is_real.reshape(-1, 1), fetched, -np.inf)  # [sentences * width, BLOCK]
    totals = fetched + beams.total[block_rows // blocks_per_beam].reshape(-1, 1)
    top = _top_k_indices(totals.reshape(sentence_count, -1), width)  # [sentences, width]
    flat_indices = block_rows[sentences, top // BLOCK] * BLOCK + top % BLOCK
    parent, ids = np.divmod(flat_indices, log_probs.size(1))
    log_prob = fetched.reshape(sentence_count, -1)[sentences, top]
    return Candidates(beams, parent, np.where(log_prob > -np.inf, ids, 0), log_prob)


def _top_k_indices(x: np.ndarray, k: int) -> np.ndarray:
    """The columns of each row's `k` greatest values, the greatest first."""
    return torch.from_numpy(x).topk(min(k, x.shape[1])).indices.numpy()
