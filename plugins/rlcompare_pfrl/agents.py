"""PFRL's policy-gradient and actor-critic agents, assembled from native values."""

from typing import Any

import torch
from pfrl import agents, replay_buffers

from rlcompare import Setup, value_at
from rlcompare_pfrl.loop import BootstrappingA2C, PfrlAgent
from rlcompare_pfrl.networks import Networks
from rlcompare_pfrl.parts import Parts, random_action, smoothing, warm_up
from rlcompare_pfrl.replay import ActorBuffer
from rlcompare_pfrl.unbatched import AlignedREINFORCE, AsyncAgent, EpisodicAgent


def ppo(setup: Setup) -> PfrlAgent:
    parts, networks, clip = Parts(setup), Networks(setup), setup.native.pop("clip_eps")
    model = networks.policy_and_value()
    optimizer, normalizer = parts.optimizer(model), networks.observation_normalizer()
    agent = agents.PPO(model, optimizer, normalizer, **parts.rest())
    wrapped = PfrlAgent(agent, setup, parts.optimizers, optimizer, {"model": model, "obs_normalizer": normalizer})
    wrapped.schedules.append(lambda step: setattr(agent, "clip_eps", value_at(clip, step)))
    return wrapped


def a2c(setup: Setup) -> PfrlAgent:
    parts, model = Parts(setup), Networks(setup).policy_and_value()
    agent = agents.A2C(model, parts.optimizer(model), num_processes=setup.envs.count, **parts.rest())
    return BootstrappingA2C(agent, setup, parts.optimizers, agent.optimizer, {"model": model})


def trpo(setup: Setup) -> PfrlAgent:
    parts, networks = Parts(setup), Networks(setup)
    policy, value, normalizer = networks.stochastic_policy(), networks.value(), networks.observation_normalizer()
    agent = agents.TRPO(policy, value, parts.optimizer(value), normalizer, **parts.rest())
    learned = {"model": agent.model, "obs_normalizer": normalizer}
    return PfrlAgent(agent, setup, parts.optimizers, agent.vf_optimizer, learned)


def reinforce(setup: Setup) -> PfrlAgent:
    parts, model = Parts(setup), Networks(setup).stochastic_policy()
    agent = AlignedREINFORCE(model, parts.optimizer(model), **parts.rest())
    return EpisodicAgent(agent, setup, parts.optimizers, agent.optimizer, {"model": model})


def a3c(setup: Setup) -> PfrlAgent:
    parts, model = Parts(setup), Networks(setup).policy_and_value()
    return AsyncAgent(agents.A3C(model, parts.optimizer(model), **setup.native), setup, parts.optimizers)


def acer(setup: Setup) -> PfrlAgent:
    parts, networks = Parts(setup), Networks(setup)
    model = networks.on_trunk(networks.acer_head)
    buffer = replay_buffers.EpisodicReplayBuffer(**setup.native.pop("replay_buffer"))  # Each worker fills its copy.
    agent = agents.ACER(model, parts.optimizer(model), replay_buffer=buffer, **setup.native)
    wrapped = AsyncAgent(agent, setup, parts.optimizers)
    wrapped.targets = {"model": agent.shared_average_model}
    return wrapped


def sac(setup: Setup) -> PfrlAgent:
    parts, networks, native = Parts(setup), Networks(setup), setup.native
    rate = parts.learning_rate(**native.pop("temperature_optimizer", {}))
    if native["entropy_target"] == "auto":
        native["entropy_target"] = -networks.actions
    native.setdefault("temperature_optimizer_lr", value_at(rate, 0))
    actor, critics = networks.squashed_policy(), [networks.critic(), networks.critic()]
    wrapped = _actor_critic(agents.SoftActorCritic, setup, parts, actor, critics)
    agent = wrapped.agent
    wrapped.targets = {"critics": torch.nn.ModuleList([agent.target_q_func1, agent.target_q_func2])}
    if agent.temperature_optimizer:
        parts.optimizers.schedule(agent.temperature_optimizer, rate)
    return wrapped


def td3(setup: Setup) -> PfrlAgent:
    parts, networks, native = Parts(setup), Networks(setup), setup.native
    native["explorer"] = parts.action_noise()
    native["target_policy_smoothing_func"] = smoothing(**native["target_policy_smoothing_func"])
    actor, critics = networks.deterministic_policy(), [networks.critic(), networks.critic()]
    wrapped = _actor_critic(agents.TD3, setup, parts, actor, critics)
    targets = torch.nn.ModuleList([wrapped.agent.target_q_func1, wrapped.agent.target_q_func2])
    wrapped.targets = {"actor": wrapped.agent.target_policy, "critics": targets}
    return wrapped


def ddpg(setup: Setup) -> PfrlAgent:
    parts, networks = Parts(setup), Networks(setup)
    setup.native["explorer"] = parts.action_noise()
    wrapped = _actor_critic(agents.DDPG, setup, parts, networks.deterministic_policy(), [networks.critic()])
    wrapped.targets = {"actor": wrapped.agent.target_policy, "critics": wrapped.agent.target_model[1:]}
    return wrapped


def _actor_critic(kind: Any, setup: Setup, parts: Parts, actor: torch.nn.Module, critics: list[Any]) -> PfrlAgent:
    native, sample = setup.native, random_action(setup.envs)
    is_warming_up, gradient_steps = warm_up(**native.pop("warm_up")), native.pop("n_times_update")
    actor_options, critic_options = (native.pop(f"{part}_optimizer", {}) for part in ("actor", "critic"))
    optimizers = [parts.optimizer(actor, actor_options), *(parts.optimizer(q, critic_options) for q in critics)]
    buffer = ActorBuffer(**native.pop("replay_buffer"))
    agent = kind(actor, *critics, *optimizers, buffer, **parts.rest())
    # SoftActorCritic has no such argument, and TD3 ignores its own.
    agent.replay_updater.n_times_update = gradient_steps

    def burn_in(step: int) -> None:  # Left to itself, it would go on until the actor's first update.
        agent.burnin_action_func = sample if is_warming_up(step) else None

    learned: dict[str, Any] = {"actor": actor, "critics": torch.nn.ModuleList(critics)}
    wrapped = PfrlAgent(agent, setup, parts.optimizers, optimizers[-1], learned)
    wrapped.schedules.append(burn_in)
    return wrapped
