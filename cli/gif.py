from typing import Annotated, Any

import typer

from ..arena.settings import GifSettings
from ..utils.atomic import free_name
from .options import given, say, with_flags


@with_flags(GifSettings)
def command(
    a: Annotated[str, typer.Argument(help="the left player, or a run to show its own pair")],
    b: Annotated[str | None, typer.Argument(help="the right player")] = None,
    **flags: Any,
) -> None:
    """Record A against B as a GIF or MP4. No display is needed."""
    s = GifSettings.parse(given(flags), "gif")
    from ..engine.matches import contestants
    from ..players.store.run_specs import epochs_of, with_opponent
    from ..players.store.specs import Spec
    from ..pong_env.drawing import Painter
    from ..utils.machine import one_thread
    from ..viewer.clips import film, write_clips
    from ..viewer.video import check_video_path

    if s.out:
        check_video_path(s.out)
    clips, spec = [], Spec.parse(a)
    for player in epochs_of(spec, s.grid) if s.grid else [spec]:
        (left, right), rules = contestants(with_opponent(player, b), s.rules, s.seed, s.code)
        epochs = dict.fromkeys(str(e.epoch) for e in (left, right) if e.epoch is not None)
        caption = f"epoch {' and '.join(epochs)}" if epochs else ""
        painter = Painter((left.label, right.label), caption)
        with one_thread():
            clips.append(film(left.policy(), right.policy(), painter, s.seed, rules, s.points))
    path = s.out or free_name("_vs_".join(clips[0].painter.names), ".gif")
    check_video_path(path)
    write_clips(path, clips)
    say(f"Wrote {path}")
