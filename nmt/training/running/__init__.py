"""From the arguments of `train` to a `Trainer` at work: the recipe, the data, the folder and the time budget."""
