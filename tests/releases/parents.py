"""A tiny checkpoint of each pretrained family, as transformers saves it, for `pin.py` to fine-tune.

The weights are random, and the pieces are learnt from the demo's text.
"""

import io
import json

import torch
import transformers
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

PROMPT = "translate English to German: "
BART_SIZES = {
    "d_model": 8,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 12,
    "decoder_ffn_dim": 12,
    "max_position_embeddings": 64,
}
T5_SIZES = {"d_model": 8, "d_kv": 3, "num_heads": 2, "d_ff": 12, "num_layers": 1, "n_positions": 64}


def write_sentencepiece(path, lines, **options):
    """Learn a model without SentencePiece's table for normalising, which alone takes 240 kB. Returns its pieces."""
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter([*lines, PROMPT]),
        model_writer=model,
        vocab_size=110,
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        num_threads=1,
        minloglevel=2,
        **options,
    )
    path.write_bytes(model.getvalue())
    processor = SentencePieceProcessor(model_proto=model.getvalue())
    return processor.id_to_piece(list(range(len(processor))))


def write_table(path, pieces):
    path.write_text(json.dumps({piece: number for number, piece in enumerate(pieces)}))


def write_t5(folder, lines):
    pieces = write_sentencepiece(folder / "spiece.model", lines, pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    tasks = {"translation_en_to_de": {"prefix": PROMPT}}
    config = transformers.T5Config(vocab_size=len(pieces) + 3, task_specific_params=tasks, **T5_SIZES)
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
    (folder / "README.md").write_text("---\nlicense: apache-2.0\n---\n")


def write_madlad(folder, lines):
    pieces = write_sentencepiece(folder / "spiece.model", lines, user_defined_symbols="<2de>,<2fr>")
    config = transformers.T5Config(
        vocab_size=len(pieces), feed_forward_proj="gated-gelu", pad_token_id=1, eos_token_id=2, **T5_SIZES
    )
    network = transformers.T5ForConditionalGeneration(config)
    network.lm_head.weight = torch.nn.Parameter(torch.randn_like(network.shared.weight))
    network.save_pretrained(folder)
    saved = json.loads((folder / "config.json").read_text()) | {"tie_word_embeddings": False}
    saved.pop("scale_decoder_outputs", None)
    (folder / "config.json").write_text(json.dumps(saved))


def write_m2m_network(folder, pieces, tags):
    (folder / "special_tokens_map.json").write_text(json.dumps({"additional_special_tokens": tags}))
    config = transformers.M2M100Config(vocab_size=len(pieces) + len(tags) + 3, **BART_SIZES)
    transformers.M2M100ForConditionalGeneration(config).save_pretrained(folder)


def write_m2m100(folder, lines):
    pieces = write_sentencepiece(folder / "sentencepiece.bpe.model", lines, model_type="bpe")
    write_table(folder / "vocab.json", ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces[3:])])
    write_m2m_network(folder, pieces, ["__de__", "__en__", "__fr__"])


def write_nllb(folder, lines):
    pieces = write_sentencepiece(folder / "sentencepiece.bpe.model", lines, model_type="bpe")
    write_m2m_network(folder, pieces, ["deu_Latn", "eng_Latn", "fra_Latn"])


def write_opus_mt(folder, lines):
    write_sentencepiece(folder / "source.spm", lines)
    pieces = ["</s>", "<unk>", *sorted(write_sentencepiece(folder / "target.spm", lines)[3:]), "<pad>"]
    write_table(folder / "vocab.json", pieces)
    (folder / "tokenizer_config.json").write_text(json.dumps({"source_lang": "en", "target_lang": "de"}))
    pad = len(pieces) - 1
    config = transformers.MarianConfig(
        vocab_size=len(pieces),
        decoder_vocab_size=len(pieces),
        pad_token_id=pad,
        decoder_start_token_id=pad,
        eos_token_id=0,
        activation_function="swish",
        scale_embedding=True,
        **BART_SIZES,
    )
    transformers.MarianMTModel(config).save_pretrained(folder)


WRITERS = {"t5": write_t5, "madlad": write_madlad, "m2m100": write_m2m100, "nllb": write_nllb, "opus-mt": write_opus_mt}
