"""Turns ids into hypotheses, with one beam search that works over any engine that runs the model."""
