"""Other ways to evaluate, environments that open once or never end, subprocesses, and datasets."""

import numpy as np
import pytest

import tasks
import toys
from harness import LIBRARIES, build, episodes, evaluations, plan, toy, train, weights
from rlcompare import InputError, RunError


def rules(**given):
    return {f"evaluation.{key}": value for key, value in given.items()}


def test_a_number_of_steps_is_played_exactly_and_the_episode_that_it_cuts_is_dropped(monkeypatch):
    steps = []
    monkeypatch.setattr(toys.Noisy, "reward", lambda self, _: steps.append(self.is_evaluated) or 1.0)
    training = build("sb3", "ppo", toy("Noisy"), episodes=None, **rules(steps=25))
    assert [episode.episode_length for episode in training.score()] == [7, 7, 7]
    assert steps.count(True) == 25
    only = build("sb3", "ppo", toy("Endless"), episodes=None, **rules(steps=25)).score()
    assert [(episode.episode_length, episode.capped) for episode in only] == [(25, False)]


def test_the_later_of_episodes_and_steps_counts_and_both_at_once_are_refused():
    study = {"algorithm": "ppo", "env": "CartPole-v1", "evaluation": {"steps": 500}}
    assert "steps" not in plan(study, evaluation={"episodes": 3}).entries[0].spec["evaluation"]
    with pytest.raises(InputError, match="both episodes and steps"):
        plan({**study, "evaluation": {"steps": 500, "episodes": 3}})


def test_epsilon_takes_the_same_random_actions_in_every_library_and_leaves_no_trace(monkeypatch):
    monkeypatch.setattr(toys.Constant, "reward", lambda _, action: float(action), raising=False)
    env = toy("Constant", limit=400)
    assert len({build(name, "dqn", env, **rules(epsilon=1)).score()[0].episode_return for name in LIBRARIES}) == 1
    greedy, mixed = (build("sb3", "dqn", env, **rules(epsilon=each)).score()[0].episode_return for each in (0, 0.2))
    assert 20 < abs(mixed - greedy) < 60  # Half of the 80 random actions differ from the greedy one.
    assert weights(train("sb3", "dqn", toy("Noisy"), **rules(epsilon=0.5))) == weights(
        train("sb3", "dqn", toy("Noisy"))
    )


def test_evaluation_has_its_own_limit_and_kwargs_and_is_a_task_of_its_own():
    env, own = toy("Noisy", limit=3), rules(max_episode_steps=5, env_kwargs={"scale": 0})
    training = train("sb3", "ppo", env, **own)
    assert set(zip(*map(evaluations(training).get, ("episode_length", "episode_return")), strict=True)) == {(5, 0)}
    assert set(episodes(training)["episode_length"]) == {3}
    assert episodes(training)["episode_return"].all()
    assert plan("ppo", env, own).entries[0].task_id != plan("ppo", env).entries[0].task_id


def test_the_preset_dqn2015_has_the_protocol_of_its_paper():
    evaluation = plan("dqn2015", "PongNoFrameskip-v4", libraries="pfrl").entries[0].spec["evaluation"]
    assert (evaluation["steps"], evaluation["epsilon"], evaluation["every"]) == (125_000, 0.05, 250_000)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_shared_environment_is_opened_once_and_evaluated_between_episodes(library):
    training = train(library, "dqn", {**toy("Robot"), "shared": True}, steps=40, every=4)
    points = evaluations(training).groupby("step")["actual_step"].first()
    assert points.to_dict() == {0: 0, 4: 7, 8: 14, 12: 14, 16: 21, 20: 21, 24: 28, 28: 28, 32: 35, 36: 40, 40: 40}
    assert episodes(training)["episode_length"].tolist() == [7] * 5
    assert weights(training) == weights(train(library, "dqn", toy("Noisy"), steps=40))


def test_a_shared_environment_refuses_what_needs_a_second():
    with pytest.raises(InputError, match="Set n_envs=1"):
        plan("ppo", {**toy("Robot"), "shared": True}, {"n_envs": 2})
    with pytest.raises(InputError, match="env_kwargs"):
        plan("ppo", {**toy("Robot"), "shared": True}, rules(env_kwargs={"scale": 2}))


def test_needs_reset_is_a_truncation():
    training = build("sb3", "dqn", toy("Continuing"))
    steps = [training.meter.step([0]) for _ in range(5)]
    assert [(step.terminated[0], step.truncated[0]) for step in steps] == [(False, False)] * 4 + [(False, True)]
    assert (steps[-1].observations[0, 0], steps[-1].next_observations[0, 0]) == (5, 0)
    assert set(evaluations(training)["episode_length"]) == {5}


@pytest.mark.parametrize(("library", "env"), [("sb3", "GlobalDraws"), ("pfrl", "Noisy"), ("tianshou", "ReusedArrays")])
def test_subprocess_environments_give_the_same_results(library, env):
    here, apart = (train(library, "ppo", toy(env, limit=9), n_envs=4, subprocess_envs=each) for each in (False, True))
    assert len({instance._process.pid for instance in apart.task.training_instances}) == 4
    assert weights(here) == weights(apart)
    assert episodes(here).equals(episodes(apart))
    assert evaluations(here).equals(evaluations(apart))


def test_asynchronous_learners_take_the_exact_budget_and_record_where_they_were_evaluated():
    training = train("pfrl", "a3c", toy("Noisy"), steps=120, every=30, n_envs=3)
    rows = evaluations(training)
    assert rows["actual_step"].unique().tolist() == rows["step"].unique().tolist() == [0, 30, 60, 90, 120]
    assert 120 - 3 * 7 < episodes(training)["episode_length"].sum() <= 120
    (entry,) = plan("a3c", toy("Noisy")).entries
    assert any("exception to seeding" in caveat for caveat in entry.caveats)


def test_a_dataset_counts_by_its_content_and_its_steps_are_updates(tmp_path, monkeypatch):
    env = {"id": "tasks:Steer-v0", "kwargs": {"box": True}}
    first, other = (tasks.demonstrations(tmp_path / name, episodes=count) for name, count in (("a", 5), ("b", 6)))
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "a"))
    by_folder, by_id, different = (plan("bc", env, {"dataset": name}).entries[0] for name in (first, "steer-v0", other))
    assert by_folder.entry_id == by_id.entry_id
    assert len({by_folder.task_id, different.task_id, plan("sac", env).entries[0].task_id}) == 3

    training = train("tianshou", "bc", env, steps=12, every=6, dataset=first)
    metrics = training.record.metrics
    assert np.array(metrics["value"])[np.array(metrics["name"]) == "updates"].tolist() == [0, 6, 12]
    assert training.meter.episode_count == 0
    with pytest.raises(RunError, match="has the actions Box"):
        build("tianshou", "bc", "tasks:Steer-v0", dataset=first)
    with pytest.raises(InputError, match="no Minari dataset 'stear-v0'"):
        plan("bc", env, {"dataset": "stear-v0"})
