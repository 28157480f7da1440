"""Reading the checkpoints that transformers saves, from a folder or from the Hugging Face hub."""
