"""Playing, and teaching, by a search with a learnt value."""

from typing import Any

import numpy as np

from ....models.network import Network
from ....pong_env.rules import Rules
from ....pong_env.solving.judge import AT_ONCE, Judge
from ....pong_env.solving.matrix_game import best_mixes
from ....pong_env.solving.memos import Memos
from ....pong_env.turn import Turn
from ....utils.notes import note
from ...core.policy import Policy
from .value_search import Evaluator, ValueSearch, searchable_grids

f32 = np.float32
EARLY_BONUS = 0.02  # advice gives up this much value for a move that leaves time to spare


def with_proofs(payoffs: np.ndarray, verdicts: np.ndarray) -> np.ndarray:
    """Put a proven result in place of an estimate. Of two such, the sooner counts for more."""
    proven = np.sign(verdicts) + verdicts.astype(f32) / (100 * AT_ONCE)
    return np.where(verdicts, proven, payoffs).astype(f32)


class SearchPolicy(Policy):
    """On each frame, solves the game of that frame's moves by the values that the search gives."""

    searches = is_random = True

    def __init__(
        self,
        network: Network,
        weights: np.ndarray,
        settings: Any,
        assumed: tuple[Rules, int],
        learnt_under: str,
    ) -> None:
        super().__init__(1)
        self.network, self.weights = network, weights
        self.assumed, self.learnt_under = assumed, learnt_under
        self.depth, self.width, self.proofs = settings.depth, settings.width, settings.proofs
        self.discount, self.optimism = settings.gamma, settings.optimism
        self._memos, self._rng = Memos[tuple[Evaluator, Judge]](), np.random.default_rng(0)

    def check_rules(self, rules: Rules) -> None:
        searchable_grids(rules)

    def note_unknown_rules(self, rules: Rules) -> None:
        if rules.frame_limit < 1000:
            note("its value takes no account of the frame limit.")
        if self.learnt_under not in ("", physics_text(rules)):
            note(f"its value was learnt under other rules ({self.learnt_under}).")

    def search_under(self, rules: Rules) -> ValueSearch:
        return ValueSearch(self.network, self.weights, rules, self.discount, self.width)

    def searchers(self, rules: Rules, side: int, slots: int) -> tuple[Evaluator, Judge]:
        evaluator = Evaluator(self.search_under(rules), self.depth, side, slots)
        return evaluator, Judge(rules, side, self.proofs, slots)

    def _mixes(
        self, obs: np.ndarray, turn: Turn | None, moves_early: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the chance of each move, [n, 3], and the payoffs, [n, 3, 3]."""
        if turn is None:
            evaluator, judge = self._memos.outside(self.searchers, *self.assumed, len(obs))
            slots, ages = np.arange(len(obs)), None
        else:
            evaluator, judge = self._memos.in_game(self.searchers, turn)
            slots, ages = turn.rows, turn.frames
        payoffs, usual = evaluator.payoffs(obs, slots)
        if moves_early:
            usual = evaluator.early_moves(obs, slots)
            payoffs[np.arange(len(obs)), usual] += EARLY_BONUS
        if not self.proofs:
            return best_mixes(payoffs, self.optimism, usual), payoffs
        verdicts = judge.verdicts(obs, ages, slots)
        mixes = best_mixes(payoffs := with_proofs(payoffs, verdicts), self.optimism, usual)
        sure = verdicts.min(axis=2)  # what each move makes sure of
        is_won = sure.max(axis=1) > 0
        mixes[is_won] = np.eye(3)[sure[is_won].argmax(axis=1)]
        return mixes, payoffs

    def act(self, obs: Any) -> np.ndarray:
        mixes = self._mixes(self.checked(obs), None)[0]
        return _drawn(mixes, self._rng.random(len(mixes)))

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        return _drawn(self._mixes(obs, turn)[0], turn.noise)

    def advise(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        """Advise moving early. The search itself moves at the last moment, as no student can."""
        return self._mixes(obs, turn, moves_early=True)[0]

    def explain(self, obs: np.ndarray) -> tuple[np.ndarray, float | None]:
        (mix,), (payoffs,) = self._mixes(self.checked(obs), None)
        return mix, float((mix @ payoffs).min().clip(-1, 1))


def physics_text(rules: Rules) -> str:
    """Return the rules on which a value depends, as text."""
    return str(Rules.of({"frame_limit": Rules().frame_limit}, rules.physics()))


def _drawn(mixes: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return (noise >= mixes[:, 0]).astype(np.int64) + (noise >= 1 - mixes[:, 2])
