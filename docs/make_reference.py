"""Write docs/settings.md from the settings classes. `make docs` runs this."""

from pathlib import Path

from pongbox.arena import settings as commands
from pongbox.players.store.registry import PLAYERS, player_class
from pongbox.players.store.specs import SpecOptions
from pongbox.pong_env import Rules
from pongbox.pong_env.observations.handicaps import Handicaps
from pongbox.training.config import TrainConfig, flag
from pongbox.training.schemes.sampling import LeagueSettings
from pongbox.utils.settings import Settings

PAGE = Path(__file__).with_name("settings.md")
COMMANDS = (
    *("tune", "compare", "match", "tournament", "exploit", "analyze", "record", "atari"),
    *("share", "gif", "watch", "play"),
)
INTRODUCTION = """# Settings

`make docs` writes this page from the code. In a terminal, `pongbox COMMAND --help` and
`pongbox players NAME` give the same tables. A flag such as `--save-every` is `save_every` in TOML
and in Python.
"""


def section(title: str, settings: type[Settings], flags: bool = False) -> str:
    lines = [f"## {title}", "", "| setting | default | meaning |", "|---|---|---|"]
    for name, default, meaning in settings.describe():
        if name in Handicaps.model_fields and settings is not Handicaps:
            continue
        lines.append(f"| `{flag(name) if flags else name}` | {default} | {meaning} |")
    return "\n".join(lines) + "\n"


def page() -> str:
    sections = [section("pongbox train and sweep", TrainConfig, flags=True)]
    sections.append(section("pongbox sweep, besides those", commands.ScoringSettings, flags=True))
    for name in COMMANDS:
        settings = getattr(commands, f"{name.title()}Settings")
        sections.append(section(f"pongbox {name}", settings, flags=True))
    sections += [section("Rules", Rules), section("Any spec", SpecOptions)]
    sections.append(section("Any player's handicaps", Handicaps))
    sections.append(section("league", LeagueSettings))
    owners: dict[type[Settings], list[str]] = {}
    for name in PLAYERS:
        owners.setdefault(player_class(name).Settings, []).append(name)
    sections += [section(", ".join(names), settings) for settings, names in owners.items()]
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
