import html
import re
from pathlib import Path

import numpy as np
import pytest
from setups import QUICK, QUICK_FLAGS

import pongbox
from pongbox.arena.learnt.attention import attention_of
from pongbox.arena.learnt.maps import responses
from pongbox.arena.learnt.pictures import pictures_of
from pongbox.arena.learnt.robustness import results_of
from pongbox.arena.reports.progress import Progress
from pongbox.players import Player, Policy
from pongbox.players.store.loading import load_entrant
from pongbox.pong_env import Rules
from pongbox.pong_env.scores import WINS
from pongbox.training import train
from pongbox.training.curves.curves import by_setting, curve, find_runs
from pongbox.viewer.panels import STATE_NAMES


def words_of(path):
    page = Path(path).read_text()
    assert all(url.startswith(("data:", "#")) for url in re.findall(r'(?:src|href)="([^"]*)', page))
    return " ".join(re.sub(r"<style.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL).split())


@pytest.mark.slow
def test_the_best_run_leads_and_no_kind_of_run_is_dropped(trained):
    weak = [train(f"ac:lr={n + 1}e-9", out=f"weak{n}", epochs=1, **QUICK).path for n in range(9)]
    words = words_of(pongbox.report([*weak, trained], out="page.html"))
    assert "Of these 10 runs, trained has the highest strength. Training worked" in words
    assert "everything else is from trained" in words
    assert all(f"left.lr={n + 1}e-09" in words for n in range(9))
    assert words.index("left.lr=") < words.index("Elo") < words.index("Nash")
    last = find_runs([trained])[0].metrics[-1]
    for name in ("random", "tracker", "predictor", "planner"):
        assert f"{last[f'left_vs_{name}']:.0%} against {name}, which" in words


@pytest.mark.slow
@pytest.mark.usefixtures("no_pictures")
def test_training_that_did_nothing_is_not_said_to_have_worked():
    run = train("ac:lr=0,lr_min=0", epochs=2, **QUICK | {"eval_every": 1})
    assert "Training has not left ac measurably stronger" in words_of(pongbox.report(run))


def test_each_seed_is_drawn_to_its_end():
    runs = [train(out=f"seed{n}", seed=n, epochs=2 + 3 * n, **QUICK) for n in range(2)]
    found = curve(find_runs([run.path for run in runs]), "epoch", "left_entropy")
    assert (found.x[-1], [xs[-1] for xs, _ in found.longer_runs]) == (2, [5])


class ByHeight(Policy):
    """It goes up if the ball is in the top half. It remembers, and ignores, all else."""

    def initial_memory(self):
        return {"sum": np.zeros((), np.float32)}

    def decide(self, obs, turn):
        turn.memory["sum"] += obs.reshape(len(obs), -1).sum(axis=1)
        if self.view.kind == "pixels":
            return 1 + (obs[:, -1, :, 3:-3].sum(axis=2).argmax(axis=1) >= 16)
        return 1 + (obs.reshape(len(obs), -1, obs.shape[-1])[:, -1, 1] > 0)


class Watcher(Player):
    def policy(self, sample=False):
        return ByHeight(self.settings.frameskip, self.view)


def wavering(obs):
    return int(np.random.randint(3))


@pytest.mark.parametrize(
    ("player", "used"),
    [
        (Watcher(), ["ball y"]),
        (Watcher(stack=3, delay=2, frameskip=2), ["ball y"]),
        ("tracker", ["ball y", "own y"]),
        ("predictor", ["ball x", "ball y", "ball vx", "ball vy", "own y"]),
        ("random", []),
        (wavering, []),
    ],
)
def test_attention_is_on_the_values_that_a_player_uses_and_on_no_others(player, used):
    shares = attention_of(load_entrant(player), Rules()).shares
    assert [name for name, own in zip(STATE_NAMES, shares.T, strict=True) if own.any()] == used


def test_a_player_that_uses_only_the_balls_height_lights_up_the_ball_and_nothing_else():
    found = attention_of(load_entrant(Watcher(obs="pixels", stack=1)), Rules())
    for moment, shares in zip(found.moments, found.shares, strict=True):
        x, y = 16 + 16 * found.point.obs[moment.frame, :2]
        rows, columns = np.nonzero(shares)
        assert max(abs(rows + 0.5 - y).max(initial=0), abs(columns + 0.5 - x).max(initial=0)) <= 4
        assert shares[int(y), int(x)] > 0


@pytest.mark.slow
def test_each_test_of_robustness_is_the_match_that_it_names(trained):
    opponent, results, refused = results_of(load_entrant(trained), Rules())
    assert (opponent, refused, len(results)) == ("tracker", [], 14)
    for name, spec, rules in [
        ("paddles 10% shorter", "", "paddle_height=36"),
        ("2 frames late", ":delay=2", None),
        ("faint noise", ":noise=0.02", None),
        ("gravity", "", "variant=gravity"),
    ]:
        expected = pongbox.match(f"{trained}{spec}", "tracker", points=400, rules=rules)
        assert results[name].wins == expected.wins != results["unchanged"].wins


@pytest.mark.slow
def test_any_player_has_a_page_that_says_what_it_cannot_do(cli):
    Path("mine.py").write_text("def act(obs):\n    return 1 + int(obs[1] > obs[4])\n")
    assert cli("report", "mine.py").status == 0
    assert re.search("It attends most to (ball|own) y and (ball|own) y", words_of("report.html"))
    words = words_of(pongbox.report("solver:depth=1"))
    assert re.search("It cannot play with: .*gravity, spin, wall, wind, shrink", words)
    assert "has no curves" in cli("report", "mine.py", "tracker").err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spec", "name", "words"),
    [
        ("q-learning", "table", "best move"),
        ("neat:population=8,trials=2,add_node=1", "network", "ball y − own"),
        ("ac:obs=pixels", "attention", "frame "),
        ("ac", "value", "24 pixels away"),
    ],
)
def test_a_picture_for_a_paper(cli, spec, name, words):
    run = train(spec, epochs=2, **QUICK).path
    assert cli("report", run, "--picture", name, "--out", "figure.svg").status == 0
    assert words in Path("figure.svg").read_text()
    lacking = "network" if name == "table" else "table"
    assert f"no {lacking}" in cli("report", run, "--picture", lacking, "--out", "no.pdf").err


@pytest.mark.slow
@pytest.mark.usefixtures("no_pictures")
def test_a_long_run_shows_twelve_epochs(cli):
    run = train(epochs=30, save_every=1, **QUICK).path
    for epoch in range(31):
        (run / f"gifs/epoch_{epoch:06d}.gif").write_bytes(b"GIF89a")
    cli("report", run, "--out", "page.html")
    epochs = [int(n) for n in re.findall(r'data-epoch="(\d+)', Path("page.html").read_text())]
    assert (len(epochs), epochs[0], epochs[-1]) == (12, 0, 30)


@pytest.mark.slow
def test_a_run_without_epochs_or_gifs_still_has_a_page(cli):
    run = train(epochs=0, **QUICK).path
    assert cli("report", run).status == 0
    assert "needs two saved epochs" in (run / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.usefixtures("no_pictures", "no_study_figures")
def test_the_seeds_of_a_sweep_get_bands(cli):
    cli("sweep", "--grid", "left=ac,ppo", "--epochs", 3, "--out", "sweep", *QUICK_FLAGS)
    groups = by_setting(find_runs([Path("sweep")]))
    assert list(groups) == ["left=ac (3 seeds)", "left=ppo (3 seeds)"]
    assert curve(groups["left=ac (3 seeds)"], "frames", "left_entropy").radius.min() > 0
    cli("report", "sweep")
    assert "lead of left=" in words_of("sweep/report.html")
    words = words_of(pongbox.report([*Path("sweep").glob("*seed=*")], out="runs.html"))
    assert "Bands are" in words
    assert "seed=0" not in words.partition("what sets it apart")[2].partition("Games")[0]


@pytest.mark.parametrize(
    ("name", "start"), [("f.pdf", b"%PDF"), ("f.svg", b"<?xml"), ("f.png", b"\x89PNG")]
)
@pytest.mark.slow
def test_one_figure(cli, trained, name, start):
    assert cli("report", trained, "--out", name, "--x", "seconds", "--y", "strength").status == 0
    assert Path(name).read_bytes().startswith(start)
    assert "'left_entropy'" in cli("report", trained, "--out", name, "--y", "left_entropi").err


def test_the_verdict_says_where_the_gain_ended(trained):
    def verdict(*means):
        epochs, variances = np.arange(len(means)) * 2, np.full(len(means), 1e-4)
        progress = Progress("ac", WINS, epochs, np.array(means), variances, {})
        return progress.verdict(pongbox.training.Run(trained), "frames")

    assert re.search(r"no clear gain since 2.\dM frames \(epoch 2\)", verdict(0.1, *[0.5] * 6))
    assert "still improving after" in verdict(0.1, 0.2, 0.3, 0.4, 0.5)
    assert re.search(r"at its best at .* \(epoch 4\)", verdict(0.1, 0.3, 0.6, 0.4))
    assert "made ac weaker" in verdict(0.5, 0.3)


@pytest.mark.slow
def test_a_diverged_run_says_so():
    with pytest.raises(RuntimeError):
        train("ac:lr=1e30", out="run", epochs=9, **QUICK)
    words = words_of(pongbox.report("run"))
    assert "Training diverged: The left player's" in html.unescape(words)
    assert "Training worked" not in words


@pytest.mark.slow
@pytest.mark.parametrize("right", ["self", "league"])
def test_a_player_has_one_name_and_a_variant_is_described(right):
    name = "a name that goes on <b>"
    given = QUICK | {"eval_every": 1, "eval_points": 8, "rules": "variant=gravity"}
    run = train({"player": "ac", "label": name}, right, epochs=2, **given)
    words = html.unescape(words_of(pongbox.report(run))).partition("Its settings")[0]
    assert re.search(r"ball falls.* Rules: variant=gravity.* Training", words)
    assert "against planner (which does not know these rules)" in words
    assert name in words
    assert not re.search(r"\bac\b|\(left\)|left @", words)
    assert ("points won in training" in words.partition("More curves")[0]) == (right == "league")
    assert re.search("never changed: .*learning rate", words)


@pytest.mark.slow
def test_a_tables_maps_show_what_it_does_and_where_it_has_not_been():
    def moves(epochs):
        player = load_entrant(
            train("q-learning", epochs=epochs, gifs=False, eval_every=0, quiet=True)
        )
        return responses(player.policy(), Rules(), 24)[0] @ [0, -1, 1]

    assert np.isnan(moves(0)).all()
    learnt, (paddle, ball) = moves(20), np.indices((31, 31))
    assert np.isnan(learnt).mean() < 0.5
    assert (
        np.nanmean(learnt[ball - paddle == 4]) > 0.3 > -0.3 > np.nanmean(learnt[paddle - ball == 4])
    )


@pytest.mark.slow
def test_a_picture_that_would_be_constant_is_left_out_with_the_reason():
    for picture in pictures_of(load_entrant(lambda obs: 0), Rules())[1:]:
        assert (len(picture.panels), "There is no" in picture.about) == (0, True)
