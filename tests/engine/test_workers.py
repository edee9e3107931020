import contextlib
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from forked_workers import in_background
from helpers import assert_same_run, run_ok, timeless, wait_until
from setups import QUICK, QUICK_FLAGS, ROOT, SMALL

from pongbox.engine.parallel import worker_pool
from pongbox.engine.parallel.calls import request, result
from pongbox.engine.parallel.jobs import run_jobs
from pongbox.engine.parallel.local_workers import LocalWorker
from pongbox.players import ActorCritic
from pongbox.training import train

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "setup",
    [
        {"left": SMALL["ac"], "right": SMALL["es"]},
        {"left": SMALL["ppo"], "right": "league:every=1,size=2", "pool": "planner"},
        {"left": "vpg:baseline=best,steps=8,obs=pixels,size=8", "right": SMALL["ga"], "burst": 1},
        {"left": SMALL["two-memory"], "right": "self"},
        {
            "left": "ppo:foresight=true,magnet=0.1,steps=4",
            "right": "league:every=1,sampling=nash",
            "rival": [f"{SMALL['es']},games=6", "vpg:games=6,frameskip=3,exploiter=true"],
        },
        {"left": SMALL["dqn"], "right": SMALL["mfec"]},
        {
            "left": "ppo:model=gru,hidden=8,delay=5,noise=0.1,flicker=0.1,stack=2",
            "right": "tracker:sticky=0.3,hide=opponent",
            "rules": "paddle_height=24..56",
        },
        {"left": f"{ROOT}/examples/custom_player.py", "right": "ac:obs=pixels,size=8,model=cnn"},
    ],
    ids=lambda setup: setup["right"],
)
def test_any_number_of_workers_gives_the_same_run(setup):
    alone = train(**setup, epochs=4, shards=4, **QUICK)
    workers = 3 if "league" in setup["right"] else 2  # three get unequal shares of four shards
    shared = train(**setup, epochs=2, shards=4, workers=workers, **QUICK)
    train(resume=shared.path, epochs=4, code=shared.code)
    assert_same_run(alone.path, shared.path, 4)


@pytest.mark.parametrize("journal_bytes", [1e9, 1e5])
def test_a_killed_worker_costs_a_retry_and_changes_nothing(monkeypatch, capsys, journal_bytes):
    monkeypatch.setattr(worker_pool, "JOURNAL_BYTES", journal_bytes)

    def kill(row):
        if row["epoch"] == 3:
            children = psutil.Process().children(recursive=True)
            (worker,) = (one for one in children if os.getsid(one.pid) == one.pid)
            worker.kill()

    setup = {"left": "ppo", "right": SMALL["es"], "epochs": 5, **QUICK, "quiet": False}
    assert_same_run(train(**setup).path, train(**setup, workers=2, on_epoch=kill).path, 5)
    assert "replaced 1 times" in capsys.readouterr().err


def test_a_job_is_retried_and_a_failed_one_spares_the_rest(tmp_path):
    def job(number):
        if number == 1 and not (mark := tmp_path / "died").exists():
            mark.touch()
            os._exit(1)
        return 6 // number

    results = dict(run_jobs(job, [(0,), (1,), (2,)], 2, None))
    assert isinstance(results.pop(0), ZeroDivisionError)
    assert results == {1: 6, 2: 3}


@pytest.mark.parametrize("command", ["train", "sweep"])
def test_no_child_outlives_its_parent(command):
    with in_background(
        command, "--left", "sarsa", "--out", "out", "--epochs", "1e9", *QUICK_FLAGS, "--workers", 2
    ) as parent:
        wait_until(lambda: timeless("out") or timeless("out/seed=0"))
        children = psutil.Process(parent.pid).children(recursive=True)
    assert children

    def is_gone(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(is_gone, children)), 10)


def test_checkpoints_move_between_the_compiled_path_and_torchs(small_run):
    """A device other than the plain CPU runs the MLP through torch; cpu:0 stands in for one."""
    from pongbox.models.torch_network import TorchNetwork
    from pongbox.players.store.loading import load_entrant
    from pongbox.pong_env import PongEnv

    moved, obs = load_entrant(small_run, device="cpu:0").player, PongEnv(99).observe("left")
    assert isinstance(moved, ActorCritic)
    assert isinstance(moved.network, TorchNetwork)
    run = train(moved, epochs=2, **QUICK)
    expected = moved.policy().scores(obs)[0]
    assert load_entrant(run.path).policy().scores(obs)[0] == pytest.approx(expected, abs=1e-5)


def test_an_unreachable_cluster_is_a_clear_error(cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        refused = cli("train", "--ray", f"127.0.0.1:{closed.getsockname()[1]}")
    assert (refused.status, "Cannot reach a Ray cluster" in refused.err) == (2, True)
    assert not Path("saves").exists()


def test_a_two_node_ray_cluster_gives_the_same_results(tmp_path):
    """A Ray head contacts outside addresses, so it runs where there is nothing but loopback."""
    tools = shutil.which("unshare") and shutil.which("ip")
    ways = [["unshare", "-n"], ["unshare", "-rn"]] if tools else []
    works = (
        way for way in ways if subprocess.run([*way, "true"], capture_output=True).returncode == 0
    )
    if not (isolate := next(works, None)):
        pytest.skip("cannot make a network namespace here")
    inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable]
    assert "cluster checks passed" in run_ok([*isolate, *inside, ROOT / "tests/on_ray_cluster.py"])


def test_workers_run_in_a_process_with_over_a_thousand_open_files():
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for _ in range(1100):
            stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        worker = stack.enter_context(contextlib.closing(LocalWorker(spin=True)))
        worker.send(request(len))
        assert result(worker.receive())[0] == 0
