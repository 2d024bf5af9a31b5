"""What a worker does for `evaluate`: play a saved policy, and record it if asked to."""

import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

from gymnasium.envs.registration import EnvSpec
from gymnasium.vector.utils import concatenate, create_empty_array

from rlcompare.errors import RunError
from rlcompare.process import tune_torch
from rlcompare.protocol.acting import acting_agent, saved_spaces
from rlcompare.protocol.datasets import import_minari
from rlcompare.protocol.evaluation import Episode, Witness, evaluate
from rlcompare.protocol.instances import Outcome
from rlcompare.protocol.stepping import AnyInstance, call, close
from rlcompare.protocol.task import Task
from rlcompare.protocol.weights import read_arrays


def replay(payload: Mapping[str, Any], _: object) -> dict[str, Any]:
    """Return the "episodes", or why the policy is "unfit" for the environment."""
    job = payload["job"]
    task = Task({**job, "settings": {**job["settings"], "n_envs": 1}})
    tune_torch(job["device"])
    try:
        arrays = read_arrays(payload["file"])
        task.require_fit(*saved_spaces(job, arrays), "The policy")
        agent = acting_agent(job, task, arrays)
    except RunError as error:
        return {"unfit": str(error)}
    with ExitStack() as stack:
        witnesses = []
        if payload["dataset"]:
            witnesses.append(stack.enter_context(_dataset(Path(payload["dataset"]), task, payload["about"])))
        if payload["video"]:
            witnesses.append(stack.enter_context(_video(Path(payload["video"]), task, job)))

        def witness(*seen: Any) -> None:
            for each in witnesses:
                each(*seen)

        episodes = evaluate(agent, task, {**job, "seed": payload["seed"]}, 0, witness if witnesses else None)
    close(task.training_instances)
    return {"episodes": list(map(vars, episodes))}


@contextmanager
def _aside(path: Path) -> Iterator[Path]:
    """Yield a place beside `path`, which takes its name only if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        yield Path(folder, path.name)
        Path(folder, path.name).replace(path)


@contextmanager
def _video(path: Path, task: Task, job: Mapping[str, Any]) -> Iterator[Witness]:
    try:
        import imageio_ffmpeg
    except ImportError:
        raise RunError('A video needs ffmpeg. Run: pip install "imageio[ffmpeg]"') from None
    rate = call(task.training_instances[0], "frame_rate") / (job["env"].get("atari") or {}).get("frame_skip", 1)
    codecs: dict[str, Any] = {
        ".gif": {"codec": "gif", "pix_fmt_out": "rgb8", "quality": None},
        ".webm": {"codec": "libvpx-vp9"},
    }
    with _aside(path) as file, ExitStack() as stack:
        writers: list[Any] = []

        def film(_: Episode, instance: AnyInstance, *__: Any) -> None:
            if getattr(frame := call(instance, "render"), "ndim", 0) != 3:
                raise RunError(f"With render_mode='rgb_array', render must return an image, and gave {frame!r:.100}.")
            if not writers:
                options = {"fps": rate, "macro_block_size": 2, **codecs.get(path.suffix.lower(), {})}
                writers.append(imageio_ffmpeg.write_frames(str(file), frame.shape[1::-1], **options))
                stack.callback(writers[0].close)
                writers[0].send(None)
            writers[0].send(frame[..., :3].astype("uint8").tobytes())

        yield film


@contextmanager
def _dataset(path: Path, task: Task, about: Mapping[str, str]) -> Iterator[Witness]:
    minari = import_minari()
    episodes: dict[int, list[tuple[Any, Outcome]]] = {}
    yield lambda episode, _, *step: episodes.setdefault(episode.episode, []).append(deepcopy(step))

    spaces: dict[str, Any] = {"observation_space": task.observations.own, "action_space": task.actions.own}
    buffers = [minari.data_collector.EpisodeBuffer(**_columns(steps, *spaces.values())) for steps in episodes.values()]
    if not task.is_shared and (spec := call(task.training_instances[0], "spec")):  # Minari makes it once.
        spaces["env"] = EnvSpec.from_json(spec)
    with _aside(path) as folder, warnings.catch_warnings(action="ignore"):  # Minari asks for an author and an email.
        os.environ["MINARI_DATASETS_PATH"] = str(folder.parent / "root")
        minari.create_dataset_from_buffers(
            about["id"], buffers, **spaces, description=about["text"], jpeg_encoding=False
        )
        (folder.parent / "root" / about["id"]).rename(folder)


def _columns(steps: list[tuple[Any, Outcome]], observation_space: Any, action_space: Any) -> dict[str, Any]:
    def stacked(space: Any, items: list[Any]) -> Any:
        empty: Any = create_empty_array(space, len(items))
        return concatenate(space, items, empty)

    actions, outcomes = [action for action, _ in steps[1:]], [outcome for _, outcome in steps[1:]]
    return {
        "observations": stacked(observation_space, [outcome.observation for _, outcome in steps]),
        "actions": stacked(action_space, actions),
        "rewards": [outcome.reward for outcome in outcomes],
        "terminations": [outcome.terminated for outcome in outcomes],
        "truncations": [outcome is outcomes[-1] and not outcome.terminated for outcome in outcomes],
    }
