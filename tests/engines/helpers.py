"""Small models with random weights, and the plain computations that decoding is checked against."""

from functools import cache

import torch

from nmt.model.arrays import as_arrays
from nmt.model.sequences import Sequences
from nmt.store.models import ModelMetadata, TrainedModel
from nmt.translating.translator import Translator
from nmt.vocabulary.learned import learn_vocabulary
from tests.helpers import random_network

LINES = [
    "The frog jumps.",
    "My old teacher was reading while a small green frog jumped over three rivers.",
    "Who was reading?",
    "A",
    "Three quiet rivers and my teacher",
]


@cache
def vocabulary():
    return learn_vocabulary([*LINES, "Der Frosch springt über drei stille Flüsse."] * 3, 330)


def model(seed=0, longest_source=60, biases=None, **changes):
    """Its outputs vary with the source and some end early. `biases` makes the given ids likelier."""
    changes = {"encoder_layers": 1, "decoder_layers": 2, "output_bias": True, "max_positions": 64} | changes
    network = random_network(seed, **{"vocab_size": len(vocabulary())} | changes)
    with torch.no_grad():
        network.embeddings.weight *= 2
        for layer in network.decoder:
            layer.feed_forward.contract.weight *= 6
            layer.source_attention.output.weight *= 3
        network.output.bias[4:260] -= 10  # bytes
        network.output.bias[vocabulary().eos] += 4.8
        for piece, bias in (biases or {}).items():
            network.output.bias[piece] += bias
    metadata = ModelMetadata(
        source_language="en", target_language="de", longest_source=longest_source, beam=3, alpha=0.6
    )
    return TrainedModel(network.config, as_arrays(network.weights()), vocabulary(), metadata)


def translator(trained=None, **options):
    return Translator(trained or model(), **{"device": "cpu", "precision": "float32", "threads": 1} | options)


@torch.no_grad()
def distributions(network, source, target, bos=2):
    """Log-probabilities at each position of `target`, from the model as training runs it: no cache, no swaps."""
    return network.output(
        network(Sequences.from_lists([source]), Sequences.from_lists([[bos, *target[:-1]]]))
    ).log_softmax(1)


def log_probs(network, source, target):
    return distributions(network, source, target)[range(len(target)), list(target)].tolist()


def penalty(length, alpha):
    return (5 + length) ** alpha / 6**alpha
