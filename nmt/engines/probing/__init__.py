"""Finds out whether `nmt/model/` has been edited, by what it computes on a small probe.

`cases.py` has the probe, and `reference.py` says what the *standard* network gives for it. That is the network that the
compiled core and the exports compute. `verdict.py` judges a model by these, and `engines/pytorch/probing.py` runs the
probe in torch.
"""
