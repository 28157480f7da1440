"""Describing one recipe, run or model, and estimating what training would take."""
