"""Other tools' model formats, in and out, and the way from a model's name to the model."""
