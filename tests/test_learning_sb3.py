"""Each algorithm of sb3-contrib, and hindsight replay, learns a task that needs what it adds."""

import pytest

from harness import evaluations, train

pytestmark = pytest.mark.slow

NETWORK = {"hidden_sizes": [32, 32], "learning_rate": 3e-3, "gamma": 0.9}
PPO = NETWORK | {"steps": 4096, "n_envs": 8, "rollout_steps": 256, "batch_size": 128, "epochs": 4}
REPLAY = NETWORK | {
    "n_envs": 8,
    "buffer_size": 20_000,
    "batch_size": 128,
    "learning_starts": 400,
    "train_freq": 8,
    "gradient_steps": 1,
}
ACTOR_CRITIC = REPLAY | {"steps": 4000, "temperature": 0.1}
STEER = {"id": "tasks:Steer-v0", "kwargs": {"box": True}}


def final(algorithm, env, column="episode_return", **settings):
    rows = evaluations(train("sb3", algorithm, env, episodes=100, **settings))
    score = rows.loc[rows["step"] == settings["steps"], column].mean()
    print(algorithm, env, column, round(score, 2))
    return score


def test_recurrent_ppo_recalls_a_cue_that_ppo_cannot():
    assert final("recurrent-ppo", "tasks:Recall-v0", lstm_size=16, **PPO) >= 0.95
    assert final("ppo", "tasks:Recall-v0", **PPO) <= 0.7


def test_maskable_ppo_picks_among_allowed_actions_that_ppo_cannot_see():
    assert final("maskable-ppo", "tasks:Masked-v0", **PPO) >= 4
    assert final("ppo", "tasks:Masked-v0", **PPO) < 0


@pytest.mark.parametrize(
    ("algorithm", "env", "settings"),
    [
        ("dqn", "tasks:Flip-v0", {"steps": 16_000, "target_update_interval": 400, "hidden_sizes": [128]}),
        ("sac", "tasks:Reach-v0", {"steps": 8000, "temperature": 0.05, "tau": 0.05, "hidden_sizes": [64, 64]}),
    ],
)
def test_hindsight_reaches_sparse_goals_that_plain_replay_misses(algorithm, env, settings):
    assert final(algorithm, env, "success", hindsight="future", **REPLAY | settings) >= 0.8
    assert final(algorithm, env, "success", **REPLAY | settings) <= 0.3


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("tqc", ACTOR_CRITIC | {"tau": 0.05}),
        ("crossq", ACTOR_CRITIC | {"critic_width": 2, "gradient_steps": 3}),
        ("ars", {"steps": 4000, "hidden_sizes": [], "learning_rate": 0.3, "direction_std": 0.3, "directions": 4}),
    ],
)
def test_tqc_crossq_and_ars_steer_to_the_centre(algorithm, settings):
    assert final(algorithm, STEER, **settings) >= -1


def test_qrdqn_steers_to_the_centre():
    """Steps of 0.2 cannot rest at 0, so even the best policy loses more than 1."""
    assert final("qrdqn", "tasks:Steer-v0", steps=4000, target_update_interval=200, tau=1, **REPLAY) >= -2


@pytest.mark.parametrize(("algorithm", "settings"), [("ppo", PPO), ("sac", ACTOR_CRITIC)])
def test_an_image_is_read_together_with_the_value_beside_it(algorithm, settings):
    env = {"id": "tasks:Spot-v0", "kwargs": {"box": True, "mixed": True}}
    assert final(algorithm, env, conv_layers=[[4, 4, 4]], image_features=16, **settings) >= 0.95
