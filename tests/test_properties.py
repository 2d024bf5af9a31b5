"""What must hold for any spec and any store. The examples are the same on every run."""

import json
import math
import shutil
import tempfile
from io import StringIO
from pathlib import Path

import pandas as pd
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

import rlcompare
from harness import LIBRARIES, plan
from rlcompare.spec.files import parse_yaml
from rlcompare.spec.nesting import tuples_marked, tuples_restored
from rlcompare.spec.study import Study
from rlcompare.store import write
from rlcompare.store.layout import Slot
from rlcompare.store.read import read_runs
from stores import add_run


def examples(count):
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate, Phase.shrink],
        suppress_health_check=[HealthCheck.too_slow],
    )


SHARES = st.floats(0.01, 0.99)
TEXT = st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=8)
COMMON = {
    "gamma": SHARES,
    "learning_rate": SHARES | st.fixed_dictionaries({"start": SHARES, "end": st.just(0)}),
    "hidden_sizes": st.lists(st.integers(1, 512), max_size=3),
    "activation": st.sampled_from(["tanh", "relu", "elu"]),
    "normalize_observations": st.booleans(),
    "reward_clip": st.none() | SHARES,
    "time_limit": st.sampled_from(["bootstrap", "terminal"]),
}
OWN = {
    "ppo": {"epochs": st.integers(1, 30), "clip_range": SHARES},
    "dqn": {"buffer_size": st.integers(2000, 10**5), "epsilon": SHARES},
    "sac": {"tau": SHARES, "temperature": SHARES},
}


def fields(algorithm):
    return {
        "libraries": st.sampled_from(LIBRARIES),
        "seed": st.integers(0, 2**32),
        "steps": st.integers(1, 1000).map(lambda count: 80 * count),
        "evaluation": st.fixed_dictionaries({"episodes": st.integers(1, 50), "sample_actions": st.booleans()}),
        "envs": st.fixed_dictionaries(
            {
                "id": st.just("Pendulum-v1" if algorithm == "sac" else "CartPole-v1"),
                "max_episode_steps": st.sampled_from([50, 100]),
            }
        ),
    }


STUDIES = st.sampled_from(list(OWN)).flatmap(
    lambda name: st.fixed_dictionaries(
        {"algorithms": st.just(name), "settings": st.fixed_dictionaries(COMMON | OWN[name]), **fields(name)}
    )
)


def run_of(study):
    (run,) = plan(study).runs
    return run


def as_yaml(data):
    text = StringIO()
    YAML(typ="safe", pure=True).dump(data, text)
    return text.getvalue()


def respelled(value):
    """The same value as a person might type it, with the keys in another order."""
    if isinstance(value, dict):
        return {key: respelled(item) for key, item in reversed(value.items())}
    if isinstance(value, bool):
        return "Yes" if value else "off"
    if isinstance(value, int | float):
        return f"{value:.17e}"
    return [respelled(item) for item in value] if isinstance(value, list) else value


@examples(15)
@given(STUDIES)
def test_a_stored_spec_plans_the_run_that_it_came_from(study):
    run = run_of(study)
    stored = json.loads(json.dumps({**run.entry.spec, "seed": run.seed}))
    again = run_of(parse_yaml(as_yaml(stored), "the spec"))
    assert (again.entry.spec, again.run_id) == (run.entry.spec, run.run_id)


@examples(15)
@given(STUDIES)
def test_equal_specs_have_equal_ids_however_they_are_spelled_or_labelled(study):
    assert run_of({**respelled(study), "label": "another"}).run_id == run_of(study).run_id


@examples(30)
@given(STUDIES, st.data())
def test_one_difference_gives_another_id_and_another_task_only_if_it_is_in_the_task(study, data):
    name = study["algorithms"]
    choices = fields(name) | COMMON | OWN[name]
    key = data.draw(st.sampled_from(list(choices)))
    old = study.get(key, study["settings"].get(key))
    change = {key: data.draw(choices[key].filter(lambda new: new != old))}
    first, second = (
        run_of(study),
        run_of(study | (change if key in study else {"settings": study["settings"] | change})),
    )
    assert first.run_id != second.run_id
    assert (first.entry.entry_id == second.entry.entry_id) == (key == "seed")
    assert (first.entry.task_id != second.entry.task_id) == (key in ("steps", "evaluation", "envs"))


KWARGS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@examples(40)
@given(KWARGS)
def test_an_environments_kwargs_keep_their_types_through_a_config(value):
    written = as_yaml({"envs": {"id": "Any-v0", "kwargs": tuples_marked({"option": value})}})
    study = Study.parse(parse_yaml(written, "the study"), "the study")
    restored = tuples_restored(json.loads(json.dumps(study.envs[0].model_dump()["kwargs"])))["option"]
    assert json.dumps(tuples_marked(restored), sort_keys=True) == json.dumps(tuples_marked(value), sort_keys=True)


NAMES = st.text(min_size=1, max_size=60) | st.sampled_from(["../../up", "ALE/Pong-v5", "my_envs:A-v0", "NA", "007"])


@examples(15)
@given(NAMES, NAMES, st.integers(0, 2**53), st.lists(st.floats(), max_size=5))
def test_a_run_is_read_as_it_was_written_and_stays_in_its_store(env, label, seed, returns):
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "store"
        row = add_run(store, [0, 1], env=env, label=label, seed=seed)
        slot = Slot.of(store, row)
        columns = {"step": range(len(returns)), "episode_return": returns}
        write.write_table(slot.finished, "episodes", row, columns)
        (run,), episodes = read_runs(store).itertuples(), rlcompare.load(store, "episodes")
        assert (run.env, run.label, run.seed, Path(run.path).parent) == (env, label, seed, store / "runs")
        assert list(map(repr, episodes["episode_return"].tolist())) == list(map(repr, returns))
        assert set(episodes["env"]) <= {env}


ATTEMPTS = st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["finished", "failed"])), min_size=1, max_size=6)


@examples(12)
@given(ATTEMPTS)
def test_after_any_attempts_each_run_is_there_once_with_its_last_finished_result(attempts):
    expected = {}
    with tempfile.TemporaryDirectory() as store:
        for score, (seed, status) in enumerate(attempts):
            add_run(store, [0, score], seed=seed, status=status, episodes=1)
            expected[seed] = score if status == "finished" else expected.get(seed)
        runs = rlcompare.status(store)
    found = [(run.seed, run.latest_return if run.status == "finished" else None) for run in runs.itertuples()]
    assert found == sorted(expected.items())


@examples(6)
@given(st.sets(st.integers(0, 3), min_size=1), st.sets(st.integers(0, 3), min_size=1))
def test_copying_run_folders_merges_two_stores(first, second):
    with tempfile.TemporaryDirectory() as folder:
        a, b, whole = (Path(folder) / name for name in ("a", "b", "whole"))
        for store, seeds in ((a, first), (b, second), (whole, first | second)):
            for seed in seeds:
                add_run(store, [0, math.sqrt(seed)], seed=seed)
        shutil.copytree(b / "runs", a / "runs", dirs_exist_ok=True)
        pd.testing.assert_frame_equal(rlcompare.load(a), rlcompare.load(whole))
