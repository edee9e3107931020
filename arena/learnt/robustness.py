"""How a player holds up when the game, or what it sees of it, changes a little."""

import copy
import dataclasses
import functools
from collections.abc import Callable

from matplotlib.figure import FigureBase

from ...engine.matches import MatchResult, game_score, play_match
from ...players.core.policy import Policy
from ...players.store.loading import Entrant, load_entrant
from ...pong_env.rules import DRAWN_RULES, VARIANTS, Rules
from ...pong_env.scores import WINS
from ...training.curves.figures import Estimate, draw_intervals
from ...utils.errors import UserError
from .picture import Picture

POINTS, SEARCHING_POINTS, UNCHANGED = 400, 60, "unchanged"
HANDICAPS = {"2 frames late": ("delay", 2), "faint noise": ("noise", 0.02)}
# The end of the names of the rules that each change is made to, and their factor.
RULE_CHANGES = {
    "paddles 10% shorter": ("paddle_height", 0.9),
    "paddles 10% longer": ("paddle_height", 1.1),
    "paddles 25% slower": ("paddle_speed", 0.75),
    "paddles 25% faster": ("paddle_speed", 1.25),
    "returns 4% slower": ("speed_up", 0.96),
    "returns 4% faster": ("speed_up", 1.04),
}


def _scaled(rules: Rules, ending: str, factor: float) -> Rules:
    names = [one for one in DRAWN_RULES if one.endswith(ending) and rules.source_of(one) == one]
    return Rules.of({name: [factor * end for end in rules.bounds(name)] for name in names}, rules)


def _handicapped(policy: Policy, name: str, more: float) -> Policy:
    if policy.searches:
        raise UserError("It searches the true state.")
    own, changed = policy.view.handicaps, copy.copy(policy)
    handicaps = own.model_copy(update={name: getattr(own, name) + more})
    changed.view = dataclasses.replace(policy.view, handicaps=handicaps)
    return changed


def results_of(player: Entrant, rules: Rules) -> tuple[str, dict[str, MatchResult], list[str]]:
    """Return the opponent, the result of each test, and the tests that the player refuses.

    Every test has the same serves. The opponent is tracker, or predictor if the player beats that.
    """
    points, home = SEARCHING_POINTS if player.policy().searches else POINTS, player.home_side(rules)

    def played(
        opponent: str, game: Rules, handicap: tuple[str, float] | None = None
    ) -> MatchResult:
        own = copy.copy(player)
        own.match_rules = game
        (policy := own.policy()).check_rules(game)
        policy = _handicapped(policy, *handicap) if handicap else policy
        result = play_match(policy, load_entrant(opponent).policy(), points, 0, game, home)
        return dataclasses.replace(result, labels=(own.caveat, opponent))

    opponent = "predictor" if played("predictor", rules).win_rate > 0.5 else "tracker"
    play = functools.partial(played, opponent)
    tests: dict[str, Callable[[], MatchResult]] = {UNCHANGED: lambda: play(rules)}
    for name, change in RULE_CHANGES.items():
        tests[name] = lambda change=change: play(_scaled(rules, *change))
    tests |= {name: functools.partial(play, rules, one) for name, one in HANDICAPS.items()}
    for name in ("none", *VARIANTS):
        if name != (rules.variant or "none"):
            title = "no variant" if name == "none" else name
            tests[title] = lambda name=name: play(Rules.of({"variant": name}, rules))
    results, refused = {}, []
    for name, test in tests.items():
        try:
            results[name] = test()
        except UserError:
            if name == UNCHANGED:
                raise
            refused.append(name)
    return opponent, results, refused


def robustness_pictures(player: Entrant, rules: Rules) -> list[Picture]:
    if (score := game_score(player, rules)) is not WINS:
        raise UserError(f"These tests count wins, and it is scored by its {score.words}.")
    opponent, results, refused = results_of(player, rules)
    usual, worst = results[UNCHANGED], min(results, key=lambda name: results[name].win_rate)
    about = f"It wins {usual.win_rate:.0%} of {usual.points} points against {opponent}. "
    if results[worst].interval[1] < usual.interval[0]:
        about += f"It suffers most with {worst}, where it wins {results[worst].win_rate:.0%}. "
    else:
        about += "None of these changes costs it more than luck could explain. "
    about += "The delay and the noise are this player's alone. Changes to the game apply to both "
    about += "sides, and the opponent does not adapt either. "
    about += "Bars are 95% intervals."
    for caveat in dict.fromkeys(filter(None, (one.labels[0] for one in results.values()))):
        names = [name for name, one in results.items() if one.labels[0] == caveat]
        about += f" It is at a disadvantage ({caveat}) with: {', '.join(names)}."
    about += f" It cannot play with: {', '.join(refused)}." * bool(refused)

    def draw(figure: FigureBase, names: list[str]) -> None:
        rows = {name: Estimate(results[name].win_rate, results[name].interval) for name in names}
        draw_intervals(figure.add_subplot(), rows, f"won against {opponent}", 20)

    if len({one.wins for one in results.values()}) == 1:
        return [
            Picture("robustness", "How it holds up", f"Every test gave the same result. {about}")
        ]
    small = [name for name in results if name in RULE_CHANGES or name in HANDICAPS]
    variants = [name for name in results if name not in (UNCHANGED, *small)]
    panels = [functools.partial(draw, names=[UNCHANGED, *one]) for one in (small, variants) if one]
    return [Picture("robustness", "How it holds up", about, panels)]
