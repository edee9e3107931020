"""A learner's own reward."""

from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_run, timeless
from setups import QUICK, QUICK_FLAGS, ROOT, SMALL, SMALL_PLAIN, with_options

import pongbox
from pongbox.players import Learner, Policy

NEAR = (
    "def reward(step):\n    return step.reward - 0.01 * abs(step.after[:, 1] - step.after[:, 4])\n"
)


def the_games(step):
    return step.reward


class Watcher(Learner):
    """Keeps its experience."""

    rebuilt = ("seen",)

    def build(self):
        self.seen = []

    def policy(self, sample=False):
        policy = Policy(self.settings.frameskip, self.view)
        policy.act = lambda obs: 1 + (obs[:, 1] > obs[:, 4])
        return policy

    def learn(self, experience):
        self.seen.append(experience)


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.slow
def test_a_step_is_the_decision_as_it_really_was_from_the_learners_side(side):
    def experience(reward, **settings):
        players = [Watcher(reward=reward, frameskip=3, **settings), "tracker"]
        rules = "hit_reward=0.5,frame_limit=100"
        pongbox.train(*players[:: 1 - 2 * side], rules=rules, epochs=5, **QUICK)
        return {
            name: np.concatenate([getattr(one, name) for one in players[0].seen])
            for name in ("obs", "rewards", "terminated", "truncated", "live")
        }

    plain = experience(None)
    live, ended = plain["live"], plain["terminated"] | plain["truncated"]
    for part, expected in [
        (lambda step: step.before[:, 2], plain["obs"][..., 2]),
        (lambda step: step.reward, plain["rewards"]),
        (lambda step: step.returned, plain["rewards"] == 0.5),
        (
            lambda step: step.terminated + 2 * step.truncated,
            plain["terminated"] + 2 * plain["truncated"],
        ),
        (lambda step: step.frames == 100, plain["truncated"]),
        (lambda step: abs(step.after[:, 0]) * step.terminated, 104 / 128 * plain["terminated"]),
    ]:
        np.testing.assert_array_equal(
            experience(part, hide="velocities")["rewards"], expected * live
        )
    after = experience(lambda step: step.after[:, 1])["rewards"][:-1]
    np.testing.assert_array_equal(after[~ended[:-1]], plain["obs"][1:, :, 1][~ended[:-1]])
    assert plain["truncated"].any() and plain["terminated"].any()


@pytest.mark.parametrize(
    "name",
    [
        *SMALL,
        *SMALL_PLAIN.values(),
        "es:population=8,trials=0,generation_frames=64",
        "vpg:baseline=best,steps=8",
    ],
)
@pytest.mark.slow
def test_every_learner_gets_it_and_the_games_own_changes_nothing(name):
    spec = SMALL.get(name, name)
    spec = (
        with_options(spec, "shaping=0,steepness=0,variety=0")
        if name[:2] in ("es", "ga", "ne")
        else spec
    )
    spec = with_options(spec, "symmetry=false")  # or only a reward of its own would add an input
    Path("same.py").write_text("def reward(step):\n    return step.reward\n")
    Path("opposite.py").write_text("def reward(step):\n    return -step.reward\n")
    plain, same, opposite = (
        timeless(pongbox.train(own, rules="hit_reward=0.5", epochs=3, **QUICK).path)
        for own in (
            spec,
            *(with_options(spec, f"reward={file}.py") for file in ("same", "opposite")),
        )
    )
    assert plain == same != opposite
    row = opposite[-1]
    assert row["left_return"] == pytest.approx(
        row["left_win_rate"] - row["right_win_rate"] + row["left_rally_length"] / 2
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spec", "frames"), [("ac", 2e6), ("es:games=512,population=64,trials=8", 3e6)]
)
def test_a_learner_follows_a_lopsided_reward_without_hints(spec, frames):
    Path("high.py").write_text("def reward(step):\n    return -step.after[:, 4] / 10\n")
    bare = QUICK | {"games": None, "frames_per_epoch": 500_000}
    run = pongbox.train(with_options(spec, "reward=high.py"), frames=frames, **bare)
    assert list(run.left.aids()) == ["reward"]
    assert pongbox.record(run, "tracker", points=40).observations[:, 4].mean() < -0.4


@pytest.mark.slow
@pytest.mark.parametrize(
    "setup",
    [
        {"left": "ac:reward=near.py,steps=5", "right": f"{SMALL['ga']},reward=near.py,frameskip=3"},
        {
            "left": "ppo:reward=near.py,frameskip=3",
            "right": "vpg:reward=near.py,steps=5",
            "burst": 1,
        },
        {
            "left": "ac:reward=near.py,update=epoch",
            "right": "league:every=1",
            "rival": "ac:reward=near.py,exploiter=true,games=8",
        },
    ],
)
def test_it_resumes_exactly_with_any_workers(setup):
    Path("near.py").write_text(NEAR)
    whole = pongbox.train(**setup, epochs=4, **QUICK)
    half = pongbox.train(**setup, epochs=2, workers=2, **QUICK)
    pongbox.train(resume=half.path, epochs=4, code="near.py", quiet=True)
    assert_same_run(whole.path, half.path, 4)


def test_only_training_needs_its_code_and_a_fork_may_change_it(cli):
    for name in ("near", "other"):
        Path(f"{name}.py").write_text(NEAR + f"# {name}\n")
    spec = with_options(SMALL["dqn"], "reward=near.py")
    assert "--code" in cli("train", "--left", spec, "--out", "run", "--epochs", 1, *QUICK_FLAGS).err
    Path("near.py").write_text(NEAR + "open('imported', 'w').close()\n")
    assert cli("match", "run", "tracker", "--points", 4, "--json").json["labels"][0] == "dqn+reward"
    for more in ([], ["--code", "other.py"]):
        assert "needs reward from" in cli("train", "--resume", "run", *more).err
    assert "contradicts" in cli("train", "--resume", "run", "--left", "dqn:reward=other.py").err
    sizes = [
        pongbox.train(fork="run", left=f"dqn:reward={file}", epochs=2, quiet=True).metrics[-1][
            "left_replay_size"
        ]
        for file in ("other.py", "none")
    ]
    assert not Path("imported").exists()
    Path("near.py").write_text(NEAR)
    kept = pongbox.train(fork="run", code="near.py", epochs=2, quiet=True).metrics[-1]
    assert max(sizes) < kept["left_replay_size"] / 1.5


@pytest.mark.slow
def test_a_function_from_python_comes_with_its_run_and_a_study_names_it():
    run = pongbox.train({"player": "ac", "reward": the_games}, epochs=1, **QUICK)
    assert pongbox.train(run, epochs=1, **QUICK).left.own_reward is the_games
    assert pongbox.train(resume=run.path, code=[the_games], epochs=2, quiet=True).epochs == 2
    shaped = f"vpg:reward={ROOT}/examples/shaped_reward.py,label=shaped"
    study = {"frames": 4000, "games": 16, "seeds": 1, "trials": 0, "points": 10, "workers": 1}
    result = pongbox.compare("vpg", shaped, quiet=True, **study)
    assert "shaped has a reward of its own (shaped_reward.py:reward)" in result.protocol


BAD = {
    "IndexError": "def reward(step):\n    return step.after[:, 9]  # !",
    "should return [n]": "def reward(step):\n    x = step.after\n    return x  # !",
    "not finite": "def reward(step):\n    return 1 / step.reward  # !",
    "not NoneType": "def reward(step):\n    step.reward + 1  # !",
    "global generator": "def reward(step):\n    x = np.random.rand()  # !\n    return step.reward",
    "asked again": "N = [0]\ndef reward(step):  # !\n    N[0] += 1\n    return step.reward + N[0]",
    "others in its batch": "def reward(step):  # !\n    return step.frames - step.frames.mean()",
}


@pytest.mark.parametrize("said", BAD)
def test_bad_code_is_refused_before_training_with_its_line(cli, said):
    Path("mine.py").write_text(text := f"import numpy as np\n{BAD[said]}\n")
    line = text[: text.index("# !")].count("\n") + 1
    refused = cli("train", "--left", "ac:reward=mine.py", *QUICK_FLAGS)
    assert (refused.status, refused.err.count("\n")) == (2, 1), refused.err
    assert all(part in refused.err for part in (said, f"mine.py', line {line}")), refused.err
    assert not Path("saves").exists()


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ("zero:reward=near.py", "does not learn from rewards"),
        ("imitate:reward=near.py", "does not learn from rewards"),
        ("es:reward=near.py,steepness=1", "hint toward winning"),
        ("ac:reward=near.py:bonus", "no function bonus(step)"),
        ("ac:reward=0.5", "takes FILE.py"),
    ],
)
def test_one_that_would_have_no_effect_is_refused(cli, spec, said):
    Path("near.py").write_text(NEAR)
    refused = cli("train", "--left", spec, *QUICK_FLAGS)
    assert (refused.status, said in refused.err) == (2, True), refused.err
