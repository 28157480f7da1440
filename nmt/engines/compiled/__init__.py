"""The engine in C, which is what int8 means. It needs no torch."""
