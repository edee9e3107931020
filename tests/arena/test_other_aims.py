"""Games in which winning is not the aim: their score, and learning any reward."""

import html
from pathlib import Path

import numpy as np
import pytest
from helpers import tensors
from setups import QUICK, QUICK_FLAGS, ROOT, SMALL, SMALL_PLAIN, with_options

import pongbox
from pongbox.pong_env import Variant

SQUASH = ROOT / "examples/squash.py"
STUDY = {"games": 16, "points": 20, "seeds": 2, "workers": 1, "quiet": True}
BARE = {"gifs": False, "eval_every": 0}


def weights_after(spec, rules, **settings):
    run = pongbox.train(spec, "random", rules=rules, epochs=3, **QUICK | settings)
    return {name: one for name, one in tensors(run, 3).items() if name.startswith("left.s")}


@pytest.mark.parametrize("name", [*SMALL, *SMALL_PLAIN])
@pytest.mark.slow
def test_the_unit_of_the_rewards_changes_nothing_that_a_learner_does(name):
    """A power of two scales without rounding, so even the bits of the metrics are the same."""

    def wins(unit):
        rules = {"win_reward": unit, "loss_reward": -unit}
        run = pongbox.train((SMALL | SMALL_PLAIN)[name], "random", rules=rules, epochs=6, **QUICK)
        return [(row["left_wins"], row["left_rally_length"], row["points"]) for row in run.metrics]

    assert wins(1) == wins(128) == wins(1 / 128)


class Paying(Variant):
    unit: float = 1

    def frame(self, game):
        game.reward += self.unit * game.returned


@pytest.mark.parametrize("name", ["ac", "ppo", "vpg", "dqn", "two-memory"])
@pytest.mark.slow
def test_nor_does_the_unit_in_which_a_users_code_pays(name):
    def network(unit, is_variant):
        def reward(step):
            return unit * (step.reward + 2 * step.returned)

        spec = {"player": SMALL[name]} | ({} if is_variant else {"reward": reward})
        rules = Paying(unit=unit, win_reward=0, loss_reward=-unit) if is_variant else None
        found = weights_after(spec, rules)
        return {key: one for key, one in found.items() if key.endswith("weights")}

    for is_variant in (True, False):
        usual = network(1, is_variant)
        assert usual
        np.testing.assert_equal(usual, network(1 / 128, is_variant))
    unscaled = with_options(SMALL[name], "scale_rewards=false")
    first, second = (weights_after(one, "win_reward=8") for one in (SMALL[name], unscaled))
    assert not all(np.array_equal(first[key], second[key]) for key in first)


@pytest.mark.slow
def test_two_players_that_are_both_paid_to_keep_the_ball_in_play_learn_to():
    run = pongbox.train("ac", "self", rules="win_reward=-1", frames=1.3e7, quiet=True, gifs=False)
    result = pongbox.match(run, run, points=100)
    assert (result.returns > 30, result.scored_by.name) == (True, "reward")
    assert "left_strength" not in run.metrics[-1]


@pytest.mark.parametrize(
    ("spec", "gamma"),
    [("ac:gamma=0.9", 0.9), ("dqn:gamma_per_frame=0.5", 0.5**4), (SMALL["es"], 1)],
)
def test_a_reward_is_told_the_learners_own_discount(spec, gamma):
    told = set()

    def reward(step):
        told.add(step.gamma)
        return step.reward

    pongbox.train({"player": spec, "reward": reward}, epochs=1, **QUICK)
    assert told == {gamma}


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_match_pays_a_saved_player_its_own_rewards_on_both_sides(side):
    rules = {f"{side}_win_reward": 3, f"{side}_hit_reward": 0.5}
    run = pongbox.train(**{"left": "tracker"} | {side: "ac"}, rules=rules, epochs=0, **QUICK)
    own, other = pongbox.match(run, "random", points=200), pongbox.match("tracker", run, points=200)
    assert own.rules == other.rules == run.rules
    assert own.reward == pytest.approx((3 * own.wins - own.losses) / 200 + 0.5 * own.returns)
    assert other.reward == pytest.approx((other.wins - other.losses) / 200)
    assert own.as_json()["returns"] == own.returns > 0


@pytest.mark.slow
def test_a_study_of_a_cooperative_game_is_scored_with_the_partner_and_has_no_meetings():
    grid = {"left.lr": [1e-3, 1e30]}
    result = pongbox.sweep(grid, right="self", rules="win_reward=-1", frames=6000, **STUDY, **BARE)
    found = result.as_json()
    assert (found["scored_by"], found["against"]) == ("reward", ["whoever it trained with"])
    sound, diverged = result.summary
    assert diverged["failed"] == 2
    assert diverged["score"][0] <= sound["score"][0] == -1
    assert not result.head_to_head
    again = pongbox.sweep(
        grid, right="self", rules="win_reward=-1", frames=6000, score="returns", **STUDY, **BARE
    )
    assert again.summary[0]["score"][0] > 0 == again.summary[1]["score"][0]
    assert "returns for each point against whoever it trained with" in again.protocol


@pytest.mark.slow
@pytest.mark.usefixtures("no_study_figures")
def test_a_variant_that_pays_nothing_is_scored_by_wins():
    def scored_by(unit):
        return pongbox.sweep(rules=Paying(unit=unit), epochs=0, **STUDY, **BARE).findings.score

    assert (scored_by(0), scored_by(1)) == ("wins", "reward")


class Cancelling(Variant):
    """Of two games that begin together, one is paid 1 and the other -1, and both end at once."""

    def frame(self, game):
        game.reward += np.resize([1.0, -1.0], len(game))
        game.end(np.ones(len(game), bool), "left")


def test_payments_that_cancel_over_the_games_still_count_as_payments():
    run = pongbox.train(rules=Cancelling(), epochs=1, **QUICK)
    assert run.metrics[0]["left_return"] == 1
    assert pongbox.runs(run.path)[0]["scored_by"] == "reward"


@pytest.mark.slow
def test_every_command_scores_squash_by_its_reward(cli):
    words = "train", "--rules", f"variant={SQUASH}", "--workers", 1, "--no-gifs", "--epochs", 4
    progress = cli(*words, "--out", "saves/learner").err
    cli(*words, "--left", "ac:lr=0,lr_min=0", "--out", "saves/idler")
    assert "ac has a reward of" in progress
    assert "wins" not in progress
    learner, idler = cli("runs", "--json").json
    assert (Path(learner["run"]).name, learner["strength"]) == ("learner", None)
    assert learner["score"] > idler["score"] + 3
    by_returns = cli("runs", "--score", "returns", "--json").json[0]["score"]
    assert by_returns == pytest.approx(learner["score"] + 1, abs=0.1)

    code = "--code", SQUASH
    assert "had a reward of" in cli("match", "saves/learner", "tracker", *code).out.split("\n")[0]
    refused = cli("exploit", "saves/learner", *code)
    assert (refused.status, "--score wins" in refused.err) == (2, True)
    for name, verdict in (("learner", "Training worked"), ("idler", "not left ac measurably")):
        assert cli("report", f"saves/{name}", *code).status == 0
        page = html.unescape(Path(f"saves/{name}/report.html").read_text())
        assert verdict in page
        assert "hits the ball against a wall" in page
        assert "Elo" not in page
        assert "against tracker" not in page


@pytest.mark.slow
def test_a_run_in_a_game_that_pays_resumes_exactly(cli):
    words = "train", "--rules", f"variant={SQUASH}", *QUICK_FLAGS, "--eval-every", 1
    cli(*words, "--epochs", 4, "--out", "whole")
    cli(*words, "--epochs", 2, "--out", "parts")
    assert cli("train", "--resume", "parts", "--epochs", 4, "--code", SQUASH).status == 0
    np.testing.assert_equal(tensors("whole", 4), tensors("parts", 4))
