"""A command's help, with its options in groups and the most used ones first."""

from typing import Any

from typer.core import TyperCommand

MAIN = "Main options"
# The options that a command's help begins with. Any that is in no group follows them.
_FIRST = {
    "train": "left right seconds epochs frames resume fork out rules seed config",
    "sweep": "grid seeds frames seconds epochs left right rules out config",
    "tune": "left right frames seconds trials space seeds out",
    "compare": "frames seconds trials seeds right rules out",
    "runs": "score",
    "exploit": "attacker frames seconds",
    "atari": "games gif",
}
_GROUPS = {
    "Scoring": "score against test_rules y",
    "Tuning": "space tune_seeds batch",
    "Leagues and taking turns": "pool rival burst burst_growth left_only_from",
    "The size of an epoch": "frames_per_epoch episodes_per_epoch games shards",
    "What a run records": "save_every keep_replay gifs eval_every eval_points tensorboard",
    "Where the work runs": "workers ray device",
    "Other options": "seed fork code watch quiet json help",
}


class GroupedCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        first = _FIRST.get(self.name or "", "").split()
        headings = {name: heading for heading, names in _GROUPS.items() for name in names.split()}
        headings |= dict.fromkeys(first, MAIN)
        by_name = {parameter.name: parameter for parameter in self.get_params(ctx)}
        sections: dict[str, list[Any]] = {heading: [] for heading in ("Arguments", MAIN, *_GROUPS)}
        for name in dict.fromkeys([*first, *by_name]):
            parameter = by_name[name]
            is_argument = parameter.param_type_name == "argument"
            if row := parameter.get_help_record(ctx):
                sections["Arguments" if is_argument else headings.get(name, MAIN)].append(row)
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)
