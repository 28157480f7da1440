extends: demo
data: {corpus: null, folder: data, vocab_size: null}
model: {layers: 1, decoder_layers: 1, d_model: 12, d_ff: 24, heads: 2, max_positions: 64}
training: {steps: 600, batch_tokens: 400, learning_rate: 0.03, precision: float32, validate_every: 600}
