"""A user's own module as the network of a learner."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from .examination import changes_itself
from .flat import flatten
from .linked_module import LinkedModule
from .module_calls import RunningModule
from .torch_network import TorchNetwork


class LiveNetwork(TorchNetwork):
    """Runs the learner's present weights on the linked module itself, which stays on the CPU.

    Other weights, such as a target network's, and all work on another device, run on a private
    copy. That copy is made again after `refresh`.
    """

    def __init__(self, link: LinkedModule, example: np.ndarray) -> None:
        super().__init__(link.module, example)
        self.link, self._is_stale = link, False

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {
            "running": self.running.by_shape
        }  # the link has the module

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, running=RunningModule(state["link"].module, state["running"]))
        self._is_stale = True

    @functools.cached_property
    def changes_itself(self) -> bool:
        """Whether calling the module changes it, as when it counts its calls."""
        return changes_itself(self._live(), self.example)

    def refresh(self) -> None:
        """Note that the module's buffers, attributes or list of parameters may have changed."""
        self.names, self.size, self._is_stale = list(self.link.shapes), self.link.size, True
        self.running = self._live()

    def snapshot(self) -> TorchNetwork:
        """Return a plain network on a copy of the module as it is now."""
        return self.standing_for(self._live().copy(), self.names, self.device)

    def initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        return flatten(self.link.parameters)

    def _live(self) -> RunningModule:
        return RunningModule(self.link.module, self.running.by_shape)

    def _placed_module(self) -> tuple[RunningModule, list[torch.nn.Parameter]]:
        if self._is_stale:
            self.running, self._is_stale = self._live().copy(), False
            self._forget_uploads()
        return super()._placed_module()

    @contextlib.contextmanager
    def _with(self, weights: np.ndarray) -> Iterator[RunningModule]:
        if self.device == "cpu" and weights.tobytes() == self.link.agreed.tobytes():
            if any(part.training for part in self.link.module.modules()):
                self.link.module.eval()
            yield self._live()
        else:
            self._placed_module()
            with super()._with(weights) as running:
                yield running

    def _gradient(self, total: torch.Tensor) -> np.ndarray:
        if self.device != "cpu":
            self._is_stale = True  # the loss may have changed a buffer
            parameters = self._placed[1] if self._placed else []
        else:
            parameters = self.link.parameters
        learnt = [one for one in parameters if one.requires_grad]
        if not total.requires_grad or not learnt:
            return np.zeros(self.size, np.float32)
        found = iter(torch.autograd.grad(total, learnt, materialize_grads=True))
        return flatten(next(found) if p.requires_grad else torch.zeros_like(p) for p in parameters)

    def shapes(self) -> list[tuple[int, ...]]:
        return self.snapshot().shapes()

    def module(self, weights: np.ndarray) -> torch.nn.Module:
        return self.snapshot().module(weights)
