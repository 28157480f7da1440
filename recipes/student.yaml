# The tiny shape of Firefox's models, to be trained on a larger model's translations. It can be exported to Firefox.
# Their base-memory shape has d_model 384 and 4 decoder layers. These settings of training were never run at full size.
data:
  vocab_size: 32000

model:
  decoder: ssru
  layers: 6
  decoder_layers: 2
  d_model: 256
  d_ff: 1536
  heads: 8
  dropout: 0.0              # A teacher's translations are plentiful and regular.
  norm_epsilon: 1e-6
  output_bias: true

training:
  passes: 3
  batch_tokens: 8192
  batching: random
  optimizer: muon
  muon_momentum: 0.9
  muon_iterations: 3
  schedule: linear
  learning_rate: 0.004
  warmup_steps: null        # a tenth of the run
  weight_decay: 0.2
  sublayer_gain: 0.3
  embedding_gain: 0.2
