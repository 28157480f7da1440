"""The BLEU that the fastest peer, a transformers loop, reaches in a given time, to set beside `nmt train --minutes`.

It has 2 + 2 layers of the width in recipes/multi30k.yaml, and Adam with linear decay to zero when the time is up. Its
batches are sorted by length, since it pays for padding in every layer. Only its updates count against the time.
"""

import argparse
import time

import torch
from torch.nn.utils.rnn import pad_sequence

import nmt
from benchmarks.peers.contestants import id_lists
from benchmarks.peers.loops import EOS, PAD, Transformers, updates
from nmt.corpus.prepared import PreparedData
from nmt.engines.pytorch import hardware
from nmt.recipe.reading import load_recipe
from nmt.system.cores import keep_freed_memory


def train(data, seconds, peak):
    recipe = load_recipe("multi30k", ["model.layers=2", "training.batch_tokens=1024"])
    job = {name: getattr(recipe.model, name) for name in ("layers", "d_model", "d_ff", "heads", "dropout")}
    job |= {"vocab_size": len(data.vocabulary), "batch_tokens": recipe.training.batch_tokens}
    job["pairs"] = list(zip(*id_lists(data), strict=True))
    bfloat16 = hardware.has_native_bfloat16(torch.device("cpu"))
    peer, began, tokens = Transformers(job, "eager" if bfloat16 else "sdpa"), time.monotonic(), 0
    torch.nn.init.normal_(peer.model.get_input_embeddings().weight, std=job["d_model"] ** -0.5)

    def rate():
        done = (time.monotonic() - began) / seconds
        return peak * max(0, min(done / 0.1, (1 - done) / 0.9))

    for count in updates(peer, job, "bfloat16" if bfloat16 else "float32", rate):
        tokens += count
        if time.monotonic() - began > seconds:
            break
    return peer.model.eval(), tokens


def translate(model, vocabulary, lines):
    sources, outputs = [torch.tensor([*ids, EOS]) for ids in vocabulary.encode_source(lines)], []
    for start in range(0, len(sources), 50):
        ids = pad_sequence(sources[start : start + 50], batch_first=True)
        options = {"num_beams": 4, "length_penalty": 0.6, "max_new_tokens": ids.size(1) + 50}
        outputs += model.generate(ids, attention_mask=ids != PAD, **options).tolist()
    return vocabulary.decode([[piece for piece in ids if piece > EOS] for ids in outputs])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="prepared/multi30k-en-de")
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--rate", type=float, default=0.002, help="the peak learning rate; at 0.003 some runs fail")
    arguments = parser.parse_args()
    keep_freed_memory()
    torch.manual_seed(1)
    data = PreparedData.open(arguments.data)
    model, tokens = train(data, 60 * arguments.minutes, arguments.rate)
    print(f"{tokens:,} target tokens in {arguments.minutes:g} minutes", flush=True)
    for split in ("valid", "test"):
        lines, references = data.text(split)
        print(f"{split}: BLEU {nmt.score(translate(model, data.vocabulary, lines), references).bleu:.2f}", flush=True)
