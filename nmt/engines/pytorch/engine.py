"""The `Engine` on torch."""

import threading
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from nmt.engines.beams import Beams, Candidates
from nmt.engines.engine import Allowed, Ids, Item, Result, Step
from nmt.engines.pytorch import candidates, hardware
from nmt.engines.pytorch.cache import Cache
from nmt.engines.pytorch.network import Network
from nmt.engines.threads import share, side_by_side
from nmt.model.arrays import load_network
from nmt.model.attention import RecordingAttention
from nmt.model.sequences import Sequences
from nmt.store.models import TrainedModel

_MOST_BEAMS = 1024  # in a batch on the processor
_CACHE_BYTES = 72 << 20  # a batch's keys and values, if its outputs are as long as its inputs
_SCORED_AT_ONCE = 256  # rows of logits


class TorchEngine:
    def __init__(self, models: Sequence[TrainedModel], device: str, precision: str, threads: int, workers: int) -> None:
        self._device = torch.device(device)
        self.device, self.precision = device, precision
        self.vocab_size = models[0].config.vocab_size
        self.max_positions = min(model.config.max_positions for model in models)
        self._threads, self._workers = threads, workers if self.device == "cpu" else 1
        self._networks = [Network(load_network(model), self._device, self.precision) for model in models]
        self._turn = threading.Lock()  # the count of threads is the whole process's

    def batch_size(self, length: int, beam: int, sentences: int) -> int:
        shapes = [network.config for network in self._networks]
        token_bytes = sum(4 * s.decoder_layers * s.heads * (s.d_k + s.d_v) for s in shapes) * (1 + beam)
        scale = 1 if self.device == "cpu" else 4
        # Each step reads all the weights, so the more there are, the larger a batch must be to repay that.
        budget = scale * max(_CACHE_BYTES, *(network.weight_bytes for network in self._networks))
        most = min(scale * _MOST_BEAMS // beam, budget // (token_bytes * length))
        return max(1, min(most, share(sentences, self._workers, least=16)))

    def map(self, work: Callable[[Item], Result], batches: Sequence[Item]) -> Iterator[Result]:
        def guarded(batch: Item) -> Result:
            with torch.inference_mode(), torch.autocast(self._device.type, enabled=False), hardware.memory_errors():
                return work(batch)

        workers = max(1, min(self._workers, len(batches)))
        threads = hardware.using_threads(self._threads // workers)
        with self._turn, threads, hardware.without_cudnn_attention(self._device):
            yield from side_by_side(guarded, batches, workers) if workers > 1 else map(guarded, batches)

    def begin(self, sources: Sequence[Ids], beam: int) -> Step:
        source = Sequences.of(sources).to(self._device)
        room = source.grid.numel() * 5 // 4 * beam
        caches = [Cache(source, n.layers.project_keys_values(n.layers.encode(source)), room) for n in self._networks]
        position = -1

        def step(beams: Beams, allowed: Allowed, width: int) -> Candidates:
            nonlocal position
            position += 1
            inputs = np.stack([beams.last, np.full_like(beams.last, position), beams.parent])
            ids, positions, parents = torch.as_tensor(inputs, device=self._device)
            logits = [
                network.output(network.layers.decode(ids, positions, cache.advance(parents)))
                for network, cache in zip(self._networks, caches, strict=True)
            ]
            return candidates.best(
                beams, candidates.leave_allowed(candidates.mean_distribution(logits), allowed), width
            )

        return step

    def score(self, sources: Sequence[Ids], read: Sequence[Ids], written: Sequence[Ids]) -> np.ndarray:
        source, target, wanted = (Sequences.of(side).to(self._device) for side in (sources, read, written))
        states = [network.layers(source, target).split(_SCORED_AT_ONCE) for network in self._networks]
        found = []
        for ids, *parts in zip(wanted.ids.split(_SCORED_AT_ONCE), *states, strict=True):
            logits = [network.output(part) for network, part in zip(self._networks, parts, strict=True)]
            found.append(candidates.mean_distribution(logits).gather(1, ids[:, None]).flatten())
        return torch.cat(found).cpu().numpy()

    def attend(self, sources: Sequence[Ids], read: Sequence[Ids]) -> list[np.ndarray]:
        layers, recorder = self._networks[0].layers, RecordingAttention()
        layers(Sequences.of(sources).to(self._device), Sequences.of(read).to(self._device), recorder)
        weights = torch.stack(recorder.weights[len(layers.encoder) + 1 :: 2], 1).float().cpu().numpy()
        return [own[:, :, : len(ids), : len(source)] for own, source, ids in zip(weights, sources, read, strict=True)]
