"""What the learners with a network share: building it, and playing with it."""

import contextvars
import inspect
import itertools
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from ...models.constants import ModuleConstants
from ...models.dense import DenseNetwork
from ...models.examination import examine
from ...models.modules import CNN
from ...models.network import Network, Pair
from ...models.recurrent import CELLS, RecurrentNetwork
from ...models.running import ModuleFailed
from ...models.sparse_cnn import SparseCNN
from ...models.torch_network import TorchNetwork
from ...pong_env.memory import Memory
from ...pong_env.observations.view import View
from ...pong_env.rules import Rules
from ...utils.declared import saved
from ...utils.errors import UserError
from ...utils.seeds import seeded_globals
from ...utils.settings import Sizes
from ...utils.user_code import names_code, place_in_user_code
from ..core.encoded_module import taking_plain_observations
from ..core.learner import Learner
from ..core.scoring import Exploration, ScoringPolicy
from .encoding import Encoder
from .pooling import Pooling

MAX_WEIGHTS = 50_000_000
IN_LOSS = contextvars.ContextVar("whether a loss is being worked out", default=False)


class NetworkPolicy(ScoringPolicy):
    def __init__(self, learner: "NetworkLearner", exploration: Exploration) -> None:
        super().__init__(learner.settings.frameskip, learner.view, exploration)
        self.network, self.encoder, self.weights = learner.network, learner.encoder, learner.weights

    def scores(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inputs, flipped = self.encoder(obs)
        return self.network.forward(self.weights, inputs), flipped

    def plain_module(self) -> nn.Module:
        return self.encoder.around(self.network.plain_module(self.weights))


class RecurrentPolicy(NetworkPolicy):
    """Whether a point is seen upside down is decided at its serve, so memory stays true."""

    def initial_memory(self) -> Memory:
        return {
            "state": np.zeros(self.network.memory_size, np.float32),
            "turned": np.zeros((), np.int8),
        }

    def scores_with(self, obs: np.ndarray, memory: Memory) -> tuple[np.ndarray, np.ndarray]:
        flipped = np.where(memory["turned"], memory["turned"] > 0, self.encoder(obs)[1])
        inputs, memory["turned"] = self.encoder(obs, flipped)[0], 2 * flipped - 1
        scores, memory["state"] = self.network.step(self.weights, inputs, memory["state"])
        return scores, flipped


class NetworkLearner(Learner):
    """Holds `weights`, a flat vector that is replaced and never changed in place."""

    rebuilt = ("network", "encoder")
    has_critic: ClassVar[bool] = False
    learns_sequences: ClassVar[bool] = False  # so that its network may have a memory

    weights: np.ndarray = saved("weights")
    constants: ModuleConstants | None = saved("constants")  # of a user's module
    pooling: Pooling | None = saved("pooling")

    def build(self) -> None:
        custom = names_code(self.settings.model)
        self._make_encoder(Rules(), 0)
        self.network = self._build_network(custom)
        if self.network.memory_size and not self.learns_sequences:
            raise UserError(
                f"{self.name()} cannot use the memory of model={self.settings.model}. ac, vpg and "
                "ppo can. Any player can see its recent past with stack=4."
            )
        self.weights = self.network.initial_weights(self.rng)
        self.constants = self.network.constants if custom else None

    def assume_rules(self, rules: Rules, side: int) -> None:
        super().assume_rules(rules, side)
        if self.pooling and not self.epochs:
            self._make_encoder(rules, side)

    def _make_encoder(self, rules: Rules, side: int) -> None:
        s, self.pooling = self.settings, None
        if s.bands and "bands" not in s.unused():
            self.pooling = Pooling(self.view, s.bands, s.frameskip, s.symmetry, rules, side)
        self.encoder = Encoder.of(s, self.pooling)

    @property
    def model(self) -> nn.Module:
        """A torch module from observations to outputs: your own, if you gave one, or a copy."""
        if IN_LOSS.get() and torch.is_grad_enabled():
            raise UserError(
                "A loss is differentiated in `outputs` alone, so a term in self.model would change "
                "nothing. Use weight_decay or, if no gradient is wanted, torch.no_grad()."
            )
        self.start(0)
        if names_code(self.settings.model) and isinstance(self.network, Pair):
            return self.network.first.module(self.weights[: self.network.first.size])
        module = self.network.module(self.weights)
        if names_code(self.settings.model):
            return module
        is_encoded = self.encoder.symmetry or self.encoder.scale
        return taking_plain_observations(
            self.encoder.around(module) if is_encoded else module, self.view
        )

    def examine_for_training(self) -> list[str]:
        actor = self.network.first if isinstance(self.network, Pair) else self.network
        if not names_code(self.settings.model) or not isinstance(actor, TorchNetwork):
            return super().examine_for_training()
        remarks = examine(
            actor.running, self.view.samples(16), needs_gradient=hasattr(self, "loss")
        )
        if actor.outputs == 4 and getattr(self.settings, "value_head", None) == "separate":
            remarks.append("value_head=separate has no effect: the model gives its own value.")
        return super().examine_for_training() + remarks

    def sync(self) -> None:
        if "model" in self.code:
            _ = self.model

    def policy(self, sample: bool = False) -> NetworkPolicy:
        kind = RecurrentPolicy if self.network.memory_size else NetworkPolicy
        return kind(self, "softmax" if sample else "greedy")

    def frames_per_epoch(self) -> int:
        frames = super().frames_per_epoch()
        return frames // (
            10 if self.settings.model == "cnn" else 4 if self.network.memory_size else 1
        )

    def memory(self) -> int:
        return 40 * self.network.size

    def _build_network(self, custom: bool) -> Network:
        example = self.encoder.example(self.view)
        separate = self.has_critic and self.settings.value_head == "separate"
        outputs = 4 if self.has_critic and not separate else 3
        actor = self._wrap_module(example, outputs) if custom else self._built_in(example, outputs)
        if self.has_critic and actor.outputs == 3:
            return Pair(actor, self._built_in(example, 1))
        return actor

    def _built_in(self, example: np.ndarray, outputs: int) -> Network:
        s = self.settings
        if s.model == "cnn":
            _check_cnn(self.view, example, s.channels, s.hidden)
            form = outputs, s.channels, s.hidden, s.activation, s.bias
            (module := CNN(example.shape[1:], *form)).start_for_sparse_images()
            is_mostly_black = not (self.view.handicaps.noise or names_code(s.transform))
            if self.device == "cpu" and is_mostly_black and s.size % 2 == 0:
                return SparseCNN(module, example, *form)
            return self._on_device(module, example)
        sizes = [example[0].size, *s.hidden, outputs]
        if s.model not in CELLS:
            network = DenseNetwork(sizes, s.activation, s.bias)
        elif s.hidden:
            network = RecurrentNetwork(sizes, s.model, s.activation, s.bias)
        else:
            raise UserError(f"model={s.model} needs a size for its memory, such as hidden=64.")
        _check_size(network.size)
        if self.device == "cpu":
            return network
        return self._on_device(network.module(network.initial_weights(self.rng)), example)

    def _wrap_module(self, example: np.ndarray, outputs: int) -> Network:
        module = self.user_code("model", nn.Module)
        if isinstance(module, type):
            parameters = inspect.signature(module).parameters
            offered = {"shape": example.shape[1:], "outputs": outputs}
            try:
                with seeded_globals(int(self.rng.integers(2**63))):
                    module = module(**{k: v for k, v in offered.items() if k in parameters})
            except TypeError as error:
                if place_in_user_code(error):
                    raise
                raise UserError(
                    f"Cannot make the model {self.settings.model}: {error}. "
                    "It may ask for `shape` and `outputs`."
                ) from error
        network = self._on_device(module, example)
        if network.outputs not in (3, 4):
            raise ModuleFailed(
                module,
                f"gives {network.outputs} outputs per observation. It should give 3, one per "
                "action, and may add a value.",
            )
        return network

    def _on_device(self, module: nn.Module, example: np.ndarray) -> Network:
        return TorchNetwork(module, example, self.device)


def _check_cnn(view: View, example: np.ndarray, channels: Sizes, hidden: Sizes) -> None:
    if example.ndim != 4:
        raise UserError(f"model=cnn needs images, not obs={view.kind}. Add obs=pixels.")
    depths = [example.shape[1], *channels]
    features = depths[-1] * max(example[0, 0].size // 4 ** len(channels), 1)
    sizes = itertools.chain(itertools.pairwise([features, *hidden]), itertools.pairwise(depths))
    _check_size(sum(before * after for before, after in sizes))


def _check_size(weights: int) -> None:
    if weights > MAX_WEIGHTS:
        raise UserError(
            f"That network has {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. "
            "Use smaller hidden layers or images."
        )
