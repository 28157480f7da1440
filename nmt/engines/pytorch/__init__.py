"""The engine on torch: the float32 reference, and the one for a GPU."""
