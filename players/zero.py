"""A player that searches the game's flights, and learns the value at the leaves from that search.

A search of one return gives a better value than the network does alone, so the network is trained
toward it. The flights to learn from are those that can follow from the player's own games.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ..models.dense import DenseNetwork
from ..models.network import Network
from ..pong_env.observations.state_vector import in_pixels
from ..pong_env.solving.flights import POSITIONS, Flights
from ..pong_env.solving.judge import MAX_DEPTH
from ..utils.errors import UserError
from ..utils.lazy import torch
from ..utils.notes import note
from ..utils.storage.saved_parts import saved
from .core.experience import Experience, Rollout, Rollouts
from .core.learner import Metrics, mean_metrics
from .core.lineup import Lineup
from .core.settings import Games, Steps
from .inputs.flight_inputs import INPUTS, as_targets
from .learning import fields
from .learning.gradient.gradient_learner import GradientLearner, Piece
from .learning.gradient.losses import ForwardPass, Gradient, Loss, Outputs
from .learning.gradient.minibatches import Selection
from .learning.search.search_policy import SearchPolicy, physics_text
from .learning.search.value_search import ValueSearch, arriving

MOST_FLIGHTS = 2_000_000
# zero searches the true state with its own inputs, so it has no use for these settings.
_NOT_OFFERED = (
    *("obs", "size", "stack", "transform", "foresight"),
    *("symmetry", "scale_inputs", "bands", "model", "channels"),
)


class ZeroSettings(fields.GradientSettings):
    depth: int = Field(3, ge=1, le=5, description="returns that it searches ahead in play")
    learning_depth: int = Field(
        1, ge=1, le=5, description="the most that it searches in the games that it learns from"
    )
    width: int = Field(
        1, ge=0, le=64, description="returns of a later flight searched on; 0 is all"
    )
    proofs: int = Field(
        0, ge=0, le=MAX_DEPTH, description="depth of the solver's proofs; 0 is none"
    )
    optimism: float = Field(0.1, ge=0, le=1, description="how often it expects a random reply")
    frameskip: int = Field(1, ge=1, le=1, description="its search needs a move on every frame")
    hidden: fields.Hidden = (96, 96)
    gamma: float = Field(0.97, gt=0, le=1, description="discount per return")
    games: Games = 64
    steps: Steps = 64
    rallies: int = Field(6, ge=1, le=1000, description="random rallies from each flight played")
    rally_length: int = Field(8, ge=1, le=100, description="returns in each of those rallies")
    target_depth: int = Field(1, ge=1, le=3, description="returns searched for a training target")
    minibatches: int = Field(32, ge=1, le=1024, description="gradient steps on each rollout")
    lr: fields.Lr = 4e-3
    lr_decay_every: fields.LrDecayEvery = 110
    max_grad_norm: fields.MaxGradNorm = 0.0
    symmetry: fields.Symmetry = False
    scale_inputs: fields.ScaleInputs = False

    search_space: ClassVar = {"lr": "5e-4..2e-2", "rallies": "1..16", "minibatches": "8..128"}

    @model_validator(mode="after")
    def _sees_the_plain_state(self) -> Self:
        for name in _NOT_OFFERED:
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"zero searches from the plain state, so it takes no {name}.")
        return self

    @classmethod
    def describe(cls) -> Iterator[tuple[str, str, str]]:
        return (row for row in super().describe() if row[0] not in _NOT_OFFERED)


class Targets(NamedTuple):
    """What `loss` is given. Each tensor is [flights, the receiver's distances from the ball]."""

    values: torch.Tensor  # what the search found, from -1 to 1
    within_reach: torch.Tensor  # 1 where the receiver can get to the ball; the rest needs no value


class Zero(GradientLearner):
    """Searches ahead with the rules, and teaches itself which positions are good."""

    built_in_name = "zero"
    Settings = ZeroSettings
    settings: ZeroSettings
    shard_games, uses_rewards = 32, False
    epoch_frames: ClassVar = {"state": 20_000}

    learnt_under: str = saved("learnt_under")  # the rules, or nothing before it has learnt

    def build(self) -> None:
        super().build()
        self.learnt_under = ""

    @property
    def is_symmetric(self) -> bool:
        return self.is_built_in()

    def _build_network(self) -> Network:
        s = self.settings
        network = DenseNetwork([INPUTS, *s.hidden, POSITIONS], s.activation, s.bias)
        network.has_value = False
        return network

    def move_to(self, device: str) -> None:
        self.device, self.network = device, self._cpu_network

    def policy(self, sample: bool = False) -> Any:
        s = self.settings
        return SearchPolicy(self.network, self.weights, s, self.assumed_rules, self.learnt_under)

    def lineup(self, games: int) -> Lineup:
        """A deeper search would slow the games down, and they only supply flights to learn from."""
        lineup = super().lineup(games)
        for policy in lineup.policies.values():
            if isinstance(policy, SearchPolicy):
                policy.depth = min(policy.depth, self.settings.learning_depth)
        return lineup

    def check_can_learn(self, games: int) -> None:
        if self.device != "cpu":
            note(f"its search runs on the CPU, and not on {self.device}.")
        s = self.settings
        flights = games * (s.steps // 30 + 1) * s.rallies * s.rally_length  # one in each 30 frames
        if flights > MOST_FLIGHTS:
            raise UserError(
                f"zero would search {flights:,} flights for each update, and the limit is "
                f"{MOST_FLIGHTS:,}. Use fewer games, steps, rallies or rally_length."
            )
        win, loss, hit = self.rules.rewards(0)
        if hit or not win == -loss > 0:
            raise UserError(
                "zero learns to win points, so it cannot follow other rewards. Leave its rewards "
                "as they are, or give it frozen=true."
            )
        super().check_can_learn(games)

    def flights_from(self, search: ValueSearch, experience: Experience, side: int) -> Flights:
        """Return the flights of some random rallies that start from each flight that was played."""
        heading = np.sign(experience.obs[..., 2]) * experience.live
        is_new = experience.live & (np.diff(heading, axis=0, prepend=0) != 0)
        played = arriving(in_pixels(experience.obs[is_new]), side)
        flights, found = (
            played.take(np.flatnonzero(played.frames).repeat(self.settings.rallies)),
            [],
        )
        for _ in range(self.settings.rally_length):
            returns, starts = search.returns_of(flights)
            firsts, counts = starts[:-1][np.diff(starts) > 0], np.diff(starts)[np.diff(starts) > 0]
            found.append(flights := returns.take(firsts + self.rng.integers(counts)))
        return Flights(*map(np.concatenate, zip(*found, strict=True)))

    def prepare(self, rollout: Rollout) -> None:
        """Search from one shard's flights. The results stay there for all the steps."""
        s = self.settings
        search = ValueSearch(self.network, self.weights, self.assumed_rules[0], s.gamma)
        flights = self.flights_from(search, rollout.experience, side=rollout.index % 2)
        flights = flights.take(self.rng.permutation(len(flights.y)))
        values = search.values(flights, s.target_depth)
        targets = map(torch.from_numpy, as_targets(values, flights, search.grids))
        rollout.notes.update(inputs=search.inputs(flights), targets=Targets(*targets))

    def loss(self, outputs: torch.Tensor, targets: Targets) -> Loss:
        values = outputs * torch.rsqrt(1 + outputs.square())  # between -1 and 1, as in the search
        errors = (values - targets.values).square() * targets.within_reach
        return errors.mean(), {}

    def gradient(self, rollout: Rollout, piece: Piece) -> Gradient | None:
        """Differentiate the loss of one shard's share of a minibatch."""
        inputs = rollout.notes["inputs"]
        if not len(inputs[rows := piece.within(len(inputs))]):
            return None

        def loss(outputs: Outputs, targets: Targets) -> Loss:
            return self.loss(torch.cat([outputs.logits, outputs.extra], dim=1), targets)

        return ForwardPass(self, inputs, Selection(rows)).gradient(loss, rollout.notes["targets"])

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        self.learnt_under, count = physics_text(self.assumed_rules[0]), self.settings.minibatches
        shards = self.at_shards(rollouts)
        shards.call(self.prepare)
        pieces = (Piece(number, count) for number in range(count))
        return mean_metrics([self.take_step(shards.call(self.gradient, one)) for one in pieces])
