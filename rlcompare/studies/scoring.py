"""`rlcompare.evaluate`: score a saved policy, film it, or write its episodes as a dataset."""

import json
import re
from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import pandas as pd

from rlcompare.dependencies.project import Project
from rlcompare.dependencies.records import Dependencies, Scope, changed, from_cell
from rlcompare.errors import InputError, RunError
from rlcompare.plan import EnvFacts
from rlcompare.plan.inputs import minari_root
from rlcompare.protocol.training import CAPPED
from rlcompare.runner.controls import Controls
from rlcompare.runner.planning import inspect_envs
from rlcompare.runner.pool import Pool, Task
from rlcompare.spec import values
from rlcompare.spec.nesting import merged, nested
from rlcompare.spec.request import Names
from rlcompare.spec.study import Env, Evaluation
from rlcompare.store.layout import DEFAULT_STORE, writable_store
from rlcompare.store.policies import find_policy
from rlcompare.studies.saved import acting_job
from rlcompare.studies.trust import Trust

#: The seed of the episodes, unless one is given. It is the same for every run, so that their scores pair up.
FRESH_SEED = 2**31 - 1
_NOT_FRESH = "The environment's episodes come in a fixed order, so these are the ones that the run has seen."
_UNRECORDED = "The run did not record what its environment read, so that may have changed since."
_VIDEOS = (".mp4", ".webm", ".gif")
_MINARI_ID = r"(\w[\w-]*/)*[\w-]+-v\d+"


def evaluate(
    run: str | PathLike[str],
    env: str | Mapping[str, Any] | None = None,
    *,
    policy: str | int | None = None,
    episodes: int | str | None = None,
    seed: int | str | None = None,
    settings: Mapping[str, Any] | None = None,
    video: str | PathLike[str] | None = None,
    dataset: str | PathLike[str] | None = None,
    store: str | PathLike[str] = DEFAULT_STORE,
    hang_time: float | str | None = None,
    allow: Names | None = None,
) -> pd.DataFrame:
    """Play a run's "final" policy, its "best", or the one kept at a step, and return a row for each episode.

    The episodes are fresh unless `seed` is the run's own, which plays those of its evaluations. `settings` takes keys
    under "env." and "evaluation.". The frame's `attrs` hold the "policy" that was played and any "caveats".
    `allow` names what may be imported or installed though it is another's run that asks for it.
    """
    saved = find_policy(run, policy, store)
    trust = Trust(saved.run, allow)
    job, changes = acting_job(saved, trust), nested(settings or {})
    if unknown := [key for key in changes if key not in ("env", "evaluation") or not isinstance(changes[key], Mapping)]:
        raise InputError(
            f"A saved policy has its settings. --set takes env.KEY and evaluation.KEY, not {unknown[0]!r}."
        )
    spec = _environment(job["env"], env, changes.get("env", {}), filmed=video is not None)
    rules = _rules(
        job["evaluation"], {"episodes": episodes, **changes.get("evaluation", {})}, changes.get("env") or env
    )
    trust.require_env(spec.model_dump(), rules.get("env_kwargs"), given=[env, changes])
    try:
        seed = values.integer(FRESH_SEED + (job["seed"] == FRESH_SEED) if seed is None else seed, 0)
    except ValueError as error:
        raise InputError(f"seed {error}.") from None
    text = f"Episodes of {saved.row['library']} {saved.row['algorithm']}, run {saved.row['run_id']}, {saved.file.stem}."
    outputs = {"video": video and _video_file(video), "dataset": dataset and _dataset_folder(dataset)}
    name = fspath(dataset or "")
    about = {"id": name if re.fullmatch(_MINARI_ID, name) else "episodes-v0", "text": text}

    with Pool(1, Controls.parse(hang_time=hang_time).hang_time) as pool:
        (facts,) = inspect_envs(pool, [spec])
        if "masks" in job["needs"] and not facts.has_masks:
            raise InputError(f"The policy needs action masks, and {facts.id} has none.")
        job |= {
            "env": spec.model_dump(),
            "evaluation": rules,
            "isolate": facts.isolate,
            "ignores_seeds": facts.ignores_seeds,
        }
        payload = {
            "job": job,
            "file": str(saved.file),
            "seed": seed,
            "about": about,
            **outputs,
        }
        (outcome,) = pool.run([Task("rlcompare.runner.replaying:replay", payload)])
    if outcome.error:
        raise RunError(outcome.error)
    if "unfit" in outcome.result:
        raise InputError(outcome.result["unfit"])
    rows = pd.DataFrame(outcome.result["episodes"])
    is_own_env = env is None and "env" not in changes
    caveats = _changes_since(saved.row, facts) if is_own_env else []
    caveats += job["caveats"] + [CAPPED] * bool(rows.pop("capped").any()) + [_NOT_FRESH] * facts.ignores_seeds
    rows.attrs = {"policy": str(saved.file), "caveats": caveats, **outputs}
    return rows


def _changes_since(row: Mapping[str, Any], facts: EnvFacts) -> list[str]:
    """Say if the environment is not as it was when the run trained."""
    stored, versions = from_cell(row.get("dependencies")).get(Scope.ENVIRONMENT), json.loads(row["versions"])
    names = [name for name, version in facts.versions.items() if versions.get(name, version) != version]
    if stored:
        names += Project().changes(stored, facts.dependencies or Dependencies())
    if names:
        return [f"The environment is no longer the one that the policy was trained on: {changed(names)}."]
    return [_UNRECORDED] * bool(facts.dependencies and not stored)


def _environment(own: Mapping[str, Any], other: Any, changes: Mapping[str, Any], filmed: bool) -> Env:
    """Another environment has its own kwargs, wrappers and limit. Only Atari's frames are prepared as in training."""
    spec = dict(own) if other is None else Env.parse(other, "").model_dump(exclude_unset=True)
    if other is not None and isinstance(own.get("atari"), Mapping):
        spec.setdefault("atari", own["atari"])
    return Env.parse(
        merged(merged(spec, {"kwargs": {"render_mode": "rgb_array"}} if filmed else {}), changes), "--set env"
    )


def _rules(own: Mapping[str, Any], changes: Mapping[str, Any], is_elsewhere: Any) -> dict[str, Any]:
    given = Evaluation.parse(changes, "--set evaluation").model_dump(exclude_none=True)
    replaced = ["episodes", "steps"] * bool({"episodes", "steps"} & set(given)) + ["env_kwargs"] * bool(is_elsewhere)
    return {key: value for key, value in own.items() if key not in replaced} | given


def _video_file(name: str | PathLike[str]) -> str:
    path = Path(name).expanduser().absolute()
    if path.suffix.lower() not in _VIDEOS or path.is_dir():
        raise InputError(f"--video takes a file that ends in {', '.join(_VIDEOS)}, not {fspath(name)}.")
    writable_store(path.parent)
    return str(path)


def _dataset_folder(name: str | PathLike[str]) -> str:
    """An id such as cartpole/ppo-v0 goes where Minari looks for it. Anything else, as ./ppo-v0, is a folder."""
    is_id = isinstance(name, str) and re.fullmatch(_MINARI_ID, name)
    path = writable_store(minari_root() / name if is_id else name)
    if path.exists() and any(path.iterdir()):
        raise InputError(f"{path} exists, and a dataset is never overwritten. Choose another name.")
    return str(path)
