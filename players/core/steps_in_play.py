"""Following decisions from their first frame to their last, to make the `Step` of each."""

import numpy as np

from ...pong_env.court import LIVE, Court, end_flags
from ...pong_env.observations.state_vector import state_vectors
from ...pong_env.rules import Rules
from ...utils.storage.saved_parts import saved
from .own_reward import Step


class StepsInPlay:
    """One side's open decisions, of which every game has one at the same time."""

    games: np.ndarray = saved("games", grows=True)  # those that are deciding; none between steps
    before: np.ndarray = saved("before", grows=True)
    hits: np.ndarray = saved("hits", grows=True)
    earned: np.ndarray = saved("earned")  # each game's own rewards so far in its point

    def __init__(self, court: Court, side: int) -> None:
        self.court, self.side, self.earned = court, side, np.zeros(court.games)
        self.games, self.hits = np.zeros(0, np.int64), np.zeros(0, np.int32)
        self.before = np.zeros((0, 8), np.float32)

    @property
    def is_in_use(self) -> bool:
        return bool(len(self.games) or self.earned.any())

    def open(self) -> None:
        court, side = self.court, self.side
        self.games = games = np.flatnonzero(court.status == LIVE)
        self.before, self.hits = state_vectors(court.state, side, games), court.hits[side][games]
        court.rewards[side], self.earned[court.ages == 0] = 0, 0

    def close(self, gamma: float = 1.0) -> tuple[np.ndarray, Step]:
        """Return the games that decided, and their step."""
        court, side, games = self.court, self.side, self.games
        step = Step(
            self.before,
            state_vectors(court.state, side, games),
            court.rewards[side][games],
            court.hits[side][games] > self.hits,
            *end_flags(court.status[games]),
            court.ages[games],
            gamma,
        )
        self.games, self.before, self.hits = games[:0], self.before[:0], self.hits[:0]
        return games, step


def example_step(rules: Rules, side: int, gamma: float) -> Step:
    """Return some thousand decisions from games in which both paddles follow the ball clumsily."""
    court, rng, steps = Court(32, 0, rules), np.random.default_rng(0), []
    following = StepsInPlay(court, side)
    for _ in range(160):
        court.serve()
        following.open()
        court.follow_clumsily(rng)
        court.advance(4)
        steps.append(vars(following.close()[1]))
    names = steps[0].keys() - {"gamma"}
    return Step(
        **{name: np.concatenate([one[name] for one in steps]) for name in names}, gamma=gamma
    )
