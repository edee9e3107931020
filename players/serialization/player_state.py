"""A player's whole state: its declared parts, a user's module, and a user's own attributes."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from ...utils.storage.saved_parts import (
    EVERYTHING,
    Role,
    Tree,
    check_keys,
    declared_parts,
    from_tree,
    to_tree,
)
from ..core.player import Player, own_attributes
from ..learning.networks.network_learner import NetworkLearner

if TYPE_CHECKING:  # these import torch, which a built-in player does not need here
    from .capture import Capture
    from .restore import Restore

_OWN_KEYS = "attributes", "model", "frozen"


def player_state(player: Player, roles: Collection[Role] = EVERYTHING) -> Tree:
    """Return the parts that have these roles. The tree shares the player's arrays."""
    weights = (
        player.weights if isinstance(player, NetworkLearner) else None
    )  # as its module has them
    tree = to_tree(player, roles) | {
        key: player_state(part, roles) for key, part in _inner_players(player).items()
    }
    link = player.link if isinstance(player, NetworkLearner) else None
    if not link and not own_attributes(player):
        return tree
    capture = _capture(player, roles)
    if isinstance(player, NetworkLearner) and link and weights is not None:
        if player.live_network:
            tree["weights"] = weights[link.size :]  # a built-in critic's, if there is one
            tree["model"] = capture(link.module, "self.model") | {
                "learnt": list(link.shapes),
                "by_shape": player.live_network.running.by_shape,
            }
        elif len(link.frozen()):
            named = zip(link.shapes, link.parameters, strict=True)
            tree["frozen"] = [name for name, parameter in named if not parameter.requires_grad]
    own = {name: capture(value, f"self.{name}") for name, value in own_attributes(player).items()}
    return tree | ({"attributes": own} if own else {})


def load_player_state(
    player: Player, state: Tree, roles: Collection[Role] = EVERYTHING, exact: bool = True
) -> Player:
    """Fill a newly built player in place. Unless `exact`, a layer that it has frozen stays so."""
    parts = {key: part for key, part in state.items() if key not in _OWN_KEYS}
    trees, fresh = state.get("attributes", {}), own_attributes(player)
    restore = _restore(player, roles, exact) if state.keys() & {*_OWN_KEYS} or fresh else None
    if isinstance(player, NetworkLearner) and player.link and player.live_network:
        assert restore
        restore(player.link.module, state["model"], "self.model")
        player.live_network.running.by_shape = bool(state["model"]["by_shape"])
        player.learn_parameters(state["model"]["learnt"])  # in their saved order
        parts["weights"] = np.concatenate([player.link.agreed, parts["weights"]])
    else:
        check_keys(state, [], {*state} - {"model"})
    for key, inner in _inner_players(player).items():
        load_player_state(inner, parts[key], roles, exact)
        parts[key] = to_tree(inner, roles)
    from_tree(player, parts, roles)
    if isinstance(player, NetworkLearner):
        for name in state.get("frozen", ()):
            player.model.get_parameter(name).requires_grad_(False)
        _ = player.weights  # reading them passes them on to a module that `build` has asked for
    # `learn` may have added an attribute, but a save may not replace a method.
    added = [name for name in trees if isinstance(getattr(type(player), name, None), _DATA)]
    check_keys(trees, fresh, [] if player.is_built_in() else added)
    for name, tree in trees.items():
        assert restore
        vars(player)[name] = restore(fresh.get(name), tree, f"self.{name}")
    return player


_DATA = int | float | str | tuple | list | dict | None


def _inner_players(player: Player) -> dict[str, Player]:
    parts = {part.key: getattr(player, part.attribute) for part in declared_parts(type(player))}
    return {key: part for key, part in parts.items() if isinstance(part, Player)}


def _capture(player: Player, roles: Collection[Role]) -> "Capture":
    from .capture import Capture

    return Capture(player, roles, lambda inner: player_state(inner, roles))


def _restore(player: Player, roles: Collection[Role], exact: bool) -> "Restore":
    from .restore import Restore

    return Restore(
        player, roles, exact, lambda inner, state: load_player_state(inner, state, roles, exact)
    )
