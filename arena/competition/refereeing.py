"""Playing a tournament's matches in blocks, so that few entries' processes are alive at once."""

import contextlib
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...engine.matches import MatchResult, play_match
from ...players.core.plain_act import Form
from ...players.core.policy import Policy
from ...players.store.loading import load_policy
from ...pong_env.rules import Rules
from ...utils.machine.resources import one_thread
from ...utils.seeds import derive
from .hosting import EntryFailed, Hosted, HostedPolicy
from .player_server import About, trial_rules

Pair = tuple[str, str]
TRIAL_POINTS = 16
# As multiples of the time for one call: all of an entry's calls in its trial, and in 1,000 points.
FOR_TRIAL, FOR_1000_POINTS = 3, 30
ROWS, COLUMNS = 5, 15  # the most in a block. A row's process lives through it.


@dataclass
class Report:
    """What came of a referee's job, by entry or by pair."""

    results: dict[Pair, MatchResult] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    printed: dict[str, list[str]] = field(default_factory=dict)
    about: About | None = None
    form: Form | None = None

    @contextlib.contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except EntryFailed as error:
            self.failed.setdefault(*error.args)

    @contextlib.contextmanager
    def hosting(
        self, entry: Hosted, rules: Rules | None, timeout: float, calls: float
    ) -> Iterator[HostedPolicy]:
        policy = HostedPolicy(entry, rules, timeout, calls)
        try:
            yield policy
        finally:
            if lines := policy.process.close():
                self.printed[entry.name] = lines


def admit(entry: Hosted, rules: Rules | None, timeout: float) -> Report:
    """Load an entry, and have it play a few points."""
    report = Report()
    with report.hosting(entry, rules, timeout, FOR_TRIAL) as policy, report.noting_failure():
        policy.begin()
        report.about, report.form = policy.about, entry.form
        own = rules or trial_rules(report.about and report.about.rules)
        play_match(policy, load_policy("tracker"), TRIAL_POINTS, 0, own)
    return report


def in_blocks(pairs: Sequence[Pair]) -> list[list[Pair]]:
    """Group pairs into blocks of the cross table. A small table gets small ones, to spread out."""
    place = {name: number for number, name in enumerate(sorted({*itertools.chain(*pairs)}))}
    rows, columns = (min(most, len(place) // 3 + 1) for most in (ROWS, COLUMNS))
    blocks: dict[tuple[int, int], list[Pair]] = {}
    for first, second in sorted(pairs, key=lambda pair: pair[::-1]):
        blocks.setdefault((place[first] // rows, place[second] // columns), []).append(
            (first, second)
        )
    return sorted(blocks.values(), key=len, reverse=True)


def play_block(
    players: Mapping[str, Hosted | Policy],
    pairs: Sequence[Pair],
    failed: Collection[str],
    points: int,
    seed: int,
    rules: Rules,
    timeout: float,
) -> Report:
    """Play a block's pairs, column by column. Pairs are seeded by their names alone."""
    report, seated = Report(), dict[str, tuple[Policy, contextlib.ExitStack]]()
    calls = FOR_1000_POINTS * max(points / 1000, 1)
    with contextlib.ExitStack() as stack, one_thread():
        for number, pair in enumerate(pairs):
            if not {*pair} & {*failed, *report.failed}:
                for name in (name for name in pair if name not in seated):
                    own, player = stack.enter_context(contextlib.ExitStack()), players[name]
                    if isinstance(player, Hosted):
                        player = own.enter_context(report.hosting(player, rules, timeout, calls))
                    seated[name] = player, own
                with report.noting_failure():
                    first, second = (seated[name][0] for name in pair)
                    for policy in (first, second):
                        if isinstance(policy, HostedPolicy):
                            policy.begin()
                    report.results[pair] = play_match(
                        first, second, points, derive(seed, *pair), rules
                    )
            for name in seated.keys() - {*itertools.chain(*pairs[number + 1 :])}:
                seated.pop(name)[1].close()
    return report
