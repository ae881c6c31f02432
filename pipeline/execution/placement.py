"""A search makes many short runs, so it stays on its own node, beside that node's warm servers."""

import os
import threading
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import dataclass

from pipeline.config import Config


@dataclass(frozen=True)
class Placement:
    """How much of this machine a search gets. The default is all of it."""

    cpus: int = 0
    stopping: threading.Event | None = None  # once it is set, the search ends with a `CancelledError`
    gpus: float = 0  # that each of its actors holds

    def pool_size(self, config: Config) -> int:
        cpus = self.cpus or config.sweep.cpus or len(os.sched_getaffinity(0))
        size = config.minimize.actors or min(cpus, config.minimize.window + 1)
        return min(size, max(1, int(1 / self.gpus))) if self.gpus else size

    def pool(self, config: Config) -> AbstractContextManager[Executor]:
        """Needs a running Ray."""
        from minimize.actors import actor_pool  # Ray must first be imported by `cluster`, which keeps it quiet

        return actor_pool(self.pool_size(config), self.stopping, self.gpus, config.sweep.node_seconds)
