from pipeline.execution import seats
from pipeline.execution.dispatch import Dispatcher
from pipeline.execution.offers import Node, Offer
from pipeline.sandbox.jobs import Job
from pipeline.sandbox.sandbox import warmth_of
from store.runs import Environment, Mode

LAPTOP = Offer((Node("a", "", 8, 0),))
CLUSTER = Offer((Node("a", "", 96, 0), Node("b", "", 16, 2), Node("c", "", 16, 2, set_aside=1)))


def test_a_laptop_investigates_in_the_driver_and_a_cluster_on_its_nodes():
    assert [(seat.node, seat.issues) for seat in seats.for_investigating(LAPTOP, 8, is_cluster=False)] == [(None, 16)]
    on_nodes = seats.for_investigating(CLUSTER, CLUSTER.cpus, is_cluster=True)
    assert [(seat.node, seat.issues) for seat in on_nodes] == [("a", 64)] * 3 + [("b", 32), ("c", 32)]


def test_a_large_node_makes_several_searches_and_one_with_all_its_gpus_takes_those_that_need_them():
    found = seats.for_minimizing(CLUSTER, 8, is_cluster=True)
    assert [seat.node for seat in found[:3]] == ["a", "b", "c"]
    assert (len(found), [seat.node for seat in found if seat.takes_gpu_work]) == (12 + 2 + 2 + 1, ["b"])


def test_a_run_goes_to_a_node_that_has_its_server_while_that_has_room(config):
    job, dispatcher = Job("", Environment("e", "", "", "", "", "", "", ())), Dispatcher(None, config, 1, CLUSTER)
    assert dispatcher.warm_node(job) is None
    dispatcher._warm[warmth_of(job)] = frozenset({"b", "gone"})
    assert (dispatcher.warm_node(job), dispatcher.warm_node(Job("", job.environment, Mode.COLD))) == ("b", None)
    dispatcher._sent_to["b"] = 16
    assert dispatcher.warm_node(job) is None
