"""Tuning several learners equally, and measuring them against the yardsticks and each other."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...engine.matches import play_match
from ...engine.parallel.jobs import JobPool
from ...players.store.named_code import Code
from ...players.store.specs import Spec
from ...pong_env.rules import Rules
from ...utils.errors import UserError, note, say_nothing, tell
from ...utils.machine import one_thread
from ...utils.run_folder import RunFolder
from ...utils.seeds import derive
from ...utils.user_code import blaming_user_files
from ..settings import CompareSettings
from .comparison import Comparison, Finalist
from .protocol import Protocol
from .trials import code_in, policy_under

MOST_LEARNERS = 20


def _meet(
    first: Sequence[Path], second: Sequence[Path], points: int, seed: int, rules: Rules, code: Code
) -> np.ndarray:
    """Return the first learner's share of the points, [its seeds, the second's]. A draw is half."""
    own, others = (
        [policy_under(Spec(str(run)), rules, code) for run in runs] for runs in (first, second)
    )
    shares = np.zeros((len(own), len(others)))
    with one_thread():
        for i, j in np.ndindex(shares.shape):
            result = play_match(own[i], others[j], points, derive(seed, i, j), rules)
            shares[i, j] = (result.wins + result.draws / 2) / points
    return shares


@blaming_user_files()
def compare(*learners: Any, quiet: bool = False, **settings: Any) -> Comparison:
    """Compare learners' specs or classes, given one by one or as a list.

    The settings are the command's flags.
    """
    s = CompareSettings.parse(settings, "compare")
    given = (
        learners[0] if len(learners) == 1 and isinstance(learners[0], list | tuple) else learners
    )
    specs = {_name_of(spec): spec for spec in map(Spec.parse, given)}
    if not 2 <= len(specs) == len(given) <= MOST_LEARNERS:
        raise UserError(
            f"compare takes 2 to {MOST_LEARNERS} learners, each with its own spec or label=."
        )
    page = s.out if s.out and s.out.suffix.lower() == ".html" else None
    s = s.model_copy(update={"out": page.with_suffix("")}) if page else s
    say = say_nothing if quiet else tell
    with JobPool(s.workers, s.ray, s.device) as pool:
        protocol = Protocol("compare", specs, s, pool)
        bench = protocol.bench(finalists=1, say=say)
        protocol.tune(bench)
        winners = [(name, protocol.winner(name), name) for name in specs]
        played = protocol.on_fresh_seeds(bench, winners, protocol.with_yardsticks())
        say("Playing the learners against each other…")
        pairs, jobs = list(itertools.combinations(range(len(specs)), 2)), []
        for i, j in pairs:
            runs = [[trial.path.absolute() for trial, _ in played[k]] for k in (i, j)]
            code = [one for k in (i, j) for one in code_in(played[k][0][0].settings)]
            seed = derive(s.seed, "meeting", winners[i][0], winners[j][0])
            jobs.append((*runs, max(s.points // s.seeds, 2), seed, protocol.rules, code))
        meetings = {}
        for index, shares in pool.run(_meet, jobs):
            if isinstance(shares, Exception):
                raise shares
            meetings[pairs[index]] = shares
    finalists = []
    for (name, spec, _), own in zip(winners, played, strict=True):
        entrant = protocol.plans[name].scheme.entrants["left"]
        runs, outcomes = (
            [RunFolder(trial.path) for trial, _ in own],
            [outcome for _, outcome in own],
        )
        finalists.append(
            Finalist(name, str(spec), runs, outcomes, entrant.has_foresight, entrant.searches)
        )
    remarks = [remark for name in specs for remark in protocol.edge_remarks(name)]
    by_name = {(winners[i][0], winners[j][0]): meetings[i, j] for i, j in pairs}
    result = Comparison(
        protocol.path, page or protocol.path / "compare.html", finalists, by_name, protocol.against,
        s.points, "frames" if s.frames else "seconds", protocol.describe(), remarks,
    )  # fmt: skip
    for remark in result.remarks:
        note(remark)
    result.write_files()
    return result


def _name_of(spec: Spec) -> str:
    return str(spec.options.get("label", spec)).removeprefix("<python>:")
