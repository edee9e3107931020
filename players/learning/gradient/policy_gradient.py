"""What the policy-gradient players gather for their losses."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from ....utils.lazy import torch
from ...core.experience import Experience, flat
from ..returns import advantages, td_targets

TRUST, MOST_WEIGHT = 0.35, 3.0


class Batch(NamedTuple):
    """What a policy-gradient `loss` is given. Each tensor has one row per decision."""

    obs: torch.Tensor  # as the player saw them: float32 [n, 8], or uint8 images
    actions: torch.Tensor  # int64: 0 stay, 1 up, 2 down
    old_log_probs: torch.Tensor  # the log-probability of each action when it was played
    advantages: torch.Tensor
    returns: torch.Tensor  # the critic's target or, without a critic, the reward-to-go

    @classmethod
    def of(cls, experience: Experience, advantages: np.ndarray, returns: np.ndarray) -> Batch:
        """Make a batch of all of `experience`, held games included.

        The other two arrays are flat already.
        """
        probs = flat(experience.chances)
        log_probs = np.log(np.where(probs > 0, probs, 1))  # a policy that reports none is certain
        arrays = flat(experience.obs), flat(experience.actions), log_probs, advantages, returns
        return cls(*map(torch.from_numpy, arrays))


class AdvantageSettings(Protocol):
    gae_lambda: float

    @property
    def discount(self) -> float: ...


def estimate_advantages(
    experience: Experience, values: np.ndarray, next_values: np.ndarray, s: AdvantageSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Return generalised advantages and the critic's targets, both flat, by the settings."""
    targets = td_targets(experience.rewards, next_values, experience.terminated, s.discount)
    errors = (targets - values) * experience.live
    estimates = advantages(errors, experience.ended, s.discount, s.gae_lambda)
    return flat(estimates), flat(values + estimates)


def staleness_weight(log_prob: torch.Tensor, batch: Batch) -> torch.Tensor:
    """Return each decision's importance weight, which is 1 if the present policy made it.

    The weight is 0 once the action's probability has moved by TRUST in the way that its advantage
    asks. Otherwise every further step on old decisions pushes the same way, and the policy can
    collapse.
    """
    ratio = (log_prob.detach() - batch.old_log_probs).exp()
    return ratio.clamp(max=MOST_WEIGHT) * ((ratio - 1) * batch.advantages.sign() <= TRUST)


def explained_variance(values: torch.Tensor, targets: torch.Tensor) -> float:
    """Return 1 for a perfect critic, and 0 for one that does no better than the mean."""

    def variance(numbers: np.ndarray) -> float:
        return float(numbers @ numbers) / len(numbers) - (float(numbers.sum()) / len(numbers)) ** 2

    wanted = targets.detach().numpy()
    return 1 - variance(wanted - values.detach().numpy()) / max(variance(wanted), 1e-8)
