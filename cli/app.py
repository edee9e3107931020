"""Putting the commands together, and turning errors into messages and exit statuses."""

import contextlib
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from ..utils.errors import RunFailed, UserError
from ..utils.user_code.files import blaming_user_files
from . import (
    analyze,
    atari,
    compare,
    exploit,
    export,
    gif,
    match,
    play,
    players,
    record,
    report,
    runs,
    share,
    sweep,
    tournament,
    train,
    tune,
    watch,
)
from .help import GroupedCommand
from .options import only_json_on_stdout


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"pongbox {version('pongbox')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="print the version"),
    ] = False,
) -> None:
    """Train any pair of players at Pong, watch them, and rank them."""


def run(args: Sequence[str] | None = None) -> None:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    playing = train, runs, match, players, gif, watch, play, share, report
    judging = tournament, exploit, analyze, atari
    for module in (*playing, *judging, sweep, tune, compare, record, export):
        app.command(module.__name__.rpartition(".")[2], cls=GroupedCommand)(module.command)
    try:
        words = list(sys.argv[1:] if args is None else args)
        is_json = "--json" in words and not {"-h", "--help"} & {*words}
        with blaming_user_files(), only_json_on_stdout() if is_json else contextlib.nullcontext():
            app(args, prog_name="pongbox")
    except (UserError, RunFailed) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UserError) else 1)
    except OSError as error:
        reason = f"Cannot use '{error.filename}': {error.strerror}." if error.filename else error
        print(f"Error: {reason}", file=sys.stderr)
        sys.exit(1)
