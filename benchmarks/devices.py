"""Training time on the CPU and on a GPU, and which of them `--device auto` takes. Run it where there is a GPU."""

import argparse
import tempfile

from timing import header, row

import rlcompare

SAC = {"learning_starts": 100, "train_freq": 1, "gradient_steps": 1}
CASES = {
    "ppo, 64 wide": ("ppo", "CartPole-v1", 4096, {}),
    "sac, 128 wide": ("sac", "Pendulum-v1", 500, {**SAC, "hidden_sizes": [128, 128]}),
    "sac, 256 wide": ("sac", "Pendulum-v1", 500, {**SAC, "hidden_sizes": [256, 256]}),
    "sac, 512 wide": ("sac", "Pendulum-v1", 500, {**SAC, "hidden_sizes": [512, 512]}),
    "dqn, Atari": ("dqn", "PongNoFrameskip-v4", 2000, {"learning_starts": 100, "max_episode_steps": 100}),
    "ppo, Atari": ("ppo", "PongNoFrameskip-v4", 3072, {"max_episode_steps": 100}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lib", default="sb3")
    lib = parser.parse_args().lib
    header("Case", "Library", "CPU, s", "GPU, s", "Times as fast", "`auto` takes", text=2)
    with tempfile.TemporaryDirectory() as store:
        for case, (algorithm, env, steps, settings) in CASES.items():
            asked = {"lib": lib, "steps": steps, "eval_every": steps, "eval_episodes": 1, "settings": settings}
            runs = {
                device: rlcompare.run(algorithm, env, **asked, device=device, output=store, jobs=1, progress=False)
                for device in ("cpu", "cuda", "auto")
            }
            assert all(set(each["status"]) == {"finished"} for each in runs.values()), runs["cuda"]["error"].tolist()
            for cpu, cuda, auto in zip(*(each.itertuples() for each in runs.values()), strict=True):
                seconds = cpu.train_seconds, cuda.train_seconds
                row(case, cpu.library, *seconds, seconds[0] / seconds[1], auto.device)


if __name__ == "__main__":
    main()
