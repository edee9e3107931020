"""An edit to pongbox takes effect at once, and old saves open after it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import pytest
from helpers import run_ok
from setups import QUICK, ROOT

from pongbox.players import PPO, load_policy
from pongbox.players.store.loading import load_entrant
from pongbox.training import train
from pongbox.utils.settings import Older

pytestmark = pytest.mark.slow

PACKAGES = "adapters arena cli engine models players pong_env training utils viewer"


@pytest.fixture
def install():
    """A copy of the source, with a function that edits it and one that runs a program on it."""
    for name in PACKAGES.split():
        shutil.copytree(ROOT / name, f"site/pongbox/{name}")
    for name in ("__init__.py", "__init__.pyi"):
        shutil.copy(ROOT / name, "site/pongbox")

    def edit(file, old, new):
        text = (path := Path("site/pongbox", file)).read_text(encoding="utf-8")
        assert text.count(old) == 1
        path.write_text(text.replace(old, new), encoding="utf-8")

    def run(program):
        return run_ok([sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": "site"})

    return edit, run


FLIGHTS = """
import numpy as np
from pongbox.pong_env.solving.search import coming_flights
from pongbox.utils.machine.jit import on_first_compile
with on_first_compile(lambda: print("compiled")):
    print(coming_flights(np.float32(4), np.float32(2), 1)[0][1])
"""


def test_the_kernel_cache_follows_other_files_and_nothing_else(install):
    edit, run = install
    edit("pong_env/motion.py", "min(speed_up * speed,", "min(speed_up * speed + 1,")
    assert run(FLIGHTS).split() == ["compiled", "9.0"]
    edit("players/ppo.py", "Field(0.2,", "Field(0.3,")
    Path("site/pongbox/pong_env/motion.py").touch()
    assert run(FLIGHTS).split() == ["9.0"]
    edit("pong_env/motion.py", "f32(16)", "f32(7)")
    assert run(FLIGHTS).split() == ["compiled", "7.0"]
    assert len(list(Path("site").rglob("search.coming_flights*"))) == 1


OPENING = """
import pytest
from pongbox.players.store.loading import load_entrant
from pongbox.training import match, train
from pongbox.utils.notes import notes_to
for spec in ("master", "champion", "today"):
    entrant = load_entrant(spec)
    assert (entrant.player.settings.warmth, entrant.player.settings.spin) == (0.5, 0)
    assert entrant.rules.gravity == 0
assert train(resume="today", epochs=2, quiet=True).left.settings.spin == 0
assert train(resume="old", epochs=3, quiet=True).left.settings.spin == 0
assert load_entrant("ppo").player.settings.spin == 3
for spec in ("planner", "ppo:foresight=true"):
    with notes_to((notes := []).append):
        load_entrant(spec).policy().note_unknown_rules(rules := entrant.rules.of("gravity=1"))
    assert "gravity" in notes[0]
with pytest.raises(ValueError, match="does not model the rule gravity"):
    match("solver", "tracker", rules=rules)
"""


def test_a_new_setting_or_rule_is_one_line_and_old_saves_open(install):
    edit, run = install
    train("ppo", "league", out="today", epochs=1, **QUICK)
    shutil.copytree(ROOT / "tests/fixtures/format_2/handicaps", "old")
    spin = "    spin: Annotated[int, Older(0)] = 3\n"
    edit("players/ppo.py", "    passes: int", f"    warmth: float = 0.5\n{spin}    passes: int")
    imports = "from typing import Annotated\nfrom ..utils.settings import Older\n"
    edit("players/ppo.py", "import numpy as np\n", f"import numpy as np\n{imports}")
    edit(
        "pong_env/rules.py",
        "    frame_limit: int",
        "    gravity: float = 0.0\n    frame_limit: int",
    )
    edit("training/schemes/sampling.py", "    every: int", "    patience: int = 3\n    every: int")
    run(OPENING)


def test_a_users_new_setting_takes_its_older_value_and_a_lost_one_is_named():
    def version(**annotations):
        fields = {"__annotations__": annotations, "__module__": __name__}
        settings = type("Settings", (PPO.Settings,), fields | dict.fromkeys(annotations, 2))
        return type("Mine", (PPO,), {"Settings": settings})

    run = train(version(first=int)(), epochs=0, **QUICK)
    newer = version(first=int, second=Annotated[int, Older(1)])
    assert load_entrant(run.path, code=[newer]).player.settings.second == 1
    with pytest.raises(ValueError, match="has the setting first"):
        load_policy(run.path, code=[version()])


def test_no_flipped_bit_in_a_header_goes_unnoticed():
    file = train("ac:hidden=2", epochs=1, **QUICK).path / "epoch_000001/left.safetensors"
    data, policy = file.read_bytes(), load_policy(file)
    for at in range(8, 8 + int.from_bytes(data[:8], "little")):
        file.write_bytes(data[:at] + bytes([data[at] ^ 1 << at % 4]) + data[at + 1 :])
        with pytest.raises(ValueError, match=r"damaged|Upgrade"):
            load_policy(file)
    file.write_bytes(data)
    assert (load_policy(file).weights == policy.weights).all()


def test_without_the_compiler_a_built_in_network_gets_a_message():
    words = [sys.executable, "-m", "pongbox.cli", "match", "champion", "tracker"]
    env = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(words, env=env, capture_output=True, text=True)
    assert (done.returncode, "NUMBA_DISABLE_JIT" in done.stderr) == (2, True)


SWEEP = """
import pongbox
try:
    pongbox.sweep(seeds=1, epochs=0, points=2, gifs=False, eval_every=0, out="s", workers=1)
except ValueError as error:
    print(error)
"""


def test_a_study_is_voided_by_code_that_plays_or_learns_and_not_by_comments_or_pages(install):
    edit, run = install
    assert not run(SWEEP)
    edit("players/actor_critic.py", '"""Advantage actor-critic', '# A comment.\n\n"""Reworded')
    edit("arena/reports/page.py", "MOST_GIF_BYTES = 12", "MOST_GIF_BYTES = 11")
    assert not run(SWEEP)
    edit("training/epochs/rounds.py", "= 128, 1024", "= 64, 1024")
    edit("utils/seeds.py", '"little") >> 1', '"little") >> 2')
    refusal = run(SWEEP)
    assert "training/epochs/rounds.py has changed; pongbox's utils/seeds.py has changed" in refusal
