"""Windows on a run that is still training: through its saves, or straight from the trainer."""

import contextlib
import pickle
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle

from ..players.checkpoint import Code
from ..players.loading import Entrant
from ..players.specs import Spec
from ..pong_env.rules import FRAMES_PER_SECOND, SIDES, Rules, RulesLike
from ..pong_env.screen import open_display
from ..utils.atomic import atomic
from ..utils.run_folder import RunFolder
from .matches import contestants
from .plan import Plan
from .window import Matchup, Source, Window
from .workers import LocalWorker, request


def matchup_of(left: Entrant, right: Entrant, rules: Rules, caption: str = "") -> Matchup:
    return Matchup((left.policy(), right.policy()), (left.label, right.label), rules, caption)


def following(run: RunFolder, rules: RulesLike, code: Code) -> Source:
    """A run's own two players, from whichever epoch is newest when a point begins."""
    loaded: dict[int, Matchup] = {}

    def newest() -> Matchup:
        for epoch in set(run.epochs()[-1:]) - loaded.keys():
            specs = [Spec(str(run.epoch(epoch)), {"side": side}) for side in SIDES]
            (left, right), agreed = contestants(specs, rules, 0, code)
            loaded.clear()
            loaded[epoch] = matchup_of(left, right, agreed, f"epoch {epoch}")
        return next(iter(loaded.values()))

    return newest


def _show_feed(held: dict[str, Any], feed: Path) -> None:
    Window(lambda: pickle.loads(feed.read_bytes()), FRAMES_PER_SECOND).run()


class Spectator:
    """An `on_epoch` that feeds a window in another process, so that training never waits for it."""

    def __init__(self, plan: Plan, on_epoch: Callable[[dict[str, Any]], object] | None) -> None:
        open_display().display.quit()
        self.plan, self.on_epoch = plan, on_epoch
        self._stack, self._due = contextlib.ExitStack(), 0.0

    def __enter__(self) -> "Spectator":
        # A private folder: the feed passes between two of our processes, and is never kept.
        self._feed = Path(self._stack.enter_context(tempfile.TemporaryDirectory())) / "feed"
        self._publish("starting")
        worker = self._stack.enter_context(contextlib.closing(LocalWorker()))
        worker.send(request(_show_feed, self._feed))
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def __call__(self, row: dict[str, Any]) -> object:
        if time.monotonic() > self._due:
            self._publish(f"epoch {row['epoch']}")
        return self.on_epoch(row) if self.on_epoch else None

    def _publish(self, caption: str) -> None:
        matchup = matchup_of(*self.plan.entrants, self.plan.rules, caption)
        with atomic(self._feed) as scratch:
            scratch.write_bytes(cloudpickle.dumps(matchup))
        self._due = time.monotonic() + 1
