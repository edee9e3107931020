"""Windows on a run that is still training: through its saves, or straight from the trainer."""

import contextlib
import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle

from ..engine.matches import contestants
from ..engine.parallel.calls import request
from ..engine.parallel.local_workers import LocalWorker
from ..players.store.loading import Entrant
from ..players.store.named_code import Code
from ..players.store.specs import Spec
from ..pong_env.rules import FRAMES_PER_SECOND, SIDES, Rules, RulesLike
from ..utils.files.atomic import atomic
from ..utils.storage.run_folder import RunFolder
from .screen import open_display
from .window import Matchup, Source, Window


def matchup_of(left: Entrant, right: Entrant, rules: Rules, caption: str = "") -> Matchup:
    return Matchup((left.policy(), right.policy()), (left.label, right.label), rules, caption)


def following(run: RunFolder, rules: RulesLike, code: Code) -> Source:
    """Return a source of a run's own two players, from the newest epoch as each point begins."""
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
    def newest() -> Matchup:
        with contextlib.suppress(PermissionError):  # Windows refuses while the file is replaced
            held["matchup"] = pickle.loads(feed.read_bytes())
        return held["matchup"]

    try:
        Window(newest, FRAMES_PER_SECOND).run()
    except Exception as error:  # nobody waits for this process's reply
        print(
            f"Note: the window failed, and training goes on: {error}", file=sys.stderr, flush=True
        )


class LiveWindow:
    """A window in another process, so that training never waits for it."""

    def __init__(self, matchup: Callable[[], Matchup]) -> None:
        open_display().display.quit()
        self.matchup, self._stack, self._due = matchup, contextlib.ExitStack(), 0.0

    def __enter__(self) -> "LiveWindow":
        # A private folder: the feed passes between two of our processes, and is never kept.
        self._feed = Path(self._stack.enter_context(tempfile.TemporaryDirectory())) / "feed"
        self.refresh("starting")
        worker = self._stack.enter_context(contextlib.closing(LocalWorker()))
        worker.send(request(_show_feed, self._feed))
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def refresh(self, caption: str) -> None:
        """Show the players as they are now from the next point on, at most once a second."""
        if time.monotonic() > self._due:
            # Windows refuses while the window is reading the file. The next refresh will do.
            with contextlib.suppress(PermissionError), atomic(self._feed) as scratch:
                scratch.write_bytes(cloudpickle.dumps(self.matchup()._replace(caption=caption)))
            self._due = time.monotonic() + 1
