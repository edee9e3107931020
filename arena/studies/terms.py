"""A study's rows, put on equal terms: in their presets, their inputs and their budgets."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ...players.core.learner import Learner
from ...players.core.settings import LearningSettings
from ...players.learning.evolution.population_learner import PopulationLearner
from ...players.learning.fields import ENCODING
from ...players.store.specs import Spec
from ...pong_env.rules import SIDES, Rules
from ...training.config import EPOCH_SIZES, LIMITS, SAVE_EVERY, TrainConfig, overlay
from ...training.planning.building import build
from ...training.planning.games import epoch_within
from ...training.planning.resolving import resolve
from ...training.planning.run_spec import RunSpec, deciding_settings
from ...training.run_files.code_digests import digest
from ...training.run_files.provenance import Conditions, conditions_of
from ...training.schemes.scheme import Scheme
from ...utils.aids import HINTS
from ...utils.errors import UserError
from ...utils.notes import no_notes
from ...utils.settings import as_text, flattened

Given = dict[str, Any]  # the settings of `train`
LONGEST_NAME = 48  # Windows limits a whole path to 260 characters
# Unlike learners are compared in these settings. Their others are part of their algorithms.
_OF_EVERY_LEARNER = {*LearningSettings.model_fields, *ENCODING} - {"games", "size"}


@dataclass(frozen=True)
class StudyRow:
    """What the runs of one row have in common, which is everything but their seeds."""

    name: str
    asked: Given  # what the user wrote
    given: Given  # the same, on equal terms with the other rows
    encoding: Mapping[str, str]  # whether each of a user's own learners has the input encoding

    @cached_property
    def spec(self) -> RunSpec:
        with no_notes():  # each run gives its own
            return resolve(self.given)

    @cached_property
    def settings(self) -> dict[str, str]:
        return deciding_settings(self.spec.as_table())

    @cached_property
    def conditions(self) -> Conditions:
        return conditions_of(self.spec)

    @property
    def learners(self) -> list[str]:
        """The players that are scored. The first gives the row's score."""
        return [name for name, one in self.spec.players.items() if one.learns] or ["left"]

    def with_left(self, left: Spec) -> "StudyRow":
        """Return the row with other settings for its left player, which keeps its preset."""
        row = replace(self, asked=self.asked | {"left": left}, given=self.given | {"left": left})
        preset = self.settings.get("left.preset")
        if row.settings.get("left.preset") == preset or "preset" in left.options:
            return row
        return self.with_left(left.with_options(preset=preset))


def folder_name(text: str) -> str:
    """Return what the names of a row's folders start with."""
    name = re.sub(r"[^\w.,=+-]", "_", text.replace(", ", ",")).lstrip("._")
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 7]}-{digest(text)[:6]}"


def check_run(given: Given, on_ray: bool = False) -> Scheme:
    """Build a run's players, to find any mistake. Only Ray's workers need have the device."""
    if any(not isinstance(given.get(side, ""), str | Spec | dict | type | Path) for side in SIDES):
        raise UserError("Each run needs a new player, so give a spec or a class, and no object.")
    with no_notes():
        return build(resolve(given | {"device": "cpu"} if on_ray else given))


def on_equal_terms(
    asked: Mapping[str, Given],
    schemes: Sequence[Scheme],
    is_comparison: bool = False,
    epoch_lengths: Mapping[str, int] = {},
) -> list[StudyRow]:
    """Return a row for each name, given its players as `check_run` has built them.

    Whatever only some rows would get without asking is switched off for all of them. A row whose
    folder name is in `epoch_lengths` has runs already, and keeps the length of their epochs.
    """
    presets, hinted, has_encoding = defaultdict(set), set(), True
    for name, learner in (one for scheme in schemes for one in _new_learners(scheme)):
        has_encoding &= learner.has_encoding
        if "preset" not in learner.given:
            presets[name, type(learner)].add(learner.settings.if_reserved("preset"))
        if isinstance(learner, PopulationLearner):
            hinted.add("hints" in learner.aids())
    are_unlike = len({tuple(one.name() for one in own.learners.values()) for own in schemes}) > 1
    lengths = {_usual_epoch(scheme.spec) for scheme in schemes} - {0}
    common_epoch = min(lengths) if lengths and (are_unlike or len(lengths) > 1) else None

    rows = []
    for (title, own), scheme in zip(asked.items(), schemes, strict=True):
        given, encoding = own, {}
        for name, learner in _new_learners(scheme):
            s, off = learner.settings, {}
            if isinstance(learner, PopulationLearner) and (
                is_comparison or are_unlike or len(hinted) > 1
            ):
                off |= {hint: 0 for hint in HINTS if hint in s.reserved()}
            if not s.encoding_needs:
                encoding |= {f"{name}.{key}": as_text(learner.has_encoding) for key in ENCODING}
            elif not has_encoding and not s.init:
                off |= {key: False for key in ENCODING if getattr(s, key, False)}
            if len(presets[name, type(learner)]) > 1:
                off["preset"] = "plain"
            given = _with_defaults(given, scheme, name, off)
        kept = epoch_lengths.get(folder_name(title))
        rows.append(
            StudyRow(title, own, _budgeted(given, scheme.spec, common_epoch, kept), encoding)
        )
    return rows


def _new_learners(scheme: Scheme) -> Iterator[tuple[str, Learner]]:
    """Yield the learners that start anew, with their names. A saved one keeps its settings."""
    return ((name, one) for name, one in scheme.learners.items() if not scheme.entrants[name].file)


def _with_defaults(given: Given, scheme: Scheme, name: str, defaults: Given) -> Given:
    """Add settings to the spec of a side or a rival, unless it names them itself."""

    def completed(player: Any) -> Spec:
        spec = Spec.parse(player)
        return spec.with_options(**defaults | spec.options)

    config = scheme.spec.config
    if not defaults or name in SIDES:
        return given | {name: completed(getattr(config, name))} if defaults else given
    # A fork's own rivals come before those that it is given.
    rivals, place = TrainConfig.parse(given, "train").rival, scheme.rivals[::-1].index(name)
    rivals[-1 - place] = completed(rivals[-1 - place])
    return given | {"rival": rivals}


def _usual_epoch(spec: RunSpec) -> int:
    return sum(games.frames or 0 for games in spec.games)


def _budgeted(given: Given, spec: RunSpec, common_epoch: int | None, kept: int | None) -> Given:
    """Give a run its limits, and epochs that let it stop close to them.

    Where the rows' own epochs differ, a budget in epochs is the frames of so many `common_epoch`s.
    """
    config, length = spec.config, _usual_epoch(spec)
    limits = {name: getattr(config, name) for name in LIMITS if getattr(config, name) is not None}
    if config.fork and config.seconds:  # a fork's metrics count its parent's seconds too
        raise UserError("Give a sweep of forks its budget as a total of --frames or --epochs.")
    if config.fork:
        return overlay(given, limits)
    given = {"save_every": SAVE_EVERY, "tight_epochs": True} | given
    if any(given.get(name) for name in EPOCH_SIZES):
        return overlay(given, limits)
    if common_epoch and "epochs" in limits:
        frames, length = limits.pop("epochs") * common_epoch, common_epoch
        limits["frames"] = min(frames, limits.get("frames", frames))
    if "epochs" not in limits:
        kept = kept or epoch_within(length, **limits)
    is_usual = kept in (None, _usual_epoch(spec))
    return overlay(given, limits | ({} if is_usual else {"frames_per_epoch": kept}))


def unnamed_differences(rows: Sequence[StudyRow]) -> list[dict[str, str]]:
    """Return, for each row, the settings in which it differs from another without saying so."""
    written = [_as_written(row.asked) for row in rows]
    named = {key for key in set().union(*written) if len({own.get(key) for own in written}) > 1}
    comparable, values = [_comparable(row) for row in rows], defaultdict(set)
    for place, value in (item for own in comparable for item in own.items()):
        values[place].add(value)
    return [
        {
            key: value
            for (key, player), value in own.items()
            if len(values[key, player]) > 1
            and not {key, key.partition(".")[0]} & named & said.keys()
        }
        for own, said in zip(comparable, written, strict=True)
    ]


def _as_written(asked: Given) -> dict[str, str]:
    """Return what a user wrote, with keys such as `left.lr`."""
    sides = {side: Spec.parse(asked[side]) for side in SIDES if side in asked}
    tables = {side: {"player": one.head} | one.options for side, one in sides.items()}
    rules = {"rules": Rules.of(asked["rules"]).model_dump()} if "rules" in asked else {}
    return {key: as_text(value) for key, value in flattened(asked | tables | rules).items()}


def _comparable(row: StudyRow) -> dict[tuple[str, str | None], str]:
    """Key each of a row's settings by the player that it belongs to, if others may lack it."""
    keyed = {}
    for key, value in (row.settings | dict(row.encoding)).items():
        owner, _, name = key.rpartition(".")
        is_common = name in _OF_EVERY_LEARNER or name == "player"
        keyed[key, None if is_common else row.settings.get(f"{owner}.player")] = value
    return keyed
