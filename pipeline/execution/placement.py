"""Work that makes many short runs stays on one node, beside that node's warm servers."""

import os
import threading
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import dataclass

from pipeline.config import Config


@dataclass(frozen=True)
class Placement:
    """Where a search is made. The default is all of this machine."""

    node: str | None = None  # Ray's id
    cpus: int = 0
    stopping: threading.Event | None = None  # once it is set, the search ends with a `CancelledError`

    def pool_size(self, config: Config) -> int:
        cpus = self.cpus or config.sweep.cpus or len(os.sched_getaffinity(0))
        return config.minimize.actors or min(cpus, 2 * config.minimize.window)

    def pool(self, config: Config) -> AbstractContextManager[Executor]:
        """Needs a running Ray."""
        from minimize.actors import actor_pool  # Ray must first be imported by `cluster`, which keeps it quiet

        return actor_pool(self.pool_size(config), self.node, self.stopping)
