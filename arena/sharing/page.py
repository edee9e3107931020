"""Writing one web page on which anyone can play, watch and review players."""

import html
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...engine.matches import contestants, play_match, refuse_humans
from ...engine.traces import batches_of, serves_for, trace
from ...players.scripted import STAND_IN
from ...players.store.descriptions import game_in_words, senses_of
from ...players.store.labels import tell_apart
from ...players.store.loading import Entrant, load_entrant
from ...players.store.player_spec import PlayerLike
from ...pong_env.rules import Rules
from ...pong_env.solving.judge import Judge
from ...utils.aids import in_words
from ...utils.errors import UserError
from ...utils.files.atomic import check_output, free_name
from ...utils.machine.resources import one_thread
from ...utils.notes import note
from ...utils.seeds import derive
from ...utils.user_code.files import blaming_user_files
from ...viewer.panels import STATE_NAMES
from ...viewer.web.contents import NO_PYTHON, Contents
from ...viewer.web.program import NotPortable
from ..analysis.blunders import judge_point
from ..analysis.chances import NO_ESTIMATE, has_estimate
from ..analysis.review import replayed, reviewed
from ..pages import render_page
from ..settings import ShareSettings
from .roster import SCRIPTED, Guest, guests_of

DEPTH = 4  # returns that the proofs look ahead
RATING_POINTS = 600  # that each live player plays, to put the opponents in order
NO_PROOFS = "There are no proofs or blunders, since the solver is not exact under these rules."


@dataclass(frozen=True)
class SharedPage:
    """A page that has been written. In a notebook it shows itself."""

    path: Path  # the file
    live: list[str]  # the labels of the players that play in the page
    recorded: dict[str, str]  # those that have only recorded points, each with the reason

    def __fspath__(self) -> str:
        return str(self.path)

    def as_json(self) -> dict[str, Any]:
        size = self.path.stat().st_size
        return {"path": str(self.path), "bytes": size, "live": self.live, "recorded": self.recorded}

    def _repr_html_(self) -> str:
        page = html.escape(self.path.read_text("utf-8"))
        style = "width: 100%; height: 660px; border: 0"
        return f'<iframe title="pongbox" style="{style}" allowfullscreen srcdoc="{page}"></iframe>'


@blaming_user_files()
def share(*players: Any, **settings: Any) -> SharedPage:
    """Write a page of runs or players, given one by one or as a list.

    The settings are the command's flags.
    """
    s = ShareSettings.parse(settings, "share")
    if s.out:
        check_output(s.out, ".html")
    given = [
        one for some in players for one in (some if isinstance(some, list | tuple) else [some])
    ]
    if not given:
        raise UserError("Name at least one run or player to share.")
    guests = [guest for one in given for guest in guests_of(one, s.epochs)]
    entrants, rules = contestants([guest.latest for guest in guests], s.rules, s.seed, s.code)
    guests, entrants = _with_scripted_players(guests, entrants, rules, s)
    contents, described, points, recorded = Contents(rules), [], [], {}
    if rules.variant and not s.points:
        raise UserError(f"The page would be empty, because {NO_PYTHON}. Give --points.")
    judges = _judges(rules)
    with one_thread():
        for guest, entrant in zip(guests, entrants, strict=True):
            player = _described(contents, guest, entrant, s)
            described.append(player | {"is_scripted": guest.is_scripted})
            if reason := player.get("reason"):
                recorded[entrant.label] = reason
                instead = " It has recorded points instead." * bool(s.points)
                note(f"{entrant.label} cannot play live in the page, because {reason}.{instead}")
            if guest.is_reviewed or reason:
                points += _recorded_points(contents, entrant, guest, judges, s)
    named = [one.label for one, guest in zip(entrants, guests, strict=True) if guest.is_reviewed]
    path = s.out or free_name(
        re.sub(r"[^\w.-]+", "-", named[0]).strip("-.")[:60] or "page", ".html"
    )
    render_page(
        "page.html",
        path,
        title=s.title or ", ".join(named),
        data=contents.as_json() | {"players": described, "points": points},
        game=game_in_words(rules),
        is_live=not rules.variant,
        state_names=STATE_NAMES,
        rating_points=RATING_POINTS,
        depth=DEPTH if judges else None,
        review_notes=[NO_PROOFS] * (not judges) + [NO_ESTIMATE] * (not has_estimate(rules)),
    )
    shared = [one["label"] for one in described if not one["is_scripted"]]
    return SharedPage(path, [label for label in shared if label not in recorded], recorded)


def _with_scripted_players(
    guests: list[Guest], entrants: list[Entrant], rules: Rules, s: ShareSettings
) -> tuple[list[Guest], list[Entrant]]:
    """Add the scripted players. One that several runs have played is on the page once."""
    scripted = [Guest(name, is_reviewed=False, is_scripted=True) for name in SCRIPTED]
    added = [(one, _loaded(one.latest, rules, s)) for one in scripted if not rules.variant]
    kept, seen = [], []
    for guest, entrant in (*zip(guests, entrants, strict=True), *added):
        identity = entrant.kind, entrant.player.settings
        if guest.is_reviewed or not entrant.is_script or identity not in seen:
            kept.append((guest, entrant))
        seen.append(identity)
    tell_apart([entrant for _, entrant in kept])
    return [guest for guest, _ in kept], [entrant for _, entrant in kept]


def _loaded(spec: PlayerLike, rules: Rules, s: ShareSettings) -> Entrant:
    entrant = load_entrant(spec, seed=derive(s.seed, "opponent"), code=s.code, assumed=(rules, 0))
    refuse_humans([entrant])
    entrant.match_rules = rules
    entrant.check_rules(rules)
    return entrant


def _described(
    contents: Contents, guest: Guest, latest: Entrant, s: ShareSettings
) -> dict[str, Any]:
    """Describe a player at each of its epochs, or give the reason why it cannot play live."""
    side = int(latest.file is not None and latest.file.stem == "right")
    player = {"label": latest.label, "side": side, "curves": guest.curves, "stages": []}
    try:
        last = {"epoch": latest.epoch, "way": contents.way_of_playing(latest.policy())}
        earlier = [
            {"epoch": one.epoch, "way": contents.way_of_playing(one.policy())}
            for one in (_loaded(spec, contents.rules, s) for spec in guest.earlier)
        ]
    except NotPortable as reason:
        return player | {"reason": str(reason)}
    person = _loaded(STAND_IN, contents.rules, s).policy()
    rated = play_match(latest.policy(), person, RATING_POINTS, 0, contents.rules, side)
    return player | {
        "stages": [*earlier, last],
        "about": _about(latest),
        "strength": rated.win_rate,
    }


def _about(entrant: Entrant) -> str:
    """Return a plain line on a player. A user's own docstrings stay out of the page."""
    player = entrant.player
    doc = (type(player).__doc__ or "") if player.is_built_in() else "Its author wrote its code."
    line = " ".join(doc.partition("\n\n")[0].split())
    if entrant.epoch is not None and entrant.learner:
        line = f"A trained program. {line}"
    # An aid's details may hold the name of a file.
    aids = {aid: re.sub(r" \(.*[./=].*\)", "", text) for aid, text in entrant.aids.items()}
    return " ".join([line, f"It {senses_of(entrant)}.", *in_words({"It": aids})])


def _judges(rules: Rules) -> list[Judge]:
    """Return a judge for each side, or none under rules that the solver refuses."""
    try:
        return [Judge(rules, side, DEPTH, 1) for side in (0, 1)]
    except UserError:
        return []


def _recorded_points(
    contents: Contents, own: Entrant, guest: Guest, judges: list[Judge], s: ShareSettings
) -> list[dict[str, Any]]:
    """Play the first points of the seed, so that none is chosen for its result.

    A player seldom blunders against the opponent that it trained with, so it meets planner too.
    """
    opponents = [guest.opponent, "planner"] if s.against is None else [s.against]
    serves, points = serves_for(s.points, s.seed, own.home_side(contents.rules)), []
    skip = own.policy().frameskip
    for number, opponent in enumerate(opponents):
        other = _loaded(opponent, contents.rules, s)
        labels = own.label, other.label + " (opponent)" * (other.label == own.label)
        for batch in batches_of(serves[number :: len(opponents)]):
            for point in trace(own.policy(), other.policy(), batch, contents.rules):
                if judges:
                    judged = judge_point(point, judges[point.serve.side], skip)
                    points.append(reviewed(contents.arrays, judged, labels))
                else:
                    points.append(replayed(contents.arrays, point, labels))
    return points
