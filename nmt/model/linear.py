"""A learned linear map, and how it starts out."""

from torch import nn


class Linear(nn.Linear):
    """One or several maps of the same input, stacked so that a single matmul computes them all."""

    def __init__(self, inputs: int, *widths: int) -> None:
        super().__init__(inputs, sum(widths))
        self.widths = list(widths)

    def reset_parameters(self) -> None:
        """Leave the weights unset, which makes loading quick. A new model calls `initialize`."""

    def initialize(self) -> None:
        """The paper gives no initialisation; its authors' code has Xavier uniform for each map, and zero biases."""
        for matrix in self.weight.detach().split(self.widths):
            nn.init.xavier_uniform_(matrix)
        if self.bias is not None:
            nn.init.zeros_(self.bias)
