"""Evolution of a user's own, through ask and tell."""

import numpy as np
import pytest
from helpers import assert_same_run
from setups import QUICK, ROOT

from pongbox.arena import record
from pongbox.players import Evolver, load_policy
from pongbox.training import check_player, match, train

CMA = ROOT / "examples/cma_player.py"
SMALL = {"population": 6, "trials": 3, "hidden": 4}


class HillClimber(Evolver):
    def build(self):
        super().build()
        self.asked = self.told = 0

    def ask(self, rng):
        self.asked += 1
        noise = np.random.standard_normal((self.settings.population, len(self.weights)))
        return self.weights + self.settings.sigma * noise

    def tell(self, population, fitness):
        assert (population.shape, fitness.shape) == ((6, len(self.weights)), (6,))
        self.told, self.fittest = self.told + 1, population[fitness.argmax()]


def test_it_is_asked_once_a_generation_and_resumes_in_the_middle_of_one():
    """Beside ac, whose rounds are short, an epoch ends while members are playing."""
    whole, half = (train(HillClimber(**SMALL), "ac", epochs=n, **QUICK) for n in (6, 3))
    train(resume=half.path, code=[HillClimber], epochs=6, quiet=True)
    assert_same_run(whole.path, half.path, 6)
    assert whole.left.asked - 1 <= whole.left.told == whole.left.updates > 2
    np.testing.assert_array_equal(
        load_policy(whole.path, code=[HillClimber]).weights, whole.left.fittest
    )


def test_it_passes_the_conformance_test():
    check_player(HillClimber, **SMALL)


@pytest.mark.parametrize(
    ("methods", "named"),
    [
        ({"ask": lambda self, rng: np.zeros((4, 7))}, r"ask\(\) should be \[members, 59\]"),
        (
            {"tell": lambda self, *told: setattr(self, "weights", told[0])},
            r"weights should be \[59",
        ),
        ({"tell": Evolver.tell}, "has no tell"),
    ],
)
def test_mistakes(methods, named):
    with pytest.raises(ValueError, match=named):
        train(type("Wrong", (HillClimber,), methods)(**SMALL), epochs=2, **QUICK)


@pytest.mark.slow
def test_the_cma_example_resumes_exactly_in_a_league_with_workers():
    setup = QUICK | {"right": "league:every=2", "rival": f"{CMA}:population=8,trials=2,games=8"}
    whole, half = train(epochs=6, **setup), train(epochs=3, workers=2, **setup)
    train(resume=half.path, code=CMA, epochs=6, quiet=True)
    assert_same_run(whole.path, half.path, 6)
    assert whole.learners["cma"].updates > half.learners["cma"].updates > 1


@pytest.mark.slow
def test_the_cma_example_beats_tracker():
    run = train(CMA, epochs=4, gifs=False, eval_every=0, quiet=True)
    assert match(run.left, "tracker", points=500).win_rate > 0.6


@pytest.mark.parametrize("name", ["es", "ga"])
@pytest.mark.slow
def test_a_race_has_short_generations_and_resumes_exactly(name):
    setup = QUICK | {"games": 24, "frames_per_epoch": 5000}
    spec = f"{name}:population=10"  # some members have more games than others
    whole = train(spec, "ac", epochs=4, workers=2, **setup)
    half = train(spec, "ac", epochs=2, **setup)
    train(resume=half.path, epochs=4, quiet=True)
    assert_same_run(whole.path, half.path, 4)
    assert whole.left.updates == round(whole.frames / (24 * 128)) > 5
    assert "generation_frames = 128" in (whole.path / "config.toml").read_text()
    given = train(f"{spec},trials=4", "ac", epochs=1, **setup).left.settings
    assert (given.trials, given.sigma) == (4, type(given).model_fields["sigma"].default)


def test_with_too_few_games_the_members_take_turns(capsys):
    assert train("es:population=32,trials=0", frames=100_000, **QUICK).left.updates > 0
    assert "as with trials=8" in capsys.readouterr().err


def test_shaping_tells_near_misses_from_wide_ones_and_never_pays_for_a_loss():
    class Still(Evolver):
        def ask(self, rng):
            return np.zeros((2, len(self.weights)))

        def tell(self, population, fitness):
            told.append(fitness[0])

    told = []
    for shaping in (0, 0.6):
        train(Still(shaping=shaping, trials=1), "tracker", frames=30_000, **QUICK | {"games": 2})
    plain, shaped = np.reshape(told, (2, -1))
    np.testing.assert_array_equal(shaped[plain >= 0], plain[plain >= 0])
    assert -1 <= shaped[plain < 0].min() < -0.8 < -0.45 < shaped[plain < 0].max() <= -0.4 + 1e-9


@pytest.mark.slow
def test_steepness_makes_returns_steeper_and_is_off_when_the_aim_is_another():
    def slope_of_returns(steepness):
        spec = f"es:steepness={steepness},trials=0"
        run = train(spec, "predictor", frames=1.5e7, gifs=False, eval_every=0, quiet=True)
        points = record(run.left, "predictor", points=200)
        vx, vy = points.observations[:, 2], points.observations[:, 3]
        is_return = (vx[:-1] < 0) & (vx[1:] > 0) & (np.diff(points.point) == 0)
        return abs(vy / vx)[1:][is_return].mean()

    assert slope_of_returns(5) > slope_of_returns(0) + 0.05
    without, with_it = (
        train(f"es:population=8,trials=2{more}", rules="hit_reward=1", epochs=4, **QUICK)
        for more in (",shaping=0,steepness=0,variety=0", "")
    )
    np.testing.assert_array_equal(without.left.weights, with_it.left.weights)


def test_variety_pays_only_members_whose_networks_take_all_three_actions():
    class Fixed(Evolver):
        """Each member scores stay, up and down from the ball's height relative to its paddle."""

        def ask(self, rng):
            members = np.zeros((3, 11, 3))  # ten inputs and a bias
            members[0, 10] = 0, 0, 1  # always down, which the flip turns into up half of the time
            members[1, 8] = 0, -1, 1  # never stays
            members[2, 8], members[2, 10] = (0, -1, 1), (0.25, 0, 0)
            return members.reshape(3, -1)

        def tell(self, population, fitness):
            told.append(fitness)

    told = []
    for variety in (0, 2):
        player = Fixed(hidden=(), population=3, trials=16, variety=variety)
        train(player, **QUICK | {"epochs": 1, "frames_per_epoch": 1})
    one_action, two_actions, three_actions = told[-1] - told[0]
    assert one_action == two_actions == 0
    assert 0.2 < three_actions <= 2
