"""The terms on which a study's runs meet: their inputs, their epochs and who scores them."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...engine.matches import contestants
from ...engine.parallel.jobs import JobPool
from ...players.core.learner import Learner
from ...players.learning.evolution.population_learner import PopulationLearner
from ...players.learning.fields import ENCODING, AlgorithmSettings
from ...players.store.specs import Spec
from ...pong_env.rules import SIDES, Rules
from ...training.config import EPOCH_SIZES, SAVE_EVERY, TrainConfig
from ...training.planning.building import build
from ...training.planning.resolving import resolve
from ...training.run_files.code_digests import digest
from ...training.run_files.provenance import code_digests, sources_of
from ...training.schemes.scheme import Scheme
from ...utils.aids import HINTS
from ...utils.errors import UserError
from ...utils.notes import no_notes
from ...utils.user_code.files import names_code
from ..settings import ScoringSettings
from .scoring import Scoring

YARDSTICKS = ("tracker", "predictor", "planner")
# A run stops at the end of an epoch, so a budget is cut into at least EPOCHS of them. In a budget
# of seconds, a learner's usual epoch counts as one second, which few of them take.
EPOCHS = 40


def plan_for(settings: dict[str, Any], pool: JobPool) -> Scheme:
    """Check a run's settings. With Ray, the device may be one that only the workers have."""
    if any(
        not isinstance(settings.get(side, ""), str | Spec | dict | type | Path) for side in SIDES
    ):
        raise UserError("Each run needs a new player, so give a spec or a class, and no object.")
    with no_notes():  # each run gives its own
        return build(resolve(settings | {"device": "cpu"} if pool.ray_address else settings))


def _new_learners(plan: Scheme) -> dict[str, Learner]:
    """Return the learners that start anew on either side. A saved one keeps its settings."""
    seated = {side: one for side, one in plan.entrants.items() if side in SIDES}
    return {side: one.learner for side, one in seated.items() if one.learner and not one.rules}


def are_alike(plans: Sequence[Scheme]) -> bool:
    """Return whether all the runs have the same kinds of learner."""
    kinds = {tuple(type(one).__name__ for one in plan.learners.values()) for plan in plans}
    return len(kinds) == 1


def on_equal_terms(
    settings: Sequence[dict[str, Any]], plans: Sequence[Scheme], is_comparison: bool
) -> list[dict[str, Any]]:
    """Switch off, in each run's specs, what only some of the runs would get without asking.

    That is evolution's hints in a comparison, and the input encoding if a user's model or transform
    does without it.
    """
    learners = [one for plan in plans for one in _new_learners(plan).values()]
    hinted = {"hints" in one.aids() for one in learners if isinstance(one, PopulationLearner)}
    drops_hints = is_comparison or len(hinted) > 1
    drops_encoding = any(
        names_code(getattr(one.settings, name, None))
        for one in learners
        if isinstance(one.settings, AlgorithmSettings)
        for name in one.settings.encoding_needs
    )
    equal = []
    for own, plan in zip(settings, plans, strict=True):
        for side, learner in _new_learners(plan).items():
            off: dict[str, Any] = {}
            if drops_hints and isinstance(learner, PopulationLearner):
                off |= {name: 0 for name in HINTS if name in learner.settings.reserved()}
            if drops_encoding and isinstance(learner.settings, AlgorithmSettings):
                off |= dict.fromkeys(() if learner.settings.init else ENCODING, False)
            spec = Spec.parse(own.get(side, TrainConfig.model_fields[side].default))
            off = {
                k: v
                for k, v in off.items()
                if k not in spec.options and getattr(learner.settings, k)
            }
            own = own | {side: spec.with_options(**off)} if off else own
        equal.append(own)
    return equal


def at_one_budget(
    settings: Sequence[dict[str, Any]], plans: Sequence[Scheme]
) -> list[dict[str, Any]]:
    """Give each run its limits, and epochs that let it stop close to them.

    Learners' own epochs differ in length, so a budget in epochs becomes the frames that those of
    the shortest take. An epoch that learning depends on, such as a league's, is changed only so
    that unlike learners fit a whole number of them into the budget.
    """
    shortest = min((plan.spec.config.frames_per_epoch or 10**18 for plan in plans), default=0)
    are_unlike = not are_alike(plans) or any(
        p.spec.config.frames_per_epoch != shortest for p in plans
    )
    budgeted = []
    for own, plan in zip(settings, plans, strict=True):
        config = plan.spec.config
        limits = {"epochs": config.epochs, "frames": config.frames, "seconds": config.seconds}
        is_free = not any(own.get(name) for name in (*EPOCH_SIZES, "fork"))
        is_free = is_free and config.frames_per_epoch is not None
        if is_free and are_unlike and config.epochs is not None:
            frames = min(config.epochs * shortest, config.frames or 10**18)
            limits |= {"epochs": None, "frames": frames}
            own = own | {"frames_per_epoch": shortest}
        if is_free and limits["epochs"] is None:
            usual, frames = config.frames_per_epoch or 1, limits["frames"]
            if not _has_end_of_epoch(plan):
                frames = min(frames or 10**18, int(usual * (config.seconds or 10**9)))
                own = own | {"frames_per_epoch": max(min(usual, frames // EPOCHS), 1)}
            elif frames and are_unlike:
                own = own | {"frames_per_epoch": math.ceil(frames / math.ceil(frames / usual))}
        given = {key: value for key, value in own.items() if key not in limits}
        limits = {key: value for key, value in limits.items() if value is not None}
        usual = {} if own.get("fork") else {"save_every": SAVE_EVERY, "tight_epochs": True}
        budgeted.append(usual | given | limits)
    return budgeted


def _has_end_of_epoch(plan: Scheme) -> bool:
    """Return whether what is learnt depends on where epochs end."""
    config, learners = plan.spec.config, plan.learners.values()
    has_turns = bool(config.burst or config.burst_growth) or config.left_only_from is not None
    by_epoch = any(one.settings.update == "epoch" for one in learners)
    return plan.spec.scheme == "league" or has_turns or by_epoch


def scoring_for(
    plans: Sequence[Scheme], s: ScoringSettings, yardsticks: Sequence[str] = ()
) -> Scoring:
    """Check the players that will score the runs, under the runs' rules and the test rules.

    By default that is the opponent that all the runs train against, or else the YARDSTICKS.
    """
    rights = {str(Spec.parse(plan.spec.config.right)): plan.spec.config.right for plan in plans}
    is_fixed = all(p.spec.scheme == "pair" and list(p.learners) == ["left"] for p in plans)
    against = s.against or ([*rights.values()] if is_fixed and len(rights) == 1 else YARDSTICKS)
    counted = {str(spec): spec for spec in map(Spec.parse, against)}
    specs, entrants = counted | {name: Spec(name) for name in yardsticks}, []
    for rules in dict.fromkeys(plan.spec.rules for plan in plans):
        entrants = contestants(list(specs.values()), rules, 0, plans[0].spec.config.code)[0]
    tests = _test_rules(s.test_rules)
    for rules in tests.values():
        contestants(list(counted.values()), rules, 0, plans[0].spec.config.code)
        for own in (one for plan in plans for one in plan.entrants.values() if one.learner):
            own.policy().check_rules(rules)
    texts, saves = sources_of(
        [one for own in entrants for one in own.spec.with_others()], tests.values()
    )
    asked = [list(specs), s.points, *(str(rules) for rules in tests.values())]
    key = digest(json.dumps([*asked, code_digests(texts), saves]))
    return Scoring(specs, tuple(counted), s.points, key, test_rules=tests)


def _test_rules(given: Sequence[Any]) -> dict[str, Rules]:
    """Name each column as its rules were typed. They are whole rules, and no changes to a run's."""
    tests = {}
    for one in given:
        name = " ".join(one.split()) if isinstance(one, str) else str(Rules.of(one))
        if tests.setdefault(name, rules := Rules.of(one)) != rules:
            raise UserError(f"Two of the test rules are both called {name}. Rename one's class.")
    return tests
