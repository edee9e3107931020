"""The losses of the policy-gradient players, with their gradients in the network's outputs."""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from ...utils.jit import kernel
from ..core.experience import Experience
from ..core.learner import Metrics
from .gradients import GradientSettings
from .networks import NetworkPolicy
from .returns import advantages, td_targets

f32 = np.float32


class PolicyGradientSettings(GradientSettings):
    entropy: float = Field(0.01, ge=0, description="weight of the entropy bonus")


class CriticSettings(PolicyGradientSettings):
    gae_lambda: float = Field(0.9, ge=0, le=1, description="λ of generalised advantage estimation")
    value_weight: float = Field(0.5, ge=0, description="weight of the critic's loss")
    value_head: Literal["shared", "separate"] = Field(
        "shared", description="the critic is one more output of the actor, or its own network"
    )


class Choices(NamedTuple):
    """The softmax of a batch of logits, and what it says of the actions taken."""

    probs: np.ndarray  # [n, 3]
    logs: np.ndarray  # [n, 3]
    log_prob: np.ndarray  # [n], of the action taken
    entropy: np.ndarray  # [n]


@kernel
def choices(outputs: np.ndarray, actions: np.ndarray) -> Choices:
    count = len(outputs)
    probs, logs = np.empty((count, 3), f32), np.empty((count, 3), f32)
    log_prob, entropy = np.empty(count, f32), np.zeros(count, f32)
    for i in range(count):
        top, total = max(outputs[i, 0], outputs[i, 1], outputs[i, 2]), f32(0)
        for action in range(3):
            logs[i, action] = max(outputs[i, action] - top, f32(-40))  # further down is denormal
            probs[i, action] = np.exp(logs[i, action])
            total += probs[i, action]
        log_total = np.log(total)
        for action in range(3):
            probs[i, action] /= total
            logs[i, action] -= log_total
            entropy[i] -= probs[i, action] * logs[i, action]
        log_prob[i] = logs[i, actions[i]]
    return Choices(probs, logs, log_prob, entropy)


@kernel
def policy_deltas(
    chosen: Choices, actions: np.ndarray, weights: np.ndarray, bonus: float, outputs: int
) -> np.ndarray:
    """The gradient of −weight·log π(action) − bonus·entropy in the logits, [n, outputs]."""
    deltas = np.zeros((len(actions), outputs), f32)
    for i in range(len(actions)):
        for action in range(3):
            prob = chosen.probs[i, action]
            surprise = chosen.logs[i, action] + chosen.entropy[i]
            taken = f32(action == actions[i])
            deltas[i, action] = weights[i] * (prob - taken) + f32(bonus) * prob * surprise
    return deltas


def still_likely(chosen: Choices, chances: np.ndarray) -> np.ndarray:
    """min(1, probability now / probability when played), for decisions older than the policy.

    Without this weight, an action that has since become unlikely is pushed down without end, and
    the policy can collapse.
    """
    now = np.exp(chosen.log_prob)
    return now / np.maximum(chances, now)


def estimate_advantages(
    experience: Experience, values: np.ndarray, policy: NetworkPolicy, settings: CriticSettings
) -> np.ndarray:
    """Advantages, [time, games] and 0 where not live, given the critic's `values` of `obs`."""
    games = len(experience.last_obs)
    beyond = policy.scores(np.concatenate([experience.last_obs, experience.final_obs]))[0][:, 3]
    next_values = experience.following(values, beyond[:games], beyond[games:])
    targets = td_targets(experience.rewards, next_values, experience.terminated, settings.discount)
    errors = (targets - values) * experience.live
    return advantages(errors, experience.ended, settings.discount, settings.gae_lambda)


def mean(values: np.ndarray) -> float:
    return float(np.add.reduce(values)) / len(values)


def critic_metrics(
    policy_loss: float, entropy: float, errors: np.ndarray, targets: np.ndarray, s: CriticSettings
) -> Metrics:
    """`errors` are the critic's values less their `targets`, [n]."""
    squared_error = float(errors @ errors) / len(errors)
    variance = float(targets @ targets) / len(targets) - mean(targets) ** 2
    return {
        "loss": policy_loss + s.value_weight * squared_error / 2 - s.entropy * entropy,
        "policy_loss": policy_loss,
        "value_loss": squared_error / 2,
        "entropy": entropy,
        "explained_variance": 1 - (squared_error - mean(errors) ** 2) / max(variance, 1e-8),
    }
