"""Models of ours, and look-alikes of OPUS-MT models that transformers itself builds."""

import io
import json
import random
from functools import cache

import torch
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from nmt.model.arrays import as_arrays, load_network
from nmt.model.sequences import Sequences
from nmt.store.models import ModelMetadata, TrainedModel
from nmt.vocabulary.learned import learn_vocabulary
from tests.helpers import random_network

ENGLISH = "the a small green frog jumps over three quiet rivers while my old teacher was reading".split()  # noqa: SIM905
GERMAN = "der ein kleiner grüner Frosch springt über drei stille Flüsse während mein Lehrer las".split()  # noqa: SIM905
SOURCES = ["the green frog jumps", "my teacher was reading while a frog jumps over three rivers", "quiet ☃ Zebra!"]
TARGETS = ["der grüne Frosch springt", "mein Lehrer las", "drei stille Flüsse während ein Frosch springt"]


def sentences(words):
    choose = random.Random(0)
    return [" ".join(choose.choices(words, k=6)) for _ in range(60)]


@cache
def our_vocabulary(lowercase=False):
    return learn_vocabulary(sentences(ENGLISH) + sentences(GERMAN), 340, lowercase)


def our_model(lowercase=False, **changes):
    vocabulary = our_vocabulary(lowercase)
    network = random_network(vocab_size=len(vocabulary), **changes)
    with torch.no_grad():  # a random model repeats one piece, unless its output follows the fast sinusoids
        network.embeddings.weight[:, 3:] *= 0.1
    metadata = ModelMetadata(source_language="en", target_language="de", longest_source=40, beam=3, alpha=0.9)
    return TrainedModel(network.config, as_arrays(network.weights()), vocabulary, metadata)


@torch.no_grad()
def logits(model, source, target):
    """For each position of `target` and the one after it. Neither side has its special ids yet."""
    vocabulary = model.vocabulary
    states = load_network(model)(
        Sequences.from_lists([[*source, vocabulary.eos]]), Sequences.from_lists([[vocabulary.bos, *target]])
    )
    return load_network(model).output(states)


def log_probs(model, source, target):
    absent = torch.tensor(model.vocabulary.absent, dtype=torch.long)
    return logits(model, source, target).index_fill(1, absent, -torch.inf).log_softmax(-1)


def greedy(model, source, length):
    """The plainest search, under our bans."""
    target = []
    while len(target) < length:
        scores = logits(model, source, target)[-1]
        scores[model.vocabulary.banned + ([] if target else [model.vocabulary.eos])] = -torch.inf
        if (best := int(scores.argmax())) == model.vocabulary.eos:
            break
        target.append(best)
    return target


@cache
def unigram_model(words):
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(sentences(words)),
        model_writer=model,
        vocab_size=50,
        hard_vocab_limit=False,
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()


def id_table(*models):
    """As in OPUS-MT: the end first, padding last, and an order that is not SentencePiece's."""
    processors = [SentencePieceProcessor(model_proto=model) for model in models]
    pieces = sorted({p.id_to_piece(number) for p in processors for number in range(3, len(p))} | {">>deu<<", ">>nld<<"})
    random.Random(1).shuffle(pieces)
    return {piece: number for number, piece in enumerate(["</s>", "<unk>", *pieces, "<pad>"])}


def write_marian(folder, separate_tables=False, **changes):
    """Save a random Marian model and its tokenizer, and return the model."""
    from transformers import MarianConfig, MarianMTModel

    folder.mkdir(parents=True)
    source, target = unigram_model(tuple(ENGLISH)), unigram_model(tuple(GERMAN))
    (folder / "source.spm").write_bytes(source)
    (folder / "target.spm").write_bytes(target)
    tables = {"vocab.json": id_table(source, target)}
    if separate_tables:  # the source's is the longer, and both have the one padding id that the configuration gives
        tables["target_vocab.json"] = id_table(target)
        pieces = list(tables["vocab.json"])
        pieces.insert(tables["target_vocab.json"]["<pad>"], pieces.pop())
        tables["vocab.json"] = {piece: number for number, piece in enumerate(pieces)}
        changes["share_encoder_decoder_embeddings"] = False
    for name, table in tables.items():
        (folder / name).write_text(json.dumps(table))
    tokenizer = {"source_lang": "en", "target_lang": "de", "separate_vocabs": separate_tables}
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer))

    pad = table["<pad>"]
    config = {"vocab_size": len(tables["vocab.json"]), "decoder_vocab_size": len(table), "d_model": 12}
    config |= {"encoder_layers": 2, "encoder_attention_heads": 3, "encoder_ffn_dim": 20}
    config |= {"decoder_layers": 3, "decoder_attention_heads": 3, "decoder_ffn_dim": 20}
    config |= {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": 0, "max_position_embeddings": 128}
    config |= {"activation_function": "swish", "scale_embedding": True}
    torch.manual_seed(0)
    model = MarianMTModel(MarianConfig(**config | changes)).eval()
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if "embed_positions" not in name:  # large enough for the output to vary along a sentence
                parameter += (0.8 if "fc" in name and "weight" in name else 0.15) * torch.randn_like(parameter)
        model.final_logits_bias.normal_(std=0.05)
        model.get_decoder().embed_tokens.weight[pad] = 0
    model.save_pretrained(folder)
    return model
