from pathlib import Path
from typing import Annotated

import typer

from ..utils.notes import note
from .options import Code, say


def command(
    spec: Annotated[str, typer.Argument(help="a player with a network, such as saves/RUN")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="a .pt2 or .onnx file")],
    code: Code = None,
) -> None:
    """Write a player's network for torch.export.load or an ONNX runtime."""
    from ..models.modules import memory_size_of
    from ..players.store.export import check_export_path, export, handicaps_left_out
    from ..players.store.loading import load_entrant, model_of

    check_export_path(out)
    entrant = load_entrant(spec, code=code or ())
    export(entrant, out)
    view, frameskip = entrant.player.view, entrant.player.settings.frameskip
    shape, dtype = view.from_outside().layout()
    after = f", after its transform {type(view.transform).__name__}" if view.transform else ""
    say(f"Wrote {out}. It takes {dtype} [n, {', '.join(map(str, shape))}]{after}.")
    if size := memory_size_of(model_of(entrant)):
        say(
            f"It also takes and returns a memory, float32 [n, {size}], which is zero at each serve."
        )
    if left_out := handicaps_left_out(entrant):
        note(left_out)
    say(f"Of its first three outputs take the highest (stay, up, down), for {frameskip} frames.")
