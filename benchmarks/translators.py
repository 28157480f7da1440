"""The contestants of `benchmarks.translate` and `students`. Each has a process of its own, whose memory can be read.

A request is one line of JSON, and so is the answer. The time runs from text to text.
"""

import json
import os
import re
import subprocess
import sys
import time
from functools import lru_cache
from pathlib import Path

BEAM = 4
T5 = "google-t5/t5-small"


def ours(folder, precision, cores):
    import nmt

    translator = nmt.Translator.load(folder, device="cpu", precision=precision, threads=cores)

    def translate(lines, length=None, **options):
        if length:  # Random weights write nonsense. No check is to retry it, and no beam is to be given up.
            options |= {"min_length": length, "max_length": length, "bare": True, "exact": True, "fast": False}
        found = [best for [best] in translator.search(lines, quiet=True, **options)]
        return [best.text for best in found], sum(len(best.target_ids) - best.finished for best in found)

    return translate


def ctranslate2(folder, precision, alpha, packed):
    if packed:
        os.environ.update(CT2_USE_MKL="1", CT2_USE_EXPERIMENTAL_PACKED_GEMM="1")
    sys.modules["torch"] = sys.modules["transformers"] = None  # Its converters would load these, and swell its memory.
    from ctranslate2 import Translator
    from sentencepiece import SentencePieceProcessor

    is_t5 = Path(folder, "spiece.model").exists()
    pieces = SentencePieceProcessor(f"{folder}/{'spiece' if is_t5 else 'sentencepiece'}.model")

    @lru_cache(1)
    def load(workers, threads):
        return Translator(folder, compute_type=precision, inter_threads=workers, intra_threads=threads)

    def translate(lines, workers, threads, batch, length=None):
        sources = pieces.encode(["translate English to German: " * is_t5 + line for line in lines], out_type=str)
        results = load(workers, threads).translate_batch(
            sources,
            max_batch_size=batch,
            beam_size=BEAM,
            length_penalty=alpha,
            disable_unk=True,
            min_decoding_length=length or 1,
            max_decoding_length=length or max(map(len, sources)) + 50,
        )
        best = [result.hypotheses[0] for result in results]
        return [pieces.decode(row) for row in best], sum(map(len, best))

    return translate


def generate(folder, cores):
    import torch
    import transformers

    torch.set_num_threads(cores)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)

    def translate(lines, length, batch=32):
        ordered, texts, tokens = sorted(lines, key=len), {}, 0
        for start in range(0, len(lines), batch):
            inputs = tokenizer(ordered[start : start + batch], return_tensors="pt", padding=True)
            ids = model.generate(**inputs, num_beams=BEAM, min_new_tokens=length, max_new_tokens=length)
            texts.update(zip(ordered[start:], tokenizer.batch_decode(ids, skip_special_tokens=True), strict=False))
            tokens += ids[:, 1:].numel()
        return [texts[line] for line in lines], tokens

    return translate


def fxtranslate(model, vocabulary, *shortlist):
    from fxtranslate import Translator

    translator = Translator(*(Path(name).read_bytes() for name in (model, vocabulary, vocabulary, *shortlist)))
    return lambda lines, length=None: ([translator.translate(line) for line in lines], 0)  # It does not count tokens.


def marian(options):
    from pymarian import Translator

    fast = "--beam-size 1 --skip-cost --maxi-batch 1000 --maxi-batch-sort src --max-length-factor 2"
    translator = Translator(f"{options} {fast} --cpu-threads 1 --workspace 256 --quiet --quiet-translation")
    return lambda lines, length=None: (translator.translate(lines), 0)


def peak_megabytes(process="self"):
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path("/proc", str(process), "status").read_text())[1]) * 1024 / 1e6


class Contestant:
    """One of the functions above, started in another process."""

    def __init__(self, kind, *arguments, python=None):
        command = [python or sys.executable, "-m", __name__, kind.__name__, json.dumps(arguments, default=str)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __call__(self, lines, singly=False, **options):
        """Seconds, translations and output tokens."""
        print(json.dumps([lines, singly, options]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline() or sys.exit("A contestant failed; its message is above."))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()


def serve(translate):
    for request in sys.stdin:
        lines, singly, options = json.loads(request)
        translate(["A"], **options | {"length": 1})  # This loads what is not loaded yet.
        start = time.perf_counter()
        results = [translate(part, **options) for part in ([[line] for line in lines] if singly else [lines])]
        seconds = time.perf_counter() - start
        texts = [text for found, _ in results for text in found]
        print(json.dumps([seconds, texts, sum(tokens for _, tokens in results)]), flush=True)


if __name__ == "__main__":
    serve(globals()[sys.argv[1]](*json.loads(sys.argv[2])))
