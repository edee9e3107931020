"""What a page is told of the rules, and of the players' ways of playing."""

import json
from typing import Any

from ...players.core.policy import Policy, PolicyForEachSide
from ...players.core.score_policy import ScoringPolicy
from ...players.inputs.encoded_module import WithForesight
from ...players.planner import PlannerPolicy
from ...players.scripted import ScriptedPolicy
from ...players.tabular import TablePolicy
from ...pong_env.observations.foresight import known_physics
from ...pong_env.observations.transforms import HideOpponent
from ...pong_env.observations.view import View
from ...pong_env.physics import SCRIPTS
from ...pong_env.rules import DRAWN_RULES, Rules
from ...pong_env.streams import normal_table
from ...utils.errors import UserError
from .arrays import ArrayStore
from .program import NotPortable

# The rules that `game.js` follows. Under any other, the page's game would be another game.
FIXED_RULES = (
    "frame_limit",
    "paddle_inertia",
    "paddle_overhang",
    "slope_kept",
    "bend",
    "top_slope",
)
USED_BY_SCRIPT = {"random": [], "tracker": [1, 4], "predictor": [0, 1, 2, 3, 4]}  # of the state
NO_PYTHON = "this variant of the game is written in Python, which a web page cannot run"


class Contents:
    """Gathers a page's data. `source/types.js` describes the result."""

    def __init__(self, rules: Rules) -> None:
        if others := rules.changed_beyond([*FIXED_RULES, *DRAWN_RULES, "variant"]):
            raise UserError(f"The page's game lacks the rule {others[0]}. Leave it as it is.")
        self.rules, self.arrays = rules, ArrayStore()
        self._programs: dict[str, int] = {}
        self._networks: list[dict[str, Any]] = []
        self._normals: int | None = None

    def way_of_playing(self, policy: Policy) -> dict[str, Any]:
        """Describe a policy so that the page can play it, or raise NotPortable."""
        if self.rules.variant:
            raise NotPortable(NO_PYTHON)
        sides = policy.versions if isinstance(policy, PolicyForEachSide) else [policy, policy]
        own = sides[0]
        way = {"frameskip": policy.frameskip, "sticky": policy.view.handicaps.sticky}
        way["sight"] = self._sight(policy.view)
        if type(own) is ScriptedPolicy:
            script = list(SCRIPTS)[own.script or 0]
            return way | {"script": script, "uses": USED_BY_SCRIPT[script]}
        if isinstance(own, TablePolicy):
            way["uses"] = own.index.columns()
        if own.searches or isinstance(own, PlannerPolicy):
            raise NotPortable("it searches with the rules")
        if not isinstance(own, ScoringPolicy) or not own.plays_by_its_scores:
            raise NotPortable("it does not play by a network alone")
        left = self._network(own, policy.view, 0)
        is_even = self.rules.seen_from(1) == self.rules
        return way | {
            "networks": [left, left if is_even else self._network(sides[1], policy.view, 1)],
            "exploration": own.exploration,
            "scores_are_values": own.scores_are_values,
        }

    def _sight(self, view: View) -> dict[str, Any]:
        if view.transform is not None and type(view.transform) is not HideOpponent:
            raise NotPortable("it sees through a transform that is written in Python")
        if view.inputs:
            raise NotPortable("it learnt with inputs that only its own variant of the game has")
        handicaps = view.handicaps
        if handicaps.noise:
            self._normals = self.arrays.add(normal_table())
        return {
            "size": int(view.size) if view.kind == "pixels" else 0,
            "stack": int(view.stack),
            "delay": handicaps.delay,
            "hidden": handicaps.hidden,
            "noise": handicaps.noise,
            "flicker": handicaps.flicker,
            "hidden_afterwards": ["opponent"] if view.transform else [],
            "foresight": bool(view.foresight),
        }

    def _network(self, policy: Policy, view: View, side: int) -> int:
        from .tracing import trace_network  # torch's tracer is slow to import

        if (module := policy.plain_module()) is None:
            raise NotPortable("it does not play by a network alone")
        if view.foresight:
            module = WithForesight(module, known_physics(self.rules, side))
        program, own = trace_network(module.eval(), view.from_outside().samples(9), self.arrays)
        number = self._programs.setdefault(json.dumps(program), len(self._programs))
        self._networks.append(own | {"program": number})
        return len(self._networks) - 1

    def as_json(self) -> dict[str, Any]:
        rules = self.rules
        drawn = [
            [*rules.bounds(name), DRAWN_RULES.index(rules.source_of(name))] for name in DRAWN_RULES
        ]
        return {
            "rules": {name: getattr(rules, name) for name in FIXED_RULES} | {"drawn": drawn},
            "programs": [json.loads(program) for program in self._programs],
            "networks": self._networks,
            "normals": self._normals,
            "arrays": self.arrays.packed(),
        }
