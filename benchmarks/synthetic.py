"""Prepared data of any size with WMT's sentence lengths and random ids, for measuring speed with no corpus at hand."""

import numpy as np

from nmt.corpus.parts import WHOLE_SPLIT, Origin
from nmt.corpus.prepared import OFFSET_TYPE, SIDES, finalize_prepared_data, id_type
from nmt.vocabulary.learned import learn_vocabulary

_BLOCK = 1 << 20


def write_data(folder, pairs, pieces, held_out=4):
    random = np.random.default_rng(0)
    letters = random.integers(ord("a"), ord("z") + 1, (pieces, 60), dtype=np.uint8)
    letters[:, 6::7] = ord(" ")
    lines = [row.tobytes().decode() for row in letters]
    vocabulary = learn_vocabulary(lines, pieces)
    folder.mkdir(parents=True)
    typical = random.gamma(3.0, 10.0, pairs).astype(np.float32)  # 30 pieces on average, with a long tail
    ids = random.integers(4, len(vocabulary), _BLOCK).astype(id_type(vocabulary))
    longest = 0
    for side in SIDES:
        lengths = (typical * random.uniform(0.85, 1.15, pairs)).clip(1, 256).astype(np.uint16)
        longest = max(longest, int(lengths.max()))
        offsets = np.concatenate([[0], lengths.cumsum(dtype=OFFSET_TYPE)])
        offsets.tofile(folder / f"train.{side}.offsets")
        with (folder / f"train.{side}.ids").open("wb") as file:
            for start in range(0, offsets[-1], _BLOCK):
                ids[: offsets[-1] - start].tofile(file)
        for split in ("valid", "test"):
            (folder / f"{split}.{side}.txt").write_text("\n".join(lines[:held_out]) + "\n")
    counts = {"train": [(Origin(WHOLE_SPLIT, "en", "fr"), pairs)]}
    finalize_prepared_data(folder, vocabulary, source="en", target="fr", counts=counts, longest=longest)
    return folder
