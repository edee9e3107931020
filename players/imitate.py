"""Copying another player by DAgger.

The student plays, and the teacher says what it would do in each position that the student reaches.
The student is trained on all those labels, by cross-entropy.
"""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from ..pong_env.observations.view import Layout
from ..utils.errors import UserError
from ..utils.lazy import torch
from ..utils.storage.saved_parts import TO_PLAY, Tree, check_keys, saved
from .core.experience import Rollouts, flat
from .core.learner import Metrics
from .core.lineup import Lineup
from .core.player import Player, policy_of
from .core.policy import Policy
from .core.settings import Frameskip, Steps, as_spec_text
from .learning import fields
from .learning.gradient.gradient_learner import ReplayLearner
from .learning.gradient.losses import ForwardPass, Loss, Outputs
from .learning.memories.replay import Replay
from .store.checkpoint import pack, unpack
from .store.named_code import NamedCode


class ImitateSettings(fields.GradientSettings):
    teacher: Annotated[str, BeforeValidator(as_spec_text)] = Field(
        "planner", description="the player to copy, as a spec with ; between its own settings"
    )
    frameskip: Frameskip = Field(1, description="frames for each action (default: the teacher's)")
    hidden: fields.Hidden = (96, 96, 96)
    steps: Steps = 32
    replay_size: int = Field(500_000, ge=1, le=10**9, description="most labels that are kept")
    replay_mb: float = Field(200, gt=0, le=10**6, description="most megabytes that they may take")
    batch: int = Field(1024, ge=1, le=2**20, description="labels in a gradient step")
    reuse: float = Field(
        12, gt=0, le=1000, description="times that a label is trained on, on average"
    )
    lr: fields.Lr = 6e-3
    lr_decay_every: fields.LrDecayEvery = 150
    max_grad_norm: fields.MaxGradNorm = 1.0
    weight_decay: fields.WeightDecay = 0.05

    fixed = (*fields.NetworkSettings.fixed, "teacher")
    search_space: ClassVar = {"lr": "3e-4..2e-2", "reuse": "2..32", "batch": "256,512,1024,2048"}
    pixel_defaults: ClassVar[dict[str, Any]] = {"bands": 4}

    @classmethod
    def reserved(cls) -> frozenset[str]:
        return super().reserved() | {"teacher"}


class Labelled(NamedTuple):
    """What `loss` is given, as tensors with one row per decision."""

    obs: Any  # as the student saw them
    advice: Any  # float32 [n, 3]: the teacher's probability of each action

    @classmethod
    def zeros(cls, count: int, layout: Layout) -> Labelled:
        return cls(np.zeros((count, *layout.shape), layout.dtype), np.zeros((count, 3), np.float32))


class Teacher:
    """A teacher in its saved form, so that it travels with its student."""

    def __init__(self) -> None:
        self.packed: Tree | None = None
        self.code: list[Any] = []  # what it takes to unpack
        self.policy: Policy | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"policy": None}

    def to_tree(self) -> Tree:
        return {"player": self.packed}

    def from_tree(self, tree: Tree) -> None:
        check_keys(tree, ["player"])
        self.packed = tree["player"]


class Imitate(ReplayLearner):
    """Copies a teacher, which tells it what to do in the positions that it reaches (DAgger)."""

    built_in_name = "imitate"
    Settings = ImitateSettings
    settings: ImitateSettings
    shard_games, uses_rewards = 128, False
    epoch_frames: ClassVar = {"state": 50_000, "pixels": 50_000}

    teacher: Teacher = saved("teacher")

    def build(self) -> None:
        super().build()
        s, layout = self.settings, self.view.layout()
        capacity = max(min(s.replay_size, int(s.replay_mb * 1e6 / (layout.nbytes + 12))), 1)
        self.replay = Replay(capacity, layout, Labelled)
        self.teacher = Teacher()

    def start_anew(
        self, settings: Any, others: Mapping[str, Player], seed: int, device: str | None
    ) -> None:
        if (teacher := others["teacher"]).name() == "human":
            raise UserError(
                "A human cannot be a teacher, since a teacher labels millions of frames."
            )
        super().start_anew(settings, others, seed, device)
        self.teacher.packed = copy.deepcopy(pack(teacher, TO_PLAY))
        self.take_code([teacher, *teacher.code.values()])

    def take_code(self, code: list[Any]) -> None:
        self.teacher.code = code

    def teacher_policy(self) -> Policy:
        if not self.teacher.policy:
            assert self.teacher.packed, "start_anew has given it a teacher"
            code = NamedCode(self.teacher.code)
            player = unpack(self.teacher.packed, "the teacher", code, self.assumed_rules, TO_PLAY)
            self.teacher.policy = policy_of(player)
        return self.teacher.policy

    def check_can_learn(self, games: int) -> None:
        self.teacher.policy = None  # so that it is made for this run's rules
        teacher, frameskip = self.teacher_policy(), self.settings.frameskip
        teacher.check_rules(self.assumed_rules[0])
        if teacher.frameskip != frameskip and (teacher.view.stack > 1 or teacher.initial_memory()):
            raise UserError(
                f"The teacher goes by its past decisions, so it has to be asked at its own "
                f"frameskip. Give imitate frameskip={teacher.frameskip}."
            )
        super().check_can_learn(games)

    def lineup(self, games: int) -> Lineup:
        return dataclasses.replace(super().lineup(games), teacher=self.teacher_policy())

    def loss(self, outputs: Outputs, batch: Labelled) -> Loss:
        cross_entropy = -(batch.advice.T * outputs.log_probs.T).sum(0).mean()
        return cross_entropy, {}

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        if (experience := self.gather(rollouts)) is None:
            return {}
        s, live = self.settings, flat(experience.live)
        new = Labelled(flat(experience.obs)[live], flat(experience.recorded["teacher"])[live])
        self.replay.add(new)

        def step() -> Metrics:
            sample = self.replay.sample(s.batch, self.rng)
            batch = Labelled(*map(torch.from_numpy, sample))
            return self.take_step([ForwardPass(self, sample.obs).gradient(self.loss, batch)])

        agreed = flat(experience.actions)[live] == new.advice.argmax(axis=1)
        metrics = self.take_steps(len(new.obs) * s.reuse / s.batch, step)
        return metrics | {"agreement": agreed.mean()}
