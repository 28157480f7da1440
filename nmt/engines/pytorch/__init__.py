"""The engine that runs on torch. It is the float32 reference, and the only engine for a GPU."""
