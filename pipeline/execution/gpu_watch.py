"""Sets aside a GPU that keeps faulting, for the rest of a sweep.

Ray cannot be told to avoid one device, nor asked for one. So an actor takes each GPU of that node as it comes free, and
all but those that got a faulty one are ended again.
"""

from collections import Counter, defaultdict
from typing import Any

from pipeline.execution.capacity import Capacity, Node
from pipeline.execution.cluster import at_node, ray
from pipeline.sandbox.fault_texts import WORDS
from pipeline.sandbox.gpus import machine_gpus, named
from store.runs import Fault, Run

_MAY_BE_THE_SCRIPTS = (Fault.CROWDED, Fault.BROKEN_DEVICE)  # its own processes can fill a GPU, or hide it


class _Holder:
    def devices(self) -> list[str]:
        return [gpu.id for gpu in named([str(name) for name in ray.get_gpu_ids()], machine_gpus())]


_HOLDER: Any = ray.remote(num_cpus=0, num_gpus=1)(_Holder)


class GpuWatch:
    def __init__(self, most_faults: int) -> None:
        self._most_faults = most_faults
        self._faults = Counter[tuple[str, str]]()  # in a row, by node and device
        self._suspects: dict[tuple[str, str], set[str]] = defaultdict(set)  # the scripts behind those faults
        self._faulty: dict[str, set[str]] = defaultdict(set)  # by node
        self._held: dict[str, dict[str, Any]] = defaultdict(dict)  # by node, the actor that has each faulty device
        self._seeking: dict[str, dict[Any, Any]] = defaultdict(dict)  # by node, the other actors by their answers
        self._warnings: list[str] = []

    def take_warnings(self) -> list[str]:
        """A sentence for each GPU that was set aside since the last call."""
        warnings, self._warnings = self._warnings, []
        return warnings

    @property
    def counts(self) -> dict[str, int]:
        return {node: len(devices) for node, devices in self._faulty.items()}

    def see(self, run: Run, capacity: Capacity) -> None:
        """A run on several GPUs does not tell which is at fault."""
        if len(run.devices) != 1 or not (node := next((n for n in capacity.nodes if n.id.startswith(run.node)), None)):
            return
        [device] = run.devices
        if not run.fault or not run.fault.may_pass:
            self._faults[node.id, device] = 0
            self._suspects[node.id, device].clear()
            return
        if run.fault in _MAY_BE_THE_SCRIPTS and run.key.script in self._suspects[node.id, device]:
            return
        self._suspects[node.id, device].add(run.key.script)
        self._faults[node.id, device] += 1
        if self._faults[node.id, device] >= self._most_faults and device not in self._faulty[node.id]:
            self._faulty[node.id].add(device)
            self._warnings.append(
                f"GPU {device} of {node.host} ({run.hardware}) was set aside after {self._most_faults} faults "
                f"in a row: {WORDS[run.fault]}."
            )
            self._seek(node)

    def _seek(self, node: Node) -> None:
        there = at_node(node.id)
        for _ in range(node.gpus - len(self._held[node.id]) - len(self._seeking[node.id])):
            actor = _HOLDER.options(scheduling_strategy=there).remote()
            self._seeking[node.id][actor.devices.remote()] = actor

    def refresh(self) -> None:
        for node, seeking in self._seeking.items():
            for answer in ray.wait(list(seeking), num_returns=len(seeking), timeout=0)[0] if seeking else ():
                try:
                    devices = self._faulty[node].intersection(ray.get(answer))
                except ray.exceptions.RayError:  # the node has gone
                    del seeking[answer]
                else:
                    self._held[node] |= {device: seeking.pop(answer) for device in devices}
            while seeking and self._faulty[node] <= self._held[node].keys():
                ray.kill(seeking.popitem()[1])

    def close(self) -> None:
        for actors in (*self._held.values(), *self._seeking.values()):
            while actors:
                ray.kill(actors.popitem()[1])
