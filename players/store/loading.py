"""From a spec to a player that is ready to play."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...pong_env.flight import MODELLED_RULES
from ...pong_env.rules import SIDES, Rules, RulesLike, side_index
from ...utils.aids import CAVEAT, NO_INPUTS, Aids
from ...utils.errors import UserError, note, unknown
from ...utils.seeds import derive
from ...utils.storage.run_folder import RunFolder
from ...utils.storage.saved_parts import EVERYTHING, SKILL
from ...utils.storage.saved_seats import saved_label
from ...utils.user_code.files import (
    blaming_user_files,
    find_class,
    import_file,
    reference,
    split_reference,
)
from ..core.function_player import act_in, as_player_if_function
from ..core.learner import Learner
from ..core.player import Player, policy_of, with_rules
from ..core.policy import Policy
from ..core.settings import CODE_SETTINGS
from .checkpoint import identity, load_replay, read_player, recorded_rules, unpack
from .named_code import Code, NamedCode
from .registry import PACKAGED, player_class
from .saved_files import saved_file
from .specs import Spec, SpecOptions

if TYPE_CHECKING:
    from torch import nn

PlayerLike = str | os.PathLike[str] | dict[str, Any] | Spec | Player


@dataclass
class Entrant:
    """A player, and how it was asked to take part."""

    player: Player
    kind: str
    options: SpecOptions = field(default_factory=SpecOptions)
    file: Path | None = None  # where it was loaded from
    rules: Rules | None = None  # the rules that it was trained under
    epoch: int | None = None
    distinction: str = ""  # what tells it from the other players of its kind that it is with
    others: list["Entrant"] = field(default_factory=list)  # those that its settings name
    match_rules: Rules | None = None  # the rules of a match, which only its policy is told

    @property
    def aids(self) -> Aids:
        return self.player.aids()

    @property
    def full_kind(self) -> str:
        """Its kind, as the names of files and folders have it."""
        return f"{self.kind}+foresight" if self.player.view.foresight else self.kind

    @property
    def label(self) -> str:
        """What to call the player wherever people see it."""
        label = self.options.label or "+".join([self.kind, *self.aids])
        details = ", ".join(filter(None, [self.distinction, self.caveat]))
        return f"{label} ({details})" if details else label

    @property
    def caveat(self) -> str:
        """What has to be said beside its name, if it works from rules that are not in force."""
        rules = self.match_rules or self.player.assumed_rules[0]
        if (inputs := self.player.view.inputs) and rules.is_playable:
            return "" if rules.traits.supplies(inputs) else NO_INPUTS
        is_misled = self.player.works_from_flights and rules.changed_beyond(MODELLED_RULES)
        return CAVEAT if is_misled else ""

    def home_side(self, rules: Rules) -> int | None:
        """Return the side on which it trained, if it is saved and these rules favour a side."""
        return self.player.assumed_rules[1] if self.rules and rules.favour_a_side else None

    def check_rules(self, rules: Rules, learns: bool = False, teaches: bool = False) -> None:
        """Refuse rules that the player, or its teacher, would have to model and does not.

        One that only plays, as a fixed opponent does, is labelled with its `caveat` instead. An
        older save may have learnt with such foresight, and may go on in the game that it learnt.
        """
        self.policy().check_rules(rules)
        is_at_home = self.rules is not None and self.rules.physics() == rules.physics()
        unknown_rules = [] if is_at_home else rules.changed_beyond(MODELLED_RULES)
        if unknown_rules and self.player.view.foresight and (learns or not self.rules):
            raise UserError(
                f"{self.kind}'s foresight does not model the rule {unknown_rules[0]}, so its "
                "inputs would be wrong. Do without foresight, or leave that rule as it is."
            )
        if unknown_rules and teaches and self.player.works_from_flights:
            raise UserError(
                f"{self.kind} does not model the rule {unknown_rules[0]}, so it would teach wrong "
                "moves. Give another teacher=, such as a run that has learnt under these rules."
            )
        for other in self.others:
            other.check_rules(rules, teaches=learns and "teacher" in self.aids)

    @property
    def learner(self) -> Learner | None:
        """The player, if it is to learn in training."""
        return self.player if isinstance(self.player, Learner) and not self.options.frozen else None

    def policy(self) -> Policy:
        """Return how the player plays outside training."""
        player, (rules, side) = self.player, self.player.assumed_rules
        if self.match_rules not in (None, rules) and self.match_rules:
            player = with_rules(player, self.match_rules, side)
        return policy_of(player, bool(self.options.sample))

    def frozen_policy(self) -> Policy:
        """Return how the player plays in training while it is not learning.

        It samples, unless told not to.
        """
        return policy_of(self.player, self.options.sample is not False)

    def as_table(self) -> dict[str, Any]:
        """Return a spec, as a TOML table, that gives this entrant again."""
        table = {"player": str(self.file.resolve()) if self.file else identity(self.player)}
        options = self.options.model_dump(exclude_defaults=True, exclude={"side", "epoch"})
        return table | options | self.player.settings.model_dump(mode="json")


def load_policy(
    spec: PlayerLike, *, code: Code = (), rules: RulesLike = None, side: str | None = None
) -> Policy:
    """Return the policy of any spec. `code` holds the files, classes or objects that a save needs.

    A player that works from the rules, such as `solver`, has to be told the `rules` of your game,
    and its `side` if they favour one. It otherwise assumes the default rules, or its save's.
    """
    assumed = None if rules is None else (Rules.of(rules), side_index(side or "left"))
    entrant = load_entrant(spec, code=code, assumed=assumed)
    if rules is None and side is None:
        return entrant.policy()
    known = entrant.player.assumed_rules[0] if rules is None else Rules.of(rules)
    player = with_rules(entrant.player, known, side_index(side or "left"))
    entrant.match_rules, policy = known, policy_of(player, bool(entrant.options.sample))
    entrant.check_rules(known)
    for remark in policy.remarks_on_rules(known):
        note(f"{entrant.label}: {remark}")
    return policy


def load_model(spec: PlayerLike, *, code: Code = ()) -> "nn.Module":
    """Return the network of any spec, as a torch module of its own, in eval mode.

    It takes a batch of the observations that `load_policy(spec).act` takes, as one tensor. The
    first three outputs score stay, up and down, and the player takes the highest.
    """
    return model_of(load_entrant(spec, code=code))


def model_of(entrant: Entrant) -> "nn.Module":
    from ..inputs.encoded_module import taking_plain_observations

    if (module := (policy := entrant.policy()).plain_module()) is None:
        raise UserError(f"{entrant.label} does not play by a network, so it has no model.")
    return taking_plain_observations(module, policy.view).eval()


@blaming_user_files()
def load_entrant(
    given: PlayerLike | Entrant,
    *,
    seed: int = 0,
    device: str | None = None,
    code: Code = (),
    learn: bool = False,
    assumed: tuple[Rules, int] | None = None,
    plays_itself: bool = False,
) -> Entrant:
    """With `learn`, a saved player gets its replay back, and trains a module that is in `code`.

    `assumed` is the rules and the side to tell the player before it is built, if they are known.
    """

    others: list[Entrant] = []
    code = [code] if isinstance(code, str | Path) else code

    def load_other(named: Any) -> Player:
        given = Spec.within_spec(named) if isinstance(named, str) else named
        other = load_entrant(given, seed=derive(seed, "other"), code=code, assumed=assumed)
        others.append(other)
        return other.player

    def start(player: Player) -> None:
        if isinstance(player, Learner):
            player.plays_itself = plays_itself
        player.start_as_new(load_other, seed, device, assumed)

    if isinstance(given, Entrant):
        return given
    if isinstance(given := as_player_if_function(given), Player):
        start(given)
        return Entrant(given, given.name(), others=others)
    spec = Spec.parse(given)
    cls = new_player_class(spec)
    options, settings = spec.split(cls.Settings.model_fields if cls else ())
    is_folder = not cls and spec.name not in PACKAGED and Path(spec.head).expanduser().is_dir()
    if options.name and options.name not in SIDES and not is_folder and not options.label:
        options = options.model_copy(update={"label": str(spec.options["name"]).strip()})
    if cls:
        settings.pop("class", None)
        if keys := sorted({"side", "epoch", "weights_only"} & options.model_fields_set):
            raise UserError(f"'{keys[0]}' is for a saved player, and '{spec.head}' is a new one.")
        _check_keys(cls, settings)
        _note_shadowed_run(spec)
        start(player := cls(**settings))
        return Entrant(player, kind_of(player), options, others=others)

    file = saved_file(spec, options)
    if spec.name in PACKAGED:
        _note_shadowed_run(spec)
    tree = read_player(file)
    if "label" in tree["settings"] and "label" in spec.options:  # a setting of the user's class
        settings["label"] = spec.options["label"]
    # For a folder, `name` has chosen one of a run's players, and does not rename it.
    options = options.model_copy(update={"name": None} if is_folder else {})
    options = options.model_copy(update={"label": options.label or saved_label(tree)})
    _check_keys(player_class(str(tree["player"])), settings)
    # Where `code` holds a module for each side and they look alike, the right side's is the last.
    named = NamedCode(
        [*spec.code, *code][:: -1 if file.stem == "right" else 1], learn and not options.frozen
    )
    named, fresh = named.with_first(*filter(None, [options.code])), options.weights_only
    rules = recorded_rules(tree, file).with_code(named.items, assumed and type(assumed[0]))
    roles = SKILL if fresh else EVERYTHING
    assumed = assumed or (rules, int(file.stem == "right"))
    how = {"roles": roles, "seed": seed, "device": device or "cpu", "assumed": assumed}
    player = unpack(tree, file, named, settings, **how)
    player.assume_rules(rules, int(file.stem == "right"))
    kind = spec.name if spec.name in PACKAGED else kind_of(player)
    entrant = Entrant(player, kind, options, file, rules, tree["epoch"])
    if learn and entrant.learner and not fresh and not load_replay(file, player):
        player.notices.append("its replay is no longer kept, so it starts with an empty one.")
    return entrant


def kind_of(player: Player) -> str:
    """Return the name of a player's class or, for a plain `def act`, of its file."""
    file, name = split_reference(reference(player))
    return Path(file).stem if name == "act" and file.endswith(".py") else player.name()


def new_player_class(spec: Spec) -> type[Player] | None:
    """Return the class that a spec names, unless it names a saved player."""
    if spec.code and isinstance(cls := spec.code[0], type) and reference(cls) == spec.head:
        return cls
    path, name = split_reference(spec.head)
    if not path.lower().endswith(".py"):
        return player_class(spec.head)
    name = spec.options.get("class", name)
    module = import_file(path)
    classes = (one for one in vars(module).values() if isinstance(one, type))
    has_class = any(
        issubclass(one, Player) and one.__module__ == module.__name__ for one in classes
    )
    if (name == "act" or not (name or has_class)) and (cls := act_in(module)):
        return cls
    if not has_class:
        raise UserError(f"'{path}' defines no Player class, and no function act(obs).")
    return find_class(path, name, lambda cls: issubclass(cls, Player), "Player")


def _note_shadowed_run(spec: Spec) -> None:
    if RunFolder(Path(spec.head)).epochs():
        note(f"'{spec.head}' is the built-in player. The run of that name is ./{spec.head}")


def _check_keys(cls: type[Player] | None, settings: dict[str, Any]) -> None:
    if cls:
        valid = [*cls.Settings.model_fields, *SpecOptions.model_fields]
        if others := sorted(settings.keys() - valid - set(CODE_SETTINGS)):
            raise unknown(f"{cls.name()} setting", others[0], valid)
