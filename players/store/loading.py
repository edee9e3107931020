"""Building a player from its spec, so that it is ready to play."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...pong_env.flight import MODELLED_RULES
from ...pong_env.rules import Rules, RulesLike, side_index
from ...utils.aids import CAVEAT, NO_INPUTS, Aids
from ...utils.errors import UserError
from ...utils.notes import no_notes, notes_about
from ...utils.seeds import derive
from ...utils.storage.saved_parts import EVERYTHING, SKILL
from ...utils.user_code.files import (
    blaming_user_files,
)
from ..core.learner import Learner
from ..core.player import policy_of, with_rules
from ..core.policy import Policy
from .checkpoint import Placing, restore
from .named_code import Code, NamedCode
from .player_spec import PlayerLike, PlayerSpec, find_player

if TYPE_CHECKING:
    from torch import nn


class Entrant:
    """A player that has been built, and how it was asked to take part."""

    def __init__(self, spec: PlayerSpec, others: Sequence["Entrant"] = ()) -> None:
        self.spec, self.others = spec, others  # `others` are those that its settings name
        self.player, self.kind, self.options = spec.player, spec.kind, spec.options
        self.file = spec.save and spec.save.file
        self.rules = spec.save and spec.save.rules  # the rules that it was trained under
        self.epoch: int | None = spec.save and spec.save.tree["epoch"]
        self.distinction = ""  # what tells it from the other players of its kind that it is with
        self.match_rules: Rules | None = None  # the rules of a match, which only its policy is told

    @property
    def aids(self) -> Aids:
        return self.player.aids()

    @property
    def is_script(self) -> bool:
        """Whether it is a built-in player that never learns."""
        return self.player.is_built_in() and not isinstance(self.player, Learner)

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
        """Return the side on which it trained, if it has and these rules may favour a side."""
        trained_in = self.spec.trained_in
        return trained_in[1] if trained_in and rules.favour_a_side else None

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

    def enter_match(self, rules: Rules, name: str) -> None:
        """Tell the player the rules of a match, which it may refuse. Notes call it `name`."""
        self.match_rules = rules
        self.check_rules(rules)
        with notes_about(name):
            if not isinstance(self.player, Learner):
                self.player.settings.note_unused()
            self.policy().note_unknown_rules(rules)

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
    entrant.enter_match(known, entrant.label)
    return policy_of(player, bool(entrant.options.sample))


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
    given: PlayerLike | PlayerSpec,
    *,
    seed: int = 0,
    device: str | None = None,
    code: Code = (),
    assumed: tuple[Rules, int] | None = None,
) -> Entrant:
    """Find and build a player that is to play, and not to train.

    `assumed` is the rules and the side to tell the player before it is built, if they are known.
    """
    spec = find_player(given, NamedCode(code), assumed and type(assumed[0]))
    rules, side = assumed or spec.trained_in or (Rules(), 0)
    if spec.is_new:
        spec = spec.under(rules.seen_from(side))
    with no_notes():  # those of building are about training
        return build_player(spec, Placing(seed, device, (rules, side)))


def build_player(spec: PlayerSpec, placing: Placing) -> Entrant:
    """This is the one way from a spec, and its save if it has one, to a player."""
    player, save = spec.player, spec.save
    elsewhere = placing._replace(seed=derive(placing.seed, "other"), device=None)
    others = {name: build_player(other, elsewhere) for name, other in spec.others.items()}
    if spec.is_new:
        player.assume_rules(*placing.assumed)
    if save and player.seed is None:
        player.settings, roles = spec.settings, SKILL if spec.options.weights_only else EVERYTHING
        restore(player, save.player, save.tree, save.file, save.code, placing, roles)
        player.assume_rules(save.rules, int(save.file.stem == "right"))
    elif spec.is_new or player.named_players:
        players = {name: other.player for name, other in others.items()}
        player.start_anew(spec.settings, players, placing.seed, placing.device)
        player.named_players = {}
    else:
        player.settings = spec.settings
        player.start(placing.seed, placing.device)
    return Entrant(spec, list(others.values()))
