"""Where each library keeps the things that tests look at."""

import numpy as np
import torch
from torch import nn


def value(library, agent, observation):
    """The agent's estimate of the discounted return from one observation."""
    x = torch.tensor([observation], dtype=torch.float32)
    with torch.no_grad():
        if "q" in agent.networks:
            q = agent.networks["q"](x)
            return float({"sb3": lambda: q, "pfrl": lambda: q.q_values, "tianshou": lambda: q[0]}[library]().max())
        if library == "sb3":
            return float(agent.model.policy.predict_values(x))
        return float(agent.agent.model(x)[1] if library == "pfrl" else agent.algorithm.critic(x))


def replay(library, agent):
    """Each stored transition, as (observation, action, reward, next observation, whether it ends the return)."""
    if library == "pfrl":
        keys = ("state", "action", "reward", "next_state", "is_state_terminal")
        columns = [[steps[0][key] for steps in agent.agent.replay_buffer.memory] for key in keys]
    elif library == "sb3":
        buffer = agent.model.replay_buffer
        ends = buffer.dones * (1 - buffer.timeouts)
        arrays = (buffer.observations, buffer.actions, buffer.rewards, buffer.next_observations, ends)
        columns = [array[: buffer.size()] for array in arrays]
    else:
        batch = agent.buffer[agent.buffer.sample_indices(0)]
        columns = [batch.obs, batch.act, batch.rew, batch.obs_next, batch.terminated]
    return [np.asarray(column, dtype=float).ravel() for column in columns]


def target_network(library, agent):
    if library == "sb3":
        return agent.model.q_net_target
    return agent.agent.target_model if library == "pfrl" else agent.algorithm.model_old


def _linear(*modules):
    return [layer for module in modules for layer in module.modules() if isinstance(layer, nn.Linear)]


def parameters(library, agent):
    """The learned parameters, in an order that gives the same flat vector in every library: actor, then critics."""
    networks = list(agent.networks.values())
    if library == "sb3" and "policy" in agent.networks:
        policy, hidden = networks[0], networks[0].mlp_extractor
        layers = _linear(hidden.policy_net, policy.action_net, hidden.value_net, policy.value_net)
    else:
        layers = _linear(*networks)
    ordered = [tensor for layer in layers for tensor in (layer.weight, layer.bias)]
    actor = agent.networks.get("actor")
    if hasattr(actor, "log_std") or hasattr(actor, "sigma"):  # PFRL has one layer for SAC's two heads.
        mean = 2 * len(_linear(actor)) - 4
        ordered[mean + 1], ordered[mean + 2] = ordered[mean + 2], ordered[mean + 1]
    others = [
        tensor for network in networks for tensor in network.parameters() if not any(tensor is t for t in ordered)
    ]
    return ordered + others


def flat(library, agent):
    return torch.cat([tensor.detach().ravel() for tensor in parameters(library, agent)])


def set_flat(library, agent, vector):
    """Set the learned parameters, and the target networks to match."""
    tensors = parameters(library, agent)
    for tensor, part in zip(tensors, vector.split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.data.copy_(part.view_as(tensor))
    owner = getattr(agent, {"sb3": "model", "pfrl": "agent", "tianshou": "algorithm"}[library])
    pairs = {
        "sb3": {"q_net_target": "q_net", "actor_target": "actor", "critic_target": "critic"},
        "pfrl": {f"target_{name}": name for name in ("model", "policy", "q_func1", "q_func2")},
        "tianshou": {"model_old": "q", "actor_old": "actor", "critic_old": "critic", "critic2_old": "critic2"},
    }[library]
    for target, name in pairs.items():
        if hasattr(owner, target):
            online = agent.networks[name] if library == "tianshou" else getattr(owner, name)
            for copy, tensor in zip(getattr(owner, target).parameters(), online.parameters(), strict=True):
                copy.data.copy_(tensor)


def set_replay_sampling(library, agent, draw):
    """Make a one-environment agent replay the transitions that `draw(stored, wanted)` picks."""
    if library == "sb3":
        buffer = agent.model.replay_buffer
        buffer.sample = lambda wanted, env=None: buffer._get_samples(draw(buffer.size(), wanted))
    elif library == "pfrl":
        buffer = agent.agent.replay_buffer
        buffer.sample = lambda wanted: [buffer.memory[int(index)] for index in draw(len(buffer), wanted)]
    else:
        agent.buffer.sample_indices = lambda wanted: draw(len(agent.buffer), wanted)
