"""Several processes that share out each update (§5.2). `running.processes` starts and connects them."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor


@dataclass(frozen=True)
class Team:
    rank: int = 0  # 0 leads
    size: int = 1
    local_rank: int | None = None  # the same among the processes on this machine, if the launcher tells it
    local_size: int = 1

    def sum(self, value: Tensor) -> Tensor:
        """Over all processes. It is taken on the CPU, so a value that lies there never waits for a GPU."""
        total = value.cpu().clone()
        if self.size > 1:
            dist.all_reduce(total)
        return total

    def share(self, value: Any) -> Any:
        """The leader's value."""
        box = [value]
        if self.size > 1:
            dist.broadcast_object_list(box, device=torch.device("cpu"))
        return box[0]


ALONE = Team()
