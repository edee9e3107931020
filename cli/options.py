"""Flags made from a settings class, and the few that most commands share."""

import contextlib
import contextvars
import functools
import inspect
import json
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, TextIO, get_origin

import typer

from ..utils.settings import Settings, as_text

if TYPE_CHECKING:
    from rich.console import Console

    from ..utils.files.text_tables import TextTable

Command = Callable[..., None]
Json = Annotated[bool, typer.Option("--json", help="print the result as JSON")]
Code = Annotated[
    list[str] | None, typer.Option(metavar="PATH", help="a file with classes that a save needs")
]
_results = contextvars.ContextVar[TextIO]("where --json goes")
_SET_BY_STUDIES = "tight_epochs", "processor_time"  # the help leaves these out
_METAVARS = {
    "SPEC": ("left", "right", "pool", "rival", "attacker", "against"),
    "KEY=RANGE": ("space",),
    "KEY=VALUE,…": ("rules", "test_rules"),
    "PATH": ("out", "resume", "fork", "code", "gif"),
    "TEXT": ("title",),
    "HOST:PORT": ("ray",),
    "NAME": ("device", "score"),
}


def with_flags(
    *classes: type[Settings], skip: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Replace a command's last parameter with a flag for each setting. The values stay text."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        for name, field in (item for cls in classes for item in cls.model_fields.items()):
            if name in skip:
                continue
            flag, meaning = "--" + name.replace("_", "-"), field.description or ""
            if field.annotation is bool:
                flag += f"/--no-{flag[2:]}"
                kind, metavar = bool | None, None
            else:
                kind = list[str] | None if get_origin(field.annotation) is list else str | None
                metavar = next((word for word, names in _METAVARS.items() if name in names), "N")
                if field.default not in (None, []) and not field.default_factory:
                    meaning += f" (default: {as_text(field.default)})"
            shown = {"metavar": metavar, "show_default": False, "hidden": name in _SET_BY_STUDIES}
            option = typer.Option(None, flag, help=meaning, **shown)
            keyword = inspect.Parameter.KEYWORD_ONLY
            own.append(inspect.Parameter(name, keyword, default=option, annotation=kind))
        vars(command)["__signature__"] = inspect.Signature(own)
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
        return command

    return decorate


def with_settings(cls: type[Settings]) -> Callable[[Command], Command]:
    """Give a command the flags of a class, and call it with those as `settings`, checked.

    A slip is then reported before the command's slow imports.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_parsed_flags(**values: Any) -> None:
            flags = {name: values.pop(name) for name in cls.model_fields}
            name = command.__module__.rpartition(".")[2]
            command(**values, settings=cls.parse(given(flags), name))

        return with_flags(cls)(with_parsed_flags)

    return decorate


def given(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value not in (None, [])}


def say(text: str) -> None:
    print(text, file=sys.stderr)


def print_tables(tables: Iterable["TextTable"]) -> None:
    """Print tables. In a narrow terminal, long cells fold and nothing is cut off."""
    from rich.table import Column, Table

    out = console()
    for number, (caption, header, rows) in enumerate(tables):
        table = Table(*(Column(name, overflow="fold") for name in header), box=None)
        for row in rows:
            table.add_row(*row)
        out.print("\n" * bool(number) + caption, table)


def print_result(result: Any, as_json: bool, **about: Any) -> None:
    """Print a result's tables, or its JSON after the keys in `about`."""
    if as_json:
        print_json(about | result.as_json())
    else:
        print_tables(result.tables())


def print_json(result: dict[str, Any] | list[Any]) -> None:
    print(json.dumps(result, default=str), file=_results.get(sys.stdout))


@contextlib.contextmanager
def only_json_on_stdout() -> Iterator[None]:
    """Send whatever a user's code prints to stderr, even from C or from another process."""
    with contextlib.ExitStack() as stack:
        results = sys.stdout
        if results is sys.__stdout__:
            results = stack.enter_context(os.fdopen(os.dup(1), "w", encoding="utf-8"))
            stack.callback(os.dup2, results.fileno(), 1)
            os.dup2(2, 1)
        stack.callback(_results.reset, _results.set(results))
        with contextlib.redirect_stdout(sys.stderr):
            yield


def console() -> "Console":
    """Return a console for tables on stdout. It never reads users' text as markup."""
    from rich.console import Console

    width = None if sys.stdout.isatty() else 400
    return Console(markup=False, highlight=False, emoji=False, width=width)
