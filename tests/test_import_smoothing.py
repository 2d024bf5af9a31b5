"""RLlib's evaluation returns, which its new API stack smoothed until Ray 2.53."""

import json

import pytest

from logs import imported, put
from rlcompare import load

TRUE = [100, 200, 300, 400, 500, 600, 700]
RAY_2_44 = {"enable_env_runner_and_connector_v2": True, "_dont_auto_sync_env_runner_states": False}
RAY_2_49 = {**RAY_2_44, "_is_online": True}
RAY_2_61 = {**RAY_2_49, "stats_cls_lookup": {}}
#: What those releases' MetricsLogger reports for TRUE, with 10 episodes in an evaluation and a window of 100.
TWICE, ONCE = [100, 400 / 3, 500 / 3, 200, 280, 350, 430], [100, 150, 200, 250, 300, 350, 400]


def read(tmp_path, means, config, episodes=10, restored_at=99, lost=None, twin=False):
    folder = tmp_path / "PPO_E_00000_0_2025-04-01_10-00-00"
    put(folder / "params.json", json.dumps({"env": "E-v0", "evaluation_interval": 1}))
    results = [
        {
            "training_iteration": number,
            "iterations_since_restore": number % restored_at or 1,
            "num_env_steps_sampled_lifetime": 1000 * number,
            "env_runners": {"episode_return_mean": 1.0},
            "evaluation": {
                "env_runners": {"episode_return_mean": mean, "num_episodes": episodes}
                | ({"episode_reward_mean": mean} if twin else {})
            },
            "config": config,
        }
        for number, mean in enumerate(means, 1)
        if number != lost
    ]
    put(folder / "result.json", *map(json.dumps, results))
    return imported(folder, tmp_path / "store"), load(tmp_path / "store")["episode_return"].tolist()


@pytest.mark.parametrize(
    ("means", "config", "options"),
    [
        (TWICE, RAY_2_44, {}),
        (ONCE, RAY_2_49, {}),
        (TRUE, RAY_2_61, {}),
        (TRUE, {**RAY_2_44, "evaluation_config": {"metrics_num_episodes_for_smoothing": 10}}, {}),
        (TRUE, {**RAY_2_44, "evaluation_num_env_runners": 2}, {"episodes": 100}),
        (TRUE, {**RAY_2_44, "enable_env_runner_and_connector_v2": False}, {}),
        (TRUE, {}, {"twin": True}),
    ],
)
def test_each_evaluations_own_mean_is_imported(tmp_path, means, config, options):
    assert read(tmp_path, means, config, **options)[1] == pytest.approx(TRUE)


@pytest.mark.parametrize(
    ("config", "options", "reason"),
    [
        ({}, {}, "do not show the release"),
        ({**RAY_2_44, "evaluation_num_env_runners": 2}, {}, "remote runners"),
        (RAY_2_44, {"episodes": 30}, "whole number of evaluations"),
        (RAY_2_44, {"restored_at": 4}, "restored"),
        (RAY_2_49, {"lost": 3}, "lacks an evaluation"),
    ],
)
def test_means_that_cannot_be_unsmoothed_are_not_scored(tmp_path, config, options, reason):
    runs, returns = read(tmp_path, TWICE, config, **options)
    assert returns == []
    assert any(reason in caveat for caveat in runs["caveats"][0])
    assert load(tmp_path / "store", "metrics").query("name == 'smoothed_evaluation_return'")["value"].max() == 430
