"""PFRL's agents, assembled from native values."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pfrl
import torch
from pfrl import agents, explorers

from rlcompare import Setup, value_at
from rlcompare_pfrl.loop import BootstrappingA2C, PfrlAgent
from rlcompare_pfrl.parts import Parts, smoothing


def ppo(setup: Setup) -> PfrlAgent:
    parts, clip = Parts(setup), setup.native.pop("clip_eps")
    model = pfrl.nn.Branched(parts.stochastic_policy(), parts.value())
    optimizer, normalizer = parts.optimizer(model), parts.observation_normalizer()
    agent = agents.PPO(model, optimizer, normalizer, **_rest(setup))
    wrapped = PfrlAgent(agent, setup, parts.optimizers, optimizer, {"model": model, "obs_normalizer": normalizer})
    wrapped.schedules.append(lambda step: setattr(agent, "clip_eps", value_at(clip, step)))
    return wrapped


def a2c(setup: Setup) -> PfrlAgent:
    parts = Parts(setup)
    model = pfrl.nn.Branched(parts.stochastic_policy(), parts.value())
    agent = agents.A2C(model, parts.optimizer(model), num_processes=setup.envs.count, **_rest(setup))
    return BootstrappingA2C(agent, setup, parts.optimizers, agent.optimizer, {"model": model})


def trpo(setup: Setup) -> PfrlAgent:
    parts = Parts(setup)
    policy, value, normalizer = parts.stochastic_policy(), parts.value(), parts.observation_normalizer()
    agent = agents.TRPO(policy, value, parts.optimizer(value), normalizer, **_rest(setup))
    networks = {"model": agent.model, "obs_normalizer": normalizer}
    return PfrlAgent(agent, setup, parts.optimizers, agent.vf_optimizer, networks)


def dqn(setup: Setup) -> PfrlAgent:
    parts, is_warming_up, exploration = (
        Parts(setup),
        _warm_up(**setup.native.pop("warm_up")),
        setup.native.pop("explorer"),
    )
    sample = setup.envs.action_space.sample
    level = "T" if exploration.pop("kind") == "boltzmann" else "epsilon"
    schedule, uniform = exploration.pop(level), explorers.ConstantEpsilonGreedy(1.0, sample)
    kind = explorers.Boltzmann if level == "T" else partial(explorers.ConstantEpsilonGreedy, 1.0, sample)
    explorer = kind(**exploration)
    model = parts.q_values()
    agent = agents.DQN(model, parts.optimizer(model), parts.replay_buffer(), explorer=explorer, **_rest(setup))

    def explore(step: int) -> None:
        setattr(explorer, level, value_at(schedule, step))
        agent.explorer = uniform if is_warming_up(step) else explorer

    wrapped = PfrlAgent(agent, setup, parts.optimizers, agent.optimizer, {"q": model})
    wrapped.schedules.append(explore)
    return wrapped


def sac(setup: Setup) -> PfrlAgent:
    parts, native = Parts(setup), setup.native
    rate = parts.learning_rate(**native.pop("temperature_optimizer", {}))
    if native["entropy_target"] == "auto":
        native["entropy_target"] = -parts.actions
    native.setdefault("temperature_optimizer_lr", value_at(rate, 0))
    wrapped = _actor_critic(agents.SoftActorCritic, setup, parts, parts.squashed_policy(), critics=2)
    if wrapped.agent.temperature_optimizer:
        parts.optimizers.schedule(wrapped.agent.temperature_optimizer, rate)
    return wrapped


def td3(setup: Setup) -> PfrlAgent:
    parts, native = Parts(setup), setup.native
    native["explorer"] = parts.action_noise()
    native["target_policy_smoothing_func"] = smoothing(**native["target_policy_smoothing_func"])
    return _actor_critic(agents.TD3, setup, parts, parts.deterministic_policy(), critics=2)


def ddpg(setup: Setup) -> PfrlAgent:
    parts = Parts(setup)
    setup.native["explorer"] = parts.action_noise()
    return _actor_critic(agents.DDPG, setup, parts, parts.deterministic_policy(), critics=1)


def _actor_critic(kind: Any, setup: Setup, parts: Parts, actor: torch.nn.Module, critics: int) -> PfrlAgent:
    is_warming_up, gradient_steps = _warm_up(**setup.native.pop("warm_up")), setup.native.pop("n_times_update")
    actor_options, critic_options = (setup.native.pop(f"{part}_optimizer", {}) for part in ("actor", "critic"))
    q_functions = [parts.critic() for _ in range(critics)]
    optimizers = [parts.optimizer(actor, actor_options), *(parts.optimizer(q, critic_options) for q in q_functions)]
    agent = kind(actor, *q_functions, *optimizers, parts.replay_buffer(), **_rest(setup))
    # SoftActorCritic has no such argument, and TD3 ignores its own.
    agent.replay_updater.n_times_update = gradient_steps

    def burn_in(step: int) -> None:  # Left to itself, it would go on until the actor's first update.
        agent.burnin_action_func = setup.envs.action_space.sample if is_warming_up(step) else None

    networks: dict[str, Any] = {"actor": actor, "critics": torch.nn.ModuleList(q_functions)}
    wrapped = PfrlAgent(agent, setup, parts.optimizers, optimizers[-1], networks)
    wrapped.schedules.append(burn_in)
    return wrapped


def _warm_up(steps: int, uniform: bool = True) -> Callable[[int], bool]:
    return lambda step: uniform and step < steps


def _rest(setup: Setup) -> dict[str, Any]:
    device = torch.device(setup.device)
    return {"gpu": (device.index or 0) if device.type == "cuda" else None, **setup.native}
