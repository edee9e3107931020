"""A run as users hold it: with its players, its plots and its picture in a notebook."""

import base64
import html
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..players.core.learner import Learner
from ..players.core.player import Player
from ..players.store.loading import load_entrant
from ..players.store.named_code import copy_if_module
from ..players.store.specs import Spec
from ..utils.shell import command_line
from ..utils.user_code.files import names_code
from .run_files.saved_run import SavedRun

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class Run(SavedRun):
    """A run, as `train` returns it, or as `Run(path)` opens it.

    Wherever a spec is taken, it stands for its first learner.
    """

    code: list[Any] = field(default_factory=list, repr=False)  # what opening its players needs
    frames: int = 0  # the frames that the call of `train` played
    seconds: float = 0.0  # that call's training time
    interrupted: bool = False

    @cached_property
    def players(self) -> dict[str, Player]:
        return {
            name: load_entrant(one.file, code=self.code).player
            for name, one in self.saved_players.items()
        }

    @property
    def left(self) -> Player:
        """The left player, as it is now."""
        return self.players["left"]

    @property
    def right(self) -> Player:
        """The right player. In self-play and in a league, that is the left one."""
        return self.players.get("right", self.left)

    @property
    def learners(self) -> dict[str, Learner]:
        """Each learner by its name."""
        players = ((name, self.players[name]) for name in self.learner_names)
        return {name: player for name, player in players if isinstance(player, Learner)}

    @property
    def gif(self) -> Path | None:
        """The newest GIF."""
        return max(self.folder.gifs.glob("epoch_*.gif"), default=None)

    def as_spec(self) -> Spec:
        """Return the spec of the run's learner at its newest save. A run stands for this."""
        players = dict.fromkeys(self.players.values())
        code = [one for one in players if not one.is_built_in()]
        code += [copy_if_module(part) for one in players for part in one.code.values()]
        code += [type(self.left.rules)] if names_code(self.left.rules.variant) else []
        return Spec.at(self.path, tuple(code))

    def __fspath__(self) -> str:
        return str(self.path)

    def plot(self, y: str = "win_rate", x: str = "frames") -> "Figure":
        """Return a matplotlib figure of columns of metrics.csv, such as `y="strength,entropy"`."""
        from .curves.figures import plot_runs

        return plot_runs([self.path], x, y)

    def command(self, *words: object) -> str:
        """Return a command line that ends with the code that the run needs."""
        return command_line(
            "pongbox", *words, *(one for file in self.code for one in ("--code", file))
        )

    def _repr_html_(self) -> str:
        caption = f"<p><code>{html.escape(str(self.path))}</code>, epoch {self.epochs}</p>"
        if self.gif is None:
            return caption
        data = base64.b64encode(self.gif.read_bytes()).decode()
        return f'{caption}<img alt="A few points" src="data:image/gif;base64,{data}">'
