"""ChainerRL's agents, assembled from native values."""

import collections.abc
from typing import Any

from chainerrl import agents, explorers, links, replay_buffers

from rlcompare import Setup
from rlcompare_chainerrl.loop import BootstrappingA2C, ChainerAgent, EpisodicAgent, UnbatchedAgent
from rlcompare_chainerrl.parts import Parts, smoothing

vars(collections)["Iterable"] = collections.abc.Iterable  # PCL uses this name, which Python dropped in 3.10.
# This search, which is only a check, walks every path through the graph: exponentially many with an LSTM. It is turned
# off here, since an agent that resumes is not built again.
agents.trpo._find_old_style_function = lambda _: []


def ppo(setup: Setup) -> ChainerAgent:
    parts, clip = Parts(setup), setup.native.pop("clip_eps")
    networks, recurrent = _policy_and_value(parts), bool(parts.networks.lstm_size)
    model = (links.StatelessRecurrentBranched if recurrent else links.Branched)(*networks.values())
    optimizer, normalizer = parts.optimizer(model), parts.observation_normalizer()
    agent = agents.PPO(model, optimizer, normalizer, recurrent=recurrent, **setup.native)
    parts.follow(agent, "clip_eps", clip, least=1e-12)  # Chainer refuses to clip to a range of no width.
    return ChainerAgent(agent, parts, optimizer, **networks, obs_normalizer=normalizer)


def a2c(setup: Setup) -> ChainerAgent:
    parts = Parts(setup)
    networks = _policy_and_value(parts)
    model = agents.a2c.A2CSeparateModel(*networks.values())
    agent = agents.A2C(model, parts.optimizer(model), num_processes=setup.envs.count, **setup.native)
    return BootstrappingA2C(agent, parts, agent.optimizer, **networks)


def trpo(setup: Setup) -> ChainerAgent:
    parts = Parts(setup)
    networks, recurrent = _policy_and_value(parts), bool(parts.networks.lstm_size)
    optimizer, normalizer = parts.optimizer(networks["value"]), parts.observation_normalizer()
    agent = agents.TRPO(*networks.values(), optimizer, normalizer, recurrent=recurrent, **setup.native)
    return ChainerAgent(agent, parts, optimizer, **networks, obs_normalizer=normalizer)


def reinforce(setup: Setup) -> ChainerAgent:
    parts = Parts(setup)
    policy = parts.networks.stochastic_policy()
    agent = agents.REINFORCE(policy, parts.optimizer(policy), **setup.native)
    return EpisodicAgent(agent, parts, agent.optimizer, policy=policy)


def pcl(setup: Setup) -> ChainerAgent:
    parts = Parts(setup)
    networks = _policy_and_value(parts)
    model = agents.pcl.PCLSeparateModel(*networks.values())
    buffer = replay_buffers.EpisodicReplayBuffer(**setup.native.pop("replay_buffer"))
    agent = agents.PCL(model, parts.optimizer(model), buffer, **setup.native)
    return UnbatchedAgent(agent, parts, agent.optimizer, **networks)


def dqn(setup: Setup) -> ChainerAgent:
    parts = Parts(setup)
    return _q_learner(agents.DoubleDQN if setup.native.pop("double") else agents.DQN, parts, parts.networks.q_values())


def sarsa(setup: Setup) -> ChainerAgent:
    parts = Parts(setup)
    return _q_learner(agents.SARSA, parts, parts.networks.q_values())


def categorical(setup: Setup) -> ChainerAgent:
    parts = Parts(setup)
    kind = agents.CategoricalDoubleDQN if setup.native.pop("double") else agents.CategoricalDQN
    return _q_learner(kind, parts, parts.networks.q_distributions(**setup.native.pop("support")))


def iqn(setup: Setup) -> ChainerAgent:
    parts = Parts(setup)
    kind = agents.DoubleIQN if setup.native.pop("double") else agents.IQN
    return _q_learner(kind, parts, parts.networks.q_quantiles())


def sac(setup: Setup) -> ChainerAgent:
    parts, native = Parts(setup), setup.native
    if native["entropy_target"] == "auto":
        native["entropy_target"] = -parts.networks.actions
    native["temperature_optimizer"] = parts.bare_optimizer(**native.get("temperature_optimizer", {}))
    return _actor_critic(agents.SoftActorCritic, parts, parts.networks.squashed_policy(), critics=2)


def td3(setup: Setup) -> ChainerAgent:
    parts, native = Parts(setup), setup.native
    native["explorer"] = parts.action_noise()
    native["target_policy_smoothing_func"] = smoothing(**native["target_policy_smoothing_func"])
    return _actor_critic(agents.TD3, parts, parts.networks.deterministic_policy(), critics=2)


def ddpg(setup: Setup) -> ChainerAgent:
    def joined(actor: Any, critic: Any, *arguments: Any, **options: Any) -> Any:
        return agents.DDPG(agents.ddpg.DDPGModel(actor, critic), *arguments, **options)

    parts = Parts(setup)
    setup.native["explorer"] = parts.action_noise()
    return _actor_critic(joined, parts, parts.networks.deterministic_policy(), critics=1)


def _policy_and_value(parts: Parts) -> dict[str, Any]:
    return {"policy": parts.networks.stochastic_policy(), "value": parts.networks.value()}


def _q_learner(kind: Any, parts: Parts, model: Any) -> ChainerAgent:
    (idle_steps, random_steps), explorer, buffer = parts.warm_up(), parts.action_choice(), parts.replay_buffer()
    uniform = explorers.ConstantEpsilonGreedy(1.0, parts.envs.action_space.sample)
    recurrent, native = bool(parts.networks.lstm_size), parts.native
    agent = kind(model, parts.optimizer(model), buffer, explorer=explorer, recurrent=recurrent, **native)
    updater, start = agent.replay_updater, native["replay_start_size"]

    def warm_up(step: int) -> None:
        agent.explorer = uniform if step < random_steps else explorer
        # A buffer of episodes counts finished ones only, so its size does not tell when the warm-up is over.
        updater.replay_start_size = start if step > idle_steps else float("inf")

    parts.schedules.append(warm_up)
    return ChainerAgent(agent, parts, agent.optimizer, policy=model)


def _actor_critic(kind: Any, parts: Parts, actor: Any, critics: int) -> ChainerAgent:
    native, sample = parts.native, parts.envs.action_space.sample
    (_, random_steps), gradient_steps, buffer = parts.warm_up(), native.pop("n_times_update"), parts.replay_buffer()
    q_functions = {f"critic{index}": parts.networks.critic() for index in range(critics)}
    optimizers = [parts.optimizer(actor, "actor_optimizer")]
    optimizers += [parts.optimizer(network, "critic_optimizer") for network in q_functions.values()]
    rest = {name: value for name, value in native.items() if name not in ("actor_optimizer", "critic_optimizer")}
    agent = kind(actor, *q_functions.values(), *optimizers, buffer, **rest)
    # SoftActorCritic has no such argument, and TD3 ignores its own.
    agent.replay_updater.n_times_update = gradient_steps
    # Left to itself, the burn-in would go on until the actor's first update.
    parts.schedules.append(lambda step: setattr(agent, "burnin_action_func", sample if step < random_steps else None))
    return ChainerAgent(agent, parts, optimizers[-1], policy=actor, **q_functions)
