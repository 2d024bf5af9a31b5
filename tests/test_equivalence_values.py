"""From equal weights, transitions and draws, PFRL's and Tianshou's C51 and Rainbow make equal updates."""

from collections import Counter, defaultdict

import numpy as np
import pytest
import torch
from pfrl.nn import FactorizedNoisyLinear
from tianshou.utils.net.discrete import NoisyLinear
from torch import nn

from harness import build, plan

STEER = {"id": "tasks:Steer-v0", "kwargs": {"box": False}}
ENVS, ROUND, BATCH = 2, 4, 12
# The first update, at step 32, is also a sync, so both libraries count the interval from there.
SETTINGS = {"steps": 72, "n_envs": ENVS, "train_freq": ENVS * ROUND, "learning_starts": 24, "batch_size": BATCH}
SETTINGS |= {"target_update_interval": 16, "hidden_sizes": [8, 8], "atoms": 11, "gamma": 0.9, "epsilon": 0}
# With a large epsilon, Adam's steps show the size of a gradient as well as its sign.
SETTINGS |= {"learning_rate": 0.03, "optimizer_eps": 0.01, "gradient_steps": 1, "tau": 1.0}
PLAIN = {"n_step": 1, "dueling": False, "prioritized_replay": False, "noisy": False}


def layers(module):
    """Each layer's weight and bias, and then the scales of their noise if it has any."""
    if isinstance(module, NoisyLinear):
        return [[module.mu_W, module.mu_bias, module.sigma_W, module.sigma_bias]]
    if isinstance(module, FactorizedNoisyLinear):
        return [[*module.mu.parameters(), *module.sigma.parameters()]]
    if isinstance(module, nn.Linear):
        return [[module.weight, module.bias]]
    return [layer for child in module.children() for layer in layers(child)]


def start_alike(network):
    """Set the mean weights. The scales of the noise stay as each adapter made them."""
    draws = np.random.default_rng(1)
    for weight, bias, *_ in layers(network):
        for tensor in (weight, bias):
            tensor.data.copy_(torch.tensor(draws.normal(0, 0.4, tensor.shape)))


def fix_noise(patch, training):
    """Let the noise of a pass depend on the step, the network, and whether it is the pass that learns."""
    current = {"draws": np.random.default_rng(0)}

    def noise(size, **_):
        return torch.tensor(current["draws"].normal(size=size), dtype=torch.float32)

    def begin_pass(network, inputs):
        learns = torch.is_grad_enabled() and len(inputs[0]) == BATCH  # Tianshou also acts with gradients on.
        current["draws"] = np.random.default_rng([training.meter.steps, network is online, learns])

    online = training.agent.networks["q"]
    for network in (online, training.agent.targets["q"]):
        network.register_forward_pre_hook(begin_pass)
    patch.setattr(torch, "randn", noise)
    patch.setattr(torch, "normal", noise)


def watch(owner, name, note):
    """Pass each result of a method to `note`, followed by the arguments."""
    method = getattr(owner, name)

    def watched(*arguments, **options):
        result = method(*arguments, **options)
        note(result, *arguments)
        return result

    setattr(owner, name, watched)


def follow_pfrl(wrapped, draw, seen):
    agent, buffer, counts = wrapped.agent, wrapped.agent.replay_buffer, Counter()
    append, memory = buffer.append, buffer.memory

    def append_with_place(env_id, **transition):
        append(env_id=env_id, place=(env_id, counts[env_id]), **transition)
        counts[env_id] += 1

    def indices():
        places = [steps[0]["place"] for steps in getattr(memory, "data", memory)]
        return [places.index(place) for place in draw()]

    def priorities(chosen):
        return [memory.priority_sums._write(index, 0.0) for index in chosen]  # As its own draw takes them out.

    buffer.append = append_with_place
    if hasattr(memory, "priority_sums"):
        memory.priority_sums.prioritized_sample = lambda *_, **__: (chosen := indices(), priorities(chosen))
        watch(buffer, "weights_from_probabilities", lambda weights, *_: seen["importance"].append(weights))
        watch(memory, "set_last_priority", lambda _, new: seen["priorities"].append(new))
    else:
        buffer.sample = lambda _: [memory[index] for index in indices()]
    watch(agent, "_compute_target_values", lambda targets, _: seen["targets"].append(targets.numpy()))
    watch(agent, "_compute_loss", lambda loss, _: seen["losses"].append(loss.item()))


def follow_tianshou(wrapped, draw, seen):
    algorithm, buffer = wrapped.algorithm, wrapped.buffer
    buffer.sample_indices = lambda _: np.array([buffer._offset[env] + step for env, step in draw()])
    if hasattr(buffer, "update_weight"):
        watch(algorithm, "_preprocess_batch", lambda batch, *_: seen["importance"].append(batch.weight.numpy()))
        watch(buffer, "update_weight", lambda _, indices, __: seen["priorities"].append(buffer.weight[indices]))
    watch(algorithm, "_target_dist", lambda targets, _: seen["targets"].append(targets.numpy()))
    watch(algorithm, "_update_with_batch", lambda statistics, _: seen["losses"].append(statistics.loss))


def updates(library, algorithm, env=STEER, **settings):
    """Train, and return each update's targets, loss, importance weights and new priorities, and the last weights."""
    training = build(library, algorithm, env, episodes=1, **SETTINGS | settings)
    agent, seen = training.agent, defaultdict(list)

    def draw():
        # PFRL stores a transition once its n steps are complete, with the highest priority of that time, and Tianshou
        # at once. So these are the transitions whose steps have no update between them.
        steps = [step for step in range(training.meter.steps // ENVS) if step % ROUND + settings["n_step"] <= ROUND]
        places = [(index, step) for index in range(ENVS) for step in steps]
        return [places[index] for index in np.random.default_rng(len(places)).permutation(len(places))[:BATCH]]

    for network in (agent.networks["q"], agent.targets["q"]):
        start_alike(network)
    {"pfrl": follow_pfrl, "tianshou": follow_tianshou}[library](agent, draw, seen)
    with pytest.MonkeyPatch.context() as patch:
        fix_noise(patch, training)
        training.run()
    assert len(seen["losses"]) == 6
    seen["weights"] = torch.cat([tensor.data.ravel() for layer in layers(agent.networks["q"]) for tensor in layer])
    return {name: np.asarray(values) for name, values in seen.items()}


def differing(first, second):
    assert first.keys() == second.keys()
    return {name for name in first if np.abs(first[name] - second[name]).max() > 2e-5}


@pytest.mark.parametrize(
    "feature", [{}, {"n_step": 3}, {"dueling": True}, {"prioritized_replay": True}, {"noisy": True}], ids=str
)
def test_each_part_of_rainbow_makes_equal_updates(feature):
    assert not differing(*(updates(library, "rainbow", **PLAIN | feature) for library in ("pfrl", "tianshou")))


@pytest.mark.parametrize("env", [STEER, {"id": "CartPole-v1", "max_episode_steps": 13}], ids=["truncated", "either"])
def test_all_of_rainbow_makes_equal_updates_however_episodes_end(env):
    ours, theirs = (updates(library, "rainbow", env, n_step=3) for library in ("pfrl", "tianshou"))
    assert ours["importance"].min() < 0.9
    assert not differing(ours, theirs)


def test_tianshous_published_rainbow_keeps_its_own_scale_of_noise_on_biases():
    def first_scale(**options):
        agent = build("tianshou", "rainbow", STEER, hidden_sizes=[16], noisy_std=0.5, **options).agent
        return layers(agent.networks["q"])[0][3].unique().item()

    assert first_scale() == 0.5 / 16**0.5
    assert first_scale(mode="defaults", steps=1600) == 0.5  # The layer has one input.


def test_tianshous_c51_differs_only_by_being_double_and_comparisons_say_so():
    # The online network must move far enough from the target to choose other actions.
    settings = PLAIN | {"env": "CartPole-v1", "n_step": 3, "target_update_interval": 800, "learning_rate": 0.1}
    theirs = updates("tianshou", "c51", **settings)
    assert "targets" in differing(theirs, updates("pfrl", "c51", **settings))
    assert not differing(theirs, updates("pfrl", "rainbow", **settings))
    assert "double is approximated" in " ".join(plan("c51", STEER, libraries="tianshou").entries[0].caveats)


def test_double_c51_is_matched_and_makes_equal_updates():
    settings = PLAIN | {"env": "CartPole-v1", "double": True, "target_update_interval": 800, "learning_rate": 0.1}
    assert not differing(*(updates(library, "c51", **settings) for library in ("pfrl", "tianshou")))
    entries = plan("c51", STEER, {"double": True}, libraries="pfrl,tianshou").entries
    assert [list(entry.caveats) for entry in entries] == [[], []]
