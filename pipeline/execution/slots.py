"""How many workers each node gets, and how many issues each takes at once. Pure."""

import math
from dataclasses import dataclass

from pipeline.execution.capacity import Capacity

# An investigation has one or two runs under way at a time, and none while it judges them.
_ISSUES_PER_CPU = 2
_CPUS_PER_WORKER = 32  # one Python process keeps up with the runs of this many cores
MOST_ISSUES = _ISSUES_PER_CPU * _CPUS_PER_WORKER


@dataclass(frozen=True)
class Slot:
    """The place of one worker."""

    node: str | None  # Ray's id. None for the driver's node, while the cluster has no other
    number: int  # among those of its node
    issues: int
    cpus: int


_WITHOUT_NODES = [Slot(None, 0, 1, 1)]  # its runs wait, which makes an autoscaler start a node


def for_investigating(capacity: Capacity, cpus: int) -> list[Slot]:
    """For ``cpus`` cores if that is more than the cluster has now, so that an autoscaler sees the demand."""
    slots = []
    for node in capacity.nodes:
        share = node.cpus * max(1, cpus / capacity.cpus)
        workers = math.ceil(share / _CPUS_PER_WORKER)
        per_worker = math.ceil(share / workers)
        slots += [Slot(node.id, number, _ISSUES_PER_CPU * per_worker, per_worker) for number in range(workers)]
    return slots or _WITHOUT_NODES


def for_minimizing(capacity: Capacity, cpus_per_search: int) -> list[Slot]:
    """One search to a worker, since a search keeps a Python process busy. Each node gets one before any gets two."""
    slots = []
    for node in capacity.nodes:
        searches = max(1, node.cpus // cpus_per_search)
        slots += [Slot(node.id, number, 1, node.cpus // searches) for number in range(searches)]
    return sorted(slots, key=lambda slot: slot.number) or _WITHOUT_NODES


def for_minimizing_on_gpus(capacity: Capacity, cpus_per_search: int) -> list[Slot]:
    """One search to a node. Two could each hold a part of its GPUs, and wait for the rest."""
    nodes = [node for node in capacity.nodes if node.usable_gpus == capacity.most_gpus]
    return [Slot(node.id, 0, 1, min(node.cpus, cpus_per_search)) for node in nodes] or _WITHOUT_NODES
