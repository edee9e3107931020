"""Aids: whatever a player gets beyond its observations and the game's reward."""

from collections.abc import Mapping
from typing import Any

from .user_code.files import file_name

Aids = dict[str, str]  # a word for labels, such as "teacher", and what it means, for sentences
HINTS = ("shaping", "steepness", "variety")  # the settings of evolution's hints
CAVEAT = "does not know these rules"  # said of a player that works from other rules than its game's
NO_INPUTS = "without its variant's inputs"  # said of one that learnt with them, where they read 0
SEARCH = {"search": "a policy that searches with the rules as it plays"}


def aids_json(aids: Mapping[str, Aids]) -> dict[str, Any]:
    """Return the JSON keys for some players' aids, given by name. Without aids there are none."""
    aided = {name: own for name, own in aids.items() if own}
    lists = {aid: [name for name in aided if aid in aided[name]] for aid in ("foresight", "search")}
    return {key: value for key, value in (lists | {"aids": aided}).items() if value}


def in_words(aids: Mapping[str, Aids]) -> list[str]:
    """Return a sentence for each player that has aids."""
    return [f"{name} has {' and '.join(own.values())}." for name, own in aids.items() if own]


def aids_in_settings(settings: Mapping[str, Any]) -> Aids:
    """Return the aids that pongbox's own settings give a player."""
    hints = ", ".join(f"{name}={settings[name]:g}" for name in HINTS if settings.get(name))
    meanings = {
        "foresight": "foresight (inputs that are worked out from the rules)",
        "teacher": f"a teacher to copy ({settings.get('teacher')})",
        "hints": f"hints about this game in its fitness ({hints})",
        "reward": f"a reward of its own ({file_name(str(settings.get('reward')))})",
        "init": f"a head start from another player's network ({settings.get('init')})",
    }
    used = {**settings, "hints": hints}
    return {aid: meaning for aid, meaning in meanings.items() if used.get(aid)}


def aids_in_save(header: Mapping[str, Any]) -> Aids:
    """Return a saved player's aids. An older save does not list them, so its settings tell."""
    if "aids" in header:
        return {str(aid): str(meaning) for aid, meaning in header["aids"].items()}
    names = {"es": HINTS, "ga": HINTS, "imitate": ("teacher",)}.get(header["player"], ())
    if names == HINTS and header.get("rules", {}).get("left_hit_reward"):
        names = ()
    own = {name: header["settings"].get(name) for name in ("foresight", "init", *names)}
    return aids_in_settings(own) | (SEARCH if header.get("searches") else {})
