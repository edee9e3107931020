"""Two-memory reinforcement learning (Zhao et al. 2023): episodic control and DQN in one player."""

from collections import deque
from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from ..utils.storage.saved_parts import saved
from ..utils.user_code.files import names_code
from .core.experience import Rollouts
from .core.learner import Learner, Metrics
from .core.lineup import Lineup
from .core.policy import Policy
from .core.settings import Steps
from .dqn import DQN, DQNSettings
from .learning import fields
from .learning.returns import decayed
from .mfec import MFEC, MFECSettings

if TYPE_CHECKING:
    from torch import nn

RL, EC = 0, 1
Share = Annotated[float, Field(ge=0, le=1)]


class TwoMemorySettings(DQNSettings, MFECSettings):
    """These settings, and all of `dqn`'s and `mfec`'s. Where both have a default, `dqn`'s holds."""

    steps: Steps = 32
    table_size: fields.TableSize = 30_000
    epsilon_decay: fields.EpsilonDecay = 1e5
    ec_factor: Share | Literal["decay", "adaptive"] = Field(
        "decay", description="chance that episodic control plays a point: a number or a schedule"
    )
    ec_start: float = Field(0.9, ge=0, le=1, description="where decay starts; 0 or 1 stays there")
    ec_end: float = Field(0.1, ge=0, le=1, description="what it decays toward")
    ec_decay: float = Field(2e5, gt=0, description="time constant of that decay, in decisions")
    data_sharing: bool = Field(True, description="every point feeds both memories")
    sampling_weight: float | None = Field(
        None, ge=0, le=1, description="share of episodic control's transitions in a DQN batch"
    )
    sampling_weight_end: float | None = Field(
        None, ge=0, le=1, description="what that share decays toward, over ec_decay"
    )

    encoding_needs = ("transform",)  # a user's model leaves the encoding on for the tables
    search_space: ClassVar = {
        "lr": "2e-4..2e-2",
        "gamma": "0.9..0.995",
        "epsilon_decay": "2e4..1e6",
        "ec_decay": "2e4..1e6",
    }
    pixel_defaults: ClassVar[dict[str, Any]] = DQNSettings.pixel_defaults | {
        "games": 128,
        "key_bands": 4,
    }

    def unused(self) -> dict[str, str]:
        reasons = super().unused()
        if not isinstance(self.ec_factor, str):
            reasons |= dict.fromkeys(("ec_start", "ec_end"), "with a fixed ec_factor")
        if self.sampling_weight is None:
            reasons["sampling_weight_end"] = "without sampling_weight"
        return reasons


def adaptive_factor(ec_scores: Sequence[float], rl_scores: Sequence[float]) -> float:
    if not sum(ec_scores) or not sum(rl_scores):
        return 0.5
    return min(max(0.25 + 0.25 * fmean(ec_scores) / fmean(rl_scores), 0.05), 0.95)


class TwoMemory(Learner):
    """An `mfec` and a `dqn`; one of them is drawn to play each point."""

    built_in_name = "two-memory"
    Settings = TwoMemorySettings
    settings: TwoMemorySettings
    whole_points = True
    epoch_frames: ClassVar = {"state": 250_000, "pixels": 100_000}

    dqn: DQN = saved("dqn")
    mfec: MFEC = saved("mfec")
    scores: list[deque[float]] = saved("scores")  # the scores of each half's latest points

    def build(self) -> None:
        self.dqn, self.mfec = DQN(**self._settings_of(DQN)), MFEC(**self._settings_of(MFEC))
        for half in (self.dqn, self.mfec):
            half.see_inputs(self.view.inputs)
            half._flip, half.is_from_save = self._flip, self.is_from_save
            half.start(int(self.rng.integers(2**63)), self.device, self.assumed_rules)
        self.scores = [deque(maxlen=50), deque(maxlen=50)]

    def _settings_of(self, half: type[Learner]) -> dict[str, Any]:
        values = self.settings.model_dump() | self.code | {"reward": None}
        own = {name: values[name] for name in half.Settings.model_fields}
        has_own_model = "model" in own and names_code(self.settings.model)
        return own | dict.fromkeys(fields.ENCODING if has_own_model else (), False)

    @property
    def model(self) -> "nn.Module":
        self.start(0)
        return self.dqn.model

    @property
    def ec_factor(self) -> float:
        s = self.settings
        if not isinstance(s.ec_factor, str):
            return s.ec_factor
        if s.ec_start in (0, 1):
            return s.ec_start
        if s.ec_factor == "adaptive":
            return adaptive_factor(self.scores[EC], self.scores[RL])
        return decayed(s.ec_start, s.ec_end, s.ec_decay, self.decisions)

    @property
    def sampling_weight(self) -> float | None:
        s = self.settings
        if s.sampling_weight is None or s.sampling_weight_end is None:
            return s.sampling_weight
        return decayed(s.sampling_weight, s.sampling_weight_end, s.ec_decay, self.decisions)

    def policy(self, sample: bool = False) -> Policy:
        """Return the policy of the half with the better recent score. A tie goes to DQN."""
        rl, ec = (fmean(scores or [0]) for scores in self.scores)
        episodic = self.ec_factor == 1 or (ec > rl and self.ec_factor > 0)
        return self._halves()[EC if episodic else RL].policy(sample)

    def move_to(self, device: str) -> None:
        self.device = device
        self.dqn.move_to(device)

    def lineup(self, games: int) -> Lineup:
        self.dqn.follow_model()
        policies = {key: half.policy(sample=True) for key, half in enumerate(self._halves())}
        return Lineup(policies, {RL: 1 - self.ec_factor, EC: self.ec_factor}, record="points")

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        if (points := self.gather(rollouts)) is None:
            return {}
        dqn, mfec = self._halves()
        dqn.own_reward, dqn.plays_itself = self.own_reward, self.plays_itself
        dqn.measure_rewards(rollouts)
        episodic, shared = points.owners == EC, self.settings.data_sharing
        metrics = mfec.remember(points, episodic | shared)
        metrics |= dqn.learn_from_replay(
            dqn.remember(points, ~episodic | shared), self.sampling_weight
        )
        self.updates += 1

        # A point's score is 1 for a win, ½ for a draw and 0 for a loss in the standard game. It is
        # never negative, or a ratio would mislead.
        earned = np.diff(np.cumsum(points.rewards, dtype=float)[points.ended.ravel()], prepend=0)
        score = np.maximum(earned / (dqn.largest_reward or 1) + 1, 0) / 2
        for key, name in ((RL, "rl_score"), (EC, "ec_score")):
            self.scores[key].extend(score[points.owners[points.ended] == key].tolist())
            if self.scores[key]:
                metrics[name] = fmean(self.scores[key])
        return metrics | {
            "ec_factor": self.ec_factor,
            "ec_played": float(episodic[points.ended].mean()),
            "ec_replay_share": dqn.replay.episodic_share(),
        }

    def examine_for_training(self) -> None:
        super().examine_for_training()
        self.dqn.examine_for_training()

    def add_sign_input(self) -> None:
        super().add_sign_input()
        self.dqn.add_sign_input()
        self.mfec.add_sign_input()

    def forget(self) -> None:
        self.dqn.forget()

    def forget_returns(self) -> None:
        self.mfec.forget_returns()

    def bytes_needed(self) -> int:
        return self.dqn.bytes_needed() + self.mfec.bytes_needed()

    def _halves(self) -> tuple[DQN, MFEC]:
        """Return both halves, after setting their clocks to the whole player's."""
        self.dqn.decisions = self.mfec.decisions = self.decisions
        return self.dqn, self.mfec
