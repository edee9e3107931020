"""Write the settings page and the API reference from the code. `make docs` runs this."""

import importlib
import inspect
import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from pongbox.adapters import pettingzoo_env
from pongbox.arena import settings as commands
from pongbox.players.store.registry import PLAYERS, player_class
from pongbox.players.store.specs import SpecOptions
from pongbox.pong_env import Rules, Variant
from pongbox.pong_env.observations.handicaps import Handicaps
from pongbox.pong_env.rules import VARIANTS, kind_of_rules
from pongbox.training.config import TrainConfig, flag
from pongbox.training.schemes.sampling import LeagueSettings
from pongbox.utils.settings import Settings

FOLDER = Path(__file__).with_name("reference")
COMMANDS = (
    *("tune", "compare", "match", "tournament", "exploit", "analyze", "record", "atari"),
    *("share", "gif", "watch", "play"),
)
SETTINGS_INTRODUCTION = """# Settings

`make docs` writes this page from the code. `pongbox COMMAND --help` and `pongbox players NAME`
give each one's whole table. A flag such as `--save-every` is `save_every` in TOML and in Python.
"""
API_INTRODUCTION = """# API reference

`make docs` writes this page from the docstrings. A function that is also a command takes that
command's [settings](settings.md) as keywords.
"""
PACKAGES = ("pongbox", "pongbox.training", "pongbox.pong_env", "pongbox.players", "pongbox.models")
# The classes of what the functions return, which users need not import.
RESULTS = {
    "Analysis": "arena.analysis.result",
    "AtariResult": "arena.ale.evaluation",
    "Comparison": "arena.studies.compare",
    "Exploit": "arena.exploits.attacks",
    "PolicyWithMemory": "players.core.policy",
    "RecordedPoints": "arena.recording",
    "Recording": "arena.filming",
    "RunList": "arena.run_list",
    "SharedPage": "arena.sharing.page",
    "Sweep": "arena.studies.sweep",
    "Tournament": "arena.competition.table",
    "Tuning": "arena.studies.tune",
}
STUDY = "path summary differences head_to_head beats verdict protocol failures"
# The members that users call or write. A class's other members may change.
MEMBERS = {
    "Run": "path left right learners metrics epochs gif plot",
    "MatchResult": "wins losses draws points win_rate interval reward returns",
    "PongEnv": "step observe final_observation snapshot restore",
    "Variant": "serve frame values inputs shapes",
    "Game": "ball_x ball_y ball_vx ball_vy paddle_y paddle_height paddle_speed reward frames "
    "paddle_vy action returned uniform normal end bounce only",
    "Step": "before after reward returned terminated truncated frames gamma",
    "Transform": "space __call__ initial_memory",
    "Player": "Settings settings view rules seed rng rebuilt policy aids",
    "Learner": "build learn forget take_up_settings default_model whole_points "
    "wants_opponent_actions",
    "Evolver": "weights ask tell",
    **dict.fromkeys(("ActorCritic", "VPG", "PPO", "DQN"), "model loss"),
    "Outputs": "logits q_values log_probs log_prob entropy values extra magnet_kl",
    "Batch": "obs actions old_log_probs advantages returns",
    "QBatch": "obs actions rewards terminated next_values",
    "Statistics": "points reward wins misses miss_distance returns frames slope action_shares",
    "Policy": "act decide advise initial_memory with_memory searches",
    "Turn": "side games serves frames new_point noise uniform normal memory members rules record "
    "report_chances",
    "Experience": "obs actions rewards terminated truncated ended won live chances owners "
    "opponents tickets last_obs final_obs next_obs following opponent_actions memory starts "
    "recorded",
    "ModulePolicy": "module",
    "PolicyWithMemory": "act reset",
    "Analysis": "blunder_rate mistakes summary statistics epochs",
    "AtariResult": "scores mean_score interval",
    "Comparison": f"{STUDY} page plot",
    "Exploit": "attacks best result gif",
    "RecordedPoints": "observations actions opponent_actions moves opponent_moves rewards point "
    "results lengths sides final_observations save",
    "Recording": "path",
    "SharedPage": "path live recorded",
    "Sweep": f"{STUDY} csv figure plot",
    "Tournament": "names ranking ratings wins win_rates nash_weights nash_averages cycling failed "
    "plot write_csv",
    "Tuning": f"{STUDY} best score scores default_score default_scores trials plot",
}

Row = tuple[str, str, str]  # a setting's name, default and meaning


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    names = list(header)
    lines = [f"| {' | '.join(row)} |" for row in (names, *rows)]
    return "\n".join([lines[0], "|---" * len(names) + "|", *lines[1:]]) + "\n"


def rows_of(settings: type[Settings], flags: bool = False) -> list[Row]:
    return [
        (f"`{flag(name) if flags else name}`", default, meaning)
        for name, default, meaning in settings.describe()
        if name not in Handicaps.model_fields or settings is Handicaps
    ]


def rules_of_variant(name: str) -> list[Row]:
    return [row for row in rows_of(kind_of_rules(name)) if row not in rows_of(Variant)]


def section(title: str, rows: list[Row]) -> str:
    return f"## {title}\n\n" + table(("setting", "default", "meaning"), rows)


def shared_sections(title: str, owners: dict[str, list[Row]]) -> list[str]:
    """Return a section for the settings that several owners share, and one for each owner.

    A shared setting is explained once, with its most common default.
    """
    defaults: dict[tuple[str, str], Counter[str]] = {}
    for rows in owners.values():
        for name, default, meaning in rows:
            defaults.setdefault((name, meaning), Counter())[default] += 1
    usual = {key: seen.most_common(1)[0][0] for key, seen in defaults.items() if seen.total() > 1}
    sections = [section(title, [(name, one, meaning) for (name, meaning), one in usual.items()])]
    for owner, rows in owners.items():
        own = [row for row in rows if (row[0], row[2]) not in usual]
        shared = {row: usual[row[0], row[2]] for row in rows if row not in own}
        changed = [f"{row[0]} {row[1]}" for row, default in shared.items() if row[1] != default]
        same = [row[0] for row, default in shared.items() if row[1] == default]
        sections.append(section(owner, own) if own else f"## {owner}\n")
        if changed:
            sections.append(f"Shared, with defaults of its own: {'; '.join(changed)}.\n")
        if same:
            sections.append(f"Shared: {', '.join(same)}.\n")
    return sections


def settings_page() -> str:
    flags = {"pongbox train": rows_of(TrainConfig, flags=True)}
    flags["pongbox sweep, besides those"] = rows_of(commands.ScoringSettings, flags=True)
    for name in COMMANDS:
        flags[f"pongbox {name}"] = rows_of(getattr(commands, f"{name.title()}Settings"), flags=True)
    alike: dict[tuple[Row, ...], list[str]] = {}
    for name in PLAYERS:
        alike.setdefault(tuple(rows_of(player_class(name).Settings)), []).append(name)
    players = {", ".join(names): list(rows) for rows, names in alike.items()}
    sections = [
        *shared_sections("Flags that commands share", flags),
        section("Rules", rows_of(Rules)),
        *(section(f"variant={name}", rules_of_variant(name)) for name in VARIANTS),
        section("Any spec", rows_of(SpecOptions)),
        section("Any player's handicaps", rows_of(Handicaps)),
        section("league", rows_of(LeagueSettings)),
        *shared_sections("Settings that players share", players),
    ]
    return "\n".join([SETTINGS_INTRODUCTION, *sections])


def call(name: str, function: Any) -> str:
    """Return how a function is called, without the annotations."""
    parameters = inspect.signature(function).parameters.values()
    plain = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return f"`{name}{inspect.Signature(plain)}`"


def source_with_bases(owner: type) -> str:
    bases = (base for base in owner.__mro__ if base.__module__.startswith("pongbox."))
    return "".join(map(inspect.getsource, bases))


def member_row(owner: type, name: str) -> tuple[str, str]:
    """Return a member and its docstring or, for a field, the comment beside or above it."""
    member = getattr(owner, name, None)
    if inspect.isfunction(member) or isinstance(member, property | cached_property):
        label = call(name, member) if inspect.isfunction(member) else f"`{name}`"
        text = inspect.getdoc(member)
    else:
        field = rf"(?:^ +# (.+)\n)?^ +(?:self\.)?{name}\b(?::| =)(?:.*  # (.+))?"
        found = re.findall(field, source_with_bases(owner), re.MULTILINE)
        comments = filter(None, (beside or above for above, beside in found))
        label, text = f"`{name}`", next(comments, "")
    if not text:
        raise SystemExit(f"{owner.__name__}.{name} needs a docstring or a comment.")
    return label, " ".join(text.split()).replace("|", "\\|")


def entry(name: str, thing: Any) -> str:
    parts = [f"### {name}\n"]
    if inspect.isfunction(thing) or name in ("PongEnv", "FunctionPlayer", "ModulePolicy"):
        returned = str(inspect.signature(thing).return_annotation).strip("'>").rpartition(".")[2]
        link = f" → [{returned}](#{returned.lower()})" if returned in (*MEMBERS, *RESULTS) else ""
        parts.append(call(name, thing) + link + "\n")
    parts.append(inspect.cleandoc(thing.__doc__) + "\n")
    if name in MEMBERS:
        rows = [member_row(thing, member) for member in MEMBERS[name].split()]
        parts.append(table(("member", "meaning"), rows))
    return "\n".join(parts)


def api_page() -> str:
    parts, described = [API_INTRODUCTION], set()
    for package in map(importlib.import_module, PACKAGES):
        parts.append(f"## {package.__name__}\n")
        for name in sorted(set(package.__all__) - described, key=str.lower):
            described.add(name)
            if not inspect.ismodule(thing := getattr(package, name)):
                parts.append(entry(name, thing))
    parts.append("## Results\n")
    for name, module in RESULTS.items():
        parts.append(entry(name, getattr(importlib.import_module(f"pongbox.{module}"), name)))
    parts.append("## pongbox.adapters.pettingzoo_env\n")
    parts += [entry(name, getattr(pettingzoo_env, name)) for name in pettingzoo_env.__all__]
    return "\n".join(parts)


def pages() -> dict[Path, str]:
    return {FOLDER / "settings.md": settings_page(), FOLDER / "api.md": api_page()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
