"""The commands that train a stored run's study again without rlcompare: in a bare library, or in rl-zoo3.

They take their hyperparameters from the run's spec, so that they do the same arithmetic.
"""

import json
import shlex
from pathlib import Path

from timing import HERE, PYTHON, in_parallel

ZOO_PYTHON = HERE.parent / ".venv-zoo" / "bin" / "python"
_SAME_IN_SB3 = ("gamma", "learning_rate", "batch_size", "buffer_size", "learning_starts", "train_freq", "gae_lambda")


def bare(library: str, spec: dict, seeds: int, folder: Path, *more: str) -> str:
    (env,), (algorithm,) = spec["envs"], spec["algorithms"]
    case = {"algorithm": algorithm, "env": env["id"], "is_atari": "atari" in env, "steps": spec["steps"]}
    (folder / "case.json").write_text(json.dumps(spec["settings"] | case | {"sb3": _sb3_arguments(spec)}))
    script = shlex.quote(str(HERE / "bare" / f"in_{library}.py"))
    return in_parallel(" ".join([PYTHON, script, "case.json", "SEED", *more]), seeds)


def zoo(spec: dict, seeds: int, folder: Path, python: Path, name: str = "zoo") -> str:
    """The zoo at its best: a process for each core, one thread each, and evaluation in one batch."""
    (env,), (algorithm,), evaluation = spec["envs"], spec["algorithms"], spec["evaluation"]
    module, _, env_id = env["id"].rpartition(":")
    values = _sb3_arguments(spec) | {"n_envs": spec["settings"]["n_envs"], "n_timesteps": spec["steps"]}
    flags = f"--eval-freq {evaluation['every']} --eval-episodes {evaluation['episodes']}"
    flags += f" --n-eval-envs {evaluation['episodes']} --num-threads 1" + (
        f" --gym-packages {module}" if module else ""
    )
    if "atari" in env:
        values |= {"env_wrapper": ["stable_baselines3.common.atari_wrappers.AtariWrapper"], "frame_stack": 4}
        flags += f" --eval-env-kwargs max_num_frames_per_episode:{4 * evaluation['max_episode_steps']}"
    (folder / f"{name}.py").write_text(f"hyperparams = { ({env_id: values})!r}")
    train = f"{shlex.quote(str(python.absolute()))} -m rl_zoo3.train --algo {algorithm} --env {env_id} -c {name}.py"
    return in_parallel(f"{train} {flags} --seed SEED -f {name}-SEED", seeds)


def _sb3_arguments(spec: dict) -> dict:
    settings, (algorithm,) = spec["settings"], spec["algorithms"]
    arguments = {name: settings[name] for name in _SAME_IN_SB3 if name in settings}
    arguments["policy"] = "CnnPolicy" if "atari" in spec["envs"][0] else "MlpPolicy"
    arguments["policy_kwargs"] = {"net_arch": settings["hidden_sizes"]}
    if algorithm == "ppo":
        arguments |= {"n_steps": settings["rollout_steps"] // settings["n_envs"], "n_epochs": settings["epochs"]}
    if algorithm == "dqn":
        arguments |= dict.fromkeys(("exploration_initial_eps", "exploration_final_eps"), settings["epsilon"])
        arguments["target_update_interval"] = settings["target_update_interval"]
    return arguments
