# The paper's base model on WMT14 English-German: 27.3 BLEU on newstest2014 (table 2).
data:
  corpus: wmt14-en-de       # §5.1
  vocab_size: 37000         # §5.1, shared by both languages

model:
  layers: 6                 # §3.1
  d_model: 512              # §3.1
  d_ff: 2048                # §3.3
  heads: 8                  # §3.2.2, so d_k = d_v = 64
  norm: post                # §3.1
  positions: sinusoidal     # §3.5
  dropout: 0.1              # §5.4

training:
  steps: 100000             # §5.2
  batch_tokens: 25000       # §5.1, on each side
  batches_per_update: 8     # §5.2: one for each of eight GPUs, and each of its own length
  optimizer: adam           # §5.3
  adam_beta1: 0.9           # §5.3
  adam_beta2: 0.98          # §5.3
  adam_epsilon: 1e-9        # §5.3
  schedule: inverse_sqrt    # §5.3, eq. 3
  warmup_steps: 4000        # §5.3
  label_smoothing: 0.1      # §5.4
  save_every: 1500          # §6.1: ten minutes, at the 0.4 s a step of §5.2
  average_last: 5           # §6.1

decoding:
  beam: 4                   # §6.1
  alpha: 0.6                # §6.1
