"""Lifting saves from format 1 to format 2.

Format 1 mirrored the attributes of the objects of its day, so their names of that day stand here.
"""

import itertools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from ...pong_env.rules import SIDES
from ...utils.storage.saved_parts import EVERYTHING, Role, Tree, check_keys, declared_parts
from ..core.player import Player, own_attributes
from ..learning.networks.network_learner import NetworkLearner

_RENAMED_PARTS = {"target": "target_weights", "owed": "updates_owed"}
_COURT_ROWS = {
    "ball": ("state", slice(0, 4)),
    "paddles": ("state", slice(4, 6)),
    "paddle_velocities": ("state", slice(6, 8)),
    "action_probs": ("state", slice(8, 10)),
    "rewards": ("state", slice(10, 12)),
    "status": ("counts", 0),
    "ages": ("counts", 1),
    "hits": ("counts", slice(2, 4)),
    "owners": ("counts", slice(4, 6)),
    "members": ("counts", slice(6, 8)),
    "actions": ("counts", slice(8, 10)),
    "serves": ("counts", 10),
    "serves_left": ("counts", 11),
    "stream_keys": ("keys", 0),
    "point_keys": ("keys", 1),
    "serve_keys": ("keys", 2),
}
_NO_HANDICAPS = {"stack": 1, "delay": 0, "hide": None, "noise": 0.0, "flicker": 0.0, "sticky": 0.0}
_RENAMED_COLUMNS = {"chances": "action_probs", "tickets": "serve_keys"}


def lift_player(tree: Tree) -> Tree:
    """Lift all but the player's state, which `lift_state` takes once the player has been built."""
    return tree | {
        "seed": None,
        "layers": None,
        "name": None,
        "settings": _NO_HANDICAPS | lift_settings(tree["settings"]),
    }


def lift_settings(settings: Tree) -> Tree:
    """Turn a player's settings in format 1 into those that really ran."""
    # two-memory's tables kept the encoding beside a user's model
    has_own_model = str(settings.get("model")).count(":") and "ec_factor" not in settings
    if (settings.get("transform") or has_own_model) and {
        "symmetry",
        "scale_inputs",
    } <= settings.keys():
        settings = settings | {"symmetry": False, "scale_inputs": False}
    if {"scale_inputs", "hidden"} <= settings.keys():
        settings = {"bands": 0} | settings
    return settings | {"stack": 1} if settings.get("obs") in ("state", "dict") else settings


def lift_config(values: Tree) -> Tree:
    """Lift a config.toml of format 1, in which each player is a table of all its settings."""

    def lifted(player: Any) -> Any:
        return lift_settings(player) if isinstance(player, dict) else player

    players = {side: lifted(values[side]) for side in SIDES if side in values}
    pool = values.get("pool")
    return values | players | ({"pool": [*map(lifted, pool)]} if isinstance(pool, list) else {})


def lift_state(state: Tree, player: Player, roles: Collection[Role] = EVERYTHING) -> Tree:
    declared = {part.key: part.attribute for part in declared_parts(type(player))}
    if isinstance(player, NetworkLearner):
        declared["constants"] = "link"
    own, lifted, attributes = own_attributes(player), {}, {}
    for name, value in state.items():
        if (key := _RENAMED_PARTS.get(name, name)) in declared and name not in own:
            lifted[key] = _declared_part(key, value, getattr(player, declared[key]))
        elif name in own or not hasattr(player, name):
            attributes[name] = _attribute(value, own.get(name))
        elif name != "key_size":  # key_size was saved, but follows from the settings
            raise ValueError(f"it has a part '{name}' that does not belong")
    for name, value in own.items():  # format 1 left out code, settings and a snapshot's optimizers
        from ..serialization.capture import is_for_learning

        is_code = isinstance(value, BaseModel) or (
            callable(value) and not hasattr(value, "state_dict")
        )
        if is_code or (is_for_learning(value) and "optimizer" not in roles):
            attributes.setdefault(name, {"$rebuilt": None})
    if "constants" in declared:
        lifted.setdefault("constants", None)
    if "pooling" in declared:
        lifted["pooling"] = None
    if "asked" in declared:
        lifted["asked"] = {"matrix": None}
    if "magnet" in declared:
        lifted["magnet"] = {"weights": None, "copied_at": 0}
    return lifted | ({"attributes": attributes} if attributes else {})


def _declared_part(key: str, value: Any, fresh: Any) -> Any:
    match key:
        case "rng":
            return _untagged(value["$generator"])
        # a module's outputs were joined in the order returned, and it learnt to fit that
        case "constants":
            return {"registered": _untagged(value["$state_dict"]), "loose": {}, "by_shape": False}
        case "scores":
            return [_untagged(scores["$deque"]) for scores in value]
    return lift_state(value, fresh) if isinstance(fresh, Player) else _untagged(value)


def _untagged(value: Any) -> Any:
    if isinstance(value, list):
        return [_untagged(item) for item in value]
    if isinstance(value, dict) and "$scalar" in value:
        return value["$scalar"].item()
    return value.get("$dict", value) if isinstance(value, dict) else value


def _attribute(tree: Any, fresh: Any) -> Any:
    if isinstance(tree, list):
        known = itertools.chain(
            fresh if isinstance(fresh, Sequence) else (), itertools.repeat(None)
        )
        return [_attribute(item, next(known)) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if isinstance(fresh, Player):
        return {"$player": lift_state(tree, fresh)}
    tag, content = next(iter(tree.items()))
    if tag in ("$dict", "$pairs"):
        known = fresh if isinstance(fresh, dict) and tag == "$dict" else {}
        pairs = content.items() if tag == "$dict" else content
        return {
            "$pairs": [[key, _attribute(item, known and known.get(key))] for key, item in pairs]
        }
    return tree if tag == "$generator" else tree | {tag: _attribute(content, fresh)}


def lift_trainer(tree: Tree) -> Tree:
    parts = "config", "scheme", "usage", "guests", "counters", "games_seed", "league", "shards"
    check_keys(tree, ["format", *parts])
    config, counters, scheme = dict(tree["config"]), dict(tree["counters"]), _scheme(tree)
    names = SIDES if scheme["kind"] == "pair" else SIDES[:1]
    counters["unlearnt"] = dict(zip(names, counters["unlearnt"], strict=False))
    games = {name: counters.pop(name) for name in ("tick", "decisions")}
    games |= {"frames": counters["frames"], "points": counters["points"], "frames_owed": 0}
    usual = {"name": None, "exploiter": False}
    return {
        "format": 1,
        "rules": config.pop("rules"),
        "config": config,
        "scheme": scheme,
        "players": [
            [name, usual | options] for name, options in zip(names, tree["usage"], strict=False)
        ],
        "counters": counters | {"games": {"left": games}},
        "games_seed": tree["games_seed"],
        "shards": {"left": [_shard(shard) for shard in tree["shards"]]},
    }


def _scheme(tree: Tree) -> Tree:
    if tree["scheme"] is None:
        return {"kind": "pair"}
    settings = dict(tree["scheme"])
    if (kind := settings.pop("player")) != "league":
        return {"kind": kind, **settings}
    results = [[one["key"], one["score"], one["points"]] for one in tree["league"]]
    pool = [
        {name: one[name] for name in ("key", "role", "weight")}
        | {"learner": None if one["role"] == "guest" else "left", "epoch": None}
        | {"results": results if one["role"] == "live" else []}
        | {"player": one["player"] and {"format": 1, **one["player"]}}
        for one in tree["league"]
    ]
    return {
        "kind": kind,
        "settings": settings,
        "guests": [*map(lift_settings, tree["guests"])],
        "restarts": {},
        "pool": pool,
    }


def _shard(shard: Tree) -> Tree:
    loop = shard["loop"]
    court = {key: loop["court"][array][rows] for key, (array, rows) in _COURT_ROWS.items()}
    games = len(court["ages"])
    return {
        "tick": loop["tick"],
        "points_are_limited": shard["rationed"],
        "court": court
        | {"moves": np.zeros((2, games), np.int32), "past": np.zeros((games, 0, 8), np.float32)},
        "sides": [_side(seat) for seat in loop["seats"]],
    }


def _side(seat: Tree) -> Tree:
    cameras = [camera for _, camera in seat["eyes"]["cameras"].get("$pairs", [])]
    buffer = seat["recorder"]
    rows = [
        dict(zip(("status", "actions", "owners", "opponents"), counts, strict=True))
        | {"rewards": rewards, "action_probs": probs, "serve_keys": keys}
        for counts, rewards, probs, keys in zip(
            *(buffer[name] for name in ("counts", "rewards", "chances", "tickets")), strict=True
        )
    ]
    unfinished = buffer["unfinished"]["$dict"]
    return {
        "observer": {
            "cameras": [{"positions": one["history"], "stamps": one["stamps"]} for one in cameras],
            "memory": [],
        },
        "buffer": {
            "is_open": buffer["is_open"],
            "seen": [
                dict(zip(("row", "games", "obs"), one["$tuple"], strict=True))
                for one in buffer["seen"]
            ],
            "rows": rows,
            "finals": buffer["finals"],
            "opponent_actions": [],
            "memory": [],
            "unfinished": {_RENAMED_COLUMNS.get(key, key): one for key, one in unfinished.items()},
        },
        "memory": [],
        "generation": seat["generation"],
        "next_trial": seat["next_fixture"],
        "scores": seat["scores"],
    }
