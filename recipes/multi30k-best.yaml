# A Multi30k model for 90 minutes on two cores. It reads and writes lower case, as the published baseline does.
extends: multi30k.yaml

data:
  folder: prepared/multi30k-en-de-lowercase
  vocab_size: 5000
  lowercase: true

model:
  layers: 4
  decoder_layers: 3
  d_model: 192
  d_ff: 384
  dropout: 0.15

training:
  passes: 50
  batch_tokens: 2048
  learning_rate: 0.004
  warmup_steps: null        # a tenth of the run
  muon_momentum: 0.95
  weight_decay: 0.5
  subword_dropout: 0.1
  embedding_gain: 1.0
  counted_gain: 0

decoding:
  beam: 5
  alpha: 1.5
