"""A player that learns."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from ...utils.errors import UserError
from ...utils.notes import note
from ...utils.seeds import seeded_globals
from ...utils.storage.saved_parts import saved
from ...utils.user_code.contents import contents
from ...utils.user_code.files import is_ours, names_code, reference
from .experience import Experience, Rollouts, experience_of, one_after_another, side_by_side
from .lineup import Lineup
from .own_reward import Reward, UnnamedReward, check_repeats, reward_in
from .player import Player, own_attributes, policy_of
from .settings import CODE_SETTINGS, LearnerSettings, LearningSettings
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
    rebuilt = ("own_reward", "plays_itself")

    own_reward: Reward | None = None
    plays_itself = False  # whether its run has `--right self`
    epochs: int = saved("epochs")
    decisions: int = saved("decisions", "progress")
    updates: int = saved("updates", "progress")

    def __init__(self, **settings: Any) -> None:
        given = settings.get("reward") if "reward" in self.Settings.reserved() else None
        super().__init__(**settings | ({"reward": None} if callable(given) else {}))
        self.epochs = self.decisions = self.updates = 0
        if callable(given) or (given and self.settings.reward):
            self._take_reward(given if callable(given) else reward_in(str(self.settings.reward)))

    def _take_reward(self, function: Reward) -> None:
        if not self.uses_rewards:
            raise UserError(f"{self.name()} does not learn from rewards, so it takes no reward=.")
        self.own_reward = function
        if isinstance(function, UnnamedReward):
            text = function.wanted
        else:
            text, self.code["reward"] = reference(function), function
        self.settings = self.settings.model_copy(update={"reward": text})

    def start_anew(
        self, settings: Any, others: Mapping[str, Player], seed: int, device: str | None
    ) -> None:
        source, teacher = others.get("init"), others.get("teacher")
        needs_sign = self.needs_sign_input or (teacher and not teacher.is_symmetric)
        if self.seed is None and source:
            self.see_inputs(source.view.inputs)
            self._flip = source._flip
            self.code |= {
                name: thing
                for name, thing in source.code.items()
                if name in {*CODE_SETTINGS} - self.given
            }
        elif self.seed is None:
            self._flip = "told" if needs_sign else "untold"
            if settings.variant_inputs and not self.view.foresight:
                self.see_inputs(self.view.under(self.rules).inputs)
        super().start_anew(settings, others, seed, device)
        if source:
            self.copy_network(source)
        if needs_sign and self._flip == "untold":
            self.add_sign_input()

    def copy_network(self, source: Player) -> None:
        from .warm_start import copy_network

        copy_network(source, self)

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

    @property
    def has_encoding(self) -> bool:
        """Whether the built-in input encoding is open to it, as it is through `default_model`."""
        if needs := self.settings.encoding_needs:
            return not any(names_code(getattr(self.settings, name, None)) for name in needs)
        from ..inputs.encoded_module import EncodedModule

        parts = contents(own_attributes(self), skip=[self])
        return any(isinstance(part, EncodedModule) and part.signs is not None for _, part in parts)

    def lineup(self, games: int) -> Lineup:
        """Return who plays the learner's `games` games while it learns, and what is recorded."""
        record = "points" if self.whole_points else "decisions"
        policies = {0: policy_of(self, sample=True)}
        return Lineup(policies, record=record, record_opponent=self.wants_opponent_actions)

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

    def check_can_learn(self, games: int) -> None:
        """Refuse what cannot learn in so many games, such as a `learn` that is never called."""
        cls = type(self)
        if isinstance(self.own_reward, UnnamedReward):
            self.own_reward()
        elif self.own_reward:
            check_repeats(
                self.own_reward,
                example_step(*self.assumed_rules, self.settings.discount_per_decision),
            )
        for policy in self.lineup(games).policies.values():
            if self.settings.frameskip % policy.frameskip:
                raise UserError(
                    f"{self.name()} has frameskip {self.settings.frameskip}, and its policy has "
                    f"{policy.frameskip}. Give the policy self.settings.frameskip."
                )
        updater = next(base for base in cls.__mro__ if "update" in vars(base))
        if updater is Learner and cls.learn is Learner.learn:
            raise UserError(f"{self.name()} has no learn(). Write one, or give it frozen=true.")
        if updater is not Learner and is_ours(updater) and cls.learn is not Learner.learn:
            instead = "loss(outputs, batch)" if hasattr(cls, "loss") else "update(rollouts, games)"
            raise UserError(
                f"{self.name()} has a learn(), which {updater.__name__} never calls. "
                f"Override {instead} instead, or subclass Learner."
            )

    def examine_for_training(self) -> None:
        super().examine_for_training()
        if (frameskip := policy_of(self, sample=True).frameskip) != (
            own := self.settings.frameskip
        ):
            note(f"it plays at its policy's frameskip, {frameskip}, and not at {own}.")

    def forget(self) -> None:
        """Drop what was gathered under a reward or a variant that no longer holds, as replay is."""

    def forget_returns(self) -> None:
        """Drop any skill that could never be unlearnt, since the rewards have changed."""

    def bytes_needed(self) -> int:
        """Estimate the bytes that the learner will need, apart from the games and rollouts."""
        return 0

    @classmethod
    def frames_per_epoch(cls, settings: Any) -> int:
        """Return an epoch's length that takes well under a second, if its updates allow."""
        return cls.epoch_frames["pixels" if settings.obs == "pixels" else "state"]
