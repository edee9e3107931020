"""Copying a teacher, and going on from the copy."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import assert_same_run
from setups import QUICK

import pongbox
from pongbox.players import PPO, Player, Policy, load_policy

BARE = {"gifs": False, "eval_every": 0, "quiet": True}


@pytest.fixture(scope="module")
def copied(tmp_path_factory):
    out = tmp_path_factory.mktemp("shared") / "copied"
    return pongbox.train("imitate:teacher=predictor,frameskip=2", frames=1e5, out=out, **BARE)


@pytest.mark.slow
def test_a_student_comes_to_play_like_its_teacher_and_a_bad_teacher_does_not_help(copied):
    control = pongbox.train("imitate:teacher=random,frameskip=2", frames=1e5, **BARE)
    assert pongbox.match(copied, "tracker").win_rate > 0.6
    assert pongbox.match(control, "tracker").win_rate < 0.2


@pytest.mark.slow
def test_a_teacher_that_searches_advises_moving_early_and_that_wins():
    """Advice to wait until the last moment would leave a student no room for error."""

    class Advised(Policy):
        teacher = load_policy("grandmaster:depth=1,proofs=0")

        def decide(self, obs, turn):
            actions = self.teacher.advise(obs, turn).argmax(axis=1)
            return np.where(turn.frames % 8, actions, 0)  # it is a little slower than the teacher

    class Follower(Player):
        def policy(self, sample=False):
            return Advised(1)

    assert pongbox.match(Follower(), "predictor", points=60).win_rate > 0.8


@pytest.mark.slow
def test_a_teacher_that_sees_the_state_teaches_a_student_that_sees_pixels():
    student = "imitate:teacher=tracker,obs=pixels,frameskip=2"
    run = pongbox.train(student, "random", frames=6e4, **BARE)
    assert pongbox.match(run, "random").win_rate > 0.85


@pytest.mark.slow
@pytest.mark.parametrize("teacher", ["ac:model=gru,obs=pixels,delay=3", "solver:depth=2"])
def test_the_teacher_travels_with_the_save_and_a_resume_is_exact(teacher):
    pongbox.train(teacher, epochs=0, out="teacher", **QUICK)
    spec = "imitate:teacher=teacher,steps=8,batch=64,reuse=1,replay_size=500,hidden=8"
    pongbox.train(spec, "self", epochs=4, out="whole", workers=2, **QUICK)
    pongbox.train(spec, "self", epochs=2, out="halves", **QUICK)
    shutil.rmtree("teacher")
    pongbox.train(resume="halves", epochs=4)
    assert_same_run("whole", "halves", 4)


@pytest.mark.slow
def test_a_teachers_code_is_needed_to_learn_on_and_not_to_play():
    Path("mine.py").write_text("def act(obs):\n    return 1\n")
    student = "imitate:teacher=mine.py,batch=64,lr=1e-2,symmetry=false"  # always up is lopsided
    run = pongbox.train(student, epochs=2, out="run", **QUICK)
    assert set(pongbox.load_policy("run").act(np.zeros((3, 8)))) == {1}
    assert run.code == [str(Path("mine.py").resolve())]
    with pytest.raises(ValueError, match="never imports code"):
        pongbox.train(resume="run", epochs=3)
    assert pongbox.train(resume="run", epochs=3, code="mine.py").epochs == 3


@pytest.mark.parametrize("learner", ["ppo", "es", "ga", "dqn", "two-memory", "imitate"])
@pytest.mark.slow
def test_any_network_starts_as_the_copy_plays(copied, learner):
    spec = f"{learner}:init={copied.path}"
    started = pongbox.match(spec, "tracker", points=100)
    assert started == pongbox.match(copied, "tracker", points=100)
    model, obs = pongbox.train(spec, epochs=0, **QUICK).left.model, copied.left.view.samples(9)
    assert model(torch.tensor(obs))[:, :3].argmax(1).tolist() == list(copied.left.policy().act(obs))


def test_a_run_that_began_from_a_copy_does_not_need_it_again(copied):
    shutil.copytree(copied.path, "source")
    pongbox.train(PPO(init="source", steps=8), epochs=4, out="whole", **QUICK)
    pongbox.train("ppo:init=source,steps=8", epochs=2, out="halves", **QUICK)
    shutil.rmtree("source")
    pongbox.train(resume="halves", epochs=4)
    assert_same_run("whole", "halves", 4)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("ppo:hidden=8,init={}", "hidden=96x96"),
        ("ppo:activation=tanh,init={}", "activation=relu"),
        ("ppo:obs=pixels,init={}", "obs=state"),
        ("mfec:init={}", "mfec has none"),
        ("ppo:init=planner", "'planner' has none"),
    ],
)
def test_a_network_of_another_shape_is_refused(copied, spec, message):
    with pytest.raises(ValueError, match=message):
        pongbox.train(spec.format(copied.path), **QUICK)
