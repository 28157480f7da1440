# The variations of the paper's table 3, as a sweep of 20 runs on WMT14 English-German.
extends: base.yaml

training:
  average_last: 1           # §6.2: no checkpoints are averaged

sweep:
  seeds: 1
  rows:
    - name: base
    - model.heads: [1, 4, 16, 32]           # (A), where d_k = d_v = d_model / heads
    - model.d_k: [16, 32]                   # (B)
    - model.layers: [2, 4, 8]               # (C)
    - model.d_model: [256, 1024]
    - model.d_ff: [1024, 4096]
    - model.dropout: [0, 0.2]               # (D)
    - training.label_smoothing: [0, 0.2]
    - model.positions: learned              # (E)
    - name: big
      model.d_model: 1024
      model.d_ff: 4096
      model.heads: 16
      model.dropout: 0.3
      training.steps: 300000
