"""A run's settings. The flags, config.toml, `train()` and the docs all come from this class."""

import inspect
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from ..players.store.specs import Spec
from ..pong_env.rules import RULES_VERSION, SIDES, Rules, kind_in
from ..utils.errors import UserError
from ..utils.files.toml_file import read_toml
from ..utils.settings import OneOrMany, Settings, plain_name
from ..utils.user_code.files import file_in_spec

CONFIG_FORMAT = 2
DEFAULT_EPOCHS = 200
SAVE_EVERY, EARLY_SAVES = 50, (2, 5, 10, 20)  # early saves show a quick learner learning
LIMITS = ("epochs", "frames", "seconds")
EPOCH_SIZES = ("frames_per_epoch", "episodes_per_epoch")
# Settings that a resumed run takes over, but may change.
RECORD_KEEPING = ("save_every", "keep_replay", "gifs", "eval_every", "eval_points", "tensorboard")
# Settings that decide what a run does, beside its players and rules. A save holds these.
EXPERIMENT = (
    "seed",
    *EPOCH_SIZES,
    "tight_epochs",
    "games",
    "shards",
    "burst",
    "burst_growth",
    "left_only_from",
)
# Settings of one invocation.
PLACEMENT = ("workers", "ray", "processor_time", "device", "watch", "quiet", "code")
ORIGIN = ("out", "resume", "fork")
PLAYERS = ("left", "right", "pool", "rival")


class TrainConfig(Settings):
    left: Any = Field("ac", description="the left player, as a spec")
    right: Any = Field("tracker", description="the right player: a spec, self or league")
    pool: OneOrMany = Field([], description="another player for the league's pool; repeatable")
    rival: OneOrMany = Field([], description="another learner for the league; repeatable")
    rules: Any = Field(None, description="key=value,… or default (default: the saved players' own)")
    seed: int = Field(0, ge=0, lt=2**63, description="decides everything that is random")

    epochs: int | None = Field(None, ge=0, description="stop at this epoch (200 without any limit)")
    frames: int | None = Field(None, ge=0, description="stop at this total of frames")
    seconds: float | None = Field(None, gt=0, description="stop after this much training time")

    frames_per_epoch: int | None = Field(
        None, ge=1, description="an epoch's length (default: what the learners prefer)"
    )
    episodes_per_epoch: int | None = Field(
        None, ge=1, le=10**9, description="an epoch's length in finished points instead"
    )
    tight_epochs: bool = Field(
        False, description="let a population end a short epoch on time, as studies do"
    )
    games: int | None = Field(
        None,
        ge=1,
        le=2**22,
        description="games at once (default: the fewest that a learner prefers)",
    )
    shards: int | None = Field(
        None, ge=1, le=4096, description="fixed groups of games, and so the most useful workers"
    )
    burst: int = Field(0, ge=0, description="two learners take turns of this many epochs")
    burst_growth: float | None = Field(
        None, ge=1, le=100, description="each round of turns is this many times longer"
    )
    left_only_from: int | None = Field(None, ge=0, description="from this epoch only left learns")

    save_every: int | None = Field(
        None, ge=1, description="epochs between saves (default: 50, and also 2, 5, 10 and 20)"
    )
    keep_replay: int = Field(2, ge=1, description="newest saves that keep their replay")
    gifs: bool = Field(True, description="record a GIF with each save")
    eval_every: int = Field(25, ge=0, description="epochs between ladder evaluations; 0 is never")
    eval_points: int = Field(128, ge=1, le=100_000, description="points against each ladder player")
    tensorboard: bool = Field(False, description="write TensorBoard events too")

    out: Path | None = Field(None, description="the run folder (default: a new one in saves/)")
    resume: Path | None = Field(None, description="go on with this run, or one of its epochs")
    fork: Path | None = Field(None, description="start from this run or epoch, with changes")
    code: OneOrMany = Field([], description="a file with classes that a save needs; repeatable")

    workers: int = Field(0, ge=0, le=1024, description="processes that play; 0 is one per core")
    ray: str | None = Field(None, description="the address of a Ray cluster for the workers")
    processor_time: bool = Field(
        False, description="count seconds in processor time, which needs --workers 1"
    )
    device: str = Field("cpu", description="where networks run: cpu, cuda or mps")
    watch: bool = Field(False, description="show a game in a window while training")
    quiet: bool = Field(False, description="show notes only, and no progress")

    def saves_at(self, epoch: int) -> bool:
        if self.save_every is None:
            return epoch % SAVE_EVERY == 0 or epoch in EARLY_SAVES
        return epoch % self.save_every == 0

    def named_code(self) -> list[Any]:
        """Return the user's code that these settings name, which a save of the run may need."""
        given = (self.left, self.right, *self.pool, *self.rival)
        specs = [
            Spec.parse(one) for one in given if isinstance(one, Spec | str | Path | dict | type)
        ]
        words = [word for spec in specs for word in (spec.head, *spec.options.values())]
        own = [thing for spec in specs for thing in spec.code]
        own += filter(None, [*filter(inspect.isfunction, words), kind_in(self.rules)])
        return [*self.code, *own, *filter(None, map(file_in_spec, words))]

    @field_validator("out", "resume", "fork")
    @classmethod
    def _expand_home(cls, path: Path | None) -> Path | None:
        return path and path.expanduser()

    @field_validator("device")
    @classmethod
    def _known_device(cls, device: str) -> str:
        if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", device.lower()):
            raise ValueError("it should be cpu, cuda, cuda:N or mps")
        return device.lower()

    @model_validator(mode="after")
    def _no_contradictions(self) -> Self:
        for first, second in (EPOCH_SIZES, ("resume", "fork")):
            if getattr(self, first) is not None and getattr(self, second) is not None:
                raise ValueError(f"Give {flag(first)} or {flag(second)}, not both.")
        if self.processor_time and (self.workers != 1 or self.ray):
            raise ValueError("--processor-time counts one process, so it needs --workers 1.")
        return self


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def scheme_named(right: Any) -> Spec | None:
    """Return the spec, if it is `self` or `league` rather than a player."""
    if not isinstance(right, Spec | str | Mapping):
        return None
    spec = Spec.parse(right)
    if spec.name == "self" and spec.options:
        raise UserError("'self' takes no settings. Give them to the left player.")
    return spec if spec.name in ("self", "league") else None


def players_in(table: Mapping[str, Any]) -> dict[str, Any]:
    """Return the sides and rivals in a run's own config.toml, by name."""
    rivals = table["rival"] if isinstance(table.get("rival"), list) else []
    named = {str(one["name"]): one for one in rivals if isinstance(one, dict) and "name" in one}
    return {side: table[side] for side in SIDES if side in table} | named


def overlay(
    stored: Mapping[str, Any], given: Mapping[str, Any], base: Rules | None = None
) -> dict[str, Any]:
    """Lay `given` settings over `stored` ones.

    One limit replaces all limits, and rules are changed key by key, starting from `base`.
    """
    replaced = {name for group in (LIMITS, EPOCH_SIZES) if given.keys() & group for name in group}
    if "games" in given and str(given["games"]) != str(stored.get("games")):
        replaced.add("shards")
    if "resume" in given:
        replaced.add("fork")
    merged = {key: value for key, value in stored.items() if key not in replaced} | dict(given)
    if "rules" in stored and "rules" in given:
        merged["rules"] = Rules.of(given["rules"], Rules.of(stored["rules"], base))
    return merged


def read_config(path: Path) -> dict[str, Any]:
    """Return the settings in a TOML file, without what a run's config.toml says about itself."""
    values: dict[str, Any] = {}
    for key, value in read_toml(path).items():
        if plain_name(key) in values:
            raise UserError(f"'{path}' sets {plain_name(key)} twice. Keep one.")
        values[plain_name(key)] = value
    if not values:
        raise UserError(f"'{path}' has no settings in it. Add some, or leave out --config.")
    if values.get("format") == 1:
        from ..players.store.format_1 import lift_config

        values = lift_config(values)
    if "format" in values:
        values = _with_older_values(values)
    for key, newest in (("format", CONFIG_FORMAT), ("rules_version", RULES_VERSION)):
        if not isinstance(found := values.pop(key, newest), int) or found > newest:
            raise UserError(f"'{path}' has {key} {found}, newer than {newest}. Upgrade pongbox.")
    return {key: value for key, value in values.items() if key not in ("version", "parent")}


def completed(table: Any, cls: type[Settings] | None = None) -> Any:
    """Return a saved table, or a list of them, with the older value of each setting it lacks."""
    from ..players.store.registry import player_class

    if isinstance(table, list):
        return [completed(one) for one in table]
    if not isinstance(table, dict):
        return table
    named = player_class(str(table.get("player")))
    cls = named.Settings if named else cls
    return cls.declared_older_values() | table if cls else table


def _with_older_values(values: dict[str, Any]) -> dict[str, Any]:
    """A run's own config.toml lists every setting, so one that it lacks has been added since."""
    players = {name: completed(values[name]) for name in PLAYERS if name in values}
    rules = {"rules": completed(values["rules"], Rules)} if "rules" in values else {}
    return TrainConfig.declared_older_values() | values | players | rules


def given_settings(config_file: str | Path | None, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return what the user asked for: a TOML file's settings, overridden by the flags."""
    given = {plain_name(key): value for key, value in flags.items() if value is not None}
    return overlay(read_config(Path(config_file).expanduser()), given) if config_file else given


def with_default_workers(given: dict[str, Any]) -> dict[str, Any]:
    """Keep a call from Python in this process, unless it names `workers` or `ray`."""
    return {"workers": 0 if given.get("ray") else 1} | given
