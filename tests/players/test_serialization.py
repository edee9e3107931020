"""A user's ordinary state is saved, is restored in place, and yields to a fork's new settings."""

import dataclasses
import functools
from collections import deque

import numpy as np
import pytest
import torch
from helpers import assert_same_run
from setups import QUICK, ROOT
from torch import nn

from pongbox.players import Evolver, Learner, ModulePolicy, Player, Policy
from pongbox.players.store.loading import load_entrant
from pongbox.training import check_player, match, train
from pongbox.utils.storage.saved_parts import same
from pongbox.utils.storage.tensor_file import read_tree, write_tree

START = np.zeros(2)


class Base(Learner):
    def build(self):
        self.net = nn.Linear(8, 3)

    def policy(self, sample=False):
        return ModulePolicy(self, self.net, sample)

    def learn(self, experience):
        return {}


@dataclasses.dataclass(slots=True)
class Tally:
    count: int = 0
    recent: list = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class Step:
    number: int


class Sharing(Base):
    calls = 0

    def build(self):
        super().build()
        self.net.steps, self.tally = 0, Tally()
        self.counts, self.queue, self.moved = np.zeros(3), deque(maxlen=2), START
        self.look, self.push = functools.partial(np.take, self.counts), self.queue.append
        self.tensor, self.seen = torch.from_numpy(self.counts), {}

    def learn(self, experience):
        self.calls, self.moved = self.calls + 1, self.moved + 1
        self.net.steps, self.tally.count = self.net.steps + 1, self.tally.count + 1
        self.tally.recent.append(Step(self.calls))
        self.counts += 1
        self.push(self.calls)
        self.seen[experience.obs[0, 0].tobytes()] = self.calls
        terms = self.look(0), self.tensor[0], self.net.steps, self.tally.count, self.moved[0]
        return {"loss": sum(terms) + sum(self.queue) + self.tally.recent[0].number + len(self.seen)}


def test_ordinary_state_resumes_and_stays_shared():
    whole, half = (train(Sharing(), epochs=epochs, **QUICK) for epochs in (4, 2))
    train(resume=half.path, code=[Sharing], epochs=4, quiet=True)
    assert_same_run(whole.path, half.path, 4)
    assert not START.any()


def test_check_player_compares_metrics():
    class Closed(Base):
        def build(self):
            super().build()
            calls = []
            self.count = lambda: calls.append(1) or len(calls)

        def learn(self, experience):
            return {"calls": self.count()}

    with pytest.raises(AssertionError, match="resumed run"):
        check_player(Closed)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "entry"),
    [
        (300_000, lambda i: ((i % 20, i // 20, True), np.full(3, i, np.float32))),
        (30_000, lambda i: (i, [0, 0.5 * i, i])),
        (30_000, lambda i: (str(i), i if i % 2 else np.float32(i))),
        (25_000, lambda i: ((np.int64(i),), {"q": np.full(1 + i % 2, i)})),
    ],
)
def test_a_large_table_is_saved_with_a_small_header(size, entry):
    class Tabular(Base):
        def build(self):
            super().build()
            self.table, self.last = {}, None

    player = load_entrant(Tabular()).player
    player.table.update(map(entry, range(size)))
    player.last = player.table[key := entry(7)[0]]
    file = train(player, epochs=0, **QUICK).path / "epoch_000000/left.safetensors"
    assert int.from_bytes(file.read_bytes()[:8], "little") < 4e6
    loaded = load_entrant(file, code=[Tabular]).player
    assert list(loaded.table) == list(player.table) and loaded.last is loaded.table[key]
    assert repr(list(loaded.table.items())[::997]) == repr(list(player.table.items())[::997])


def test_a_tree_with_very_many_arrays_is_read_back(tmp_path):
    tree = {"rows": [np.arange(i % 3, dtype=np.int16) for i in range(21_000)], "text": "x" * 2**21}
    write_tree(tmp_path / "file", "test", tree)
    assert same(read_tree(tmp_path / "file", "test"), tree | {"format": 3})


def test_state_that_learning_adds_is_refused_after_one_epoch():
    class Late(Base):
        def learn(self, experience):
            self.seen = {1}

    rows = []
    with pytest.raises(ValueError, match=r"cannot save self\.seen"):
        train(Late(), epochs=40, on_epoch=rows.append, **QUICK)
    assert len(rows) == 1


class Tuned(Base):
    class Settings(Learner.Settings):
        lr: float = 1e-2
        window: int = 2
        spread: float = 1.0

    def build(self):
        super().build()
        s = self.settings
        self.adam = torch.optim.Adam(self.net.parameters(), s.lr)
        self.halving = torch.optim.lr_scheduler.MultiStepLR(self.adam, [1], 0.5)
        self.recent, self.scale = deque(maxlen=s.window), torch.tensor(s.spread)
        self.learnt = np.full(2, s.spread)

    def learn(self, experience):
        self.net.zero_grad()
        self.net.weight.sum().backward()
        self.adam.step()
        self.halving.step()
        self.recent.append(1)
        self.learnt += 1
        return {"rate": self.adam.param_groups[0]["lr"]}


def test_a_forks_settings_reach_what_build_made_and_keep_the_skill(capsys):
    run = train(Tuned(), epochs=2, **QUICK)
    fork = train(Tuned(lr=1e-5, window=3, spread=2), fork=run.path, epochs=3, quiet=True)
    assert fork.metrics[-1]["left_rate"] == pytest.approx(0.5e-5)
    assert (len(fork.left.recent), fork.left.scale.item()) == (3, 2)
    assert fork.left.adam.state[fork.left.net.weight]["step"] == fork.left.updates
    assert torch.allclose(fork.left.net.weight, run.left.net.weight, atol=1e-4)
    assert "self.learnt has been learnt" in capsys.readouterr().err


def test_a_fork_of_the_cma_example_keeps_its_weights():
    file = ROOT / "examples/cma_player.py"
    run = train(f"{file}:population=8,trials=2,hidden=4", epochs=6, **QUICK)
    fork = train(f"{file}:sigma=1e-4,population=6", fork=run.path, epochs=7, quiet=True)
    assert fork.left.updates > run.left.updates
    assert 0 < np.abs(fork.left.weights - run.left.weights).max() < 0.01


@pytest.mark.parametrize("rules", ["win_reward=0,loss_reward=0", "default"])
@pytest.mark.parametrize("style", ["adds", "sets once"])
def test_an_evolver_that_leaves_its_weights_as_they_are_does_not_drift(style, rules):
    class Still(Evolver):
        def ask(self, rng):
            return rng.standard_normal((8, len(self.weights)))

        def tell(self, population, fitness):
            if style == "adds" or not self.updates:
                self.weights += 0

    player = Still(population=8, trials=2)
    before = load_entrant(player).player.weights.copy()
    assert train(player, rules=rules, epochs=3, **QUICK).left.updates > 1
    np.testing.assert_array_equal(player.weights, before)


def test_a_policy_or_player_that_skips_its_base_class_is_told_not_to():
    class Upward(Policy):
        def __init__(self, player):
            if player:
                super().__init__(player.settings.frameskip, player.view)
            self.action = 1

        def act(self, obs):
            assert obs.ndim == 4 and self.frameskip == 3
            return np.full(len(obs), self.action)

    class Riser(Player):
        def policy(self, sample=False):
            return Upward(self)

    class Skipping(Player):
        def policy(self, sample=False):
            return Upward(None)

    class Rude(Riser):
        def __init__(self):
            pass

    assert match(Riser(obs="pixels", frameskip=3), "tracker", points=4).points == 4
    for kind in (Rude, Skipping):
        with pytest.raises(ValueError, match=r"super\(\).__init__"):
            match(kind(), "tracker")
