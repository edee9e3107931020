"""A player that learns."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from ...pong_env.rules import Rules
from ...utils.errors import UserError
from ...utils.seeds import seeded_globals
from ...utils.storage.saved_parts import saved
from ...utils.user_code.contents import contents
from ...utils.user_code.files import reference
from .experience import Experience, Rollouts, experience_of, one_after_another, side_by_side
from .lineup import Lineup
from .own_reward import Reward, UnnamedReward, check_repeats, reward_in
from .player import Player, own_attributes, policy_of
from .settings import LearnerSettings, LearningSettings
from .steps_in_play import example_step

if TYPE_CHECKING:
    from torch import nn

Metrics = dict[str, float]


def as_metrics(given: Any) -> Metrics:
    """Return what a learner reports as floats.

    None is left out, as is a statistic that is not finite.
    """
    try:
        metrics = {str(k): _number(v) for k, v in (given or {}).items() if v is not None}
    except (AttributeError, TypeError, ValueError, RuntimeError) as error:
        raise UserError(
            f"A learner's metrics should be a dict of single numbers: {error}"
        ) from None
    return {name: value for name, value in metrics.items() if is_loss(name) or math.isfinite(value)}


def _number(value: Any) -> float:
    return float(value.item() if hasattr(value, "item") else value)


def is_loss(name: str) -> bool:
    return name == "loss" or name.endswith("_loss")


def mean_metrics(parts: Sequence[Metrics], weights: Sequence[float] | None = None) -> Metrics:
    """Return each metric's mean over the parts that have it."""
    totals, shares = defaultdict(float), defaultdict(float)
    for part, weight in zip(parts, weights or [1] * len(parts), strict=True):
        for name, value in part.items():
            totals[name] += weight * value
            shares[name] += weight
    return {name: total / shares[name] for name, total in totals.items()}


class Learner(Player):
    """A player that learns. Write `build`, `policy` and `learn`."""

    Settings = LearnerSettings
    settings: LearningSettings
    # whether decisions are held back until their point has ended
    whole_points: ClassVar[bool] = False
    # whether its experience includes the opponent's actions
    wants_opponent_actions: ClassVar[bool] = False
    uses_rewards: ClassVar[bool] = True  # if not, it refuses a reward of its own
    learns_with_torch: ClassVar[bool] = True  # if not, a run does not wait for torch's import
    shard_games: ClassVar[int] = 512  # enough games to make one Python call worth its cost
    epoch_frames: ClassVar[Mapping[str, int]] = {"state": 250_000, "pixels": 100_000}
    _aid_settings = (*Player._aid_settings, "reward")
    rebuilt = ("own_reward", "has_new_reward", "plays_itself")

    own_reward: Reward | None = None
    plays_itself = False  # whether its run has `--right self`
    has_new_reward = False  # whether its save learnt from another
    epochs: int = saved("epochs")
    decisions: int = saved("decisions", "progress")
    updates: int = saved("updates", "progress")

    def __init__(self, **settings: Any) -> None:
        given = None if "reward" in self.Settings.taken_names() else settings.get("reward")
        super().__init__(**settings | ({"reward": None} if callable(given) else {}))
        self.epochs = self.decisions = self.updates = 0
        if callable(given) or (given and self.settings.reward):
            self._take_reward(given if callable(given) else reward_in(str(self.settings.reward)))

    def _take_reward(self, function: Reward) -> None:
        if not self.uses_rewards:
            raise UserError(f"{self.name()} does not learn from rewards, so it takes no reward=.")
        self.own_reward = function
        if isinstance(function, UnnamedReward):
            self._given["reward"] = function.wanted
        else:
            self._given["reward"], self.code["reward"] = reference(function), function
        self.settings = self.settings.model_copy(update={"reward": self._given["reward"]})

    def build_for(self, rules: Rules) -> None:
        s = self.settings
        is_usual = not (s.defaults_with(dict(s)) or s.init) and getattr(s, "model", "mlp") == "mlp"
        if self.plays_itself and is_usual:
            self.adopt_defaults(
                {k: v for k, v in s.self_defaults.items() if k not in s.own_names()}
            )
        if self.settings.variant_inputs and not self.view.foresight:
            self.see_inputs(self.view.under(rules).inputs)
        if self.needs_sign_input:
            self._flip = "told"

    @property
    def is_symmetric(self) -> bool:
        return False

    @property
    def needs_sign_input(self) -> bool:
        """Whether up and down may differ in what it learns, so that it must be told of the flip."""
        return bool(self.rules.variant or self.own_reward)

    def add_sign_input(self) -> None:
        """Tell a learner that has been built of the flip from now on. It plays as it did."""
        self._flip = "told"
        if own := own_attributes(self):
            from ..inputs.default_model import add_sign_input

            add_sign_input([part for _, part in contents(own, skip=[self])])

    def learn(self, experience: Experience) -> Metrics:
        """Improve the player, and return numbers for metrics.csv."""
        raise NotImplementedError

    def default_model(self, outputs: int = 3, hidden: Sequence[int] = (64, 64)) -> "nn.Module":
        """Return a new torch module like the built-in learners': their encoding, then an MLP.

        It takes a batch of this player's observations. The first three outputs score stay, up and
        down. Any others, such as a value, are the same for a position and its upside-down twin.
        """
        from ..inputs.default_model import default_model

        game = *self.assumed_rules, self._flip
        return default_model(self.view, self.settings.frameskip, *game, outputs, hidden, self.rng)

    def load_dependencies(self, load: Callable[[str], Player]) -> Callable[[], None] | None:
        if not (init := self.settings.init) or "init" in self.settings.taken_names():
            return None
        from .warm_start import copy_network, shape_of

        source = load(self.named_player("init"))
        if self.seed is None:
            self.adopt_defaults(shape_of(source))
            self.see_inputs(source.view.inputs)
            self._flip = source._flip
            taken = (name for name in source.code if name not in (*self._given, "reward"))
            self.code |= {name: source.code[name] for name in taken}
        return lambda: copy_network(source, self, init)

    def fit_to_rules(self) -> list[str]:
        """Drop the defaults that do not hold under `self.rules`, and return any remarks.

        This is called before training under rules, or with a reward, that are new to the player.
        """
        traits, remarks = self.rules.traits, []
        is_blind = self.view.kind == "pixels" or not self.settings.variant_inputs
        if traits.inputs and not is_blind and not self.view.inputs:
            remarks.append("its network was made without this variant's inputs, and gets none.")
        return remarks

    def lineup(self, games: int) -> Lineup:
        """Return who plays the learner's `games` games while it learns, and what is recorded."""
        record = "points" if self.whole_points else "decisions"
        policies = {0: policy_of(self, sample=True)}
        return Lineup(policies, record=record, record_opponent=self.wants_opponent_actions)

    def fit_to_games(self, games: int, others: Sequence["Learner"], is_new: bool) -> list[str]:
        """Learn how many games there are and who else learns in them. Return any remarks.

        A player that `is_new`, and so not from a save, may still choose its defaults.
        """
        return []

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        """Fetch the experience and `learn` from it. Override this to work where the shards are."""
        if (experience := self.gather(rollouts)) is None:
            return {}
        with seeded_globals(int(self.rng.integers(2**63))):
            metrics = self.learn(experience)
        self.updates += 1
        return as_metrics(metrics)

    def gather(self, rollouts: Rollouts) -> Experience | None:
        if not (parts := rollouts.map(experience_of)):
            return None
        return one_after_another(parts) if self.whole_points else side_by_side(parts)

    def check_can_learn(self) -> None:
        """Refuse a policy that is out of step, or a `learn` that would never be called."""
        cls = type(self)
        if isinstance(self.own_reward, UnnamedReward):
            self.own_reward()
        elif self.own_reward:
            check_repeats(self.own_reward, example_step(*self.assumed_rules))
        for policy in self.lineup(self.settings.games).policies.values():
            if self.settings.frameskip % policy.frameskip:
                raise UserError(
                    f"{self.name()} has frameskip {self.settings.frameskip}, and its policy has "
                    f"{policy.frameskip}. Give the policy self.settings.frameskip."
                )
        updater = next(base for base in cls.__mro__ if "update" in vars(base))
        if updater is Learner and cls.learn is Learner.learn:
            raise UserError(f"{self.name()} has no learn(). Write one, or give it frozen=true.")
        is_built_in = updater is not Learner and updater.__module__.startswith("pongbox.")
        if is_built_in and cls.learn is not Learner.learn:
            instead = "loss(outputs, batch)" if hasattr(cls, "loss") else "update(rollouts, games)"
            raise UserError(
                f"{self.name()} has a learn(), which {updater.__name__} never calls. "
                f"Override {instead} instead, or subclass Learner."
            )

    def examine_for_training(self) -> list[str]:
        remarks, own = super().examine_for_training(), self.settings.frameskip
        if (frameskip := policy_of(self, sample=True).frameskip) != own:
            remarks.append(f"it plays at its policy's frameskip, {frameskip}, and not at {own}.")
        return remarks

    def forget(self) -> None:
        """Drop what was gathered under a reward or a variant that no longer holds, as replay is."""

    def forget_returns(self) -> None:
        """Drop any skill that could never be unlearnt, since the rewards have changed."""

    def bytes_needed(self) -> int:
        """Estimate the bytes that the learner will need, apart from the games and rollouts."""
        return 0

    def frames_per_epoch(self) -> int:
        """Return an epoch's length that takes well under a second, if its rhythm allows."""
        return self.epoch_frames["pixels" if self.view.kind == "pixels" else "state"]
