"""Ids to hypotheses: the one search, over an engine that runs the model."""
