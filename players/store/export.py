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
from ...utils.atomic import check_output, output
from ...utils.errors import UserError, import_extra, one_line
from .loading import Entrant, model_of

SUFFIXES = (".pt2", ".onnx")


def check_export_path(path: Path) -> None:
    check_output(path, *SUFFIXES)
    if path.suffix.lower() == ".onnx":
        import_extra("onnxscript", "onnx")


def export(entrant: Entrant, path: Path) -> None:
    """With an input `obs` and an output `scores`, for a batch of any size."""
    module, view = model_of(entrant), entrant.player.view.from_outside()
    obs = torch.tensor(view.samples(64))
    obs = obs if obs.dtype == torch.uint8 else obs.float()
    given = {"obs": obs}
    if size := memory_size_of(module):
        given["memory"] = torch.zeros(len(obs), size)
    batch = torch.export.Dim("batch")
    sizes = {name: {0: batch} for name in given}
    try:
        with _quietly():
            few = tuple(tensor[:5].clone() for tensor in given.values())
            program = torch.export.export(module, few, dynamic_shapes=sizes)
            for count in (1, len(obs)):
                inputs = [tensor[:count] for tensor in given.values()]
                torch.testing.assert_close(program.module()(*inputs), module(*inputs))
            data = _as_onnx(program, sizes) if path.suffix.lower() == ".onnx" else _as_pt2(program)
    except Exception as error:
        name = getattr(entrant.player.settings, "model", entrant.label)
        raise UserError(
            f"torch cannot export the model {name} "
            "for every batch size. It should not use len(), or branch on the values in a tensor. "
            f"{one_line(error)}"
        ) from error
    with output(path) as scratch:
        scratch.write_bytes(data)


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
def _quietly() -> Iterator[None]:
    """The exporters warn of their own deprecations and of packages that they do not need."""
    with warnings.catch_warnings(action="ignore"), contextlib.ExitStack() as stack:
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.ERROR)
        yield
