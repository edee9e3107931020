"""A study's protocol: a paragraph for a paper, written from what its runs' folders hold."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

from ...players.store.registry import player_class
from ...players.store.specs import Spec
from ...pong_env.flight import MODELLED_RULES
from ...pong_env.rules import SIDES, Rules
from ...training.run_files.saved_run import SavedRun
from ...utils.aids import CAVEAT, in_words
from .sampler import Tuner

Groups = Mapping[str, Sequence[SavedRun]]


def protocol_of(groups: Groups, tunings: Mapping[str, Tuner]) -> str:
    groups = {name: [one for one in own if "points" in one.scored] for name, own in groups.items()}
    groups = {name: own for name, own in groups.items() if own}  # a run may fail to start
    if not groups:
        return "No run could be started."
    parts = _training, _budget, _aids, _scoring, _tests, _failures, _seeds, _software
    sentences = [sentence for part in parts for sentence in part(groups)]
    return " ".join([*sentences[:-1], *_tuning(tunings), sentences[-1]])


def listed(words: Iterable[Any]) -> str:
    *others, last = dict.fromkeys(map(str, words))
    return f"{', '.join(others)} and {last}" if others else last


def against_in_words(against: Sequence[str], rules: Sequence[Rules]) -> str:
    """Name the opponents, and say so if one that works from the rules does not know them."""
    names = []
    for name in against:
        models = Spec.parse(name).name in ("planner", "master")
        misleading = [own for own in rules if models and own.changed_beyond(MODELLED_RULES)]
        names.append(name + f" (which {CAVEAT})" * bool(misleading))
    return listed(names)


def _by_group(groups: Groups, words: Mapping[str, str]) -> str:
    """Return what holds for all the groups, or else each thing with its own groups."""
    if len(different := dict.fromkeys(words.values())) == 1:
        return next(iter(different))
    return "; ".join(
        f"{text} ({listed(name for name in groups if words[name] == text)})" for text in different
    )


def _all(groups: Groups) -> list[SavedRun]:
    return [run for own in groups.values() for run in own]


def _opponent_of(run: SavedRun) -> str:
    """Return whom a run's first learner trained against, as a spec or in words."""
    table = dict(run.table_of("right" if run.learner_name == "left" else "left"))
    if (name := str(table.pop("player"))) in ("self", "league"):
        return {"self": "themselves", "league": "a league"}[name]
    cls = player_class(name)
    usual = cls.Settings().model_dump(mode="json") if cls else {}
    spec = Spec(name, {k: v for k, v in table.items() if cls and v != usual.get(k)})
    return f"{spec}{', which learnt too' if len(run.learner_names) > 1 else ''}"


def _training(groups: Groups) -> list[str]:
    opponents = {name: _opponent_of(own[0]) for name, own in groups.items()}
    rules = {
        name: "the default rules" if own[0].rules == Rules() else f"the rules {own[0].rules}"
        for name, own in groups.items()
    }
    return [
        f"The runs trained against {_by_group(groups, opponents)}, "
        f"under {_by_group(groups, rules)}."
    ]


def _budget(groups: Groups) -> list[str]:
    def limits(run: SavedRun) -> str:
        asked = run.scored.get("budget", {})
        units = {
            "epochs": "{:,} epochs",
            "frames": "{:,} frames",
            "seconds": "{:g} s of its own processor time",
        }
        return " or ".join(text.format(asked[key]) for key, text in units.items() if key in asked)

    def spent(own: Sequence[SavedRun]) -> str:
        ends = [rows[-1] for one in own if (rows := one.metrics) and not one.scored.get("problem")]
        if not ends:
            return "no finished run"
        frames = sorted(end["frames"] for end in ends)
        text = " to ".join(dict.fromkeys(f"{one:,}" for one in (frames[0], frames[-1]))) + " frames"
        if "seconds" in own[0].scored.get("budget", {}):
            seconds = sorted(end["seconds"] for end in ends)
            span = dict.fromkeys(f"{one:.1f}" for one in (seconds[0], seconds[-1]))
            text += f" in {' to '.join(span)} s"
        return text

    budgets = {name: limits(own[0]) for name, own in groups.items()}
    taken = {name: spent(own) for name, own in groups.items()}
    return [
        f"Each had a budget of {_by_group(groups, budgets)}.",
        f"A run stops only between updates, and they took {_by_group(groups, taken)}.",
    ]


def _aids(groups: Groups) -> list[str]:
    aids = in_words({name: own[0].aids for name, own in groups.items()})
    others = "other " * bool(aids)
    if len(aids) < len(groups):
        aids.append(
            f"No {others}learner had any aid beyond its observations and the game's reward."
        )
    encodings = {}
    for name, own in groups.items():
        settings = own[0].table_of(own[0].learner_name)
        uses = {"symmetry": "the up-down flip", "scale_inputs": "rescaled or pooled inputs"}
        uses |= {"bins": "a grid over the state"}
        used = [words for key, words in uses.items() if settings.get(key)]
        unknown = "whatever their own code makes of the observations"
        is_own = "symmetry" not in settings or own[0].aids.get("search")
        encodings[name] = unknown if is_own else " and ".join(used) or "plain observations"
    return [*aids, f"The learners got {_by_group(groups, encodings)}."]


def _scoring(groups: Groups) -> list[str]:
    first = _all(groups)[0].scored
    against = against_in_words(first["against"], [own[0].rules for own in groups.values()])
    mean, each = ("mean ", " each") if len(first["against"]) > 1 else ("", "")
    sides = {}
    for name, own in groups.items():
        side = next((one.scored["side"] for one in own if not one.scored["problem"]), None)
        at_home = f"all on the {SIDES[side or 0]}, where it trained, since the sides differ"
        sides[name] = "half on each side" if side is None else at_home
    return [
        f"A run's score is its final player's {mean}win rate against {against}, over "
        f"{first['points']:,} fresh points{each}, {_by_group(groups, sides)}."
    ]


def _tests(groups: Groups) -> list[str]:
    scored = ((name, one.scored) for name, own in groups.items() for one in own)
    tested = {name: one["tests"] for name, one in scored if one.get("tests")}
    sides = {
        rules: "half on each side" if test["side"] is None else "on the side where each trained"
        for tests in tested.values()
        for rules, test in tests.items()
    }
    marked = [
        f"{name} under {rules} ({test['caveat']})"
        for name, tests in tested.items()
        for rules, test in tests.items()
        if test["caveat"]
    ]
    places = listed(f"{rules} ({where})" for rules, where in sides.items()) if sides else ""
    return [
        f"The final players were scored in the same way, with no more training, under {places}."
    ] * bool(sides) + [f"These played at a disadvantage: {'; '.join(marked)}."] * bool(marked)


def _failures(groups: Groups) -> list[str]:
    counts = {name: sum(bool(one.scored["problem"]) for one in own) for name, own in groups.items()}
    failed = [f"{count} of {name}" for name, count in counts.items() if count]
    if not failed:
        return ["No run diverged or failed."]
    return [f"The runs that diverged or failed score 0: {listed(failed)}."]


def _seeds(groups: Groups) -> list[str]:
    seeds = sorted({run.settings["seed"] for run in _all(groups)})
    is_run = len(seeds) > 2 and seeds == list(range(seeds[0], seeds[-1] + 1))
    named = f"{seeds[0]} to {seeds[-1]}" if is_run else listed(seeds)
    if len(seeds) == 1:
        return [f"The figures are from seed {named} alone, so they have no intervals."]
    return [
        f"The figures are means over seeds {named}, and intervals are 95% Student intervals with "
        "the seed as the unit."
    ]


def _tuning(tunings: Mapping[str, Tuner]) -> list[str]:
    if not tunings:
        return ["No sampler tuned any learner."]
    sentences = []
    for name, trials in tunings.items():
        counts = Counter(one.chosen_by for one in trials.all)
        ways = {"random": "drawn at random", "TPE": f"chosen by TPE in Optuna {version('optuna')}"}
        chosen = [f"{counts[way]} {words}" for way, words in ways.items() if counts[way]]
        ranges = ", ".join(f"{key} in {one}" for key, one in trials.space.items())
        failed = sum(bool(one.problem) for one in trials.all)
        sentences.append(
            f"{name} had {len(trials.all)} trials: {listed(['its defaults', *chosen])}, "
            f"over {ranges}."
            + f" {failed} of them diverged, failed or could not run."
            * bool(failed)
        )
    seeds = max(len(one.scores) for trials in tunings.values() for one in trials.all)
    return [
        *sentences,
        f"No trial was pruned, and each was scored on {seeds} seed(s) that are not among those "
        "reported. The intervals do not cover the luck of tuning.",
    ]


def _software(groups: Groups) -> list[str]:
    stages = [stage for run in _all(groups) for stage in run.made_from]
    versions = (f"{name} {number}" for one in stages for name, number in one["versions"].items())
    processors = sorted({stage["processor"] for stage in stages})
    devices = {run.settings["device"] for run in _all(groups)} - {"cpu"}
    return [
        f"Each run had one core of {listed(processors)}"
        + "".join(f" and the device {device}" for device in sorted(devices))
        + f", with {listed(versions)}."
    ]
