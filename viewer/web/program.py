"""A network as a list of steps over one flat array of numbers, which `network.js` runs.

Every value has an address in that array, so a tensor is a tensor of addresses. Reshaping, slicing,
joining and broadcasting only rearrange addresses. They happen here, once, and the page is left with
arithmetic alone.
"""

from typing import Any, NamedTuple

import numpy as np
import torch

from .arrays import ArrayStore


class NotPortable(Exception):
    """A player cannot run in a page. The message is the reason, as a clause."""


class Variable(NamedTuple):
    """A tensor that depends on the network's inputs. Any other tensor is a constant."""

    addresses: torch.Tensor  # int64, in the tensor's own shape
    dtype: torch.dtype


class Program:
    def __init__(self, arrays: ArrayStore) -> None:
        self.arrays, self.size = arrays, 0
        self.steps: list[dict[str, Any]] = []
        # The steps and the constants' places are the same for every epoch of a run.
        self.places: list[int] = []
        self.constants: list[int] = []

    def allocate(self, shape: torch.Size | tuple[int, ...], dtype: torch.dtype) -> Variable:
        start, self.size = self.size, self.size + torch.Size(shape).numel()
        return Variable(torch.arange(start, self.size).reshape(shape), dtype)

    def addresses(self, value: Variable | torch.Tensor | float) -> torch.Tensor:
        """Return a value's addresses. A constant or a number is given some first."""
        if isinstance(value, Variable):
            return value.addresses
        tensor = (
            value if isinstance(value, torch.Tensor) else torch.tensor(value, dtype=torch.double)
        )
        tensor = tensor.detach() if tensor.dtype == torch.float32 else tensor.detach().double()
        self.places.append(self.size)
        self.constants.append(self.arrays.add(tensor.numpy()))
        return self.allocate(tensor.shape, tensor.dtype).addresses

    def operand(self, addresses: torch.Tensor) -> dict[str, int]:
        """Describe where to read a tensor: as a run of addresses, or else by a table."""
        flat = addresses.reshape(-1).numpy().astype(np.int32)
        if (np.diff(flat) == 1).all():
            return {"at": int(flat[0]) if len(flat) else 0, "length": len(flat)}
        return {"table": self.arrays.add(flat)}

    def step(
        self,
        operator: str,
        operands: list[torch.Tensor],
        shape: torch.Size | tuple[int, ...],
        dtype: torch.dtype,
        **sizes: int,
    ) -> Variable:
        """Add a step that reads the addresses in `operands`, and return its result."""
        result = self.allocate(shape, dtype)
        self.steps.append(
            {
                "operator": operator,
                "operands": [self.operand(one) for one in operands],
                "result": self.operand(result.addresses),
                "single": dtype == torch.float32,
                **sizes,
            }
        )
        return result

    def each(self, operator: str, dtype: torch.dtype, *values: Any) -> Variable:
        """Apply an operator value by value, with torch's broadcasting."""
        is_single = {getattr(one, "dtype", None) for one in values} & _FLOATS == {torch.float32}
        # In a sum with float32 values, torch rounds a plain number to float32 first.
        values = tuple(
            torch.tensor(one) if is_single and isinstance(one, float) else one for one in values
        )
        operands = list(torch.broadcast_tensors(*map(self.addresses, values)))
        return self.step(operator, operands, operands[0].shape, dtype)

    def reduce(self, operator: str, rows: torch.Tensor, dtype: torch.dtype) -> Variable:
        """Reduce the last dimension of some addresses."""
        return self.step(operator, [rows], rows.shape[:-1], dtype, width=rows.shape[-1])

    def dot(self, left: torch.Tensor, right: torch.Tensor, dtype: torch.dtype) -> Variable:
        """Multiply addresses [batch, n, width] and [batch, m, width] into [batch, n, m]."""
        (batch, rows, width), columns = left.shape, right.shape[1]
        shape = batch, rows, columns
        return self.step("dot", [left, right], shape, dtype, width=width, batch=batch)


_FLOATS = {torch.float32, torch.float64}
