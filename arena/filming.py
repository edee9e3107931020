"""Recording two players as a GIF or a video."""

import base64
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..engine.matches import contestants
from ..players.core.player import Player
from ..players.store.player_spec import PlayerLike
from ..players.store.run_specs import epochs_of, with_opponent
from ..players.store.specs import Spec
from ..pong_env.drawing import Painter
from ..utils.files.atomic import free_name
from ..utils.machine.resources import one_thread
from ..utils.user_code.files import blaming_user_files
from ..viewer.clips import film, write_clips
from ..viewer.video import check_video_path
from .settings import GifSettings


@dataclass(frozen=True)
class Recording:
    """A GIF or video on disk. It shows itself in a notebook."""

    path: Path  # the file

    def __fspath__(self) -> str:
        return str(self.path)

    def _repr_html_(self) -> str:
        data = base64.b64encode(self.path.read_bytes()).decode()
        if self.path.suffix.lower() == ".mp4":
            return f'<video controls src="data:video/mp4;base64,{data}"></video>'
        return f'<img alt="A few points" src="data:image/gif;base64,{data}">'


@blaming_user_files()
def gif(first: PlayerLike, second: PlayerLike | None = None, **settings: Any) -> Recording:
    """Record two players, or a run's own pair. The settings are the command's flags."""
    s = GifSettings.parse(settings, "gif")
    if s.out:
        check_video_path(s.out)
    if isinstance(first, Player) or callable(first):
        pairs = [[first, second or "tracker"]]
    else:
        specs = epochs_of(Spec.parse(first), s.grid) if s.grid else [Spec.parse(first)]
        pairs = [[spec, second] if second else with_opponent(spec, None) for spec in specs]
    clips, names = [], []
    for pair in pairs:
        (left, right), rules = contestants(pair, s.rules, s.seed, s.code)
        names = [one.options.label or one.full_kind for one in (left, right)]
        epochs = dict.fromkeys(str(e.epoch) for e in (left, right) if e.epoch is not None)
        caption = f"epoch {' and '.join(epochs)}" if epochs else ""
        painter = Painter((left.label, right.label), caption, s.scale)
        with one_thread():
            clips.append(film(left.policy(), right.policy(), painter, s.seed, rules, s.points))
    stem = "_vs_".join(re.sub(r"[^\w+-]+", "_", name) for name in names)
    path = s.out or free_name(stem, ".gif")
    check_video_path(path)
    write_clips(path, clips)
    return Recording(path)
