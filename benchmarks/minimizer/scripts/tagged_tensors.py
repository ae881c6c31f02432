"""A graph network that cannot be compiled as one graph."""

import unittest
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Graph(NamedTuple):
    nodes: Tensor
    sources: Tensor
    targets: Tensor


def random_graph(nodes: int = 50, edges: int = 200, features: int = 24) -> Graph:
    return Graph(
        torch.randn(nodes, features),
        torch.randint(0, nodes, (edges,)),
        torch.randint(0, nodes, (edges,)),
    )


def scatter_mean(values: Tensor, index: Tensor, count: int) -> Tensor:
    total = values.new_zeros(count, values.size(1)).index_add(0, index, values)
    degree = values.new_zeros(count).index_add(0, index, torch.ones_like(index, dtype=values.dtype))
    return total / degree.clamp(min=1).unsqueeze(1)


def unscaled(x: Tensor) -> Tensor:
    """Mixed-precision code tags a tensor with the scale that it was multiplied by."""
    if hasattr(x, "loss_scale"):
        return x / x.loss_scale
    return x


class MessagePassing(nn.Module):
    def __init__(self, width: int, dropout: float = 0.1) -> None:
        super().__init__()
        self.message = nn.Sequential(nn.Linear(2 * width, width), nn.SiLU(), nn.Linear(width, width))
        self.update = nn.Linear(2 * width, width)
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, nodes: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
        messages = self.message(torch.cat([nodes[sources], nodes[targets]], dim=1))
        gathered = unscaled(scatter_mean(messages, targets, nodes.size(0)))
        change = self.update(torch.cat([nodes, gathered], dim=1))
        return self.norm(nodes + self.dropout(change))


class GraphNetwork(nn.Module):
    def __init__(self, features: int = 24, width: int = 48, layers: int = 3, classes: int = 7) -> None:
        super().__init__()
        self.encoder = nn.Linear(features, width)
        self.layers = nn.ModuleList([MessagePassing(width) for _ in range(layers)])
        self.decoder = nn.Linear(width, classes)

    def forward(self, graph: Graph) -> Tensor:
        nodes = F.relu(self.encoder(graph.nodes))
        for layer in self.layers:
            nodes = layer(nodes, graph.sources, graph.targets)
        return F.log_softmax(self.decoder(nodes), dim=1)


class GraphNetworkTest(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(0)
        torch._dynamo.reset()

    def test_output_is_a_distribution(self) -> None:
        scores = GraphNetwork()(random_graph())
        self.assertEqual(scores.shape, (50, 7))
        torch.testing.assert_close(scores.exp().sum(1), torch.ones(50))

    def test_gradients_reach_the_encoder(self) -> None:
        model = GraphNetwork()
        model(random_graph())[:, 0].sum().backward()
        self.assertGreater(model.encoder.weight.grad.abs().sum().item(), 0)

    def test_compiles_as_one_graph(self) -> None:
        model = GraphNetwork().eval()
        graph = random_graph()
        compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
        self.assertEqual(compiled(graph).shape, model(graph).shape)


if __name__ == "__main__":
    unittest.main()
