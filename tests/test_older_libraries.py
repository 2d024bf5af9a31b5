"""What the plugins of ChainerRL, Tensorforce and RLgraph declare, and their workarounds."""

import json

import numpy as np
import pytest
from torch import nn

from harness import QUICK, build, plan, train, weights
from rlcompare import InputError, RunError, initial_layers, initialize, mlp

OLDER = "chainerrl,tensorforce,rlgraph"


@pytest.mark.parametrize(
    ("libraries", "algorithms", "env", "mode"),
    [
        (OLDER, "ppo,dqn", "CartPole-v1", "matched"),
        (OLDER, "ppo", "Pendulum-v1", "matched"),
        ("chainerrl,tensorforce", "a2c,trpo,reinforce,double-dqn", "CartPole-v1", "matched"),
        ("chainerrl", "c51,iqn,rainbow,sarsa,pcl,drqn,recurrent-ppo,recurrent-trpo", "CartPole-v1", "matched"),
        ("chainerrl", "sac,td3,ddpg,ppo,trpo", "Pendulum-v1", "matched,defaults"),
        ("chainerrl", "a2c,c51,reinforce,pcl", "CartPole-v1", "defaults"),
        ("chainerrl,rlgraph", "ppo,dqn", "CartPole-v1", "defaults"),
    ],
)
def test_the_presets_and_published_values_are_supported(libraries, algorithms, env, mode):
    plan(algorithms, env, libraries=libraries, mode=mode).require_supported()


@pytest.mark.parametrize(
    ("library", "algorithm", "words"),
    [
        ("rlgraph", "ppo", "exception to truncation: it has no signal for truncation"),
        ("rlgraph", "ppo", "the critic's targets are made from those"),
        ("tensorforce", "dqn", "exception to delayed_reward"),
        ("tensorforce", "ppo", "clip_range is approximated"),
        ("chainerrl", "ppo", "optimizer_eps is approximated"),
    ],
)
def test_a_rule_that_a_library_cannot_follow_is_a_caveat_of_every_run(library, algorithm, words):
    (entry,) = plan(algorithm, "CartPole-v1", libraries=library).entries
    assert any(words in caveat for caveat in entry.caveats)


@pytest.mark.parametrize(
    ("library", "critic", "key", "weight"),
    [
        ("tensorforce", "baseline_optimizer", "gradient_norm_clipping", 0.5),  # Its loss is half the squared error.
        ("rlgraph", "value_function_optimizer_spec", "clip_grad_norm", 0.25),
    ],
)
def test_vf_coef_scales_the_optimiser_of_a_critic_that_has_its_own(library, critic, key, weight):
    settings = {"vf_coef": 0.25, "max_grad_norm": 2, "optimizer_eps": 1e-4}
    native = plan("ppo", "CartPole-v1", settings, libraries=library).entries[0].translation.native[critic]
    assert (native[key], native["epsilon"]) == pytest.approx((2 / weight, 1e-4 / weight))


def test_tensorforces_dueling_needs_double_q_learning():
    with pytest.raises(InputError, match="use double-dqn"):
        plan("dqn", "CartPole-v1", {"dueling": True}, libraries="tensorforce").require_supported()
    plan("double-dqn", "CartPole-v1", {"dueling": True}, libraries="tensorforce").require_supported()


@pytest.mark.parametrize("scheme", ["torch", "orthogonal", "xavier", "lecun"])
def test_initial_weights_are_spread_as_in_the_torch_libraries(scheme):
    np.random.seed(0)
    network = mlp(200, 150, hidden_sizes=[300], activation="tanh")
    initialize(network, is_policy=True, scheme=scheme)
    linears = [layer for layer in network if isinstance(layer, nn.Linear)]
    for linear, (matrix, biases) in zip(
        linears, initial_layers([200, 300, 150], is_policy=True, scheme=scheme), strict=True
    ):
        assert matrix.T.shape == linear.weight.shape
        assert matrix.std() == pytest.approx(linear.weight.std().item(), rel=0.03)
        assert np.abs(biases).max() == pytest.approx(linear.bias.abs().max().item(), rel=0.15)


@pytest.mark.built
@pytest.mark.parametrize("library", OLDER.split(","))
def test_the_same_settings_give_as_many_weights_as_in_sb3(library):
    def count(library):
        return sum(array.size for array in build(library, "ppo", "CartPole-v1").agent.save().values())

    assert count(library) == count("sb3")


@pytest.mark.built
def test_chainerrls_ppo_makes_the_update_at_which_its_clip_range_reaches_zero():
    training = train("chainerrl", "ppo", "CartPole-v1", steps=64, clip_range={"start": 0.2, "end": 0})
    assert training.agent.statistics()["updates"] == 8


@pytest.mark.built
@pytest.mark.parametrize(("library", "algorithm"), [("rlgraph", "dqn"), ("rlgraph", "ppo"), ("chainerrl", "ppo")])
def test_its_published_values_train(library, algorithm):
    shorter = {"rollout_steps": 128} if library == "chainerrl" else {}
    training = train(library, algorithm, "CartPole-v1", steps=200, mode="defaults", **shorter)
    assert training.agent.statistics()["updates"] > 0


@pytest.mark.built
def test_tensorforces_dqn_updates_on_the_shared_schedule_with_its_options_on():
    options = {
        "dueling": True,
        "n_step": 2,
        "optimizer": "rmsprop",
        "max_grad_norm": 1,
        "tau": 0.5,
        "activation": "silu",
    }
    options |= QUICK["dqn"] | {"learning_rate": {"start": 0.01, "end": 0}}
    training = train("tensorforce", "double-dqn", "CartPole-v1", **options)
    assert training.agent.statistics()["updates"] == (96 - 16) // 8


@pytest.mark.built
def test_ent_coef_weighs_the_entropy_of_a_whole_action_in_tensorforce():
    """Its own weight is on the mean over the action's values, of which there are two here."""
    env = {"id": "rlcompare.probes.tiny:rlcompare/Drift-v0", "kwargs": {"actions": "Box"}}
    shared, own = (
        train("tensorforce", "a2c", env, **settings)
        for settings in ({"ent_coef": 0.25}, {"native.tensorforce.entropy_regularization": 0.5})
    )
    assert weights(shared) == weights(own)


@pytest.mark.built
def test_the_step_of_tensorforces_trpo_is_sized_by_the_mean_divergence():
    settings = {"hidden_sizes": [], "rollout_steps": 512, "max_kl": 0.02, "line_search_shrink": 0.99}
    training = build("tensorforce", "trpo", "tasks:Recall-v0", steps=512, **settings)
    seen = []
    step = training.meter.step
    training.meter.step = lambda actions: seen.append(step(actions)) or seen[-1]

    def log_chances(saved):
        (matrix,), (bias,) = (
            [array for name, array in saved.items() if "/policy/" in name and name.endswith(end)]
            for end in ("weights:0", "bias:0")
        )
        logits = np.concatenate([each.next_observations for each in seen]) @ matrix + bias
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    first = training.agent.save()
    training.run()
    before, after = log_chances(first), log_chances(training.agent.save())
    assert (np.exp(before) * (before - after)).sum(axis=1).mean() == pytest.approx(0.02, rel=0.25)


@pytest.mark.built
@pytest.mark.parametrize(
    ("library", "name", "spec"),
    [
        ("tensorforce", "policy.network", [{"type": "function", "function": "open('{}', 'w') and x"}]),
        ("rlgraph", "preprocessing_spec", [{"type": "os.mkdir", "_args": ["{}"]}]),
    ],
)
def test_native_values_are_never_run_as_code(library, name, spec, tmp_path):
    trace = tmp_path / "trace"
    spec = json.loads(json.dumps(spec).replace("{}", str(trace)))
    with pytest.raises(RunError, match="config is data"):
        train(library, "ppo", "CartPole-v1", **{f"native.{library}.{name}": spec})
    assert not trace.exists()
