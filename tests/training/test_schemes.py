import itertools

import numpy as np
import pytest
from setups import QUICK, ROOT, SMALL

from pongbox.players.store.loading import load_entrant
from pongbox.training import train
from pongbox.training.epochs.schedules import learning_sides
from pongbox.utils.storage.metrics_log import read_metrics


def turns(epochs, burst=0, growth=None, left_only_from=None):
    letters = {(True, False): "L", (False, True): "R", (True, True): "B"}
    return "".join(letters[learning_sides(e, burst, growth, left_only_from)] for e in range(epochs))


def test_burst_schedules():
    assert turns(3) == "BBB"
    assert turns(8, burst=3) == "LLLRRRLL"
    assert turns(10, growth=2) == "LRLLRRLLLL"
    assert turns(8, burst=1, left_only_from=5) == "LRLRLLLL"
    lengths = [len(list(run)) for _, run in itertools.groupby(turns(98, growth=1.5))]
    assert lengths[::2] == lengths[1::2] == [1, 2, 2, 3, 5, 8, 11, 17]


@pytest.mark.parametrize("right", ["ppo", SMALL["es"]])
def test_a_side_between_bursts_is_frozen(right):
    rows = train("ac", right, epochs=8, burst=2, **QUICK | {"frames_per_epoch": 6000}).metrics
    for side, expected in (("left", [1, 1, 0, 0] * 2), ("right", [0, 0, 1, 1] * 2)):
        assert [row[f"{side}_learning"] for row in rows] == expected
        assert (np.diff([0] + [row[f"{side}_updates"] for row in rows]) > 0).tolist() == expected


def test_self_play_learns_from_both_sides():
    run = train("ac", "self", epochs=2, **QUICK)
    last = run.metrics[-1]
    assert run.left is run.right
    assert run.left.decisions == last["left_decisions"] + last["right_decisions"]


@pytest.mark.parametrize(
    "finish", sorted(ROOT.glob("examples/*_finish.toml")), ids=lambda p: p.stem
)
def test_a_recipes_finish_goes_on_with_the_same_player(finish):
    recipe = finish.with_stem(finish.stem.removesuffix("_finish"))
    first = train(config=recipe, epochs=2, **QUICK)
    second = train(config=finish, fork=first.path, epochs=4, quiet=True)
    assert second.left.settings.hidden == first.left.settings.hidden
    assert second.left.settings.entropy < first.left.settings.entropy
    assert second.left is second.right and second.left.updates > first.left.updates > 0


def test_the_ladder_is_logged_and_names_the_best_epoch(trained):
    rows = {row["epoch"]: row for row in read_metrics(trained / "metrics.csv")}
    assert [epoch for epoch, row in rows.items() if row["left_strength"]] == [2, 4, 6, 8, 10, 12]
    assert rows[12]["left_vs_tracker"] > 0.8 > rows[12]["left_vs_planner"]
    spoilt = train(fork=trained, left="ac:lr=3,lr_min=3", epochs=14, gifs=False, quiet=True)
    assert load_entrant(f"{spoilt.path}:epoch=best").epoch == 12


def test_a_run_that_was_never_evaluated_has_no_best_epoch():
    run = train(epochs=1, **QUICK | {"eval_every": 0})
    with pytest.raises(ValueError, match="never evaluated"):
        load_entrant(f"{run.path}:epoch=best")
