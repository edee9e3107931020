"""Evolution of a user's own, through ask and tell."""

import numpy as np
import pytest
from helpers import QUICK, ROOT, assert_same_run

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


def test_the_cma_example_resumes_exactly_in_a_league_with_workers():
    setup = QUICK | {"right": "league:every=2", "rival": f"{CMA}:population=8,trials=2,games=8"}
    whole, half = train(epochs=6, **setup), train(epochs=3, workers=2, **setup)
    train(resume=half.path, code=CMA, epochs=6, quiet=True)
    assert_same_run(whole.path, half.path, 6)
    assert whole.learners["cma"].updates > half.learners["cma"].updates > 1


def test_the_cma_example_beats_tracker():
    run = train(CMA, epochs=8, gifs=False, eval_every=0, quiet=True)
    assert match(run.left, "tracker", points=500).win_rate > 0.6
