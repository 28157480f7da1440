"""Two training loops as their users would write them: plain torch, and transformers.

Run by benchmarks.train, which reads the count of real target tokens that is printed after each update.
Arguments: the kind of model, the precision, the attention of transformers, and a JSON file of settings and pairs.
"""

import itertools
import json
import math
import random
import sys
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

PAD, BOS, EOS = 0, 2, 3


class PlainTorch(nn.Module):
    def __init__(self, job):
        super().__init__()
        d = job["d_model"]
        self.embedding = nn.Embedding(job["vocab_size"], d)
        nn.init.normal_(self.embedding.weight, std=d**-0.5)
        angles = torch.arange(512)[:, None] / 10000 ** (torch.arange(0, d, 2) / d)
        self.positions = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
        self.dropout = nn.Dropout(job["dropout"])
        sizes = d, job["heads"], job["layers"], job["layers"], job["d_ff"]
        self.stacks = nn.Transformer(*sizes, job["dropout"], batch_first=True)
        self.stacks.encoder.norm = self.stacks.decoder.norm = None
        for layer in (*self.stacks.encoder.layers, *self.stacks.decoder.layers):  # Only the paper's dropout stays.
            layer.dropout.p = layer.self_attn.dropout = getattr(layer, "multihead_attn", layer.self_attn).dropout = 0.0

    def embed(self, ids):
        scale = math.sqrt(self.embedding.embedding_dim)
        return self.dropout(self.embedding(ids) * scale + self.positions[: ids.size(1)])

    def forward(self, source, target):
        states = self.stacks(
            self.embed(source),
            self.embed(target),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(target.size(1)),
            src_key_padding_mask=source == PAD,
            memory_key_padding_mask=source == PAD,
        )
        return F.linear(states, self.embedding.weight)


class Transformers(nn.Module):
    def __init__(self, job, attention):
        from transformers import MarianConfig, MarianMTModel

        super().__init__()
        sizes = {"layers": job["layers"], "attention_heads": job["heads"], "ffn_dim": job["d_ff"]}
        config = MarianConfig(
            **{f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()},
            **{name: job[name] for name in ("vocab_size", "d_model", "dropout")},
            activation_function="relu",
            scale_embedding=True,
            pad_token_id=PAD,
            decoder_start_token_id=BOS,
            eos_token_id=EOS,
            forced_eos_token_id=EOS,
            attn_implementation=attention,
        )
        self.model = MarianMTModel(config)

    def forward(self, source, target):
        return self.model(source, source != PAD, target, use_cache=False).logits


def batches(pairs, tokens):
    """Sorted by length, cut at `tokens` with padding, and shuffled; pass after pass."""
    for seed in itertools.count():
        chance, cut = random.Random(seed), [[]]
        for pair in sorted(pairs, key=lambda pair: (max(map(len, pair)), len(pair[1]), chance.random())):
            if (len(cut[-1]) + 1) * (max(map(len, pair)) + 1) > tokens:
                cut.append([])
            cut[-1].append(pair)
        for batch in chance.sample(cut, len(cut)):
            rows = [(torch.tensor([*s, EOS]), torch.tensor([BOS, *t]), torch.tensor([*t, EOS])) for s, t in batch]
            yield [pad_sequence(column, batch_first=True) for column in zip(*rows, strict=True)]


def updates(model, job, precision, rate):
    """Train for ever, yielding each update's real target tokens. `rate()` gives the learning rate."""
    adam = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), eps=1e-9, fused=True)
    for source, target, labels in batches(job["pairs"], job["batch_tokens"]):
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
            logits = model(source, target)
        F.cross_entropy(logits.flatten(0, 1), labels.flatten(), ignore_index=PAD, label_smoothing=0.1).backward()
        del logits
        adam.param_groups[0]["lr"] = rate()
        adam.step()
        adam.zero_grad()
        yield int((labels != PAD).sum())


if __name__ == "__main__":
    kind, precision, attention, path = sys.argv[1:]
    job = json.loads(Path(path).read_text())
    model = PlainTorch(job) if kind == "torch" else Transformers(job, attention)
    for tokens in updates(model, job, precision, lambda: 1e-4):
        print("tokens", tokens, flush=True)
