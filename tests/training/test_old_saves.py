"""Runs that earlier releases wrote open whole: they hold and play what they did then."""

import copy
import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import timeless
from setups import ROOT

from pongbox.players import load_policy
from pongbox.pong_env import PongEnv
from pongbox.training import match, train
from pongbox.utils.storage.tensor_file import read_tree, write_tree

FIXTURES = ROOT / "tests/fixtures"
CODE = sorted(FIXTURES.glob("format_*/*.py"))
RUNS = sorted(path.parent for path in FIXTURES.glob("format_*/*/config.toml"))
each_run = pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}/{run.name}")


def pinned(run):
    if (run / "pinned.json").exists():
        return json.loads((run / "pinned.json").read_text())
    return json.loads((run.parent / "pinned.json").read_text())[run.name]


def digest(*arrays):
    data = b"".join(np.ascontiguousarray(array).tobytes() for array in arrays)
    return hashlib.sha256(data).hexdigest()[:16]


def moves(policy, rules=None):
    env, games = PongEnv(60, seed=1, rules=rules, size=policy.view.size), np.arange(60)
    for frame in range(30):
        env.observe("left", "pixels")
        env.step((games + frame // 9) % 3, games // 3 % 3)
    obs = env.observe("left", policy.view.kind)
    if policy.view.kind == "state" and policy.view.stack > 1:
        obs = np.stack([obs] * policy.view.stack, axis=1)
    if policy.view.transform:
        obs = policy.view.transform(obs)
    return "".join(map(str, policy.with_memory(60).act(obs)))


def plays(spec):
    result = match(spec, "tracker", points=40, code=CODE)
    played = [result.wins, result.losses, result.frames]
    variant = result.rules if result.rules.variant else None
    return {"moves": moves(load_policy(spec, code=CODE), variant), "match": played}


def holds(player):
    found = {
        n: getattr(player, n) for n in ("epochs", "updates", "decisions") if hasattr(player, n)
    }
    found["next_draw"] = int(copy.deepcopy(player.rng).integers(10**9))
    if hasattr(player, "dqn"):
        scores = [list(scores) for scores in player.scores]
        return found | {"dqn": holds(player.dqn), "mfec": holds(player.mfec), "scores": scores}
    for name in ("weights", "target", "parents", "q"):
        if hasattr(player, name):
            found[name] = digest(getattr(player, name))
    if optimizer := getattr(player, "optimizer", None):
        found["optimizer"] = [optimizer.steps, digest(optimizer.mean, optimizer.square)]
    if hasattr(player, "replay"):
        found["replay"] = [len(player.replay), digest(*player.replay.store)]
    if hasattr(player, "keys"):
        found["tables"] = digest(*player.keys, *player.values)
    if hasattr(player, "adam"):
        moments = player.adam.state[player.net.weight]
        arrays = digest(player.net.weight.detach(), moments["exp_avg"], moments["exp_avg_sq"])
        lr = player.anneal.get_last_lr()[0]
        found["own"] = [arrays, lr, list(player.recent), player.tally["rows"]]
    return found


def players_of(run):
    """A run that is resumed at its limit gives its players as they were saved."""
    opened = train(resume=shutil.copytree(run, "opened"), epochs=2, code=CODE, quiet=True)
    players = {"left": opened.left, "right": opened.right} | opened.learners
    return {
        name: plays(f"{run}:name={name}") | {"holds": holds(player)}
        for name, player in players.items()
    }


@each_run
def test_its_players_hold_and_play_what_they_did(run):
    assert players_of(run) == {
        k: v for k, v in pinned(run).items() if k not in ("pool", "next_epoch")
    }


@pytest.mark.parametrize("run", [run for run in RUNS if "pool" in pinned(run)], ids=str)
def test_its_pool_is_whole(run):
    """A fork that does not train writes the pool again, in today's format."""
    fork = train(fork=run, epochs=2, code=CODE, quiet=True).path / "epoch_000002"
    members = read_tree(fork / "trainer.safetensors", "trainer")["scheme"]["pool"]
    results = {key: result for key, *result in members[0]["results"]}
    header = read_tree(fork / "left.safetensors", "player")

    def played(member):
        if member["role"] in ("live", "exploiter"):
            return 0
        file = Path(f"{member['key']}.safetensors")
        write_tree(file, "player", header | member["player"])
        return moves(load_policy(f"{file}:sample=true,weights_only=true", code=CODE))

    assert [
        [one["key"], one["role"], one["weight"], *results.get(one["key"], (0, 0)), played(one)]
        for one in members
    ] == [[*entry[:-1], entry[-1] or 0] for entry in pinned(run)["pool"]]


@pytest.mark.slow
@each_run
def test_it_resumes_into_the_same_next_epoch(run):
    """Which takes its games in progress, open rollouts, optimizers and random streams."""
    copied = Path(shutil.copytree(run, "run"))
    assert train(resume=copied, epochs=3, code=CODE, quiet=True).path == copied
    expected, row = pinned(run)["next_epoch"], timeless(copied)[-1]
    if run.parent.name == "format_1" and run.name in ("bursts", "open_rollouts"):
        del expected["left_loss"], expected["left_policy_loss"]  # ac's log counted held games
    if (run.parent.name, run.name) == ("format_2", "user_module"):
        del expected["right_value"]  # dqn's backward pass in torch used the target's weights
    for name in [name for name, value in expected.items() if value is None]:
        assert row[name] is expected.pop(name)
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=2e-3, abs=2e-5)
    assert train(resume=copied, epochs=4, code=CODE, quiet=True).epochs == 4


@pytest.mark.slow
@each_run
def test_it_forks_and_its_config_repeats_it(run):
    rules = "speed_up=1.2" if run.name == "search" else "hit_reward=1"  # zero refuses other rewards
    fork = train(fork=run, rules=rules, epochs=4, code=CODE, quiet=True)
    assert fork.metrics[-1]["left_updates"] > timeless(run)[-1]["left_updates"] > 0
    config = (run / "config.toml").read_text()
    for file in CODE:
        config = config.replace(f"/tmp/fixtures/{file.name}", file.as_posix())
    Path("config.toml").write_text(config)
    if run.name == "idle_hints":  # a new run may not begin as that one did
        with pytest.raises(ValueError, match="is a hint toward winning"):
            train(config="config.toml", quiet=True)
        return
    again = train(config="config.toml", quiet=True)
    # A cnn's first weights did not follow from the seed in format 1, new pooling differs, and a
    # flipped network under a variant or a reward of its own now has one more input.
    differing = "pixels", "variant_inputs", "own_variant", "own_reward"
    if "cnn" not in config and (run.name not in differing or run.parent.name != "format_3"):
        assert [row["frames"] for row in again.metrics] == [row["frames"] for row in timeless(run)]


def test_the_champion_plays_as_it_did():
    assert plays("champion") == pinned(FIXTURES / "format_1/champion")
