"""Small players and runs. They are plain data, so that an earlier release can train them too."""

import os
from pathlib import Path

ROOT = Path(__file__).parent.parent
QUICK = {"games": 16, "frames_per_epoch": 2000, "gifs": False, "eval_every": 0, "quiet": True}
QUICK_FLAGS = ["--games", 16, "--frames-per-epoch", 2000, "--no-gifs", "--eval-every", 0]
QUICK_FLAGS += ["--workers", 1]

# Every learner, small enough to update many times within a few thousand frames.
REPLAY = "replay_size=2000,warmup=64,batch=32,target_every=5"
SMALL = {
    "ac": "ac",
    "vpg": "vpg:steps=8",
    "ppo": "ppo:steps=8",
    "es": "es:population=8,trials=2",
    "ga": "ga:population=8,trials=2,selection=0.5",
    "dqn": f"dqn:{REPLAY}",
    "mfec": "mfec:steps=8,table_size=300,k=3",
    "two-memory": f"two-memory:steps=8,table_size=300,k=3,{REPLAY}",
}


# These see only the state.
SMALL_PLAIN = {
    "neat": "neat:population=8,trials=2,start_nodes=2",
    "q-learning": "q-learning:steps=8,bins=6x2x2x2",
    "sarsa": "sarsa:steps=8,bins=6x2x2x2",
}
SMALL_OTHERS = {
    "zero": "zero:depth=1,steps=16,rallies=1,minibatches=2,hidden=16",
    "imitate": "imitate:steps=8,batch=64,reuse=1,hidden=8",
}


def with_options(spec, options):
    return f"{spec}{',' if ':' in os.path.splitdrive(spec)[1] else ':'}{options}"


PAIRS = [
    (SMALL[a], SMALL[b]) for a, b in zip(SMALL, [*list(SMALL)[3:], *list(SMALL)[:3]], strict=True)
]
SETUPS = [
    *({"left": a, "right": with_options(b, "frameskip=3")} for a, b in PAIRS),
    *({"left": SMALL[name], "right": "self"} for name in SMALL),
    *({"left": SMALL[name], "right": "league:every=1,size=2"} for name in SMALL),
    *({"left": a, "right": b, "burst": 2} for a, b in PAIRS[::2]),
    *({"left": spec, "right": "league:every=1,size=2"} for spec in SMALL_PLAIN.values()),
    {"left": with_options(SMALL_PLAIN["sarsa"], "delay=3,stack=2,noise=0.1"), "right": "self"},
    {"left": SMALL_PLAIN["q-learning"], "right": with_options(SMALL_PLAIN["neat"], "stack=2")},
    {"left": "ac", "right": SMALL["ga"], "burst_growth": 1.5, "left_only_from": 5},
    {"left": "ac:obs=pixels,size=8,steps=3", "right": "vpg:obs=pixels,size=8,frameskip=7,steps=5"},
    {
        "left": "ppo",
        "right": "league:every=2",
        "pool": ["random:frameskip=3", "ac:obs=pixels,size=8"],
    },
    {"left": "vpg:baseline=best,steps=8", "right": "league:every=1,size=1,sampling=latest"},
    {"left": "ac:update=epoch", "right": SMALL["es"], "rules": "frame_limit=50"},
    {
        "left": "ppo:model=gru,hidden=8,steps=5,delay=7,flicker=0.2",
        "right": "vpg:model=lstm,hidden=8,frameskip=3,steps=7,sticky=0.3",
    },
    {
        "left": "ac:model=gru,hidden=8,stack=3,noise=0.1",
        "right": "league:every=1,size=2",
        "pool": ["tracker:delay=9,sticky=0.5", "ac:model=lstm,hidden=4"],
    },
    {
        "left": "ac:obs=pixels,size=8,delay=3,noise=0.1,hide=opponent,frameskip=3,steps=3",
        "right": with_options(SMALL["es"], "stack=2,delay=5"),
        "rules": "paddle_height=24..56,left_paddle_speed=3..5,speed_up=1..1.3,frame_limit=90",
    },
    {"left": "ppo:model=gru,hidden=8,hide=velocities,sticky=0.2", "right": "self"},
    {
        "left": with_options(SMALL["two-memory"], "stack=2,flicker=0.1"),
        "right": "ac:model=gru,hidden=8",
        "burst": 2,
    },
    {"left": "ac:obs=pixels,size=8,model=cnn", "right": with_options(SMALL["ga"], "obs=pixels")},
    {"left": "ppo:foresight=true,magnet=0.2,magnet_every=7,stack=2,noise=0.01", "right": "self"},
    {"left": "ac:model=gru,hidden=8,magnet=0.2,magnet_every=3", "right": "vpg:magnet=0.2,steps=8"},
    *(
        {
            "left": left,
            "right": f"league:every=1,size=1,sampling={sampling}",
            "rival": [with_options(rival, "games=6") for rival in rivals],
        }
        for left, sampling, rivals in [
            ("ppo:steps=4", "nash", [SMALL["ga"], "ac:model=gru,hidden=4,delay=3,frameskip=3"]),
            ("ac:steps=4", "pfsp", [SMALL["two-memory"], "ppo:update=epoch,foresight=true"]),
        ]
    ),
    {"left": "ac", "right": "random", "eval_every": 2, "eval_points": 4},
    {"config": ROOT / "examples/ac_vs_es.toml", "frames_per_epoch": None, "games": None},
]
