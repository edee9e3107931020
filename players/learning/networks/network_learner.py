"""The base of the learners that have a network: building it, and holding its weights."""

import dataclasses
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ....models.network import Network, Pair, Relayout, relayout
from ....models.placement import on_device
from ....utils.errors import UserError
from ....utils.lazy import torch
from ....utils.notes import note
from ....utils.seeds import seeded_globals
from ....utils.storage.saved_parts import saved
from ....utils.user_code.files import is_ours, names_code
from ...core.learner import Learner
from ...core.lineup import Lineup
from ...core.player import Player
from ...core.score_policy import Exploration
from ...inputs.encoder import Encoder
from ...inputs.pooling import Pooling
from ..encoding_learner import EncodingLearner
from ..fields import NetworkSettings
from .architectures import built_in_network, module_of_class
from .network_policy import NetworkPolicy, RecurrentPolicy

if TYPE_CHECKING:
    from torch import nn

    from ....models.linked_module import LinkedModule
    from ....models.live_network import LiveNetwork


class NetworkLearner(EncodingLearner):
    """A learner whose network is a function of `weights`, one flat float32 vector.

    `model` is the same values as a torch module. A user's module is linked to the vector from the
    start, and a built-in network's module from when `model` is first asked for.
    """

    settings: NetworkSettings
    rebuilt = ("network", "link", "live_network", "_cpu_network")
    has_critic: ClassVar[bool] = False
    needs_gradient: ClassVar[bool] = False  # whether a user's module has to have one
    learns_sequences: ClassVar[bool] = False  # if it does, its network may have a memory

    _weights: np.ndarray = saved("weights")
    pooling: Pooling | None = saved("pooling")
    link: "LinkedModule | None" = None
    live_network: "LiveNetwork | None" = None  # the part of `network` that is a user's module

    def build(self) -> None:
        s, self.pooling = self.settings, None
        if s.bands and "bands" not in s.unused():
            self.pooling = Pooling(self.view, s.bands, s.frameskip, s.symmetry, *self.assumed_rules)
        self.encoder = Encoder.of(self.view, s.symmetry, s.scale_inputs, self.pooling)
        self._cpu_network = self._build_network()
        if self._cpu_network.memory_size and not self.learns_sequences:
            raise UserError(
                f"{self.name()} cannot use the memory of model={self.settings.model}. ac, vpg and "
                "ppo can. Any player can see its recent past with stack=4."
            )
        self._weights = self._cpu_network.initial_weights(self.rng)
        if self.has_sign:
            self._widen_network()
        self.move_to(self.device)

    def add_sign_input(self) -> None:
        if self.encoder.symmetry:
            convert = self._widen_network()
            self.move_to(self.device)
            self.relayout(convert)
        super().add_sign_input()

    def _widen_network(self) -> Relayout:
        """Give the built-in network the input that tells of the flip, with weights of zero."""
        weights, before = self.weights, dict(enumerate(self._cpu_network.shapes()))
        self.encoder = dataclasses.replace(self.encoder, has_sign=True)
        with seeded_globals(0, with_torch=False):  # a CNN draws weights, which are then replaced
            self._cpu_network = self._build_network()
        convert = relayout(before, dict(enumerate(self._cpu_network.shapes())))
        self._weights = convert(weights, True)
        if self.link:  # the user holds `model`, so that very module has to grow
            from ...inputs.encoded_module import EncodedModule

            self.link.grow_to(self._cpu_network.module(self._weights))
            for layer in self.link.module.modules():
                if isinstance(layer, EncodedModule):
                    layer.has_sign = True
        return convert

    def move_to(self, device: str) -> None:
        self.device = device
        self.network = on_device(self._cpu_network, device, self.encoder.example(self.view))

    @property
    def weights(self) -> np.ndarray:
        """The flat vector. Replace it to change it, since a policy may still hold the old one."""
        if self.link:
            self._weights = self.link.synced(self._weights)
        return self._weights

    @weights.setter
    def weights(self, weights: np.ndarray) -> None:
        self._weights = self.link.write(weights) if self.link else weights

    @property
    def model(self) -> "nn.Module":
        """The module that trains: your own, or the built-in network with its input encoding."""
        self.start(0)
        weights = self.weights
        if self.link is None:
            from ....models.linked_module import LinkedModule
            from ...inputs.encoded_module import taking_plain_observations

            module = self._cpu_network.module(weights)
            if self.encoder.symmetry or self.encoder.scale:
                module = self.encoder.around(module)
            self.link = LinkedModule(taking_plain_observations(module, self.view))
        return self.link.module

    def copy_network(self, source: Player) -> None:
        link = self.link
        super().copy_network(source)
        self._weights, self.link = self.weights, link  # a linked module would slow learning

    @property
    def needs_whole_batches(self) -> bool:
        """Whether a row's outputs may depend on more than that row, as with a user's module."""
        return bool(self.live_network or self.network.memory_size)

    @property
    def backprop_share(self) -> float:
        """The share of a batch that is backpropagated."""
        return 1.0

    def frozen_weights(self) -> np.ndarray:
        """Return the places in `weights` that learning must leave alone."""
        return self.link.frozen() if self.link else np.zeros(0, np.int64)

    def follow_model(self) -> None:
        """Take up what a user has done to the module, such as adding or unfreezing a layer."""
        if self.link and (added := self.link.unlisted()):
            if not self.live_network:
                raise UserError(
                    f"The built-in network cannot learn {added[0]}, which was added to it or "
                    "unfrozen. To change the layers, give a module of your own as model=."
                )
            self.learn_parameters([*self.link.shapes, *added])
        if self.live_network:
            self.live_network.refresh()

    def learn_parameters(self, names: list[str]) -> None:
        """Make these parameters of a user's module, in this order, the start of `weights`."""
        assert self.link and self.live_network
        weights, convert = self.weights, self.link.relist(names)
        self._weights = convert(weights, True)
        self.live_network.refresh()
        if isinstance(self._cpu_network, Pair):
            self._cpu_network = Pair(self.live_network, self._cpu_network.second)
        self.move_to(self.device)
        self.relayout(convert)

    def relayout(self, convert: Relayout) -> None:
        """Convert every other array that has an entry for each weight."""
        for part in vars(self).values():
            if isinstance(part, PerWeight):
                part.relayout(convert, self.network)

    def lineup(self, games: int) -> Lineup:
        self.follow_model()
        return super().lineup(games)

    def policy(self, sample: bool = False) -> NetworkPolicy:
        policy = self.policy_with("softmax" if sample else "greedy")
        policy.records_scores = self.has_critic and not self.needs_whole_batches
        return policy

    def policy_with(self, exploration: Exploration, live: bool = False) -> NetworkPolicy:
        """Return a policy that never changes or, with `live`, a cheaper one to use at once."""
        kind = RecurrentPolicy if self.network.memory_size else NetworkPolicy
        weights, network = self.weights, self.network if live else self.network.snapshot()
        return kind(self, self.encoder, network, weights, exploration)

    def examine_for_training(self) -> None:
        super().examine_for_training()
        if not (live := self.live_network):
            return
        from ....models.examination import examine

        running = live.snapshot().running
        examine(running, self.view.samples(16), needs_gradient=self.needs_gradient)
        if live.has_value and getattr(self.settings, "value_head", None) == "separate":
            note("value_head=separate has no effect: the model gives its own value.")
        if live.outputs > 3 + live.has_value and not has_own_loss(self):
            note("the model's extra outputs are not learnt, since no loss uses them.")

    @classmethod
    def frames_per_epoch(cls, settings: NetworkSettings) -> int:
        slowness = {"cnn": 10, "gru": 4, "lstm": 4}.get(settings.model, 1)
        return super().frames_per_epoch(settings) // slowness

    def bytes_needed(self) -> int:
        return 40 * self.network.size

    def _build_network(self) -> Network:
        s, example = self.settings, self.encoder.example(self.view)
        has_value = self.has_critic and getattr(s, "value_head", None) != "separate"
        if names_code(s.model):
            actor = self.live_network = self._link_own_module(example, 3 + has_value)
            has_value = actor.has_value
        else:
            actor = built_in_network(s, self.view, example, 3 + has_value)
        if self.has_critic and not has_value:
            return Pair(actor, built_in_network(s, self.view, example, 1))
        return actor

    def _link_own_module(self, example: np.ndarray, outputs: int) -> "LiveNetwork":
        from ....models.linked_module import LinkedModule
        from ....models.live_network import LiveNetwork
        from ....models.module_calls import ModuleFailed, fill_lazy_layers

        module = self.code["model"]
        if isinstance(module, type):
            seed, shape = int(self.rng.integers(2**63)), example.shape[1:]
            module = module_of_class(
                module, self.settings.model, seed, shape=shape, outputs=outputs
            )
        if self.is_from_save:  # earlier releases cast a module, and their saves have to open
            module.float()
        for name, tensor in (*module.named_parameters(), *module.named_buffers()):
            if tensor.is_floating_point() and tensor.dtype != torch.float32:
                raise ModuleFailed(
                    module,
                    f"has {name} in {tensor.dtype}, and pongbox trains and saves in float32. "
                    "Convert the module with .float().",
                )
        fill_lazy_layers(module, lambda: example)
        self.link = LinkedModule(module)
        live = LiveNetwork(self.link, example)
        if live.outputs < 3 or (live.widths[0] > 4 and not has_own_loss(self)):
            raise ModuleFailed(
                module,
                f"gives {live.outputs} outputs per observation. It should give 3, one per action, "
                "and may add a value. Any more are for a loss of your own.",
            )
        return live


class PerWeight:
    """A part of a learner, such as its optimizer, that has arrays with an entry for each weight."""

    def relayout(self, convert: Relayout, network: Network) -> None:
        raise NotImplementedError


def has_own_loss(learner: Learner) -> bool:
    """Return whether a user's subclass has a hand in working out the learner's gradient."""
    own = (cls for cls in type(learner).__mro__ if not is_ours(cls))
    return any(vars(cls).keys() & {"loss", "gradient", "prepare"} for cls in own)
