"""The checks on a request that need a worker, since they run the user's code or a library's. They write nothing."""

from collections.abc import Mapping
from typing import Any

from rlcompare.errors import RunError
from rlcompare.protocol.inspection import inspect_env
from rlcompare.protocol.stepping import call, close


def inspect(spec: Mapping[str, Any], _: object) -> dict[str, Any]:
    return inspect_env(spec)


def has_gpu(*_: object) -> bool:
    import torch

    return torch.cuda.is_available()


def build(job: Mapping[str, Any], _: object) -> None:
    """Build an agent without training it: only the library knows which native values it takes."""
    import torch

    from rlcompare.protocol.training import Training

    if job["device"] != "cpu" and (torch.device(job["device"]).index or 0) >= torch.cuda.device_count():
        raise RunError(f"There is no device {job['device']}: torch {torch.__version__} finds none. Use --device cpu.")
    task = Training(job).task
    if "env_kwargs" in job["evaluation"]:
        observation_space, action_space = call(task.evaluation_instances([0])[0], "spaces")
        task.require_fit(observation_space, action_space, "With its env_kwargs, evaluation")
    close(task.training_instances)
