"""One test that every player should pass, built-in or not."""

import copy
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.matches import match
from ..players.core.learner import Learner
from ..players.core.player import Player
from ..players.core.policy import Policy
from ..players.store.checkpoint import pack
from ..players.store.loading import load_entrant, load_policy
from ..players.store.player_spec import new_player_class
from ..players.store.specs import Spec
from ..pong_env.court import checked_actions
from ..pong_env.physics import SCRIPTS
from ..utils.storage.saved_parts import TO_PLAY, same
from .launch import train
from .run import Run


def check_player(player: str | type[Player], *, frames: int = 5000, **settings: Any) -> None:
    """Raise AssertionError unless a spec, or a Player class with `settings`, keeps the contract.

    It must act on any batch, play and train on either side, be unchanged by a match, learn if it
    is a learner, resume exactly, and play the same after loading. `frames` is a test epoch's size.
    """
    if isinstance(player, str):
        spec = Spec.parse(player)
        cls, settings = new_player_class(spec), spec.options | settings
        settings.pop("class", None)
        _require(cls is not None, "name a new player, not a saved one")
        assert cls is not None
    else:
        cls = player
    _check_acting(cls(**settings))
    with tempfile.TemporaryDirectory() as scratch:
        for side in (0, 1):
            _check_training(cls, settings, side, frames, Path(scratch) / str(side))
    learns = "learns, " * issubclass(cls, Learner)
    print(
        f"{cls.name()} passed: it acts on batches of any size, plays the same match from the same "
        f"seed and is unchanged by it, trains on either side, {learns}resumes exactly, and plays "
        "the same once loaded."
    )


def _require(holds: bool, promise: str) -> None:
    if not holds:
        raise AssertionError(f"The player breaks the contract: {promise}.")


def _learning_metrics(run: Run) -> list[dict[str, Any]]:
    timings = "seconds", "frames_per_s"
    return [{name: row[name] for name in row if name not in timings} for row in run.metrics]


def _observations(player: Player, count: int) -> Any:
    return player.view.present(player.view.samples(count))


def _actions(policy: Policy, obs: Any, count: int) -> list[np.ndarray]:
    """Return the actions at two decisions in a row, which is where a memory shows."""
    player = policy.with_memory(count)
    return [checked_actions(player.act(obs), count, "Its") for _ in range(2)]


def _check_acting(player: Player) -> None:
    policy = load_entrant(player).policy()
    _require(policy.frameskip == player.settings.frameskip, "its policy keeps its frameskip")
    for count in (1, 7, 300):
        obs = _observations(player, count)
        before = copy.deepcopy(obs)
        _actions(policy, obs, count)
        _require(same(obs, before), "acting leaves the observations unchanged")
    if policy.initial_memory():
        obs = player.view.samples(16)
        first, second = (policy.with_memory(16) for _ in range(2))
        for _ in range(3):  # only the even games have the same past in both
            first.act(obs)
            second.act(np.where(np.arange(16) % 2, obs.T[..., ::-1], obs.T).T)
        _require(same(first.act(obs)[::2], second.act(obs)[::2]), "each game's memory is its own")
    state = copy.deepcopy(pack(player))
    results = [match(player, "tracker", points=16) for _ in range(2)]
    _require(results[0] == results[1], "the same seed gives the same match")
    _require(same(state, pack(player)), "a match leaves it unchanged")


def _check_training(cls: type[Player], settings: dict, side: int, frames: int, home: Path) -> None:
    common = {"gifs": False, "eval_every": 0, "quiet": True}

    def start(name: str, epochs: int) -> Run:
        pair = [cls(**settings), "tracker"][:: -1 if side else 1]
        size = {"games": 16, "frames_per_epoch": frames}
        return train(*pair, out=home / name, epochs=epochs, **size, **common)

    def own(run: Run) -> Player:
        return run.right if side else run.left

    whole, half, untrained = start("whole", 4), start("half", 2), start("untrained", 0)
    code = [cls, *own(half).code.values()]
    resumed = train(resume=half.path, epochs=4, code=code, **common)
    _require(
        same(pack(own(whole)), pack(own(resumed)))
        and same(_learning_metrics(whole), _learning_metrics(resumed)),
        "a resumed run equals an unbroken one. Keep all state in attributes, draw only from "
        "self.rng or turn.noise, and let a policy copy whatever learning changes "
        "and keep what it remembers in turn.memory",
    )
    if isinstance(learner := own(whole), Learner):
        _require(learner.updates > 0, "it learns within four epochs. Try more `frames`")
        states = [pack(own(run), TO_PLAY)["state"] for run in (whole, untrained)]
        learnt = states[0].keys() - {"epochs", "updates", "decisions", "rng"}
        _require(not all(same(*(s.get(n) for s in states)) for n in learnt), "learning changes it")
    loaded = load_policy(Spec(str(whole.path), {"side": ("left", "right")[side]}), code=code)
    if loaded.script != SCRIPTS["random"]:
        obs = _observations(learner, 64)
        played = [_actions(policy, obs, 64) for policy in (loaded, learner.policy())]
        _require(same(*played), "it plays the same once loaded")
