"""Strings to strings."""
