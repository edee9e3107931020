"""Plain sentences on a game and on a player, for pages and the terminal."""

from ...pong_env.rules import Rules
from ...utils.settings import as_text
from .loading import Entrant


def game_in_words(rules: Rules) -> str:
    """Say what game some rules make, with the variant's own description first. Empty by default."""
    text = vars(type(rules)).get("__doc__") if rules.variant and rules.is_playable else None
    description = " ".join((text or "").strip().partition("\n\n")[0].split())
    return "" if rules == Rules() else f"{description} Rules: {rules}.".strip()


def senses_of(entrant: Entrant) -> str:
    """Say what a player sees and how often it decides, to follow "It"."""
    view, frameskip = (policy := entrant.policy()).view, policy.frameskip
    sight = f"pixels, {view.size} by {view.size}" if view.kind == "pixels" else "the state"
    changes = view.handicaps.model_dump(exclude_defaults=True).items()
    handicaps = "".join(f", with {key}={as_text(value)}" for key, value in changes)
    interval = f"every {frameskip} frames" if frameskip > 1 else "on every frame"
    return f"sees {sight}{handicaps}, and decides {interval}"
