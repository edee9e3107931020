"""Model-free episodic control (Blundell et al. 2016): do what paid best in similar states."""

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from ..utils.settings import Older
from ..utils.storage.saved_parts import saved
from .core.experience import Experience, Rollouts
from .core.learner import Metrics
from .core.score_policy import Exploration, ScoringPolicy
from .core.settings import Steps
from .inputs.encoder import Encoder
from .inputs.flip import flip_actions
from .inputs.pooling import Pooling
from .learning import fields
from .learning.encoding_learner import EncodingLearner
from .learning.memories.episodic_table import EpisodicTable
from .learning.returns import epsilon_at, rewards_to_go

# A player that is told of the flip has one more value in each key, which is this if it was flipped.
# It is small, so that the two halves share neighbours for as long as entries are few.
FLIPPED = np.float32(0.1)


class MFECSettings(fields.AlgorithmSettings):
    steps: Steps = 64
    gamma: fields.Gamma = 0.95
    gamma_per_frame: fields.GammaPerFrame = None

    epsilon: fields.Epsilon = 1.0
    epsilon_end: fields.EpsilonEnd = 0.02
    epsilon_decay: fields.EpsilonDecay = 1e5

    table_size: fields.TableSize = 100_000
    k: int = Field(11, ge=1, le=1024, description="neighbours that an estimate averages")
    slack: float = Field(
        4.0, ge=0, description="neighbours may be 1 + slack times too far away; 0 is exact"
    )
    key_bands: Annotated[fields.Bands, Older(0)] = Field(
        0, description="bands that an image is pooled into for its key; 0 projects it at random"
    )
    key_size: int = Field(16, ge=1, le=256, description="length of an image's random projection")

    search_space: ClassVar = {"k": "2..30", "gamma": "0.85..0.995", "epsilon_decay": "2e4..1e6"}
    pixel_defaults: ClassVar[dict[str, Any]] = {"games": 128, "table_size": 50_000, "key_bands": 4}


class EpisodicPolicy(ScoringPolicy):
    scores_are_values = True

    def __init__(self, learner: "MFEC", exploration: Exploration) -> None:
        super().__init__(learner.settings.frameskip, learner.view, exploration)
        self.encoder, self.projection = learner.encoder, learner.projection
        self.tables = [
            EpisodicTable(*pair) for pair in zip(learner.keys, learner.values, strict=True)
        ]
        self.k, self.slack = learner.settings.k, learner.settings.slack
        self.has_sign = learner.has_sign

    def keys_of(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inputs, flipped = self.encoder(obs)
        rows = inputs.reshape(len(inputs), np.prod(inputs.shape[1:])).astype(np.float32, copy=False)
        # A projection holds whole numbers, so that an image has exactly one key in any batch.
        keys = rows if self.projection is None else rows @ self.projection
        return np.column_stack([keys, FLIPPED * flipped]) if self.has_sign else keys, flipped

    def scores(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        keys, flipped = self.keys_of(obs)
        estimates = [table.estimate(keys, self.k, self.slack) for table in self.tables]
        return np.stack(estimates, axis=1), flipped


class MFEC(EncodingLearner):
    """Remembers what went best in similar positions, with no network (episodic control)."""

    built_in_name = "mfec"
    Settings = MFECSettings
    settings: MFECSettings
    rebuilt = ("key_size",)
    whole_points = True
    epoch_frames: ClassVar = {"state": 150_000, "pixels": 60_000}

    # the random matrix that turns an image into its key
    projection: np.ndarray | None = saved("projection")
    pooling: Pooling | None = saved("pooling", older=True)
    keys: list[np.ndarray] = saved("keys", grows=True)  # the keys of each action's table
    values: list[np.ndarray] = saved("values", grows=True)

    def build(self) -> None:
        s, self.pooling = self.settings, None
        if s.key_bands and "key_bands" not in s.unused():
            self.pooling = Pooling(
                self.view, s.key_bands, s.frameskip, s.symmetry, *self.assumed_rules
            )
        self.encoder = Encoder.of(self.view, s.symmetry, s.scale_inputs, self.pooling)
        example = self.encoder.example(self.view)
        self.key_size, self.projection = example[0].size, None
        if example.ndim > 2 and not (self.view.kind != "pixels" and self.view.stack > 1):
            shape = self.key_size, self.settings.key_size
            self.projection = np.round(4 * self.rng.standard_normal(shape, np.float32))
            self.key_size = shape[1]
        self.forget_returns()

    def add_sign_input(self) -> None:
        super().add_sign_input()
        self.keys = [np.pad(keys, [(0, 0), (0, int(self.has_sign))]) for keys in self.keys]

    def forget_returns(self) -> None:
        """A table keeps the highest return that it has seen, so it cannot follow other rewards."""
        self.keys = [np.zeros((0, self.key_size + self.has_sign), np.float32) for _ in range(3)]
        self.values = [np.zeros(0, np.float32) for _ in range(3)]

    def policy(self, sample: bool = False) -> EpisodicPolicy:
        epsilon = epsilon_at(self.settings, self.decisions)
        return EpisodicPolicy(self, epsilon if sample else "greedy")

    def bytes_needed(self) -> int:
        return 3 * self.settings.table_size * (20 * self.key_size + 64)

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        if (experience := self.gather(rollouts)) is None:
            return {}
        return self.remember(experience, experience.live)

    def remember(self, points: Experience, keep: np.ndarray) -> Metrics:
        """Write the decisions of whole points where `keep`, bool [time, 1], last to first."""
        returns = rewards_to_go(points.rewards, points.ended, self.settings.discount_per_decision)[
            keep
        ][::-1]
        policy = self.policy()
        keys, flipped = policy.keys_of(points.obs[keep][::-1].copy())
        actions = flip_actions(points.actions[keep][::-1].copy(), flipped)
        for action, table in enumerate(policy.tables):
            if (rows := actions == action).any():
                new = table.written(keys[rows], returns[rows], self.settings.table_size)
                self.keys[action], self.values[action] = new.keys, new.values
        self.updates += 1
        epsilon = epsilon_at(self.settings, self.decisions)
        return {"epsilon": epsilon, "table_size": sum(map(len, self.values))}
