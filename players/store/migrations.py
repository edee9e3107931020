"""Opening what older releases saved: in older formats, and without settings that are newer.

A player's own state is lifted last, since only its class can tell its parts from a user's.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ...utils.errors import UserError
from ...utils.settings import Settings
from ...utils.storage.saved_parts import EVERYTHING, Role, Tree, check_keys, declared_parts
from ...utils.user_code.files import is_ours
from ..core.player import Player, own_attributes
from ..learning.networks.network_learner import NetworkLearner
from . import format_1

# Before format 3 a header had no checksum, so a save that lacks a setting of its day is damaged.
# These are the settings and rules that every such save has, if its class has them. Never add one.
_BEFORE_CHECKSUMS = frozenset(
    """
    activation bands baseline batch bias channels clip crossover data_sharing delay depth ec_decay
    ec_end ec_factor ec_start entropy epsilon epsilon_decay epsilon_end every flicker frame_limit
    frameskip gae_lambda games gamma gamma_per_frame hidden hide k key_size left_hit_reward
    left_loss_reward left_paddle_height left_paddle_speed left_win_reward lr lr_decay
    lr_decay_every lr_min max_grad_norm memory minibatches model noise obs optimizer passes
    population replay_mb replay_size reuse right_hit_reward right_loss_reward right_paddle_height
    right_paddle_speed right_win_reward sampling sampling_weight sampling_weight_end scale_inputs
    selection sigma sigma_decay sigma_end size slack speed_up stack step_budget steps sticky
    symmetry table_size target_every transform trials uniform_share update value_head value_weight
    warmup weight_decay
    burst burst_growth episodes_per_epoch frames_per_epoch left_only_from seed shards
    """.split()  # noqa: SIM905
)


def completed_settings(
    cls: type[Settings], saved: Tree, version: int, source: object, only: Collection[str] = ()
) -> Tree:
    """Return saved settings, with the older value of each that has been added to `cls` since.

    Give `only` if a save holds just some of the class's settings.
    """
    names = set(only or cls.model_fields)
    if version >= 3:
        if newer := sorted(saved.keys() - names):
            raise UserError(
                f"'{source}' has the setting {newer[0]}, which {cls.__name__} does not. Upgrade "
                "pongbox or, if the setting was your own, put it back in its class."
            )
    else:
        ours = next(base for base in cls.__mro__ if is_ours(base))
        check_keys(saved, _BEFORE_CHECKSUMS & names & set(getattr(ours, "model_fields", ())), names)
    return {name: value for name, value in cls.older_values().items() if name in names} | saved


def lift_player(tree: Tree) -> Tree:
    """Lift all but the player's state, which `lift_state` takes once the player has been built."""
    return format_1.lift_player(tree) if tree["format"] == 1 else tree


def lift_trainer(tree: Tree) -> Tree:
    tree = format_1.lift_trainer(tree) if tree["format"] == 1 else tree
    return {"origins": None} | tree if tree["format"] < 3 else tree


def lift_state(
    state: Tree, version: int, player: Player, roles: Collection[Role] = EVERYTHING
) -> Tree:
    if version == 1:
        state = format_1.lift_state(state, player, roles)
    return _from_format_2(state, player) if version < 3 else state


def _from_format_2(state: Tree, player: Player) -> Tree:
    """Format 2 held a user's module as a flat vector, beside its other tensors as `constants`."""
    state = dict(state)
    for part in declared_parts(type(player)):
        if isinstance(inner := getattr(player, part.attribute), Player):
            state[part.key] = _from_format_2(state[part.key], inner)
    for name, inner in own_attributes(player).items():
        if isinstance(inner, Player):
            lifted = {"$player": _from_format_2(state["attributes"][name]["$player"], inner)}
            state["attributes"] = state["attributes"] | {name: lifted}
    if isinstance(player, NetworkLearner) and (constants := state.pop("constants")) is not None:
        check_keys(constants, ["registered", "loose", "by_shape"])
        state["model"], state["weights"] = _named(player.model, state["weights"], constants)
    return state


def _named(module: Any, weights: np.ndarray, constants: Mapping[str, Any]) -> tuple[Tree, Any]:
    """Name the weights by the order of the module's parameters. Also return those left over."""
    from ..serialization.restore import load_loose_tensors

    load_loose_tensors(module, constants["loose"])
    frozen, arrays, learnt = constants["registered"], {}, []
    for name, parameter in module.named_parameters():
        if name not in frozen:
            piece, weights = np.split(weights, [parameter.numel()])
            is_matrix, shape = parameter.ndim == 2, tuple(parameter.shape)
            arrays[id(parameter)] = (
                piece.reshape(shape[::-1]).T if is_matrix else piece.reshape(shape)
            )
            learnt.append(name)
    named = dict(module.named_parameters(remove_duplicate=False))
    tensors = {name: arrays[id(one)] for name, one in named.items() if id(one) in arrays}
    tree = {"$module": tensors | frozen, "frozen": [*named.keys() & frozen], "attributes": {}}
    return tree | {"learnt": learnt, "by_shape": constants["by_shape"]}, weights
