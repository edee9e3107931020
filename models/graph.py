"""Networks of any shape without cycles, as NEAT grows them. Many run in one compiled call."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..utils.machine.jit import kernel

if TYPE_CHECKING:
    from torch import nn

OUTPUTS = 3
BLOCK = 32  # the most neighbouring rows of one network that are worked out together


class Graph(NamedTuple):
    """One network. Its values are numbered: the inputs, the hidden nodes in order, the outputs.

    A node adds its bias to the weighted values of its sources. A hidden one is a ReLU.
    """

    biases: np.ndarray  # float32 [nodes]
    counts: np.ndarray  # int32 [nodes]: the edges that lead into each
    sources: np.ndarray  # int32 [edges], node by node
    weights: np.ndarray  # float32 [edges]

    @classmethod
    def of(
        cls, inputs: int, biases: Mapping[int, float], edges: Mapping[tuple[int, int], float]
    ) -> "Graph":
        """Flatten a network whose inputs are -1, -2 and so on, and whose outputs are 0, 1 and 2.

        Nodes that no output depends on are left out.
        """
        into: dict[int, list[tuple[int, float]]] = {node: [] for node in biases}
        for (source, target), weight in edges.items():
            into[target].append((source, weight))
        places = {-1 - number: number for number in range(inputs)}

        def place(node: int) -> None:
            if node not in places:
                for source, _ in into[node]:
                    place(source)
                places[node] = len(places)

        for source, _ in itertools.chain(*(into[output] for output in range(OUTPUTS))):
            place(source)
        order = [*itertools.islice(places, inputs, None), *range(OUTPUTS)]
        pairs = [pair for node in order for pair in into[node]]
        return cls(
            np.array([biases[node] for node in order], np.float32),
            np.array([len(into[node]) for node in order], np.int32),
            np.array([places[source] for source, _ in pairs], np.int32),
            np.array([weight for _, weight in pairs], np.float32),
        )

    def matrix(self, inputs: int) -> np.ndarray:
        """Return the weights as float32 [nodes, values]."""
        matrix = np.zeros((len(self.biases), inputs + len(self.biases)), np.float32)
        matrix[np.arange(len(matrix)).repeat(self.counts), self.sources] = self.weights
        return matrix

    def module(self, inputs: int) -> "nn.Module":
        from .modules import GraphModule

        return GraphModule(self.matrix(inputs), self.biases, OUTPUTS)


class Graphs:
    """Many networks, one after another in the same arrays."""

    def __init__(self, graphs: Sequence[Graph]) -> None:
        self.joined = Graph(*map(np.concatenate, zip(*graphs, strict=True)))
        self.first_nodes = np.cumsum([0, *(len(graph.biases) for graph in graphs)])
        self.first_edges = np.cumsum([0, *(len(graph.weights) for graph in graphs)])

    def forward(self, members: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Run row i of `inputs` through the network `members[i]`. Return float32 [n, 3]."""
        return _forward(self.joined, self.first_nodes, self.first_edges, members, inputs)


@kernel
def _forward(
    graphs: Graph,
    first_nodes: np.ndarray,
    first_edges: np.ndarray,
    members: np.ndarray,
    inputs: np.ndarray,
) -> np.ndarray:
    count, width = inputs.shape
    values = np.zeros((width + np.diff(first_nodes).max(), BLOCK), np.float32)
    outputs, sums = np.empty((count, OUTPUTS), np.float32), np.empty(BLOCK, np.float32)
    start = 0
    while start < count:
        member, rows = members[start], 1
        while rows < BLOCK and start + rows < count and members[start + rows] == member:
            rows += 1
        for row in range(rows):
            for column in range(width):
                values[column, row] = inputs[start + row, column]
        edge, nodes = first_edges[member], first_nodes[member + 1] - first_nodes[member]
        for node in range(nodes):  # whole blocks vectorise best, so spare rows are worked out too
            bias = graphs.biases[first_nodes[member] + node]
            for row in range(BLOCK):
                sums[row] = bias
            for _ in range(graphs.counts[first_nodes[member] + node]):
                weight, source = graphs.weights[edge], np.uint32(graphs.sources[edge])
                for row in range(BLOCK):
                    sums[row] += weight * values[source, row]
                edge += 1
            output = node - (nodes - OUTPUTS)
            if output >= 0:
                for row in range(rows):
                    outputs[start + row, output] = sums[row]
            else:
                for row in range(BLOCK):
                    values[width + node, row] = max(sums[row], np.float32(0))
        start += rows
    return outputs
