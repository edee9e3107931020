"""Tracing a torch module, for one observation at a time, into a program for a page."""

import functools
import operator
from typing import Any

import numpy as np
import torch
from torch import fx, nn
from torch._decomp import core_aten_decompositions, get_decompositions
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from ...models.modules import memory_size_of
from ...players.store.export import quietly
from ...utils.errors import one_line
from .arrays import ArrayStore
from .operators import lower
from .program import NotPortable, Program, Variable

# torch's core operators include these layers. They are traced as the arithmetic inside them.
_LAYERS = """native_layer_norm native_group_norm native_batch_norm _native_batch_norm_legit
    _native_batch_norm_legit_no_training _softmax _log_softmax gelu elu leaky_relu hardtanh
    linalg_vector_norm _weight_norm_interface addmm clamp clamp_min clamp_max
    max_pool2d_with_indices max_pool3d_with_indices"""


@functools.cache
def _decompositions() -> dict[Any, Any]:
    layers = [getattr(torch.ops.aten, name) for name in _LAYERS.split()]
    return {**core_aten_decompositions(), **get_decompositions(layers)}


def trace_network(
    module: nn.Module, samples: np.ndarray, arrays: ArrayStore
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a module's program, and what is its own: constants, and an example to test it on.

    `samples` is a batch of observations. A module that cannot be traced raises NotPortable.
    """
    obs = torch.tensor(samples) if samples.dtype == np.uint8 else torch.tensor(samples).float()
    size = memory_size_of(module)
    inputs = [obs[:1], *[torch.zeros(1, size)] * bool(size)]
    program = Program(arrays)
    variables = [program.allocate(one.shape, one.dtype) for one in inputs]
    with torch.no_grad(), quietly():
        graph = _traced(module, inputs)
        outputs = _Lowering(graph, program).run(*zip(inputs, variables, strict=True))
        _check_trace(graph, module, obs, inputs[1:])
        expected = _as_list(module(obs[-1:], *inputs[1:]))[0]
    results = [program.operand(program.addresses(variable)) for _, variable in outputs]
    shared = {
        "size": program.size,
        "inputs": [program.operand(variable.addresses) for variable in variables],
        "outputs": results,
        "places": program.places,
        "steps": program.steps,
    }
    example = [arrays.add(tensor.float().numpy()) for tensor in (obs[-1], expected)]
    return shared, {"constants": program.constants, "example": example}


def _as_list(outputs: Any) -> list[torch.Tensor]:
    return list(outputs) if isinstance(outputs, tuple) else [outputs]


class _PlainOneHot(TorchFunctionMode):
    """torch's one_hot checks its values, which a tracer takes for a branch."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is nn.functional.one_hot and (count := [*args, *kwargs.values(), -1][1]) > 0:
            return (args[0][..., None] == torch.arange(count)).long()
        return func(*args, **kwargs)


def _traced(module: nn.Module, inputs: list[torch.Tensor]) -> fx.GraphModule:
    """Return a graph of core operators, none of which works in place."""

    def forward(*given: torch.Tensor) -> list[torch.Tensor]:
        with _PlainOneHot():
            return _as_list(module(*given))

    graph: Any = forward
    try:
        # Without their fused kernels, recurrent and attention layers are plain arithmetic.
        with torch.backends.mkldnn.flags(enabled=False), sdpa_kernel(SDPBackend.MATH):
            for _ in range(2):  # decomposing a layer may bring in operators that work in place
                graph = make_fx(torch.func.functionalize(graph), _decompositions())(*inputs)
                if not any(map(_works_in_place, graph.graph.nodes)):
                    break
    except Exception as error:
        if "tracing tensor" in str(error):
            raise NotPortable("its network branches on the values in a tensor") from error
        raise NotPortable(f"torch cannot trace its network ({one_line(error)[:120]})") from error
    graph.graph.eliminate_dead_code()
    return graph


def _works_in_place(node: fx.Node) -> bool:
    return str(node.target).rpartition(".")[0].endswith("_")


def _check_trace(
    graph: fx.GraphModule, module: nn.Module, obs: torch.Tensor, memory: list[torch.Tensor]
) -> None:
    """Try the graph on other inputs. A tracer takes whatever numpy works out for a constant."""
    for row in obs.split(1):
        expected, found = _as_list(module(row, *memory)), graph(row, *memory)
        pairs = zip(expected, found, strict=True)
        if not all(torch.allclose(*pair, rtol=1e-3, atol=1e-4) for pair in pairs):
            raise NotPortable("its network does work outside torch, or keeps a state of its own")
        memory = expected[1:]


class _Lowering(fx.Interpreter):
    """Runs a graph on pairs: a tensor's value in the example, and its variable or constant."""

    def __init__(self, graph: fx.GraphModule, program: Program) -> None:
        super().__init__(graph)
        self.program, self.extra_traceback = program, False

    def run_node(self, n: fx.Node) -> Any:
        if n.op == "get_attr":
            return (constant := super().run_node(n)), constant
        if n.op != "call_function":
            return super().run_node(n)
        examples, values = self._arguments(n, 0), self._arguments(n, 1)
        target: Any = n.target
        if target is operator.getitem:
            if n.args[1] == len(values[0][0]):
                raise NotPortable("its network asks a pooling layer where its maxima lie")
            return target(*examples[0]), target(*values[0])
        if torch.Tag.nondeterministic_seeded in target.tags:
            raise NotPortable("its network draws random numbers")
        example = target(*examples[0], **examples[1])
        if not any(isinstance(self.env[node][1], Variable) for node in n.all_input_nodes):
            return example, example
        # Addresses are kept in plain order, so strides into any other order would misread them.
        if "as_strided" in str(target) and (len(n.args) > 3 or not examples[0][0].is_contiguous()):
            raise NotPortable("its network uses the operator as_strided")
        return example, lower(self.program, target, example, *values)

    def _arguments(self, call: fx.Node, half: int) -> Any:
        """Return a call's arguments and keywords, with one half of each pair."""
        return fx.map_arg((call.args, call.kwargs), lambda node: self.env[node][half])
