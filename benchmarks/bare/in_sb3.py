"""Train in SB3 alone, and print the seconds of its loop. The arguments are a file from `peers.py` and a seed."""

import json
import sys
import time
from pathlib import Path

import stable_baselines3
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack

case, seed = json.loads(Path(sys.argv[1]).read_text()), int(sys.argv[2])
if case["is_atari"]:
    envs = VecFrameStack(make_atari_env(f"ale_py:{case['env']}", case["n_envs"], seed), 4)
else:
    envs = make_vec_env(case["env"], case["n_envs"], seed)
model = getattr(stable_baselines3, case["algorithm"].upper())(env=envs, seed=seed, **case["sb3"])
started = time.perf_counter()
model.learn(case["steps"])
print(time.perf_counter() - started)
