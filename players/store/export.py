"""A player's network as a file for other programs: torch.export's .pt2, or ONNX."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from ...models.modules import memory_size_of
from ...pong_env.observations.handicaps import Handicaps
from ...utils.errors import UserError, import_extra, one_line
from ...utils.files.atomic import check_output, output
from .loading import Entrant, model_of

SUFFIXES = (".pt2", ".onnx")


def check_export_path(path: Path) -> None:
    check_output(path, *SUFFIXES)
    if path.suffix.lower() == ".onnx":
        found = import_extra("onnxscript", "onnx").__version__
        if [int(part) for part in found.split(".")[:2]] < [0, 6]:
            raise UserError(f"onnxscript {found} is too old. Run: pip install 'onnxscript>=0.6'")


def export(entrant: Entrant, path: Path) -> None:
    """Write the network with an input `obs` and an output `scores`, for a batch of any size."""
    module, view = model_of(entrant), entrant.player.view.from_outside()
    obs = torch.tensor(view.samples(64))
    obs = obs if obs.dtype == torch.uint8 else obs.float()
    given = {"obs": obs}
    if size := memory_size_of(module):
        given["memory"] = torch.zeros(len(obs), size)
    batch = torch.export.Dim("batch")
    sizes = {name: {0: batch} for name in given}
    try:
        with quietly():
            few = tuple(tensor[:5].clone() for tensor in given.values())
            program = _traced(module, few, sizes)
            for count in (1, len(obs)):
                inputs = [tensor[:count] for tensor in given.values()]
                torch.testing.assert_close(program.module()(*inputs), module(*inputs))
            data = _as_onnx(program, sizes) if path.suffix.lower() == ".onnx" else _as_pt2(program)
    except Exception as error:
        name = getattr(entrant.player.settings, "model", entrant.label)
        advice = ""
        if "data-dependent" in str(error).lower():
            advice = " It branches on the values in a tensor: write that with torch.where."
        raise UserError(
            f"torch cannot export the model {name}.{advice} {one_line(error)[:200]}"
        ) from error
    with output(path) as scratch:
        scratch.write_bytes(data)


def _traced(module: torch.nn.Module, inputs: tuple, sizes: Any) -> torch.export.ExportedProgram:
    """The quick tracer takes `len(obs)` for a constant, and the strict one follows it."""
    try:
        return torch.export.export(module, inputs, dynamic_shapes=sizes, strict=False)
    except Exception as error:
        with contextlib.suppress(Exception):
            return torch.export.export(module, inputs, dynamic_shapes=sizes, strict=True)
        raise error


def handicaps_left_out(entrant: Entrant) -> str | None:
    """Return a note on the handicaps that the player has and its network alone does not."""
    if not (changes := entrant.player.view.handicaps.changes_from(Handicaps())):
        return None
    advice = " Give it zeros for what is hidden, since it has never seen anything else there."
    return (
        f"the network is without the player's handicaps "
        f"({', '.join(f'{name}={value}' for name, value in changes.items())})."
    ) + (advice if "hide" in changes else "")


def _as_pt2(program: torch.export.ExportedProgram) -> bytes:
    torch.export.save(program, buffer := io.BytesIO())
    return buffer.getvalue()


def _as_onnx(program: torch.export.ExportedProgram, sizes: dict[str, Any]) -> bytes:
    onnx: Any = torch.onnx.export(
        program,
        input_names=list(sizes),
        output_names=["scores", "new_memory"][: len(sizes)],
        dynamic_shapes=sizes,
        verbose=False,
    )
    import_extra("onnx", "onnx").checker.check_model(model := onnx.model_proto)
    return model.SerializeToString()


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Silence the exporters, which warn of their own deprecations and of unneeded packages."""
    with warnings.catch_warnings(action="ignore"), contextlib.ExitStack() as stack:
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.ERROR)
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))  # they print failed graphs
        # A distribution's check of its arguments is a branch on their values.
        distribution = torch.distributions.Distribution
        stack.callback(distribution.set_default_validate_args, distribution._validate_args)
        distribution.set_default_validate_args(False)
        yield
