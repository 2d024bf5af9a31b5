"""One of RLlib's experiments as cases: its criteria, and its config fitted to each library."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import Field, JsonValue

from rlcompare.adapter.declaration import Library
from rlcompare.errors import InputError
from rlcompare.plan.layers import Preset
from rlcompare.registry import algorithms_of
from rlcompare.spec.request import Request
from rlcompare.spec.settings import settings_of
from rlcompare.spec.study import Count, Env, Layer, Section, Study
from rlcompare.studies.checking.cases import APPLIED, BEST, BLOCKED, NOT_FOLLOWED, TRAINING, Case, Criteria, KeyUse
from rlcompare.studies.checking.planning import Planner
from rlcompare.studies.checking.rllib.algorithms import translate
from rlcompare.studies.checking.rllib.config import BadValueError, Config
from rlcompare.studies.checking.rllib.models import preprocessing
from rlcompare.studies.checking.suite import Number, Seconds

#: RLlib's tests run until their time is up, so their budget is one that no run reaches.
_ENDLESS = 10**12
_USUAL_STEPS, _POINTS = 1_000_000, 50


class _Pass(Section):
    episode_reward_mean: Number | None = None
    timesteps_total: Count | None = None


class _Stop(_Pass):
    time_total_s: Seconds | None = None
    training_iteration: Count | None = None


class _Written(Section):
    env: str
    run: str
    pass_criteria: _Pass = Field(default_factory=_Pass)
    stop: _Stop = Field(default_factory=_Stop)
    config: dict[str, JsonValue] = Field(default_factory=dict)
    #: Which of TensorFlow and torch RLlib is to use. Here the libraries are the choice.
    frameworks: JsonValue = None


@dataclass(frozen=True)
class _Translated:
    config: Config
    algorithms: list[str]
    #: A study without its algorithm.
    study: Study
    criteria: Criteria


def rllib_cases(name: str, data: Mapping[str, Any], path: Path, planner: Planner) -> list[Case]:
    source = f"{path}, experiment {name}"
    written = _Written.parse(data, source)
    blank = Case(name, None, written.run.lower(), written.env, Criteria())
    stop, obstacles = written.stop, []
    if stop.training_iteration:
        obstacles.append("stop.training_iteration: only steps, seconds and return can end a run.")
    elif not (stop.time_total_s or stop.timesteps_total):
        obstacles.append("stop: with neither time_total_s nor timesteps_total, a run that fails would never end.")
    if not any(blank.algorithm in algorithms_of(library) for library in planner.registry.libraries.values()):
        obstacles.append(f"run: {planner.absence(blank.algorithm)}")
    if written.config.get("input", "sampler") != "sampler":
        obstacles.append("input: RLlib's files of experience cannot be read. Offline algorithms take a Minari dataset.")
    try:
        translated = _translate(written, planner)
    except BadValueError as error:
        obstacles.append(f"{error}.")
    except InputError as error:
        obstacles.append(f"env: {error}")
    if obstacles:
        return [replace(blank, obstacle=" ".join(obstacles))]
    blank = replace(blank, algorithm=translated.algorithms[0], criteria=translated.criteria)
    cases = [
        _fitted(replace(blank, library=title, required=named), library, translated, planner)
        for title, (library, named) in planner.libraries(["all"], translated.algorithms).items()
    ]
    return cases or [replace(blank, obstacle=f"run: {planner.absence(blank.algorithm)}")]


def _translate(written: _Written, planner: Planner) -> _Translated:
    kwargs = written.config.get("env_config") or {}
    config = Config(written.run.lower(), {key: value for key, value in written.config.items() if key != "env_config"})
    plain = {"id": written.env, "kwargs": kwargs}
    facts = planner.facts(Env.parse(plain, "env_config"))
    atari = bool(facts.atari)
    env = Env.parse(plain | preprocessing(config, atari), "config")
    sides = {side for shape in facts.images for side in shape[1:]}
    if len(sides) > 1:
        raise BadValueError("model: RLlib's layers are translated only for square images of one size")
    side = config.count("model.dim") if atari else max(sides, default=None)
    algorithms = translate(config, side)
    config.get("input")
    config.require("evaluation_config.input", "sampler", "evaluation always plays the environment")
    config.require("explore", True, "training always explores")

    passing, stop = written.pass_criteria, written.stop
    # ARS reports the return of its unperturbed policy, which is what an evaluation plays.
    evaluated = bool(config.count("evaluation_interval")) or config.algorithm == "ars"
    least = stop.episode_reward_mean if passing.episode_reward_mean is None else passing.episode_reward_mean
    criteria = Criteria(
        least_return=least,
        measure=BEST if evaluated else TRAINING,
        window=max(config.count("metrics_smoothing_episodes"), 1),
        least_steps=passing.timesteps_total,
        seconds=stop.time_total_s,
        stop_return=None if stop.timesteps_total else least,
    )
    stride = config.wishes["n_envs"].value if "n_envs" in config.wishes else 1
    every = (stop.timesteps_total or passing.timesteps_total or _USUAL_STEPS) // _POINTS
    if intervals := config.count("evaluation_interval"):
        batch = next((config.wishes[key].value for key in ("rollout_steps", "train_freq") if key in config.wishes), 1)
        every = intervals * max(config.count("timesteps_per_iteration"), batch)
    episodes = config.count("report_length") or config.count("evaluation_num_episodes")
    evaluation = {
        "every": max(every // stride, 1) * stride,
        "episodes": episodes if evaluated or stop.timesteps_total else 1,
        "sample_actions": config.flag("evaluation_config.explore") and config.algorithm != "ars",
    }
    budget = max((stop.timesteps_total or _ENDLESS) // stride, 1) * stride
    study = Study.parse({"steps": budget, "evaluation": evaluation, "seed": config.count("seed")}, "config")
    return _Translated(config, algorithms, study.model_copy(update={"envs": [env]}), criteria)


def _fitted(case: Case, library: Library, translated: _Translated, planner: Planner) -> Case:
    """Ask a library for every setting. Give up those that only RLlib's defaults ask for, if it cannot have them."""
    config, have = translated.config, algorithms_of(library)
    if (name := next((name for name in translated.algorithms if name in have), None)) is None:
        return replace(case, obstacle=f"run: {library.name} has no {case.algorithm}.")
    unread, declared = config.unread(), settings_of(have[name])
    uses = dict(config.uses)
    if name != case.algorithm:
        uses["double_q"] = KeyUse("double_q", NOT_FOLLOWED, f"{library.name} has no {case.algorithm}")
    case = replace(case, algorithm=name)
    settings = {setting: wish.value for setting, wish in config.wishes.items()}
    for key, value in unread.items():
        if key in have[name].settings:  # A plugin's own setting that keeps RLlib's name.
            settings[key], uses[key] = value, KeyUse(key, APPLIED, f"as {key}")
        else:
            uses[key] = KeyUse(key, BLOCKED, "no setting does the same")

    def give_up(setting: str, reason: str) -> None:
        key = config.wishes[setting].key if setting in config.wishes else setting
        uses[key] = config.refusal(key, reason)
        del settings[setting]

    for setting in [setting for setting in settings if setting not in declared]:
        give_up(setting, f"{library.name} {name} has no setting {setting}")
    try:
        while True:
            preset = Preset(algorithm=name, settings=settings)
            study = translated.study.model_copy(update={"algorithms": [preset]})
            plan = planner.plan(Request(study, Layer(), "", Path()), case.library or "")
            if not (rows := [row for row in plan.entries[0].translation.unsupported if row.setting in settings]):
                break
            give_up(rows[0].setting, f"in {library.name}, {rows[0].reason}")
        if not any(use.status == BLOCKED for use in uses.values()):
            case = planner.ready(case, plan)
    except InputError as error:
        case = replace(case, obstacle=str(error))
    blocked = [f"{use.key}: {use.reason}." for use in uses.values() if use.status == BLOCKED]
    obstacle = " ".join(filter(None, [*blocked, case.obstacle])) or None
    return replace(case, obstacle=obstacle, keys=tuple(sorted(uses.values(), key=lambda use: use.key)))
