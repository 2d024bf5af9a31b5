"""rl-zoo3's files as presets: the same meaning as in the zoo, with nothing evaluated and nothing dropped."""

import json

import pytest

from harness import LIBRARIES, plan
from rlcompare import InputError
from rlcompare.spec.zoo_files import python_data

PPO = """\
default: {policy: MlpPolicy, n_timesteps: 5000}
atari:
  env_wrapper: [{stable_baselines3.common.atari_wrappers.AtariWrapper: {terminal_on_life_loss: False}}]
  frame_stack: 4
  policy: CnnPolicy
  n_timesteps: !!float 2e4
CartPole-v1: &pole
  policy: 'MlpPolicy'
  n_timesteps: !!float 1e4
  n_envs: 4
  n_steps: 16
  n_epochs: 3
  learning_rate: lin_2e-3
  normalize: "{'norm_obs': False, 'norm_reward': True}"
  policy_kwargs: "dict(activation_fn=nn.LeakyReLU,
                       ortho_init=False, net_arch=dict(pi=[32, 16], vf=[32, 16]))"
Acrobot-v0:
  <<: *pole
  n_epochs: 7
"""


@pytest.fixture
def zoo(tmp_path):
    def save(name, text=None, **values):
        text = text or json.dumps({"default": {"policy": "MlpPolicy", "n_timesteps": 1000, **values}})
        (tmp_path / f"{name}.yml").write_text(text)
        return str(tmp_path / f"{name}.yml")

    return save


def entry(file, env="CartPole-v1", settings=None):
    return plan(file, env, settings, libraries="sb3").entries[0]


def holds(found, **expected):
    assert {name: found[name] for name in expected} == expected


def test_soft_target_updates_reach_sb3_as_the_file_has_them(zoo):
    native = entry(zoo("dqn", n_envs=4, target_update_interval=1, tau=0.005)).translation.native
    assert (native["tau"], native["target_update_interval"]) == (0.005, 4)  # Given 1, SB3 would round it to that.


def test_an_entry_becomes_shared_settings_in_our_units_for_every_library(zoo):
    made = plan(zoo("ppo", PPO), "CartPole-v1", libraries=LIBRARIES)
    made.require_supported()
    first = made.entries[0]
    assert [each.spec["settings"] for each in made.entries] == [first.spec["settings"]] * 3
    holds(first.spec["settings"], n_envs=4, rollout_steps=64, epochs=3, learning_rate=[[0, 0.002], [10_000, 0]])
    holds(first.spec["settings"], hidden_sizes=[32, 16], activation="leaky_relu", initialization="torch")
    holds(first.spec["settings"], normalize_observations=False, normalize_rewards=True, reward_clip=10)
    assert first.translation.native["n_steps"] == 16


def test_the_entry_is_found_by_id_version_family_or_default_and_the_label_says_which(zoo):
    file = zoo("ppo", PPO)
    found = [entry(file, env) for env in ("Acrobot-v1", "PongNoFrameskip-v4", "MountainCar-v0")]
    assert [each.label for each in found] == ["zoo Acrobot-v0", "zoo atari", "zoo default"]
    holds(found[1].spec["settings"], end_on_life_loss=False, reward_clip=1, hidden_sizes=[], image_features=512)


def test_what_is_left_out_has_sb3s_default_and_not_our_presets_and_flags_still_win(zoo):
    holds(
        entry(zoo("ppo", n_envs=2, policy_kwargs=None), settings={"epochs": 2}).spec["settings"],
        rollout_steps=4096,
        gamma=0.99,
        epochs=2,
    )
    dqn = entry(zoo("my-dqn", n_envs=2, gradient_steps=-1, exploration_final_eps=0.2)).spec["settings"]
    holds(dqn, max_grad_norm=10, train_freq=8, gradient_steps=8, epsilon=[[0, 1], [100, 0.2]])


def test_noise_temperature_and_hindsight_keep_their_meaning(zoo):
    noisy = entry(zoo("td3", noise_type="ornstein-uhlenbeck", noise_std=0.5), "Pendulum-v1").spec["settings"]
    holds(noisy, noise_std=pytest.approx(0.05), noise_theta=pytest.approx(0.0015))
    her = {"replay_buffer_class": "HerReplayBuffer", "replay_buffer_kwargs": "dict(n_sampled_goal=2)"}
    sac = entry(zoo("sac", ent_coef="auto_0.1", **her), "tasks:Reach-v0").spec["settings"]
    holds(sac, temperature=0.1, learn_temperature=True, hindsight="future", hindsight_goals=2)
    holds(entry(zoo("sac", ent_coef=0.3), "Pendulum-v1").spec["settings"], temperature=0.3, learn_temperature=False)


def test_what_only_sb3_has_is_native_and_flagged(zoo):
    found = entry(zoo("ppo", use_sde=True), "Pendulum-v1")
    assert found.spec["native"] == {"sb3": {"use_sde": True}}
    assert any("use_sde" in caveat for caveat in found.caveats)


def test_wrappers_belong_to_the_task_of_every_algorithm(zoo):
    stacked = zoo("ppo", frame_stack=3)
    made = plan([stacked, "a2c"], "CartPole-v1", libraries="sb3")
    assert [each.env.values for each in made.entries] == [12, 12]
    with pytest.raises(InputError, match="not the same task"):
        plan([stacked, zoo("a2c")], "CartPole-v1")


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("dqn", {"train_freq": [1, "episode"]}, "train_freq cannot be honoured"),
        ("ppo", {"callback": ["my.Callback"]}, "callback cannot be honoured"),
        ("ppo", {"policy_kwargs": "dict(net_arch=dict(pi=[8], vf=[16]))"}, "net_arch cannot be honoured"),
        ("ppo", {"policy_kwargs": "dict(features_extractor_class=Mine)"}, "features_extractor_class cannot be"),
        ("ppo", {"policy": "my.Policy"}, "policy cannot be"),
        ("ppo", {"gamma": 9.9}, "entry default: gamma must be at most 1"),
        ("ppo-lstm", {"policy": "MlpLstmPolicy"}, "policy cannot be honoured.*ppo_lstm.yml"),
        ("qr-dqn", {}, "its name must say the algorithm"),
        ("tuned", {}, "its name must say the algorithm"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(zoo, name, values, message):
    with pytest.raises(InputError, match=message):
        entry(zoo(name, **values))


def test_a_missing_entry_is_refused_with_the_nearest(zoo):
    with pytest.raises(InputError, match=r"no entry for CartPole-v1.*CartPol-v1"):
        entry(zoo("ppo", "CartPol-v1: {policy: MlpPolicy}"))


def test_code_is_never_run(zoo, tmp_path):
    with pytest.raises(InputError, match="never run"):
        entry(zoo("ppo", policy_kwargs=f"dict(net_arch=open({str(tmp_path / 'ran')!r}, 'w'))"))
    assert not (tmp_path / "ran").exists()
    for text in ("[64] * 2", "dict(**x)", "f().x", "lambda: 1", "dict(", "(" * 500):
        with pytest.raises(ValueError, match=r"never run|not a Python literal"):
            python_data(text)


def test_trpos_target_kl_reaches_every_library_and_ppos_stays_sb3s_own(zoo):
    specs = [entry.spec for entry in plan(zoo("trpo", target_kl=0.04), "CartPole-v1", libraries=LIBRARIES).entries]
    assert [(spec["settings"]["max_kl"], spec["native"]) for spec in specs] == [(0.04, {})] * 3
    (entry,) = plan(zoo("ppo", target_kl=0.04), "CartPole-v1", libraries="sb3").entries
    assert entry.spec["native"] == {"sb3": {"target_kl": 0.04}}
