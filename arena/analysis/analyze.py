"""Playing points between two players, and judging the first one's moves."""

from collections.abc import Callable
from typing import Any

from ...engine.matches import contestants
from ...engine.traces import batches_of, serves_for, trace
from ...players.core.player import Player
from ...players.store.player_spec import PlayerLike
from ...players.store.run_specs import epochs_of
from ...players.store.specs import Spec
from ...pong_env.solving.judge import Judge
from ...utils.files.atomic import check_output
from ...utils.machine.resources import one_thread
from ...utils.user_code.files import blaming_user_files
from ..settings import AnalyzeSettings
from .blunders import JudgedPoint, judge_point, statistics_of
from .page import write_page
from .result import Analysis

OnProgress = Callable[[int, int], object]  # the points judged so far, and all that there will be
BATCH = 100


@blaming_user_files()
def analyze(
    first: PlayerLike, second: PlayerLike, *, on_progress: OnProgress | None = None, **settings: Any
) -> Analysis:
    """Judge `first`'s play against `second`. The settings are the command's flags."""
    s = AnalyzeSettings.parse(settings, "analyze")
    if s.out:
        check_output(s.out, ".html")
    spec = None if isinstance(first, Player) or callable(first) else Spec.parse(first)
    every_epoch = spec is not None and str(spec.options.get("epoch", "")).lower() == "all"
    players = epochs_of(spec) if spec and every_epoch else [first]
    analysis, epochs = None, []
    for done, player in enumerate(players):
        (own, other), rules = contestants([player, second], s.rules, s.seed, s.code)
        judges = [Judge(rules, side, s.depth, 1) for side in (0, 1)]
        points: list[JudgedPoint] = []
        frameskip = own.policy().frameskip
        with one_thread():
            for serves in batches_of(serves_for(s.points, s.seed, own.home_side(rules)), BATCH):
                played = trace(own.policy(), other.policy(), serves, rules)
                points += [judge_point(one, judges[one.serve.side], frameskip) for one in played]
                if on_progress:
                    on_progress(done * s.points + len(points), len(players) * s.points)
        statistics = statistics_of(points)
        epochs += [{"epoch": own.epoch} | statistics] if every_epoch else []
        analysis = Analysis((own, other), rules, s.depth, points, statistics, epochs)
    assert analysis is not None
    if s.out:
        names = [
            given if isinstance(given, str) and not entrant.options.label else entrant.label
            for given, entrant in zip((first, second), analysis.players, strict=True)
        ]
        write_page(analysis, names, s.out)
    return analysis
