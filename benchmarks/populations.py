"""NEAT's speed beside neat-python's own networks, and the two kinds of a population's self-play.

python benchmarks/populations.py speed
python benchmarks/populations.py self_play
"""

import argparse

import neat
import numpy as np
from common import bare_run, benchmark, rate, report, spread_of

from pongbox import load_policy, match
from pongbox.pong_env import PongEnv


def speed(args: argparse.Namespace) -> None:
    """Both play the same genomes against tracker, on one core and in as many games as usual."""
    run = bare_run("neat", frames=3e7, workers=1)
    player, tracker = run.left, load_policy("tracker")
    genomes, skip = player.breeder.members, player.settings.frameskip
    members = np.arange(len(genomes)).repeat(player.settings.games // len(genomes))
    networks = [neat.nn.FeedForwardNetwork.create(one, player.breeder.config) for one in genomes]
    compiled, env = player.members_policy(0), PongEnv(len(members))

    def theirs(obs: np.ndarray) -> np.ndarray:
        rows = zip(members.tolist(), player.encoder(obs)[0].tolist(), strict=True)
        return np.array([networks[member].activate(row) for member, row in rows])

    def frames_per_second(scores_of: object) -> float:
        def decision() -> None:
            actions = scores_of(env.observe("left")).argmax(axis=1)
            for _ in range(skip):
                env.step(actions, tracker.act(env.observe("right")))

        return rate(decision, skip * len(members), 3)

    slow = frames_per_second(theirs)
    fast = frames_per_second(lambda obs: compiled.scores(obs, members)[0])
    report("frames/s with neat-python's networks", f"{slow:,.0f}")
    report("frames/s with ours", f"{fast:,.0f}, {fast / slow:.0f}x")
    whole = run.frames / run.seconds
    report("frames/s in training, with breeding", f"{whole:,.0f}, {whole / slow:.0f}x")


def self_play(args: argparse.Namespace) -> None:
    for name in args.players:
        for opponents in ("elite", "members"):
            spec, how = f"{name}:opponents={opponents}", {"seconds": args.seconds, "workers": 0}
            runs = [bare_run(spec, "self", seed=seed, **how) for seed in args.seeds]
            rates = [match(run, "predictor", seed=1).win_rate for run in runs]
            frames = f"{runs[0].frames / 1e6:,.0f} M frames"
            report(f"{spec} against predictor", f"{spread_of(rates)}, {frames}")


def main() -> None:
    parts = {part.__name__: part for part in (speed, self_play)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=list(parts))
    parser.add_argument("--players", nargs="+", default=["ga", "es", "neat"])
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101])
    args = parser.parse_args()
    with benchmark("Populations"):
        parts[args.part](args)


if __name__ == "__main__":
    main()
