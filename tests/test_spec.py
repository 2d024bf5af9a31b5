"""From what the user writes to a plan."""

import json
import math

import pytest

from harness import LIBRARIES, QUICK, plan
from rlcompare import InputError, value_at
from rlcompare.registry import discover
from rlcompare.spec.request import assignments

CHANGES = {"gamma": 0.9, "time_limit": "terminal", "max_episode_steps": 200, "native.sb3.target_kl": 0.1}
STUDY = """\
libraries: [sb3, pfrl]
algorithms: [ppo]
envs:
  - CartPole-v1
seeds: 2
steps: 1e4
evaluation: {every: 2000, episodes: 3}
settings: {learning_rate: 3e-4, normalize_observations: true, hidden_sizes: [32, 32]}
"""


def entry(algorithm="ppo", env="CartPole-v1", settings=None, **flags):
    return plan(algorithm, env, settings, **{"libraries": "sb3", **flags}).entries[0]


def ids(*arguments, **flags):
    return [run.run_id for run in plan(*arguments, **flags).runs]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="study.yaml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(tmp_path / name)

    return save


def test_later_layers_win(saved):
    study = saved("algorithms: [ppo]\nenvs: [CartPole-v1]\nsettings: {gamma: 0.5, epochs: 3}\nsteps: 800")
    spec = entry(study, None, {"gamma": 0.7}).spec
    default, preset, file, flag = (spec["settings"][name] for name in ("vf_coef", "gae_lambda", "epochs", "gamma"))
    assert (default, preset, file, flag, spec["steps"]) == (0.5, 0.8, 3, 0.7, 800)
    assert entry(study, "Acrobot-v1", steps=1600).spec["steps"] == 1600


def test_an_algorithm_may_be_a_preset_a_file_or_have_values_of_its_own(saved):
    saved('{"algorithm": "dqn", "settings": {"gamma": 0.6}, "label": "mine"}', "mine.json")
    study = saved(
        "algorithms: [ppo-acrobot, mine.json, {algorithm: a2c, settings: {gamma: 0.7}}]\n"
        "env: CartPole-v1\nlib: sb3\nsettings: {gamma: 0.5}"
    )
    entries = plan(study).entries
    assert {each.algorithm.name: (each.spec["settings"]["gamma"], each.label) for each in entries} == {
        "ppo": (0.5, None),
        "dqn": (0.6, "mine"),
        "a2c": (0.7, None),
    }
    assert entries[0].spec["settings"]["clip_range"] == 0.2, "a named preset takes the place of the environment's"


@pytest.mark.parametrize(
    "content",
    [
        STUDY.encode("utf-8-sig"),
        STUDY.encode("utf-16"),
        STUDY.replace("\n", "\r\n"),
        STUDY.replace("1e4", "10_000").replace("3e-4", '"0.0003"'),
        STUDY.replace("true", "Yes").replace("[32, 32]", '"32, 32"'),
        STUDY.replace("[sb3, pfrl]", "SB3_Contrib, PFRL").replace("[ppo]", "PPO"),
        STUDY.replace("seeds: 2", "seeds: [0, 1]") + "native:\nlabel: anything\n",
        STUDY.replace("- CartPole-v1", "- {id: CartPole, kwargs: {max_episode_steps: 500}}"),
    ],
)
def test_a_study_as_people_save_it_gives_the_same_runs(saved, content):
    assert ids(saved(content, "other.yml")) == ids(saved(STUDY))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (STUDY + "seeds: 3\n", "s.yaml", 'line 9 is not valid YAML.*duplicate key "seeds"'),
        ('{"steps": 1, "steps": 2}', "s.json", "'steps' is given twice"),
        ('{"steps": 1,}', "s.json", "not valid JSON.*line 1"),
        (STUDY.replace("  - ", "\t- "), "s.yaml", "line 4.*not tabs"),
        (STUDY.replace("1e4", "10,000"), "s.yaml", "steps must be written with no comma"),
        (STUDY.replace("evaluation", "evalution"), "s.yaml", "no key 'evalution'. Did you mean 'evaluation'"),
        (STUDY.replace("episodes", "episode"), "s.yaml", "evaluation has no key 'episode'. Did you mean 'episodes'"),
        (STUDY + "gamma: 0.9\n", "s.yaml", "go under 'settings'"),
        (STUDY + "seed: 1\n", "s.yaml", "both seed and seeds"),
        (STUDY.replace("3e-4", "fast"), "s.yaml", r"s\.yaml: learning_rate must be a finite number, not 'fast'"),
        ("envs: !!python/object/apply:os.getcwd []", "s.yaml", "not valid YAML"),
        ("# é".encode("latin-1") + b"\n" + STUDY.encode(), "s.yaml", "save it as UTF-8"),
        ("- ppo", "s.yaml", "must be a mapping"),
        ("", "s.yaml", "is empty"),
        ("algorithm: ppo", "s.yaml", "names no environment for ppo"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(saved, content, name, message):
    with pytest.raises(InputError, match=message):
        plan(saved(content, name))


@pytest.mark.parametrize(
    ("algorithm", "assigned", "message"),
    [
        ("ppo", "gamma=9.9", "gamma must be at most 1, not 9.9"),
        ("ppo", "gamma=0,99", "no comma"),
        ("ppo", "gamma=.nan", "finite number"),
        ("ppo", "gamma", "takes key=value"),
        ("ppo", "epochs=2.5", "whole number"),
        ("ppo", "epochs=true", "finite number"),
        ("ppo", "learning_rte=0.001", "Did you mean 'learning_rate'"),
        ("ppo", "n_steps=128", "Did you mean 'rollout_steps'"),
        ("ppo", "activation=rellu", "Did you mean 'relu'"),
        ("ppo", "hidden_sizes=[0]", "must list widths"),
        ("ppo", "rollout_steps=100", "multiple of n_envs=8.*nearest is 104"),
        ("ppo", "batch_size=1", "normalize_advantage needs"),
        ("ppo", "learning_rate=lin_0.001", "start: A, end: B"),
        ("ppo", "learning_rate=[[9, 1], [3, 2]]", "in the order of their steps"),
        ("ppo", "log_std_init=-1", "no effect unless actions are Box"),
        ("ppo", "observation_clip=5", "no effect unless normalize_observations is true"),
        ("ppo", "native.sb3.seed=1", "native.sb3.seed is not allowed"),
        ("ppo", "native.sb4.x=1", "no library 'sb4'"),
        ("ppo", "env.kwarg.size=1", "Did you mean 'kwargs'"),
        ("ppo,dqn", "clip_range=0.1", "dqn has no setting 'clip_range'. It belongs to ppo"),
        ("dqn", "epsilon={start: 2, end: 0}", "epsilon must be at most 1"),
        ("pppo", "gamma=1", "Did you mean 'ppo'"),
        ("sac", "gamma=1", "needs Box actions.*Discrete.*fit CartPole-v1: ppo, a2c, trpo, dqn"),
    ],
)
def test_a_faulty_flag_is_refused_with_the_fix(algorithm, assigned, message):
    with pytest.raises(InputError, match=message):
        entry(algorithm, settings=assignments([assigned]))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"steps": 1001}, "steps counts.*nearest is 1000"),
        ({"evaluation": {"every": 30}}, "evaluation interval.*nearest is 32"),
        ({"seeds": 0}, "seeds must be at least 1"),
        ({"seeds": 10**9}, "from 1 to 100000 seeds"),
        ({"seed": -1}, "at least 0"),
        ({"libraries": "sb3,tianshu"}, "Did you mean 'tianshou'"),
        ({"mode": "default"}, "Did you mean 'defaults'"),
        ({"label": "a\x1b[2J"}, "label must be one line of plain text"),
        ({"device": "gpu"}, "device cannot be 'gpu'"),
    ],
)
def test_a_number_that_does_not_fit_is_refused_and_never_rounded(flags, message):
    with pytest.raises(InputError, match=message):
        entry(**flags)


@pytest.mark.parametrize(
    ("library", "algorithm", "settings"),
    [
        ("tianshou", "dqn", {"max_grad_norm": 10}),
        ("sb3", "dqn", {"exploration": "boltzmann"}),
        ("sb3", "sac", {"actor_learning_rate": 1e-4}),
        ("pfrl", "ddpg", {"n_step": 3}),
        ("pfrl", "sac", {"buffer_size": 500}),
        ("tianshou", "trpo", {"batch_size": 64}),
    ],
)
def test_an_unsupported_setting_is_refused_and_never_dropped(library, algorithm, settings):
    made = plan(algorithm, "CartPole-v1" if algorithm == "dqn" else "Pendulum-v1", settings, libraries=library)
    with pytest.raises(InputError, match=f"{library} {algorithm} cannot run with"):
        made.require_supported()


@pytest.mark.parametrize("steps", [8, 104, 1000, 9992, 100_000])
def test_rivals_share_about_twenty_points_that_suit_them_all(steps):
    entries = plan("ppo,dqn", "CartPole-v1", steps=steps).entries
    assert len({each.task_id for each in entries}) == 1
    every = entries[0].spec["evaluation"]["every"]
    assert every % 8 == 0
    assert min(13, steps / 8) <= math.ceil(steps / every) <= 25


def test_every_library_publishes_defaults_that_it_supports_for_every_kind_of_environment():
    envs = {"Box": "Pendulum-v1", "Discrete": "Taxi-v4", "MuJoCo": "Hopper-v5", "Atari": "PongNoFrameskip-v4"}
    for library in discover().select(LIBRARIES):
        for algorithm in library.algorithms:
            if algorithm.name in QUICK:
                assert set(algorithm.published) >= set(algorithm.actions) & set(envs)
            for kind in set(algorithm.published) & set(envs):
                if "dataset" not in algorithm.needs and not (algorithm.needs and kind != "Discrete"):
                    plan(algorithm.name, envs[kind], libraries=library.name, mode="defaults").require_supported()


def test_under_defaults_a_preset_gives_only_the_budget_and_flags_still_win():
    sb3, pfrl = plan("dqn", "CartPole-v1", {"gamma": 0.5}, libraries="sb3,pfrl", mode="defaults").entries
    assert (sb3.spec["steps"], sb3.spec["settings"]["train_freq"], sb3.spec["settings"]["gamma"]) == (50_000, 4, 0.5)
    assert (pfrl.spec["settings"]["hidden_sizes"], pfrl.spec["settings"]["gamma"]) == ([100, 100], 0.5)
    assert "train_dqn_gym.py" in pfrl.source


def test_the_run_id_follows_what_decides_the_result_and_nothing_else():
    base = entry().run(0).run_id
    assert entry(label="x", device="auto", settings={"gamma": "0.98"}).run(0).run_id == base
    changed = [
        entry().run(1),
        entry(libraries="pfrl").run(0),
        entry(mode="defaults").run(0),
        entry(steps=8000).run(0),
        entry(device="cuda").run(0),
        entry(evaluation={"episodes": 3}).run(0),
        *(entry(settings={key: value}).run(0) for key, value in CHANGES.items()),
    ]
    assert len({base, *(run.run_id for run in changed)}) == len(changed) + 1


@pytest.mark.parametrize("mode", ["matched", "defaults"])
def test_a_stored_spec_plans_the_same_run(saved, mode):
    settings = {"native.sb3.target_kl": 0.1, "env.wrappers": ["ClipAction"], "env.kwargs.g": 9.0}
    for run in plan("ppo", "Pendulum-v1", settings, libraries=LIBRARIES, mode=mode, seed=5).runs:
        assert ids(saved(json.dumps({**run.entry.spec, "seed": 5}), "spec.json")) == [run.run_id]


def test_a_native_value_wins_and_is_flagged():
    given = entry(settings={"native.sb3.gamma": 0.5, "native.sb3.policy_kwargs.optimizer_kwargs.amsgrad": True})
    assert given.translation.native["gamma"] == 0.5
    assert given.translation.native["policy_kwargs"]["optimizer_kwargs"] == {"eps": 1e-5, "amsgrad": True}
    assert "gamma is approximated" in given.caveats[0]
    assert "native values that no other library was given: gamma=0.5" in given.caveats[1]


def test_schedules_are_straight_lines_between_points():
    epsilon = entry("dqn", settings={"epsilon": {"start": 1, "end": 0.2, "fraction": 0.1}}, steps=1000).spec["settings"]
    assert [value_at(epsilon["epsilon"], step) for step in (0, 50, 100, 900)] == pytest.approx([1, 0.6, 0.2, 0.2])
    jump = [[10, 4.0], [20, 2.0], [20, 1.0]]
    assert [value_at(jump, step) for step in (0, 15, 19, 20, 99)] == pytest.approx([4, 3, 2.2, 1, 1])


def test_a_flag_sets_the_episode_limit_wherever_the_file_did():
    env = {"id": "CartPole-v1", "max_episode_steps": 100}
    for key in ("max_episode_steps", "env.max_episode_steps", "env.kwargs.max_episode_steps"):
        assert entry(env=env, settings={key: 10}).spec["envs"][0]["max_episode_steps"] == 10


def test_the_user_is_told_when_company_moves_the_interval():
    assert plan("ppo,dqn", "CartPole-v1", steps=80_000, mode="both").notices == ()
    (notice,) = plan("ppo,dqn", "CartPole-v1", steps=50_000).notices
    assert "the interval 2504" in notice
