"""From prepared data to the batches of each update: mixing, augmenting, subword dropout and batching."""
