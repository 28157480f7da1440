"""Describing one recipe, run or model, and comparing several runs."""
