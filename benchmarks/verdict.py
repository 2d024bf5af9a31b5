"""Time `--until-decided` on a gap of three standard deviations, beside rl-zoo3 at its best with 10 seeds a side.

The gap is made so: on `made_up.Gap`, SB3's PPO with a learning rate of 0 scores 0, and with another it scores 3.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import peers
from made_up import GAP_EPISODES
from timing import RLCOMPARE, header, parser, row, scaled, timed

import rlcompare

RATES = {"learning": 3e-3, "idle": 0}
SETTINGS = {"n_envs": 8, "rollout_steps": 512, "batch_size": 128, "gamma": 0.5}


def gap(first: np.ndarray, second: np.ndarray) -> float:
    return float((first.mean() - second.mean()) / np.sqrt((first.var(ddof=1) + second.var(ddof=1)) / 2))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--zoo-seeds", type=int, default=10)
    options.add_argument("--zoo-python", type=Path, default=peers.ZOO_PYTHON)
    given = options.parse_args()
    steps = scaled(6144, given.scale, 2048)
    entries = [{"algorithm": "ppo", "label": name, "settings": {"learning_rate": rate}} for name, rate in RATES.items()]
    study = {"lib": "sb3", "algorithms": entries, "env": "made_up:Gap-v0", "steps": steps, "settings": SETTINGS}
    study["evaluation"] = {"every": steps // 4, "episodes": GAP_EPISODES}
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("study.json").write_text(json.dumps(study))
        ours, output = timed(f"{RLCOMPARE} run study.json --until-decided --json", folder)
        runs, rows = (rlcompare.load(folder / "results", table) for table in ("run", "evaluations"))
        finals = rows[rows["step"] == steps].groupby(["label", "seed"])["episode_return"].mean()
        specs = {label: json.loads(spec) for label, spec in zip(runs["label"], runs["spec"], strict=True)}
        commands = [peers.zoo(specs[label], given.zoo_seeds, folder, given.zoo_python, label) for label in RATES]
        theirs = timed(" && ".join(commands), folder).seconds
        scores = [
            np.array([np.load(file)["results"][-1].mean() for file in folder.glob(f"{label}-*/**/evaluations.npz")])
            for label in RATES
        ]
    (answer,) = json.loads(output)["answers"]
    verdict = f"{answer['recommended']}: {answer['reason']}"
    header("Way", "Answer", "Seeds a side", "Gap seen, in deviations", "Seconds", "Share of the zoo's", text=2)
    row("`--until-decided`", verdict, len(runs) // 2, gap(*(finals[label] for label in RATES)), ours, ours / theirs)
    row("rl-zoo3 at its best", "", given.zoo_seeds, gap(*scores), theirs, 1)


if __name__ == "__main__":
    main()
