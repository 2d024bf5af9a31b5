"""The scores.txt of PFRL and ChainerRL, with the args.txt and command.txt that `prepare_output_dir` leaves."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from rlcompare.store.importing.log import MEANS_ONLY, Log, metrics_table
from rlcompare.store.importing.sheet import Header, Sheet, opened
from rlcompare.store.importing.sidecars import read_settings, seed_in, stated, take, whole
from rlcompare.store.schema import FINISHED

#: In the order written. The agent's own statistics follow.
COLUMNS = ("steps", "episodes", "elapsed", "mean", "median", "stdev", "max", "min")

#: Arguments of the libraries' example scripts that say where or how loudly a run was made, not what it was.
_INCIDENTAL = (
    r"outdir|out_dir|exp_id|gpu|device|log_?level|logger_level|logging_level|log_interval|render\w*|monitor|demo"
    r"|profile|checkpoint_freq\w*|use_tensorboard|host_?name|host|node_?name"
)
_SCRIPT = re.compile(
    r"\btrain_(a2c|a3c|acer|categorical_dqn|ddpg|dqn|drqn|iqn|nsq|pcl|ppo|rainbow|reinforce|soft_actor_critic|td3|trpo)"
    r"(?:_(?:batch|async|gym|ale|atlas))*\.py"
)
_SHORT_NAMES = {"soft_actor_critic": "sac", "categorical_dqn": "c51"}
#: What the Atari DQN scripts run, by their `--agent`. The default is DoubleDQN.
_DQN_AGENTS = {"DoubleDQN": "double-dqn", "PAL": "pal"}


def header_to_come(path: Path) -> Header | None:
    """Asynchronous trainers leave the file empty until their first evaluation, so a seed may crash with no header."""
    started = path.name == "scores.txt" and not path.stat().st_size and path.with_name("args.txt").is_file()
    return Header(path, 1, "\t", COLUMNS, ()) if started else None


def read(header: Header, decimal: str | None) -> Log:
    sheet = Sheet.read(header, COLUMNS, decimal, also=lambda name: True, usual_delimiter="\t")
    steps = sheet.counts("steps").to_numpy(np.int64)
    sheet.require(~pd.Index(steps).duplicated(), "steps", "comes twice", "Keep each run in a file of its own.")
    order = np.argsort(steps)  # Asynchronous trainers may finish their evaluations out of turn.
    evaluations = pd.DataFrame({"step": steps, "episode": 0, "episode_return": sheet.numbers("mean")})
    if "episodes" in sheet:
        evaluations["train_episodes"] = sheet.counts("episodes", optional=True)
    # The clock runs on during evaluation, so it is not `train_seconds`.
    statistics = {"elapsed": "wall_seconds"} | {name: name for name in header.names if name not in COLUMNS}
    series = {new: sheet.numbers_or_nan(name)[order] for name, new in statistics.items() if name in sheet}

    folder = header.path.absolute().parent
    settings = read_settings(folder / "args.txt")
    take(settings, _INCIDENTAL)
    given = take(
        settings,
        "library|library_version|algorithm|algo|label|env|env_id|seed|steps|eval_interval|eval_n_runs|task_id|status",
    )
    return Log(
        "scores",
        str(header.path),
        {"evaluations": evaluations.iloc[order], "metrics": metrics_table(steps[order], series)},
        names=stated(
            library=given.get("library"),
            algorithm=given.get("algorithm", given.get("algo")),
            env=given.get("env", given.get("env_id")),
            seed=whole(given.get("seed"), least=0),
            label=given.get("label"),
        ),
        guesses=stated(
            library="pfrl",
            algorithm=_algorithm(folder, settings.get("agent")),
            seed=seed_in(f"{header.path.name} {folder.name}"),
        ),
        library_version=str(given["library_version"]) if "library_version" in given else None,
        env_settings=take(settings, r"env_\w+|max_frames|max_episode_\w+|timestep_limit"),
        eval_settings=take(settings, r"eval_(?!n_envs)\w+"),
        settings=settings,
        budget=whole(given.get("steps")),
        eval_every=whole(given.get("eval_interval")),
        eval_episodes=whole(given.get("eval_n_runs")),
        task=given.get("task_id"),
        status=FINISHED if given.get("status") == FINISHED else None,
        caveats=(MEANS_ONLY, *sheet.caveats),
    )


def _algorithm(folder: Path, agent: object) -> str | None:
    """The example scripts take no argument for the algorithm, but are named after it."""
    if not (folder / "command.txt").is_file():
        return None
    with opened(folder / "command.txt") as file:
        script = _SCRIPT.search(file.read())
    if script and script[1] == "dqn":
        return _DQN_AGENTS.get(str(agent), "dqn")
    return _SHORT_NAMES.get(script[1], script[1]) if script else None
