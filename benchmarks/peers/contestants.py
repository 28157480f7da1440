"""How to start each trainer on the same job, and how to read its real target tokens per update from what it prints."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

# glibc keeps freed memory. Any user can set this, so every peer gets it.
ALLOCATOR = {
    "MALLOC_MMAP_THRESHOLD_": "4000000000",
    "MALLOC_TRIM_THRESHOLD_": "8000000000",
    "MALLOC_TOP_PAD_": "268435456",
}


class Contestant(NamedTuple):
    name: str
    precision: str
    command: list
    pattern: str = r"^tokens ([\d.]+)"
    environment: dict = ALLOCATOR


def id_lists(data):
    """Each side's sentences, as plain lists of ids."""
    return [[ids.tolist() for ids in np.split(side.ids, side.offsets[1:-1])] for side in (data.source, data.target)]


def write_job(folder, data, config, batch_tokens):
    sides = id_lists(data)
    job = {**config, "vocab_size": len(data.vocabulary), "dropout": 0.1, "batch_tokens": batch_tokens}
    (folder / "job.json").write_text(json.dumps(job | {"pairs": list(zip(*sides, strict=True))}))
    # Each id is written as a word, so that no peer has to tokenize.
    for name, side in zip(("source", "target"), sides, strict=True):
        (folder / name).write_text("".join(" ".join(f"w{i}" for i in ids) + "\n" for ids in side))
    return job


def loop(python, folder, kind, precision, attention="sdpa"):
    script = Path(__file__).with_name("loops.py")
    command = [python or sys.executable, script, kind, precision, attention, folder / "job.json"]
    if kind == "torch":  # This is the baseline and no peer, so torch stays as it comes.
        return Contestant("plain torch", precision, command, environment={})
    return Contestant(f"transformers, {attention}", precision, command)


def marian(peers, folder, job, threads):
    words = ["</s>", "<unk>", *(f"w{i}" for i in range(2, job["vocab_size"]))]
    (folder / "vocabulary.yml").write_text("".join(f'"{word}": {i}\n' for i, word in enumerate(words)))
    options = f"""--type transformer --enc-depth {job["layers"]} --dec-depth {job["layers"]} --dim-emb {job["d_model"]}
        --transformer-heads {job["heads"]} --transformer-dim-ffn {job["d_ff"]} --transformer-ffn-activation relu
        --tied-embeddings-all --transformer-dropout 0.1 --label-smoothing 0.1 --optimizer-params 0.9 0.98 1e-9
        --mini-batch-words {job["batch_tokens"]} --mini-batch {job["batch_tokens"] // 14} --maxi-batch 100
        --max-length 256 --cpu-threads {threads} --sync-sgd -w 512 --disp-freq 1 --cost-type ce-sum
        -t source target -v vocabulary.yml vocabulary.yml -m marian.npz --overwrite --no-reload"""
    start = "import sys, pymarian; pymarian.Trainer(' '.join(sys.argv[1:])).train()"
    return Contestant(
        "pymarian", "float32", [peers / "bin/python", "-c", start, *options.split()], r"Cost \S+ \* ([\d,]+)"
    )


def eole(peers, folder, job, precision):
    (folder / "vocabulary.txt").write_text("".join(f"w{i}\t1\n" for i in range(4, job["vocab_size"])))
    config = {
        "src_vocab": "vocabulary.txt",
        "share_vocab": True,
        "report_every": 1,
        "seed": 1,
        "data": {"corpus": {"path_src": "source", "path_tgt": "target"}},
        "model": {
            "architecture": "transformer",
            "layers": job["layers"],
            "hidden_size": job["d_model"],
            "heads": job["heads"],
            "transformer_ff": job["d_ff"],
            "embeddings": {"word_vec_size": job["d_model"], "position_encoding_type": "SinusoidalInterleaved"},
            "share_embeddings": True,
            "share_decoder_embeddings": True,
        },
        "training": {
            "model_path": f"eole-{precision}",
            "compute_dtype": {"float32": "fp32", "bfloat16": "bf16"}[precision],
            "batch_type": "tokens",
            "batch_size": job["batch_tokens"],
            "bucket_size": 29_000,
            "num_workers": 0,
            "normalization": "tokens",
            "dropout": [0.1],
            "attention_dropout": [0.0],
            "label_smoothing": 0.1,
            "optim": "adam",
            "adam_beta2": 0.98,
            "learning_rate": 1e-4,
            "max_grad_norm": 0,
            "param_init_method": "xavier_uniform",
        },
    }
    (folder / f"eole-{precision}.yaml").write_text(json.dumps(config).replace("0.0001", "1.0e-4"))
    command = [peers / "bin/eole", "train", "-config", f"eole-{precision}.yaml"]
    return Contestant("eole", precision, command, r"bsz: *\d+/ *(\d+)/")
