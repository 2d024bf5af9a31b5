"""Saved policies: scored again, filmed, turned into datasets, loaded in Python and trained further."""

import json
import shutil

import gymnasium
import imageio
import minari
import numpy as np
import pytest
import torch

import rlcompare
from harness import LIBRARIES, QUICK, build, cli, toy, train, weights
from insides import target_network
from rlcompare import InputError, RunError
from rlcompare.protocol.seeding import EVALUATION, derived_seed
from rlcompare.store import write

pytestmark = pytest.mark.xdist_group("policies")
OFFSET = toy("Noisy", "sac", offset=1000)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = tmp_path_factory.mktemp("policies") / "results"
    study = {
        "libraries": LIBRARIES,
        "algorithms": [{"algorithm": "ppo", "settings": {**QUICK["ppo"], "normalize_observations": True}}],
        "envs": [OFFSET, {"id": "CartPole-v1", "max_episode_steps": 12}],
        "steps": 192,
        "evaluation": {"every": 32, "episodes": 3},
    }
    rlcompare.run(study, output=store, save_every=64, save_every_episodes=25, progress=False)
    return store


def run_of(store, library, env):
    runs = rlcompare.load(store, "run")
    (run,) = runs[(runs["library"] == library) & runs["env"].str.contains(env)].itertuples()
    return run


def recorded(store, run):
    return rlcompare.load(store).query("run_id == @run.run_id").groupby("step")["episode_return"].agg(list)


def played(policy, env, episode):
    observation, total, ended = env.reset(seed=derived_seed(0, EVALUATION, episode))[0], 0.0, False
    policy.reset()
    while not ended:
        observation, reward, *ends, _ = env.step(policy(observation))
        total, ended = total + reward, any(ends)
    return total


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_kept_policy_repeats_its_recorded_score_from_a_copied_folder(store, tmp_path, library):
    run = run_of(store, library, "Noisy")
    scores, folder = recorded(store, run), shutil.copytree(run.path, tmp_path / "copy")
    assert {file.stem for file in folder.glob("policies/*")} == {"step-64", "step-128", "step-175", "step-192"}
    assert np.mean(scores[run.best_step]) == max(map(np.mean, scores))
    for which, step in (("final", 192), ("best", run.best_step), (64, 64)):
        policy = rlcompare.load_policy(folder, which)
        assert [played(policy, policy.make_env(), n) for n in range(3)] == pytest.approx(scores[step], rel=1e-4)


def test_loading_needs_no_environment_and_leaves_the_callers_torch_alone(store, monkeypatch):
    monkeypatch.setattr(gymnasium, "make", None)
    state = torch.get_rng_state()
    policy = rlcompare.load_policy(run_of(store, "sb3", "CartPole").run_id[:8], store=store)
    assert policy(np.zeros(4)) in policy.action_space
    assert torch.is_grad_enabled()
    assert torch.equal(state, torch.get_rng_state())
    with pytest.raises(InputError, match="does not fit the space"):
        policy(np.zeros(5))


def test_evaluate_plays_fresh_episodes_unless_given_the_runs_seed(store):
    run = run_of(store, "sb3", "Noisy")
    assert rlcompare.evaluate(run.path, seed=0)["episode_return"].tolist() == recorded(store, run)[192]
    fresh = rlcompare.evaluate(run.path, settings={"env.kwargs.scale": 1000, "evaluation.episodes": 5})[
        "episode_return"
    ]
    assert len(fresh) == 5
    assert fresh.abs().mean() > 50
    assert not np.isclose(fresh.to_numpy()[:, None] / 1000, recorded(store, run)[192]).any()


def test_the_command_films_episodes_and_writes_a_dataset_that_trains_an_offline_run(store, tmp_path):
    run = run_of(store, "sb3", "CartPole")
    asked = ("--episodes", 2, "--video", "film.mp4", "--dataset", "./demo", "--json")
    result = cli("evaluate", run.path, *asked, cwd=tmp_path)
    lengths = [episode["episode_length"] for episode in json.loads(result.stdout)["episodes"]]
    with imageio.get_reader(tmp_path / "film.mp4") as film:
        assert film.count_frames() == sum(lengths) + 2
        assert film.get_data(0).std() > 5
    dataset, policy = minari.MinariDataset(tmp_path / "demo" / "data"), rlcompare.load_policy(run.path)
    assert [len(episode.rewards) for episode in dataset] == lengths
    assert dataset[0].actions.tolist() == [policy(observation) for observation in dataset[0].observations[:-1]]
    assert dataset.recover_environment().spec.max_episode_steps == 12
    assert train("tianshou", "bc", "CartPole-v1", steps=4, dataset=tmp_path / "demo").record.caveats == []
    with pytest.raises(InputError, match="never overwritten"):
        rlcompare.evaluate(run.path, dataset=tmp_path / "demo")


def test_a_wrong_run_policy_or_environment_is_refused_by_name(store):
    run = run_of(store, "sb3", "CartPole")
    for arguments, options, message in [
        ([store], {}, "stands for 6 runs"),
        (["nothing"], {}, "neither a run's folder nor the id"),
        ([run.path], {"policy": 65}, "It has: final, best, 64, 128, 192"),
        ([run.path], {"video": "film.avi"}, "ends in .mp4"),
        ([run.path], {"settings": {"gamma": 0.5}}, "not 'gamma'"),
        ([run.path, "Acrobot-v1"], {}, "The policy has the observations"),
    ]:
        with pytest.raises(InputError, match=message):
            rlcompare.evaluate(*arguments, **options)


def test_a_policy_that_holds_a_pickle_is_refused(store, tmp_path):
    folder = shutil.copytree(run_of(store, "sb3", "CartPole").path, tmp_path / "copy")
    np.savez(folder / "policy.npz", weights=np.array([{"a": 1}], object))
    with pytest.raises(InputError, match="Cannot read the policy"):
        rlcompare.load_policy(folder)


def test_training_starts_from_a_run_under_an_id_of_its_own(store, tmp_path):
    run, copy = run_of(store, "sb3", "Noisy"), shutil.copytree(store, tmp_path / "results")
    settings = {**QUICK["ppo"], "normalize_observations": True}
    asked = {
        "steps": 192,
        "eval_every": 32,
        "eval_episodes": 3,
        "settings": settings,
        "output": copy,
        "progress": False,
    }
    (warm,) = rlcompare.run("ppo", OFFSET, lib="sb3", init_from=run.run_id, **asked).itertuples()
    assert warm.run_id != run.run_id
    assert recorded(copy, warm)[0] == recorded(store, run)[192]
    assert "started from a saved policy" in warm.caveats[0]


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_starting_policy_reaches_the_target_network_and_must_fit(library, tmp_path):
    source, fresh = train(library, "dqn", toy("Noisy")), build(library, "dqn", toy("Noisy"), seed=1)
    fresh.load_policy(source.save_policy())
    assert weights(fresh) == weights(source)
    pairs = zip(target_network(library, fresh.agent).parameters(), fresh.agent.networks["q"].parameters(), strict=True)
    assert all(torch.equal(*pair) for pair in pairs)
    with pytest.raises(RunError, match="The saved policy does not fit"):
        build(library, "dqn", toy("Noisy"), hidden_sizes=[9]).load_policy(source.save_policy())


def test_a_policy_that_is_played_in_another_version_of_its_library_says_so(store, tmp_path):
    folder = shutil.copytree(run_of(store, "sb3", "CartPole").path, tmp_path / "run")
    write.amend(folder, library_version="checkout-1a2b")
    with pytest.warns(UserWarning, match="trained in sb3 checkout-1a2b"):
        rlcompare.load_policy(folder)
    assert "checkout-1a2b" in rlcompare.evaluate(folder, episodes=1).attrs["caveats"][0]
