"""Run by test_workers.py, inside a network namespace that has only loopback."""

import http.server
import os
import shutil
import tempfile
import threading
from pathlib import Path

import psutil
import pytest
from helpers import assert_same_run, timeless
from setups import QUICK, QUICK_FLAGS, ROOT, SMALL

from pongbox import cli
from pongbox.arena import compare, tournament
from pongbox.training import train


def keep_ray_quiet(scratch):
    assert [name for name, stats in psutil.net_if_stats().items() if stats.isup] == ["lo"]
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    Path(scratch, "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(
        HOME=scratch,
        RAY_TMPDIR=scratch,
        RAY_USAGE_STATS_ENABLED="0",
        RAY_USAGE_STATS_REPORT_URL=f"http://127.0.0.1:{server.server_port}",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        # The head forks a server for each client. gRPC's handlers for a fork can crash that server,
        # and beside other tests it can be slow to start.
        GRPC_ENABLE_FORK_SUPPORT="0",
        RAY_CLIENT_SERVER_CHECK_CHANNEL_TIMEOUT_S="80",
    )


def check(cluster, second_node):
    import ray

    address, players = cluster.address, ["tracker", "predictor", "ac"]

    study = {"frames": 2000, "games": 16, "points": 20, "trials": 2, "seeds": 2, "tune_seeds": 1}
    with ray.init(address):  # with one connection, the same workers serve all
        assert (
            tournament(players, points=50, ray=address).ratings
            == tournament(players, points=50).ratings
        )
        sweep = "sweep", "--seeds", 2, "--out", "sweep", "--ray", address, "--epochs", 2
        with pytest.raises(SystemExit) as stop:
            cli.main([*map(str, (*sweep, *QUICK_FLAGS[:-2]))])
        assert not stop.value.code
        there = compare("ac", SMALL["es"], out="there", ray=address, **study)
        assert ray.is_initialized()
    assert_same_run("sweep/seed=1", train(epochs=2, seed=1, **QUICK).path, 2)
    here = compare("ac", SMALL["es"], out="here", workers=1, **study)
    assert [row["scores"] for row in there.summary] == [row["scores"] for row in here.summary]

    mine = Path(shutil.copy(ROOT / "examples/custom_player.py", "mine.py"))
    setup = {"left": "mine.py:class=Mine", "epochs": 5, "shards": 4, **QUICK}
    setup |= {"right": "league:every=2", "rival": f"{SMALL['es']},games=8"}
    local = train(**setup)

    from_outside = train(**setup | {"epochs": 2}, ray="ray://127.0.0.1:10001")
    assert timeless(from_outside.path) == timeless(local.path)[:2]

    def lose_a_node(row):
        if row["epoch"] == 2:
            mine.unlink()  # the restarted actors must be sent the player, not read it
            cluster.remove_node(second_node, allow_graceful=False)

    assert_same_run(local.path, train(**setup, ray=address, on_epoch=lose_a_node).path, 5)


def main():
    with tempfile.TemporaryDirectory(prefix="r", dir="/tmp") as scratch:
        keep_ray_quiet(scratch)
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
        cluster = Cluster(
            initialize_head=True,
            head_node_args=node | {"include_dashboard": False, "ray_client_server_port": 10001},
        )
        try:
            check(cluster, cluster.add_node(**node))
        finally:
            cluster.shutdown()
    print("cluster checks passed")


if __name__ == "__main__":
    main()
