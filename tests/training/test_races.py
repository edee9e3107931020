"""Races are fair, and a setting either takes effect or the user is told."""

import tomllib
from pathlib import Path

import pytest
from setups import QUICK, QUICK_FLAGS, SMALL

from pongbox.players import ActorCritic
from pongbox.players.store.registry import player_class
from pongbox.pong_env import Transform
from pongbox.training import match, train


@pytest.mark.slow
@pytest.mark.parametrize("spec", ["ac", "vpg"])
def test_a_gradient_learner_is_sound_with_many_games(spec):
    run = train(spec, games=8192, frames=2e7, seed=2, gifs=False, eval_every=0, quiet=True)
    assert match(run.left, "tracker", points=400).win_rate > 0.8


def test_a_mixed_pair_plays_the_fewer_games_and_the_summary_counts_updates(cli):
    done = cli(
        "train",
        "--left",
        "vpg",
        "--right",
        "ga",
        "--epochs",
        2,
        "--no-gifs",
        "--workers",
        1,
        "--json",
    )
    assert "games = 512" in Path(done.json["run"], "config.toml").read_text().partition("[")[0]
    updates = done.json["updates"]
    assert f"vpg {updates['left']}, ga+hints {updates['right']}" in done.err
    assert min(updates.values()) > 0


def test_every_decision_of_many_shards_is_learnt_from_once():
    seen = []

    class Counter(ActorCritic):
        def loss(self, outputs, batch):
            seen.append(len(batch.actions))
            return super().loss(outputs, batch)

    run = train(Counter(games=4), epochs=1, shards=9, **QUICK | {"games": 72})
    assert (sum(seen), run.left.updates) == (run.left.decisions, 16)


class Same(Transform):
    def __call__(self, obs):
        return obs


def test_the_user_is_told_when_the_input_encoding_is_off(capsys):
    run = train(
        ActorCritic(transform=Same()),
        "ac:transform=hide_opponent",
        epochs=0,
        **QUICK,
    )
    config = tomllib.loads((run.path / "config.toml").read_text())
    assert [
        config[side][key] for side in ("left", "right") for key in ("symmetry", "scale_inputs")
    ] == [False, False, True, True]
    assert (
        "left: with your own transform, symmetry and scale_inputs are off"
        in capsys.readouterr().err
    )


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--left ac:size=16", "size=16 has no effect"),
        ("--left ac:channels=4", "channels=4 has no effect"),
        ("--left ac:gamma=0.5,gamma_per_frame=0.9", "gamma=0.5 has no effect"),
        ("--right tracker:weight=2", "weight is for the players in a league"),
        ("--right league --pool es", "pool, es: it is untrained"),
    ],
)
def test_a_setting_without_effect_is_explained(cli, flags, said):
    assert said in cli("train", *flags.split(), "--epochs", 0, "--quiet", *QUICK_FLAGS).err


@pytest.mark.parametrize("name", SMALL)
def test_the_defaults_need_no_note(name, capsys):
    for obs in ("state", "pixels"):
        player_class(name)(obs=obs).settings.note_unused()
    assert not capsys.readouterr().err


def test_a_run_named_like_a_player_is_pointed_out(cli):
    train(out="ac", epochs=0, **QUICK)
    assert "./ac" in cli("match", "ac", "tracker", "--points", 2).err
    assert "Note" not in cli("match", "./ac", "tracker", "--points", 2).err
