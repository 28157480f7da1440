# The variations of the paper's table 3, scaled down to Multi30k and to a minute for each of 60 runs.
data:
  corpus: multi30k-en-de
  vocab_size: 4000

model:                      # An eighth of the paper's widths, and half of its layers and heads.
  layers: 3
  d_model: 64
  d_ff: 256
  heads: 4

training:                   # The paper's procedure learns next to nothing in so few updates.
  steps: 500
  batch_tokens: 1024
  batching: random
  optimizer: muon
  muon_momentum: 0.9
  muon_iterations: 3
  schedule: linear
  warmup_steps: 100         # The peak is that of eq. 3, so it falls with d_model as in the paper.
  weight_decay: 0.2
  sublayer_gain: 0.3
  embedding_gain: 0.2
  counted_gain: 0.8
  validate_every: 500
  validation_pairs: 100     # The table is on the whole validation set all the same.

sweep:
  seeds: 3
  rows:
    - name: base
    - model.heads: [1, 2, 8, 16]            # (A)
    - model.d_k: [4, 8]                     # (B)
    - model.layers: [1, 2, 4]               # (C)
    - model.d_model: [32, 128]
    - model.d_ff: [128, 512]
    - model.dropout: [0, 0.2]               # (D)
    - training.label_smoothing: [0, 0.2]
    - model.positions: learned              # (E)
    - name: big
      model.d_model: 128
      model.d_ff: 512
      model.heads: 8
      model.dropout: 0.3
      training.steps: 1500
