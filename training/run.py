"""What `train()` returns."""

import base64
import html
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..players.core.learner import Learner
from ..players.core.player import Player
from ..players.store.named_code import copy_if_module
from ..players.store.specs import Spec
from ..utils.shell import command_line
from ..utils.storage.metrics_log import read_metrics
from ..utils.storage.run_folder import RunFolder
from ..utils.user_code.files import names_code

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class Run:
    """A trained run. Wherever a spec is taken, it stands for its first learner."""

    path: Path  # its folder
    left: Player  # the left player, as it is now
    right: Player  # the right player
    epochs: int = 0  # the epoch reached
    frames: int = 0  # the frames that this call played
    seconds: float = 0.0  # this call's training time
    interrupted: bool = False
    code: list[str] = field(default_factory=list, repr=False)  # files that resuming must name
    learners: dict[str, Learner] = field(default_factory=dict, repr=False)  # each by its name

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """The rows of metrics.csv, with None for empty cells. `pandas.DataFrame` takes them."""
        return read_metrics(RunFolder(self.path).metrics)

    @property
    def gif(self) -> Path | None:
        """The newest GIF."""
        return max(RunFolder(self.path).gifs.glob("epoch_*.gif"), default=None)

    @property
    def learner_name(self) -> str:
        """The side of the run's first learner, or left if nobody learns."""
        return next(iter(self.learners), "left")

    def as_spec(self) -> Spec:
        """Return the spec of the run's learner at its newest save. A run stands for this."""
        players = dict.fromkeys([self.left, self.right, *self.learners.values()])
        code = [one for one in players if not one.is_built_in()]
        code += [copy_if_module(part) for one in players for part in one.code.values()]
        code += [type(self.left.rules)] if names_code(self.left.rules.variant) else []
        return Spec(str(self.path), {}, tuple(code))

    def __fspath__(self) -> str:
        return str(self.path)

    def plot(self, y: str = "win_rate", x: str = "frames") -> "Figure":
        """Return a matplotlib figure of columns of metrics.csv, such as `y="strength,entropy"`."""
        from .curves.figures import plot_runs

        return plot_runs([self.path], x, y)

    def resume_command(self) -> str:
        code = [word for file in self.code for word in ("--code", file)]
        return command_line("pongbox", "train", "--resume", self.path, *code)

    def _repr_html_(self) -> str:
        caption = f"<p><code>{html.escape(str(self.path))}</code>, epoch {self.epochs}</p>"
        if self.gif is None:
            return caption
        data = base64.b64encode(self.gif.read_bytes()).decode()
        return f'{caption}<img alt="A few points" src="data:image/gif;base64,{data}">'
