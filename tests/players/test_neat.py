"""NEAT, and populations whose members play each other."""

import copy
import runpy

import neat
import numpy as np
import pytest
import torch
from helpers import assert_same_run
from setups import QUICK, ROOT, SMALL, with_options

import pongbox
from pongbox.players import Evolver

GROWING = (
    "neat:population=12,trials=2,start_nodes=0,add_node=0.7,add_link=1,drop_link=0.2,stagnation=3"
)


def test_its_compiled_networks_are_those_of_neat_python_and_of_torch():
    player = pongbox.train(GROWING, frames=120_000, **QUICK).left
    obs = player.view.samples(150)
    genomes, config = [*player.elite, *player.breeder.members], player.breeder.config
    members = np.arange(150) // 40 * (np.arange(150) > 70) + np.arange(150) % 10 * (
        np.arange(150) < 70
    )
    ours = player.members_policy(0).scores(obs, members - 1)[0]
    networks = [neat.nn.FeedForwardNetwork.create(genome, config) for genome in genomes]
    theirs = [
        networks[one].activate(row)
        for one, row in zip(members, player.encoder(obs)[0].tolist(), strict=True)
    ]
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)
    assert len({len(genome.nodes) for genome in genomes}) > 1
    assert min(len(genome.nodes) for genome in genomes) > 4
    scores = pongbox.load_model(player)(torch.tensor(obs))
    np.testing.assert_array_equal(scores.argmax(1), pongbox.load_policy(player).act(obs))


@pytest.mark.slow
@pytest.mark.parametrize(
    "setup",
    [
        {"left": GROWING},
        {"left": f"{GROWING},opponents=members,elite_every=1,past_elites=2", "right": "self"},
        {"left": with_options(SMALL["ga"], "opponents=members,elite_every=1"), "right": "self"},
        {
            "left": "es:population=4,trials=0,generation_frames=64,opponents=members",
            "right": "self",
        },
        {"left": with_options(SMALL["es"], "opponents=members,update=epoch"), "right": "self"},
    ],
)
def test_it_resumes_exactly_with_any_workers(setup):
    whole = pongbox.train(**setup, epochs=24, **QUICK)
    half = pongbox.train(**setup, epochs=13, workers=2, **QUICK)
    pongbox.train(resume=half.path, epochs=24, quiet=True)
    assert_same_run(whole.path, half.path, 24)
    assert whole.left.updates > 10


@pytest.mark.slow
def test_it_learns_in_several_species():
    how = QUICK | {"games": None, "frames_per_epoch": None}
    run = pongbox.train("neat:population=64,trials=32,games=2048", frames=1e7, **how)
    untrained = pongbox.match("neat", "tracker").win_rate
    assert pongbox.match(run, "tracker").win_rate > max(untrained + 0.2, 0.35)
    assert run.metrics[-1]["left_species"] > 1


class Fixed(Evolver):
    """Member 0 follows the ball, and the others always stay."""

    rebuilt = ("told",)

    def build(self):
        super().build()
        self.told = []

    def ask(self, rng):
        members = np.zeros((4, 11, 3))  # ten inputs and a bias
        members[0, 8], members[:, 10] = (0, -1, 1), (0.25, 0, 0)
        return members.reshape(4, -1)

    def tell(self, population, fitness, statistics):
        self.told.append((fitness, statistics))


def told(right, **settings):
    player = Fixed(hidden=(), population=4, trials=32, **settings)
    run = pongbox.train(player, right, frames=60_000, **QUICK)
    return player.told, run


def test_tell_is_given_plain_statistics_of_each_member():
    (fitness, played), *_ = told("tracker")[0]
    assert played.points.tolist() == [32] * 4
    np.testing.assert_array_equal(played.wins + played.misses, played.points)
    np.testing.assert_array_equal(fitness, (played.wins - played.misses) / 32)
    assert played.returns[0] > 5 * played.returns[1] and played.frames[0] > 2 * played.frames[1]
    assert played.miss_distance[0] < played.miss_distance[1]
    assert played.action_shares[1].tolist() == [1, 0, 0] and played.action_shares[0].min() > 0.05
    assert 0.3 < played.slope[0] < 1.5


def test_each_point_between_members_counts_for_both_and_past_elites_are_met():
    generations, run = told("self", opponents="members", elite_every=1, elite_share=0.5)
    (fitness, first), (_, later) = generations[0], generations[-1]
    assert first.points.tolist() == [64] * 4
    assert first.wins.sum() == first.misses.sum() == 128
    assert fitness[0] > 0.7 and (fitness[1:] < 0).all()
    # Half of the trials are now against the follower, which was the elite, and count only once.
    assert later.points.tolist() == [48] * 4
    assert later.misses.sum() > later.wins.sum() + 24
    assert run.metrics[-1]["right_learning"] == 1
    assert told("self", opponents="elite")[0][0][1].points.tolist() == [32] * 4


def test_the_quality_diversity_example_fills_its_archive():
    kind = runpy.run_path(str(ROOT / "examples/quality_diversity.py"))["MapElites"]
    run = pongbox.train(
        kind(hidden=4, population=32, trials=8), frames=1e6, **QUICK | {"games": 256}
    )
    coverage = [row["left_coverage"] for row in run.metrics if row["left_coverage"]]
    assert coverage[-1] > 2 * coverage[0]


def test_a_copy_breeds_as_its_original_does_and_leaves_that_alone():
    spec = "neat:population=8,trials=2,add_node=0.5"
    original, untouched = (pongbox.train(spec, epochs=2, **QUICK).left for _ in range(2))
    players = copy.deepcopy(original), original, untouched
    runs = [pongbox.train(player, epochs=2, **QUICK).path for player in players]
    assert_same_run(runs[0], runs[2], 2)
    assert_same_run(runs[1], runs[2], 2)
