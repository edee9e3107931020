"""The page's game and players are the engine's."""

import numpy as np
import pytest
import torch
from browser import agreement, opened
from torch import nn

import pongbox
from pongbox.players import ModulePolicy, Player, Policy, load_policy
from pongbox.players.store.loading import load_entrant
from pongbox.pong_env import Transform

pytestmark = pytest.mark.slow

UNEVEN = "left_paddle_height=24,right_paddle_speed=6,speed_up=1.3"
ODD = (
    "paddle_height=17..45,left_paddle_speed=3.3..9,speed_up=1.0..1.21,frame_limit=400,"
    "paddle_inertia=0.37,paddle_overhang=0.43,slope_kept=0.3,bend=1.7,top_slope=2.1"
)


@pytest.fixture(autouse=True)
def _brief_ratings(monkeypatch):
    """Ratings only put a page's opponents in order, which no test here looks at."""
    monkeypatch.setattr("pongbox.arena.sharing.page.RATING_POINTS", 10)


@pytest.mark.parametrize("rules", [None, UNEVEN, ODD])
def test_a_thousand_points_are_equal_bit_for_bit(browser, rules):
    with opened(browser, pongbox.share("predictor", points=0, rules=rules)) as page:
        assert agreement(page, "predictor", load_policy("predictor"), 1000, rules) == 1


def test_the_scripted_players_are_always_there(browser):
    with opened(browser, pongbox.share("tracker:noise=0.1,sticky=0.3,label=A", points=0)) as page:
        for name in ("random", "tracker", "predictor", "easy", "medium", "hard"):
            assert agreement(page, name, load_policy(name), 20) == 1
        assert agreement(page, "A", load_policy("tracker:noise=0.1,sticky=0.3"), 20) == 1


def lively(spec):
    """Return a new player whose weights are large enough for its moves to vary."""
    entrant = load_entrant(spec, seed=3)
    player = getattr(entrant.player, "dqn", entrant.player)
    noise = np.random.default_rng(1).standard_normal(len(player.weights), np.float32)
    player.weights = player.weights + 0.15 * noise
    return entrant.player


KINDS = [
    "ac",
    "vpg:frameskip=1,stack=3,activation=tanh",
    "dqn:hide=velocities,stack=2,delay=3",
    "two-memory",
    "ga:noise=0.05,flicker=0.2,sticky=0.25,transform=hide_opponent",
    "ac:obs=dict",
    "ppo:foresight=true,stack=2,delay=2,noise=0.01",
    "ppo:model=gru,hide=velocities",
    "ppo:model=lstm,foresight=true",
    "es:obs=pixels",
    "ac:obs=pixels,bands=0,size=21,hide=opponent,delay=5",
    "ac:obs=pixels,model=cnn,noise=0.02,flicker=0.1",
    "ppo:obs=pixels,model=lstm,stack=1,bands=5",
    "imitate",
]


@pytest.mark.parametrize("spec", KINDS)
def test_each_kind_of_network_picks_the_engines_action(browser, spec):
    player = lively(spec)
    shared = pongbox.share(player, points=0, rules=UNEVEN)
    with opened(browser, shared) as page:
        policy = load_policy(player, rules=UNEVEN)
        assert agreement(page, shared.live[0], policy, 60, UNEVEN) >= 0.999


@pytest.mark.parametrize("spec", ["q-learning", "neat:population=8,trials=2,add_node=1,stack=2"])
def test_a_table_and_a_grown_network_play_live(browser, spec):
    how = {"games": 64, "gifs": False, "eval_every": 0, "quiet": True}
    run = pongbox.train(spec, epochs=1, frames_per_epoch=100_000, **how)
    shared = pongbox.share(run.left, points=0)
    with opened(browser, shared) as page:
        assert agreement(page, shared.live[0], load_policy(run), 30) >= 0.999


def test_master_and_every_epoch_of_a_run(browser, trained):
    shared = pongbox.share("master", trained, points=0)
    assert shared.path.stat().st_size < 1e6
    with opened(browser, shared) as page:
        assert agreement(page, shared.live[0], load_policy("master"), 20) >= 0.999
        for stage, epoch in list(enumerate((0, 4, 8, 12)))[1:]:
            policy = load_policy(f"{trained}:epoch={epoch}")
            assert agreement(page, "ac", policy, 10, stage=stage) >= 0.999
        assert agreement(page, "ac", load_policy(f"{trained}:epoch=4"), 10) < 0.99
        assert page.evaluate("pongbox.data.programs.length") == 2


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Linear(8, 16), nn.LayerNorm(16), nn.GELU(), nn.Dropout())
        self.block = nn.Sequential(
            nn.utils.parametrizations.weight_norm(nn.Linear(16, 16)),
            *(nn.BatchNorm1d(16), nn.SiLU(), nn.LeakyReLU(inplace=True), nn.ELU(), nn.PReLU()),
            *(nn.Softplus(), nn.Mish(), nn.Hardtanh(), nn.RMSNorm(16), nn.Hardswish()),
        )
        self.cells, self.actor, self.critic = (
            nn.Embedding(4, 16),
            nn.Linear(16, 3),
            nn.Linear(16, 1),
        )

    def forward(self, obs):
        obs = obs.clone()
        obs[:, 0] *= 2
        hidden = self.first(obs) + 0.1 * self.cells((2 * obs[:, 1] + 2).long().clamp(0, 3))
        hidden = hidden + 0.2 * self.block(hidden) - hidden.std(dim=1, keepdim=True)
        hidden = nn.functional.normalize(hidden) * hidden.max(dim=1, keepdim=True).values
        return self.actor(hidden).log_softmax(dim=1), self.critic(hidden)


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Linear(2, 8), nn.Linear(32, 3)
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.smooth = nn.Conv1d(4, 4, 3, padding="same", groups=2)

    def forward(self, obs):
        tokens = self.layer(self.embed(8 * obs.view(-1, 4, 2)))
        return self.head(self.smooth(tokens).flatten(1))


class Remembering(nn.Module):
    memory_size = 32

    def __init__(self):
        super().__init__()
        self.cell, self.lstm, self.gru = nn.GRUCell(8, 8), nn.LSTM(8, 8), nn.GRU(8, 8)
        self.head = nn.Linear(8, 3, bias=False)

    def forward(self, obs, memory):
        first, hidden, kept, last = memory.chunk(4, dim=1)
        first = self.cell(9 * obs, first)
        out, (hidden, kept) = self.lstm(9 * first[None], (hidden[None], kept[None]))
        out, last = self.gru(9 * out, last[None])
        return self.head(out[0]), torch.cat([first, hidden[0], kept[0], last[0]], dim=1)


def looking():
    return nn.Sequential(
        *(nn.Conv2d(2, 4, 3, padding=2, dilation=2, bias=False), nn.BatchNorm2d(4), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Conv2d(4, 4, 3, padding=1), nn.GroupNorm(2, 4)),
        nn.AvgPool2d(3, 2, 1, count_include_pad=False),
        *(nn.AdaptiveAvgPool2d(3), nn.Flatten(), nn.LayerNorm(36), nn.Linear(36, 3)),
    )


class Pooling(nn.Module):
    def __init__(self):
        super().__init__()
        self.pools = nn.ModuleList(
            [
                *(nn.MaxPool2d(3, 2, ceil_mode=True), nn.AvgPool2d(3, 2, 1, ceil_mode=True)),
                *(nn.AdaptiveMaxPool2d(3), nn.AdaptiveAvgPool2d((2, 3)), nn.LPPool2d(2, 2)),
                *(
                    nn.MaxPool3d(2),
                    nn.AvgPool3d(2),
                    nn.AdaptiveMaxPool3d(2),
                    nn.AdaptiveAvgPool3d(3),
                ),
            ]
        )
        self.rows = nn.Sequential(
            nn.MaxPool1d(3, ceil_mode=True), nn.AvgPool1d(2), nn.AdaptiveMaxPool1d(2)
        )
        self.first, self.head = nn.Linear(8, 128), nn.Linear(173, 3, bias=False)

    def forward(self, obs):
        image = self.first(9 * obs).view(-1, 2, 8, 8)
        pooled = [pool(image if "2d" in str(pool) else image[:, None]) for pool in self.pools]
        pooled.append(self.rows(image.flatten(2)))
        return self.head(
            nn.functional.pad(torch.cat([one.flatten(1) for one in pooled], 1), (0, 173))[:, :173]
        )


class Assigning(nn.Module):
    def forward(self, obs):
        obs, scores = obs.clone(), torch.zeros(len(obs), 3)
        obs[:, [0, 2]] = obs[:, [2, 0]]
        obs[obs < -0.9] = 0.0
        scores[:, 1] = obs[:, 0] + obs[:, 4]
        overflowing = (100 * obs[:, 1].abs()).to(torch.uint8) * 7 + 200
        return scores + nn.functional.one_hot(overflowing.long() % 3, num_classes=3)


def playing_by(module, sample=False, **settings):
    class Mine(Player):
        def policy(self, _=False):
            return ModulePolicy(self, module, sample)

    return Mine(**settings)


@pytest.mark.parametrize("make", [Residual, Attending, Remembering, Pooling, Assigning, looking])
def test_a_users_module_of_ordinary_layers_plays_live(browser, make):
    torch.manual_seed(1)
    player = playing_by(
        module := make(), **({"obs": "pixels", "size": 16} if make is looking else {})
    )
    if make is looking:  # centre its scores, or else one action always wins
        images = torch.tensor(player.view.samples(32)) / 255
        module[-1].bias.data -= module.eval()(images).mean(0).detach()
    shared = pongbox.share(player, points=0)
    assert not shared.recorded
    with opened(browser, shared) as page:
        assert agreement(page, shared.live[0], load_policy(player), 30) >= 0.999


def test_a_player_that_samples_draws_the_engines_actions(browser):
    torch.manual_seed(0)
    player = playing_by(nn.Linear(8, 3), sample=True)
    with opened(browser, shared := pongbox.share(player, points=0)) as page:
        assert agreement(page, shared.live[0], load_policy(player), 30) >= 0.999


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, obs):
        return self.function(obs[:, :3])


class Halved(Transform):
    def __call__(self, obs):
        return obs / 2


class Contrary(ModulePolicy):
    def decide(self, obs, turn):
        return 2 - super().decide(obs, turn)


class Overriding(Player):
    def policy(self, sample=False) -> Policy:
        return Contrary(self, nn.Linear(8, 3))


@pytest.mark.parametrize(
    ("player", "reason"),
    [
        ("grandmaster:depth=1,proofs=0", "searches"),
        ("planner", "searches"),
        ("solver:depth=1", "searches"),
        ("mfec", "network"),
        (lambda obs: 0, "network"),
        (Overriding(), "network alone"),
        (playing_by(nn.Linear(8, 3), transform=Halved()), "transform"),
        (playing_by(Calling(lambda x: x if x.sum() > 0 else -x)), "branches"),
        (playing_by(Calling(lambda x: x.sort().values)), "operator sort"),
        (playing_by(Calling(lambda x: x + torch.randn_like(x))), "random"),
        (playing_by(Calling(lambda x: torch.tensor(np.sin(x.numpy())))), "outside torch"),
    ],
)
def test_any_other_player_gets_recorded_points_and_a_note(player, reason, capsys):
    shared = pongbox.share(player, points=2)
    ((label, given),) = shared.recorded.items()
    assert reason in given
    assert f"{label} cannot play live" in capsys.readouterr().err
    text = shared.path.read_text("utf-8")
    assert ("cannot play live in this page" in text, text.count('"scenes"')) == (True, 2)
