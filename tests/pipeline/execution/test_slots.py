from pipeline.execution import slots
from pipeline.execution.capacity import Capacity, Node

LAPTOP = Capacity((Node("a", "", 8, 0),))
CLUSTER = Capacity((Node("a", "", 96, 0), Node("b", "", 16, 2), Node("c", "", 16, 2, set_aside=1)))


def test_each_node_gets_a_worker_for_every_32_cores():
    assert [(slot.node, slot.issues) for slot in slots.for_investigating(LAPTOP, 0)] == [("a", 16)]
    on_nodes = slots.for_investigating(CLUSTER, 0)
    assert [(slot.node, slot.issues) for slot in on_nodes] == [("a", 64)] * 3 + [("b", 32), ("c", 32)]


def test_an_autoscaler_sees_the_demand_for_the_configured_cores():
    assert sum(slot.issues for slot in slots.for_investigating(LAPTOP, 64)) == 128
    assert [slot.node for slot in slots.for_investigating(Capacity(), 64)] == [None]


def test_a_large_node_makes_several_searches_and_one_with_all_its_gpus_takes_those_that_need_them():
    found = slots.for_minimizing(CLUSTER, 8)
    assert ([slot.node for slot in found[:3]], len(found)) == (["a", "b", "c"], 12 + 2 + 2)
    assert [slot.node for slot in slots.for_minimizing_on_gpus(CLUSTER, 8)] == ["b"]
