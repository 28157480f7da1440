"""The engine in C, which runs whenever the precision is int8. It needs no torch."""
