# First contact: a tiny model learns a synthetic phrasebook. It shows the commands, and translates nothing else.
extends: multi30k.yaml

data:
  corpus: demo
  vocab_size: 1000

model:
  layers: 2
  decoder_layers: 2
  d_model: 128
  d_ff: 256
  heads: 4
  dropout: 0.0

training:
  passes: 5
  batch_tokens: 1024
  learning_rate: 0.006
  warmup_steps: null        # a tenth of the run
  weight_decay: 0.1
  embedding_gain: 1.0
  counted_gain: 0

decoding:
  alpha: 0.6
