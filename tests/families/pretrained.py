"""Checkpoints in the layouts of T5, MADLAD, M2M100 and NLLB, which transformers itself builds with random weights."""

import io
import json
import random
from functools import cache

import torch
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from tests.families.helpers import ENGLISH, GERMAN, sentences

PROMPTS = {"de": "translate English to German: ", "fr": "translate English to French: "}
NLLB_TAGS = ["deu_Latn", "eng_Latn", "fra_Latn", "zho_Hans", "zho_Hant", "zsm_Latn"]


@cache
def pieces(**options):
    model = io.BytesIO()
    text = iter([*sentences(ENGLISH), *sentences(GERMAN), *PROMPTS.values()])
    options = {"vocab_size": 90, "hard_vocab_limit": False, "character_coverage": 1.0} | options
    SentencePieceTrainer.train(sentence_iterator=text, model_writer=model, num_threads=1, minloglevel=2, **options)
    return model.getvalue()


def save(model, folder, **options):
    """Norms and biases are random too, so that a path which ignores one fails."""
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter += (0.6 if "fc" in name or "Dense" in name else 0.2) * torch.randn_like(parameter)
    model.save_pretrained(folder, **options)
    return model.eval()


def write_t5(folder, madlad=False, **changes):
    """The first T5, or MADLAD: gated, untied, sharded, with other special ids and tags among its pieces."""
    from transformers import T5Config, T5ForConditionalGeneration

    folder.mkdir(parents=True)
    config = {"d_model": 12, "d_kv": 5, "num_heads": 3, "d_ff": 20, "num_layers": 3, "num_decoder_layers": 2}
    config |= {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 11, "decoder_start_token_id": 0}
    if madlad:
        model = pieces(user_defined_symbols="<2de>,<2fr>,<2pt>,<2pt_BR>,<2translate>")
        config |= {
            "feed_forward_proj": "gated-gelu",
            "tie_word_embeddings": False,
            "pad_token_id": 1,
            "eos_token_id": 2,
        }
    else:
        model = pieces(pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
        config["task_specific_params"] = {f"translation_en_to_{code}": {"prefix": PROMPTS[code]} for code in PROMPTS}
    (folder / "spiece.model").write_bytes(model)
    special = {"pad_token": "<s>"} if madlad else {}
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"tokenizer_class": "T5Tokenizer", "extra_ids": 0} | special)
    )
    torch.manual_seed(0)
    size = len(SentencePieceProcessor(model_proto=model)) + 5
    network = T5ForConditionalGeneration(T5Config(vocab_size=size, **config | changes))
    if madlad:
        network.lm_head.weight = torch.nn.Parameter(torch.randn_like(network.shared.weight))
    save(network, folder, max_shard_size="9KB" if madlad else "1GB")
    if madlad:  # as the published file says it
        saved = json.loads((folder / "config.json").read_text()) | {"tie_word_embeddings": False}
        saved.pop("scale_decoder_outputs", None)
        (folder / "config.json").write_text(json.dumps(saved))
    return network.eval()


def write_m2m(folder, nllb=False):
    from transformers import M2M100Config, M2M100ForConditionalGeneration, NllbTokenizer
    from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES

    folder.mkdir(parents=True)
    (folder / "sentencepiece.bpe.model").write_bytes(model := pieces(model_type="bpe"))
    processor = SentencePieceProcessor(model_proto=model)
    tags = NLLB_TAGS if nllb else [f"__{code}__" for code in FAIRSEQ_LANGUAGE_CODES["m2m100"]]
    (folder / "special_tokens_map.json").write_text(json.dumps({"additional_special_tokens": tags}))
    if nllb:
        converted = json.loads(NllbTokenizer.from_pretrained(folder).backend_tokenizer.to_str())["model"]
        tokenizer = NllbTokenizer(converted["vocab"], [*map(tuple, converted["merges"])], extra_special_tokens=tags)
        tokenizer.save_pretrained(folder)
    else:
        ordinary = processor.id_to_piece(random.Random(0).sample(range(3, len(processor)), len(processor) - 3))
        table = {piece: number for number, piece in enumerate(["<s>", "<pad>", "</s>", "<unk>", *ordinary])}
        (folder / "vocab.json").write_text(json.dumps(table))
    config = {"vocab_size": len(processor) + len(tags) + 5, "d_model": 12, "max_position_embeddings": 128}
    config |= {"encoder_layers": 2, "encoder_attention_heads": 3, "encoder_ffn_dim": 20}
    config |= {"decoder_layers": 3, "decoder_attention_heads": 3, "decoder_ffn_dim": 20}
    torch.manual_seed(0)
    return save(M2M100ForConditionalGeneration(M2M100Config(**config)), folder)
