"""From logits on a device to each sentence's best continuations."""

import math

import numpy as np
import torch
from torch import Tensor

from nmt.engines.beams import Beams, Candidates
from nmt.engines.engine import Allowed, Draw

BLOCK = 64  # neighbouring pieces whose log-probabilities are first judged by their maximum


def mean_distribution(logits: list[Tensor]) -> Tensor:
    """The logarithm of the networks' mean probabilities, in float32. It may overwrite `logits`."""
    log_probs = [torch.log_softmax(x, 1, out=x if x.is_cpu else None) for x in map(Tensor.float, logits)]
    return log_probs[0] if len(logits) == 1 else torch.stack(log_probs).logsumexp(0) - math.log(len(logits))


def leave_allowed(log_probs: Tensor, allowed: Allowed) -> Tensor:
    """Set to -∞ what may not come next. It may overwrite `log_probs`."""
    device = log_probs.device
    if allowed.forced is not None:
        rows = (allowed.forced >= 0).nonzero()[0]
        forced = log_probs[rows, allowed.forced[rows]]
    log_probs.index_fill_(1, torch.as_tensor(allowed.never, device=device), -math.inf)
    if allowed.bans.size:
        log_probs[allowed.bans[0], allowed.bans[1]] = -math.inf
    if allowed.forced is not None:
        log_probs[rows] = -math.inf
        log_probs[rows, allowed.forced[rows]] = forced
    return _drawn(log_probs, allowed.draw) if allowed.draw else log_probs


def _drawn(log_probs: Tensor, draw: Draw) -> Tensor:
    values, columns = log_probs, None
    if draw.top_k and draw.top_k < log_probs.size(1):
        values, columns = log_probs.topk(draw.top_k)
    cumulative = ((values - values.amax(1, keepdim=True)) / draw.temperature).softmax(1).cumsum(1)
    chance = torch.as_tensor(draw.chance, device=log_probs.device)
    drawn = (cumulative < chance[:, None] * cumulative[:, -1:]).sum(1, keepdim=True)
    drawn = drawn if columns is None else columns.gather(1, drawn)
    return torch.full_like(log_probs, -math.inf).scatter_(1, drawn, log_probs.gather(1, drawn))


def best(beams: Beams, log_probs: Tensor, width: int) -> Candidates:
    """`log_probs` is [beams, a multiple of BLOCK].

    The best lie in the `width` blocks with the greatest maxima, so one quick pass finds where to look.
    """
    blocks, per_beam = log_probs.view(-1, BLOCK), log_probs.size(1) // BLOCK
    _, starts, place = np.unique(beams.sentence, return_index=True, return_inverse=True)
    each, rank = np.arange(len(starts))[:, None], np.arange(len(beams)) - starts[place]

    own = blocks.amax(1).cpu().numpy().reshape(len(beams), per_beam)
    maxima = np.full((len(starts), rank.max() + 1, per_beam), -np.inf, np.float32)
    maxima[place, rank] = own + beams.total[:, None]
    maxima = maxima.reshape(len(starts), -1)  # [sentences, the blocks of all its beams]
    chosen = _greatest(maxima, width)
    real = maxima[each, chosen] > -np.inf
    chosen = starts[:, None] * per_beam + np.where(real, chosen, 0)  # [sentences, width] rows of `blocks`

    values = blocks.index_select(0, torch.as_tensor(chosen.ravel(), device=blocks.device)).cpu().numpy()
    values = np.where(real.reshape(-1, 1), values, -np.inf)
    totals = values + beams.total[chosen // per_beam].reshape(-1, 1)
    found = _greatest(totals.reshape(len(starts), -1), width)
    parent, column = np.divmod(chosen[each, found // BLOCK] * BLOCK + found % BLOCK, log_probs.size(1))
    log_prob = values.reshape(len(starts), -1)[each, found]
    return Candidates(beams, parent, np.where(log_prob > -np.inf, column, 0), log_prob)


def _greatest(x: np.ndarray, k: int) -> np.ndarray:
    """The columns of each row's `k` greatest values, the greatest first."""
    return torch.from_numpy(x).topk(min(k, x.shape[1])).indices.numpy()
