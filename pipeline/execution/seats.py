"""How many desks a cluster gets, and where. Pure."""

import math

from pipeline.execution.desks import Seat
from pipeline.execution.offers import Offer

# An investigation has one or two runs under way at a time, and none while it thinks.
_ISSUES_PER_CPU = 2
# One Python process keeps up with the runs of this many cores. A machine with no more needs none beside the driver.
_CPUS_PER_DESK = 32


def for_investigating(offer: Offer, cpus: int, *, is_cluster: bool) -> list[Seat]:
    """``cpus`` may be more than are on offer, so that an autoscaler sees the demand."""
    if not offer.nodes or (not is_cluster and cpus <= _CPUS_PER_DESK):
        return [Seat(None, 0, _ISSUES_PER_CPU * cpus, cpus)]
    seats = []
    for node in offer.nodes:
        own = node.cpus * cpus / offer.cpus
        desks = math.ceil(own / _CPUS_PER_DESK)
        each = math.ceil(own / desks)
        seats += [Seat(node.id, number, _ISSUES_PER_CPU * each, each) for number in range(desks)]
    return seats


def for_minimizing(offer: Offer, cpus_per_search: int, *, is_cluster: bool) -> list[Seat]:
    """One search to a desk, since its own share of the work is Python. Every node's first comes before any second."""
    seats = []
    for node in offer.nodes:
        searches = max(1, node.cpus // cpus_per_search)
        place = node.id if is_cluster or searches > 1 else None
        seats += [Seat(place, number, 1, node.cpus // searches) for number in range(searches)]
        # Two on one node could each hold a part of the GPUs, and wait for the rest.
        if node.usable_gpus == offer.most_gpus:
            seats.append(Seat(place, 0, 1, node.cpus // searches, takes_gpu_work=True))
    seats = seats or [Seat(None, 0, 1, 1, takes_gpu_work) for takes_gpu_work in (False, True)]
    return sorted(seats, key=lambda seat: (seat.takes_gpu_work, seat.number))
