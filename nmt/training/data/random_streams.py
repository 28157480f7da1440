"""The number of each independent stream of randomness in a run.

A generator is seeded with the recipe's seed, one of these, and a position such as the step. So no stream affects
another, and a resumed run needs no stored random state. Changing a number would change the weights that a seed gives.
"""

BATCH_ORDER = 0
SUBWORD_DROPOUT = 1
DROPOUT = 2
MIXING = 3
COUNTED_EMBEDDINGS = 4
