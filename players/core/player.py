"""Anything that can take a side."""

import copy
import dataclasses
import weakref
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ...pong_env.observations.foresight import known_physics
from ...pong_env.observations.handicaps import Handicaps
from ...pong_env.observations.transforms import TRANSFORMS, Transform
from ...pong_env.observations.view import View
from ...pong_env.rules import Rules
from ...pong_env.variants.traits import VariantInputs
from ...utils.aids import SEARCH, Aids, aids_in_settings
from ...utils.errors import UserError, unknown
from ...utils.lazy import torch
from ...utils.notes import note
from ...utils.seeds import seeded_globals
from ...utils.settings import plain_name
from ...utils.storage.saved_parts import declared_parts, saved
from ...utils.user_code.contents import contents
from ...utils.user_code.files import (
    class_of,
    find_class,
    is_ours,
    names_code,
    reference,
    split_reference,
    working_folder_of,
)
from ..inputs.flip import Flip
from .policy import Policy, PolicyForEachSide
from .settings import CODE_SETTINGS, PLAYER_SETTINGS, PlayerSettings, SeeingSettings

# The arrays that a `build` has made, by id. A save restores these in place, so that whatever
# shares one still shares it. An array that learning has put in its place is restored as a new one.
built_arrays: "weakref.WeakValueDictionary[int, np.ndarray]" = weakref.WeakValueDictionary()


class Player:
    """Anything that can take a side. Keyword arguments are its settings."""

    # A nested subclass declares its settings, as in `lr: float = 1e-3`.
    Settings: ClassVar[type[PlayerSettings]] = SeeingSettings
    # Attributes that are not saved. A subclass names only its own.
    rebuilt: ClassVar[tuple[str, ...]] = (
        "settings",
        "view",
        "code",
        "seed",
        "device",
        "given",
        "named_players",
        "is_from_save",
        "_assumed",
        "_earlier_aids",
        "_inputs",
        "_flip",
    )
    # A built-in player has this name in specs and saves. A subclass does not inherit it.
    built_in_name: ClassVar[str]

    settings: PlayerSettings  # the values of its `Settings`
    rng: np.random.Generator = saved("rng", "progress")  # the generator for its own draws
    _assumed: tuple[Rules, int] = Rules(), 0
    is_from_save = False
    _earlier_aids: Mapping[str, str] = {}  # those in the save that it comes from
    # What was decided by the game that it was built for: the inputs that a variant adds to its
    # state, and whether its network is told of the up-down flip.
    _inputs: VariantInputs | None = None
    _flip: Flip = "untold"

    def __init__(self, **settings: Any) -> None:
        # The objects behind its settings, such as a module or a reward function, by setting.
        self.code: dict[str, Any] = {
            name: settings[name]
            for name in CODE_SETTINGS
            if not isinstance(settings.get(name), str | None)
        }
        naming = [name for name in PLAYER_SETTINGS if name in self.Settings.reserved()]
        objects = {
            name: settings[name]
            for name in naming
            if callable(one := settings.get(name)) or isinstance(one, Player)
        }
        settings |= {name: reference(thing) for name, thing in self.code.items()}
        settings |= {name: _name_of(thing) for name, thing in objects.items()}
        self.settings = self.Settings.parse(settings, self.name())
        self.given = {plain_name(name) for name in settings}  # no default may replace these
        # The players that it still has to be given, such as a teacher, by setting.
        self.named_players: dict[str, Any] = {
            name: objects.get(name, text)
            for name in naming
            if (text := getattr(self.settings, name))
        }
        for name in self.Settings.code_settings:
            self._find_code(name)
        # How it sees the court. `view.box()` is the space of one observation.
        self.view = self._make_view()
        self.seed: int | None = None  # its own seed, which follows from the run's
        self.device = "cpu"

    def __repr__(self) -> str:
        changes = self.settings.model_dump(exclude_defaults=True)
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in changes.items())})"

    @classmethod
    def name(cls) -> str:
        return vars(cls).get("built_in_name", cls.__name__)

    @classmethod
    def is_built_in(cls) -> bool:
        return "built_in_name" in vars(cls)

    @property
    def works_from_flights(self) -> bool:
        """Whether it works out the ball's flight by the rules that `flight.py` models."""
        return bool(self.view.foresight)

    @property
    def is_symmetric(self) -> bool:
        """Whether it is known to play the same upside down. That is never known of a user's."""
        return self.is_built_in()

    def aids(self) -> Aids:
        """Return what it gets, or got in training, beyond its observations and the game's reward.

        Labels, tables, pages and protocols all read this. A subclass may add its own.
        """
        aids = aids_in_settings(self.settings.model_dump(include={*self.Settings.reserved()}))
        return {**self._earlier_aids, **aids, **(SEARCH if policy_of(self).searches else {})}

    def start(
        self, seed: int, device: str | None = None, assumed: tuple[Rules, int] | None = None
    ) -> None:
        """Build the player, unless that has been done, and put it on `device` if one is given.

        `assumed` is the rules and the side, if they are known already.
        """
        if self.seed is None:
            self.seed, self.device = seed, device or "cpu"
            self.rng = np.random.default_rng(seed)
            if assumed:
                self.assume_rules(*assumed)
            if type(self).build is not Player.build:
                with (
                    seeded_globals(seed, with_torch=self._builds_with_torch()),
                    working_folder_of(type(self).__module__),
                ):
                    self.build()
                made = (value for _, value in contents(own_attributes(self), skip=[self]))
                built_arrays.update({id(one): one for one in made if isinstance(one, np.ndarray)})
        elif device not in (None, self.device):
            self.move_to(device)

    def start_anew(
        self,
        settings: PlayerSettings,
        others: Mapping[str, "Player"],
        seed: int,
        device: str | None,
    ) -> None:
        """Build a player that is not from a save, with all its defaults filled in as `settings`.

        `others` are its `named_players`, which have been built.
        """
        if settings != self.settings:
            self.settings = settings
            self.view = self._make_view()
        self.start(seed, device, self._assumed)

    def see_inputs(self, inputs: VariantInputs | None) -> None:
        self._inputs, self.view = inputs, dataclasses.replace(self.view, inputs=inputs)

    def _builds_with_torch(self) -> bool:
        """A built-in player with a compiled MLP, GRU or LSTM need not wait for torch's import."""
        model = getattr(self.settings, "model", "mlp")
        return not self.is_built_in() or bool(self.code) or model not in ("mlp", "gru", "lstm")

    def move_to(self, device: str) -> None:
        """Take up another device after `build`. Override this if `build` uses `self.device`."""
        self.device = device

    def take_code(self, code: list[Any]) -> None:
        """Called after a save has been loaded, with the code that the user named for it."""

    def take_up_settings(self) -> None:
        """Called after a save has been loaded with other settings than it was written with."""

    def build(self) -> None:
        """Make the networks and the rest of the state, as attributes. They are saved for you."""

    def policy(self, sample: bool = False) -> Policy:
        """Return how the player plays now.

        It takes its most likely actions or, with `sample`, plays as it does in training.
        """
        raise NotImplementedError

    def examine_for_training(self) -> None:
        """Raise a UserError if the player is unfit for its first training, and note any doubts."""
        policy = policy_of(self, sample=True)
        self.settings.note_unused()
        if (policy.view.kind, policy.view.stack) != (self.view.kind, self.view.stack):
            note("its policy was not given self.view, so obs and stack have no effect.")
        if self.view.foresight and not policy.view.foresight:
            note("its policy was not given self.view, so foresight has no effect.")
        if self.view.foresight and "velocities" in self.view.handicaps.hidden:
            note("foresight has no effect with hide=velocities.")
        policy.examine_for_training()

    def assume_rules(self, rules: Rules, side: int) -> None:
        """Tell the player the rules in force, and its side: 0 for left, 1 for right."""
        self._assumed = rules, side
        if self.view.foresight:
            self.view = dataclasses.replace(self.view, foresight=known_physics(rules, side))

    @property
    def rules(self) -> Rules:
        """The rules in force. Every player sees from the left, so `left_` is its own paddle."""
        rules, side = self._assumed
        return rules.seen_from(side)

    @property
    def assumed_rules(self) -> tuple[Rules, int]:
        """The rules and the side that `assume_rules` last gave."""
        return self._assumed

    def _find_code(self, name: str) -> None:
        """Find and check the class or object behind a setting such as `model=file.py:Net`."""
        if not names_code(text := getattr(self.settings, name)):
            return
        base = Transform if name == "transform" else torch.nn.Module
        if name not in self.code:
            path, class_name = split_reference(text)
            if path == "<python>":
                raise UserError(f"The {name} {class_name} came from Python. Pass it as {name}=.")
            self.code[name] = find_class(path, class_name, lambda cls: issubclass(cls, base), name)
            self.settings = self.settings.model_copy(update={name: reference(self.code[name])})
        if not issubclass(class_of(self.code[name]), base):
            raise UserError(f"A {name} should be a {base.__name__}, not {self.code[name]!r}.")

    def _make_view(self) -> View:
        settings = self.settings
        names = Handicaps.model_fields.keys() & settings.reserved()
        handicaps = Handicaps(**{name: getattr(settings, name) for name in names})
        if not isinstance(settings, SeeingSettings):
            return View(handicaps=handicaps)
        name = settings.transform
        transform = self.code.get("transform") or TRANSFORMS.get(plain_name(name or ""))
        if name and not transform:
            raise unknown("transform", name, [*TRANSFORMS, "FILE.py:CLASS"])
        made = transform() if isinstance(transform, type) else transform
        physics = known_physics(*self._assumed) if settings.if_reserved("foresight") else None
        return View(
            settings.obs, settings.size, settings.stack, made, handicaps, physics, self._inputs
        )


def _name_of(player: Any) -> str:
    """Name a player, its class or a function that was given from Python, for a setting's text."""
    return f"<python> {getattr(player, '__name__', None) or player.name()}"


def own_attributes(player: Player) -> dict[str, Any]:
    """Return the attributes that no class of the player has declared as `saved` or `rebuilt`."""
    known = {name for cls in type(player).__mro__ for name in vars(cls).get("rebuilt", ())}
    known |= {part.attribute for part in declared_parts(type(player))}
    return {name: value for name, value in vars(player).items() if name not in known}


def with_handicaps(policy: Policy, player: Player) -> Policy:
    """Give a policy its player's handicaps, which hold even if it lacks the player's view."""
    handicaps = player.view.handicaps
    if policy.view is player.view or handicaps == Handicaps():
        return policy
    twin = copy.copy(policy)
    twin.view = dataclasses.replace(policy.view, handicaps=handicaps)
    return twin


def with_rules(player: Player, rules: Rules, side: int) -> Player:
    """Return a shallow copy of a player that assumes other rules, to make a policy from."""
    twin = copy.copy(player)
    twin.assume_rules(rules, side)
    return twin


def policy_of(player: Player, sample: bool = False) -> Policy:
    """Return a player's policy, complete with the player's handicaps."""
    policy, (rules, side) = _policy_of(player, sample), player.assumed_rules
    if is_ours(type(policy)):
        return policy  # these read the rules and their side from the game
    vars(policy).setdefault("assumed_rules", rules.seen_from(side))
    if rules.seen_from(1) == rules:
        return policy
    other = _policy_of(with_rules(player, rules, 1 - side), sample)
    return PolicyForEachSide(policy, [policy, other][:: -1 if side else 1])


def _policy_of(player: Player, sample: bool) -> Policy:
    if not isinstance(policy := player.policy(sample), Policy):
        raise UserError(
            f"{reference(player)}'s policy() gives {type(policy).__name__}, not a Policy."
        )
    if "view" not in vars(policy):
        raise UserError(
            f"{type(policy).__name__}'s __init__ should call "
            "super().__init__(player.settings.frameskip, player.view)."
        )
    return with_handicaps(policy, player)
