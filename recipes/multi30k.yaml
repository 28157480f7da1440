# A real English-German model in minutes on a laptop. It is the paper's model, trained to learn more from each token.
data:
  corpus: multi30k-en-de
  vocab_size: 4000

model:
  layers: 1
  decoder_layers: 2
  d_model: 128
  d_ff: 512
  heads: 4
  dropout: 0.0

training:
  passes: 3
  batch_tokens: 1280
  batching: random
  optimizer: muon
  muon_momentum: 0.9
  muon_iterations: 3
  schedule: linear
  learning_rate: 0.011
  warmup_steps: 50
  weight_decay: 0.2
  sublayer_gain: 0.3
  embedding_gain: 0.2
  counted_gain: 1.0

decoding:
  alpha: 1.2
