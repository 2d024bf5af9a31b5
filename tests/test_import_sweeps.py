"""A CSV's column that holds a setting tells entries apart, and one that holds a result does not."""

import numpy as np
import pandas as pd
import pytest

from logs import imported
from rlcompare import InputError, compare, load


def sweep(name, steps=(0, 500, 1000), episodes=2, seeds=((0, 1, 2), (0, 1, 2)), late=0):
    """The value 0.001 scores about 11, and 0.01 about 501."""
    return pd.DataFrame(
        {"library": "sb3", "algorithm": "ppo", "env": "E-v0", "seed": seed, "step": step + late * (level > 10)}
        | {"episode_return": level + seed, name: value}
        for (value, level), own in zip(((0.001, 10), (0.01, 500)), seeds, strict=True)
        for seed in own
        for step in steps
        for _ in range(episodes)
    )


def read(tmp_path, rows, file="in.csv", **flags):
    rows.to_csv(tmp_path / file, index=False)
    return imported(tmp_path / file, tmp_path / "store", **flags)


SWEEPS = {
    "whole": sweep,
    "final scores": lambda name: sweep(name, [1000], 1),
    "final episodes": lambda name: sweep(name, [1000], 5),
    "a row lost": lambda name: sweep(name).drop(index=7),
    "a final score lost": lambda name: sweep(name, [1000], 1).drop(index=4),
    "a final episode lost": lambda name: sweep(name, [1000]).drop(index=4),
    "shuffled, with a point lost": lambda name: sweep(name, episodes=1).drop(index=4).sample(frac=1, random_state=0),
    "seeds of their own": lambda name: sweep(name, [1000], 1, ((0, 1), (2,))),
    "fewer seeds for one": lambda name: sweep(name, seeds=((0, 1, 2, 3), (0, 1))),
    "steps of their own": lambda name: sweep(name, (500, 1000), late=8),
    "numbered episodes": lambda name: sweep(name).assign(episode=[0, 1] * 18),
    "named runs": lambda name: sweep(name).assign(name=np.repeat(list("abcdef"), 6)),
    "spelled in two ways": lambda name: sweep(name).assign(**{name: np.repeat(["1e-3", "0.001", "0.01", ".010"], 9)}),
}


@pytest.mark.parametrize("name", ["lr", "width"])
@pytest.mark.parametrize("rows", SWEEPS.values(), ids=SWEEPS)
def test_a_swept_column_splits_entries(tmp_path, rows, name):
    read(tmp_path, rows(name))
    returns = load(tmp_path / "store").groupby("entry_id")["episode_return"]
    assert len(returns) == 2
    assert (returns.max() - returns.min() <= 3).all()


def test_the_entries_of_a_grid_are_named_by_their_settings(tmp_path):
    read(tmp_path, pd.concat([sweep("lr", [1000], 1).assign(norm=norm) for norm in ("on", "off")]))
    entries = compare(tmp_path / "store").entries.set_index("name")["final_return"]
    assert entries.to_dict() == {
        f"sb3 (lr={rate}, norm={norm})": score for rate, score in ((0.001, 11), (0.01, 501)) for norm in ("on", "off")
    }


def test_a_setting_keeps_apart_files_that_have_one_value_each(tmp_path):
    for rate, rows in sweep("lr", seeds=((0, 1), (2, 3))).groupby("lr"):
        runs = read(tmp_path, rows, f"{rate}.csv")
    assert runs["entry_id"].nunique() == 2


def test_a_column_that_turns_out_to_be_swept_replaces_the_runs_that_lacked_it(tmp_path):
    read(tmp_path, sweep("width").drop(columns="width"))
    with pytest.raises(InputError, match="--force"):
        read(tmp_path, sweep("width"))
    assert read(tmp_path, sweep("width"), force=True).groupby("entry_id").size().tolist() == [3, 3]


@pytest.mark.parametrize(("steps", "episodes"), [([1000], 1), ([1000], 10), (range(0, 1001, 100), 1), ((0, 1000), 5)])
def test_results_schedules_and_whereabouts_do_not_split_an_entry(tmp_path, steps, episodes):
    rows = sweep("x", steps, episodes, (range(6), ())).drop(columns="x")
    random = np.random.default_rng(0)
    rows["distance"] = random.normal(size=len(rows))
    rows["lr"] = 1 - rows["step"] / 2000
    rows["host"], rows["name"] = rows["seed"] % 2, rows["seed"].map("run-{}".format)
    if len(rows) > 6:
        rows["fell"], rows["laps"] = random.integers(2, size=len(rows)), random.poisson(9, len(rows))
    assert read(tmp_path, rows)["entry_id"].nunique() == 1


@pytest.mark.parametrize(
    "rows",
    [sweep("time_limit", [1000], 1), sweep("lr").eval("lr = lr * (2000 - step)"), sweep("lr", [1000], 1, late=8)],
    ids=["a result's name", "swept schedules", "final scores at steps of their own"],
)
def test_a_column_that_may_be_swept_is_asked_about(tmp_path, rows):
    with pytest.raises(InputError, match="may tell apart runs"):
        read(tmp_path, rows)
