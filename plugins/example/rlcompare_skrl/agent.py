"""skrl's PPO agent, driven step by step."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import torch
from skrl.agents.torch.ppo import PPO
from skrl.memories.torch import RandomMemory
from skrl.models.torch import CategoricalMixin, DeterministicMixin, Model

import rlcompare as rc


class Network(Model):
    def __init__(self, setup: rc.Setup, is_policy: bool) -> None:
        envs = setup.envs
        Model.__init__(
            self, observation_space=envs.observation_space, action_space=envs.action_space, device=setup.device
        )
        self.net = rc.mlp(self.num_observations, self.num_actions if is_policy else 1, **setup.native["model"])
        rc.initialize(self.net, is_policy=is_policy, **setup.native["init"])

    def compute(self, inputs: dict[str, Any], role: str = "") -> tuple[torch.Tensor, dict[str, Any]]:
        return self.net(inputs["observations"]), {}


class Policy(CategoricalMixin, Network):
    def __init__(self, setup: rc.Setup) -> None:
        Network.__init__(self, setup, is_policy=True)
        CategoricalMixin.__init__(self)


class Value(DeterministicMixin, Network):
    def __init__(self, setup: rc.Setup) -> None:
        Network.__init__(self, setup, is_policy=False)
        DeterministicMixin.__init__(self)


class SkrlPpo(rc.TorchAgent):
    def __init__(self, setup: rc.Setup) -> None:
        self.setup, envs, self.optimizers = setup, setup.envs, rc.Optimizers()
        self.networks = {"policy": Policy(setup), "value": Value(setup)}
        cfg = {name: value for name, value in setup.native.items() if name not in ("model", "init", "optimizer")}
        cfg["experiment"] = {"write_interval": 0, "checkpoint_interval": 0}  # Or it writes into ./runs.
        memory = RandomMemory(memory_size=cfg["rollouts"], num_envs=envs.count, device=setup.device)
        spaces = {"observation_space": envs.observation_space, "action_space": envs.action_space}
        self.agent = PPO(models=self.networks, memory=memory, device=setup.device, cfg=cfg, **spaces)
        # Its own optimiser is always Adam, with torch's epsilon.
        parameters = [weight for network in self.networks.values() for weight in network.parameters()]
        self.agent.optimizer = self.optimizers.make(parameters, **setup.native["optimizer"])
        self.agent.init()
        self.agent.enable_training_mode()

    def learn(self) -> None:
        agent, envs, observations = self.agent, self.setup.envs, self.tensor(self.setup.envs.reset())
        for index in count():
            clock = {"timestep": index, "timesteps": self.setup.steps // envs.count}
            with torch.no_grad():
                actions, _ = agent.act(observations, None, **clock)
            step = envs.step(actions.cpu().numpy())
            agent.record_transition(
                observations=observations,
                actions=actions,
                rewards=self.tensor(step.rewards).float()[:, None],
                next_observations=self.tensor(step.observations),
                terminated=self.tensor(step.terminated)[:, None],
                truncated=self.tensor(step.truncated)[:, None],
                **{"states": None, "next_states": None, "infos": {}, **clock},
            )
            self.optimizers.set_rates(envs.steps)
            agent.cfg.ratio_clip = rc.value_at(self.setup.native["ratio_clip"], envs.steps)
            agent.post_interaction(**clock)
            observations = self.tensor(step.next_observations)

    @contextmanager
    def policy(self, sample: bool) -> Iterator[rc.Act]:
        def act(observations: Any) -> Any:
            # The agent's own act would overwrite the log-probability of the training step under way.
            actions, outputs = self.agent.policy.act({"observations": self.tensor(observations)})
            return (actions if sample else outputs["net_output"].argmax(dim=1)).cpu().numpy()

        with torch.no_grad():
            yield act

    def tensor(self, array: Any) -> torch.Tensor:
        return torch.as_tensor(array, device=self.setup.device)
