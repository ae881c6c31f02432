"""What the nodes of a running Ray have at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass

from pipeline.execution.cluster import ray


@dataclass(frozen=True)
class Node:
    id: str
    host: str
    cpus: int
    gpus: int
    set_aside: int = 0  # of its GPUs

    @property
    def usable_gpus(self) -> int:
        return self.gpus - self.set_aside


@dataclass(frozen=True)
class Capacity:
    nodes: tuple[Node, ...] = ()  # those that can run scripts

    @property
    def cpus(self) -> int:
        return sum(node.cpus for node in self.nodes)

    @property
    def most_gpus(self) -> int:
        """That one run can have."""
        return max((node.usable_gpus for node in self.nodes), default=0)

    def has_set_aside(self, gpus: int) -> bool:
        """Whether only that keeps a run from having so many."""
        return self.most_gpus < gpus and any(node.gpus >= gpus for node in self.nodes)


def current_capacity(set_aside: Mapping[str, int] | None = None) -> Capacity:
    """``set_aside`` counts GPUs by node."""
    nodes = []
    for node in ray.nodes():  # type: ignore[no-untyped-call]
        identity, has = node["NodeID"], node["Resources"]
        if node["Alive"] and has.get("CPU"):
            cpus, gpus = max(1, int(has["CPU"])), int(has.get("GPU", 0))
            nodes.append(Node(identity, node["NodeManagerHostname"], cpus, gpus, (set_aside or {}).get(identity, 0)))
    return Capacity(tuple(nodes))
