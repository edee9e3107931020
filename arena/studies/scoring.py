"""How a study's runs are scored: against whom, by what, and what a run that failed gets."""

import json
import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from ...engine.matches import contestants
from ...players.store.specs import Spec
from ...pong_env.rules import Rules
from ...pong_env.scores import REWARD, SCORES, WINS, Score
from ...training.planning.run_spec import RunSpec
from ...training.run_files.code_digests import digest
from ...training.run_files.provenance import code_digests, sources_of
from ...training.schemes.scheme import Scheme
from ...utils.errors import UserError
from ...utils.storage.metrics_log import Row
from ..settings import ScoringSettings

YARDSTICKS = ("tracker", "predictor", "planner")
PARTNER = "whoever it trained with"
# One player's matches, by opponent. Each has every score by its name, and `variant_paid`.
Matches = Mapping[str, Mapping[str, float]]


class Outcome(NamedTuple):
    """What came of one run."""

    row: Row | None = None  # of metrics, at the budget
    # The `epoch`, `frames`, `seconds` and each learner's `matches` at saves along the way. The
    # last is the final player's. A run that diverged or failed has none.
    curve: Sequence[Mapping[str, Any]] = ()
    side: int | None = None  # where its first learner was scored; None is on both sides
    # That learner's `matches`, `side` and `caveat` under each of the test rules.
    tests: Mapping[str, Mapping[str, Any]] = {}
    problem: str | None = None  # the message, if the run diverged or failed
    diverged: bool = False
    notes: tuple[str, ...] = ()

    def final(self, learner: str | None = None) -> Matches:
        """Return the final matches of a learner, or else of the first."""
        matches = self.curve[-1]["matches"] if self.curve else {}
        return matches.get(learner or next(iter(matches), None), {})


class Scoring(NamedTuple):
    opponents: dict[str, Spec | None]  # all that a final player meets, by name; None is PARTNER
    # Those that give the score. Only the matches show whether a variant pays, so there may be two
    # scores here until `settled` has chosen one.
    against: dict[Score, tuple[str, ...]]
    score: Score
    points: int
    key: str  # changes if any opponent does
    test_rules: Mapping[str, Rules]  # by name; the final player is scored under each too
    with_curve: bool = True
    worst: float = 0.0  # the score of a run that diverged or failed

    @property
    def counted(self) -> tuple[str, ...]:
        return self.against[self.score]

    def settled(self, outcomes: Sequence[Outcome]) -> "Scoring":
        """Choose the score by these runs' matches. A reward has no least value but theirs."""
        steps = (step for outcome in outcomes for step in outcome.curve)
        played = [matches for step in steps for matches in step["matches"].values()]
        variant_paid = any(one["variant_paid"] for matches in played for one in matches.values())
        chosen = self._replace(score=[*self.against][-1 if variant_paid else 0])
        if math.isfinite(chosen.score.scale.least):
            return chosen
        return chosen._replace(worst=min(map(chosen.of, played), default=0.0))

    def of(self, matches: Matches, against: Sequence[str] = ()) -> float:
        """Return the score that some matches give, or its part `against` some opponents."""
        if not matches:
            return self.worst
        return fmean(matches[name][self.score.name] for name in against or self.counted)

    def under(self, outcome: Outcome, test_rules: str) -> float:
        return self.of(outcome.tests[test_rules]["matches"] if outcome.tests else {})


def scoring_for(schemes: Sequence[Scheme], s: ScoringSettings, yardsticks: bool = False) -> Scoring:
    """Choose the players that will score some runs, and check them under all the rules.

    With `yardsticks`, final players meet those too, whether they count or not.
    """
    specs, scores = [scheme.spec for scheme in schemes], _possible_scores(schemes, s)
    rights = {str(right): right for right in map(_right_player, specs)}
    is_fixed = all(one.spec.scheme == "pair" and [*one.learners] == ["left"] for one in schemes)
    chosen = s.against or ([*rights.values()] if is_fixed and len(rights) == 1 else [])
    named = {str(spec): spec for spec in map(Spec.parse, chosen)}
    against = {one: tuple(named or (YARDSTICKS if one is WINS else [PARTNER])) for one in scores}
    if WINS in scores and (yardsticks or not named):
        named |= {name: Spec(name) for name in YARDSTICKS}

    code, tests, entrants = specs[0].config.code, _test_rules(s.test_rules), []
    for rules in dict.fromkeys(spec.rules for spec in specs):
        entrants = contestants([*named.values()], rules, 0, code)[0]
    for rules in tests.values():
        contestants([named[name] for name in against[scores[0]] if name in named], rules, 0, code)
        for own in (one for scheme in schemes for one in scheme.entrants.values() if one.learner):
            own.policy().check_rules(rules)
    players = [one for entrant in entrants for one in entrant.spec.with_others()]
    texts, saves = sources_of(players, tests.values())
    opponents = {name: named.get(name) for own in against.values() for name in own} | named
    asked = [*opponents], sorted(set(against.values())), s.points, [*map(str, tests.values())]
    key = digest(json.dumps([*asked, code_digests(texts), saves]))
    return Scoring(opponents, against, scores[0], s.points, key, tests)


def _right_player(run: RunSpec) -> Spec:
    """Return a run's opponent. One that goes on from the parent of a fork is that save."""
    given, player = run.config.right, run.players.get("right")
    if not (player and player.is_parents and player.save):
        return Spec.parse(given)
    return Spec(str(player.save.file), Spec.parse(given).options if given else {})


def _possible_scores(schemes: Sequence[Scheme], s: ScoringSettings) -> list[Score]:
    if s.score:
        return [SCORES[s.score]]
    if any(one.default_score() is REWARD for one in schemes):
        return [REWARD]
    return [WINS, REWARD] if any(one.spec.rules.has_own_variant for one in schemes) else [WINS]


def _test_rules(given: Sequence[Any]) -> dict[str, Rules]:
    """Name each column as its rules were typed. They are whole rules, and no changes to a run's."""
    tests = {}
    for one in given:
        name = " ".join(one.split()) if isinstance(one, str) else str(Rules.of(one))
        if tests.setdefault(name, rules := Rules.of(one)) != rules:
            raise UserError(f"Two of the test rules are both called {name}. Rename one's class.")
    return tests
