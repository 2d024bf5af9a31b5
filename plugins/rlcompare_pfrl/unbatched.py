"""Driving the PFRL agents that take one observation at a time: REINFORCE, and A3C and ACER in worker processes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pfrl
import torch
from pfrl.utils.mode_of_distribution import mode_of_distribution
from pfrl.utils.recurrent import one_step_forward

from rlcompare import Act, Environments, Optimizers, Setup, Step
from rlcompare_pfrl.loop import PfrlAgent


class _UnbatchedAgent(PfrlAgent):
    def act(self, observations: list[np.ndarray]) -> Any:
        return [self.agent.act(observations[0])]

    def observe(self, observations: list[np.ndarray], step: Step) -> None:
        self.agent.observe(observations[0], float(step.rewards[0]), bool(step.terminated[0]), bool(step.truncated[0]))

    @contextmanager
    def policy(self, sample: bool) -> Iterator[Act]:
        """Do for a batch what the agent's own `act` does in evaluation."""
        model, state = self.networks["model"], None

        @torch.no_grad()
        def act(observations: np.ndarray) -> np.ndarray:
            nonlocal state
            batch = torch.as_tensor(observations, device=self.agent.device)
            outputs, state = one_step_forward(model, batch, state) if self.agent.recurrent else (model(batch), None)
            distribution = outputs[0] if isinstance(outputs, tuple) else outputs
            return (distribution.sample() if sample else mode_of_distribution(distribution)).cpu().numpy()

        yield act


class AlignedREINFORCE(pfrl.agents.REINFORCE):
    """PFRL lists an episode's last reward twice and skips its first, so no other action is credited with its own."""

    reward_sequences: list[list[float]]

    def accumulate_grad(self) -> None:
        self.reward_sequences = [[0.0, *rewards[:-1]] for rewards in self.reward_sequences]
        super().accumulate_grad()


class EpisodicAgent(_UnbatchedAgent):
    def observe(self, observations: list[np.ndarray], step: Step) -> None:
        """PFRL's REINFORCE throws a truncated episode away, so it is passed as an ended one."""
        super().observe(observations, step._replace(terminated=step.terminated | step.truncated))

    def is_picklable(self) -> bool:
        """Between updates it holds autograd graphs or gradients, which a pickle loses."""
        return self.agent.reward_sequences == [[]] and not self.agent.n_backward


class AsyncAgent(_UnbatchedAgent):
    """Each worker runs the usual loop on its own fork of this object."""

    def __init__(self, agent: Any, setup: Setup, optimizers: Optimizers) -> None:
        super().__init__(agent, setup, optimizers, agent.optimizer, {"model": agent.shared_model})
        #: A row for each worker: its updates, then its statistics. This process makes none of its own.
        self._reports = torch.zeros(setup.envs.count, 1 + len(agent.get_statistics()), dtype=torch.float64)

    def learn(self) -> None:
        _create_state(self.agent.optimizer)
        for tensor in (self._reports, *_shared_tensors(self.agent)):
            tensor.share_memory_()
        self._envs.in_workers(self._work)

    def is_picklable(self) -> bool:
        return False

    def statistics(self) -> dict[str, float]:
        reports = self._reports.numpy()
        heard = reports[reports[:, 0] > 0, 1:]
        names = [name for name, _ in self.agent.get_statistics()]
        means = zip(names, heard.mean(axis=0).tolist(), strict=True) if len(heard) else ()
        return self.renamed(means) | {"updates": float(reports[:, 0].sum())}

    def _work(self, index: int, envs: Environments) -> None:
        agent, report = self.agent, self._reports.numpy()[index]

        def note_update(*_: Any) -> None:
            report[:] = report[0] + 1, *(value for _, value in agent.get_statistics())

        self._envs, agent.process_idx = envs, index
        agent.optimizer.register_step_post_hook(note_update)
        pfrl.utils.copy_param.copy_param(agent.model, agent.shared_model)  # Weights may have been loaded.
        super().learn()


def _create_state(optimizer: torch.optim.Optimizer) -> None:
    """An optimiser makes its state at its first step, too late to be shared. Without gradients that moves no weight."""
    for parameter in optimizer.param_groups[0]["params"]:
        parameter.grad = torch.zeros_like(parameter)
    optimizer.step()
    optimizer.zero_grad()
    for state in optimizer.state.values():
        state["step"] *= 0


def _shared_tensors(agent: Any) -> Iterator[torch.Tensor]:
    """What PFRL's train_agent_async puts in shared memory."""
    for part in (getattr(agent, name) for name in agent.shared_attributes):
        if isinstance(part, torch.nn.Module):
            yield from part.state_dict().values()
        else:
            yield from (value for state in part.state.values() for value in state.values() if torch.is_tensor(value))
