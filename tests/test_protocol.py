"""The eight rules, in each library."""

import time
from contextlib import contextmanager

import numpy as np
import pytest

import insides
import toys
from harness import LIBRARIES, QUICK, build, episodes, evaluations, plan, toy, train, weights
from rlcompare import Agent, RunError
from rlcompare.protocol import clock, evaluation, seeding
from rlcompare.protocol.preprocessing import Moments
from rlcompare.protocol.training import CAPPED, NO_UPDATE

each_library = pytest.mark.parametrize("library", LIBRARIES)
each_family = pytest.mark.parametrize("algorithm", ["ppo", "dqn", "sac"])


def watch(training, look):
    """Return a list that gets `look()` as each training step is asked for."""
    seen, step = [], training.meter.step
    training.meter.step = lambda actions: (seen.append(look()), step(actions))[1]
    return seen


def updates(training):
    metrics = zip(*(training.record.metrics[key] for key in ("step", "name", "value")), strict=True)
    return {step: value for step, name, value in metrics if name == "updates"}


@each_library
@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [("ppo", {"rollout_steps": 768, "batch_size": 768}), ("dqn", {"train_freq": 768}), ("sac", {"train_freq": 768})],
)
def test_the_environments_take_the_budget_and_no_more(library, algorithm, settings):
    training = train(
        library, algorithm, toy("Faulty", algorithm, after=10**9), steps=1000, every=400, n_envs=4, **settings
    )
    assert sum(instance.env.unwrapped.total for instance in training.task.training_instances) == 1000
    assert evaluations(training)["step"].unique().tolist() == [0, 400, 800, 1000]


@each_library
def test_a_point_comes_after_the_updates_due_at_its_step(library):
    settings = {"rollout_steps": 512, "batch_size": 128, "epochs": 4, "n_envs": 4}
    training = train(library, "ppo", toy("Noisy"), steps=1024, every=256, **settings)
    assert updates(training) == {0: 0, 256: 0, 512: 16, 768: 16, 1024: 32}


@each_library
@pytest.mark.parametrize("algorithm", ["dqn", "sac", "td3", "ddpg"])
@pytest.mark.parametrize(("n_envs", "train_freq"), [(1, 4), (4, 4), (4, 2)])
def test_replay_updates_fall_on_the_same_steps_everywhere(library, algorithm, n_envs, train_freq):
    settings = {"n_envs": n_envs, "train_freq": train_freq, "gradient_steps": 3, "learning_starts": 16}
    training = train(library, algorithm, toy("Noisy", algorithm), steps=28, every=4, episodes=1, **settings)
    assert updates(training) == {step: 3 * max(0, step - 16) // train_freq for step in range(0, 29, 4)}


@each_library
@pytest.mark.parametrize("n_envs", [1, 4])
def test_the_target_interval_counts_steps_of_all_environments(library, n_envs):
    settings = {"train_freq": 4, "target_update_interval": 100, "n_envs": n_envs}
    training = build(library, "dqn", toy("Noisy"), steps=2000, **settings)
    target = insides.target_network(library, training.agent)
    seen = watch(training, lambda: next(target.parameters()).detach().numpy().tobytes())
    training.run()
    assert len(set(seen)) - 1 in (19, 20)


@each_library
def test_a_run_with_no_update_is_flagged(library):
    assert NO_UPDATE in train(library, "ddpg", toy("Noisy", "ddpg"), steps=16).record.caveats
    assert NO_UPDATE not in train(library, "ddpg", toy("Noisy", "ddpg"), steps=24).record.caveats


@each_library
@pytest.mark.parametrize(
    ("algorithm", "steps", "settings"),
    [
        ("ppo", 1280, {"n_envs": 4, "rollout_steps": 40, "batch_size": 40, "epochs": 8, "max_grad_norm": None}),
        ("a2c", 3200, {"n_envs": 8, "rollout_steps": 16, "max_grad_norm": None, "optimizer": "adam"}),
        ("dqn", 640, {"train_freq": 8, "gradient_steps": 6, "target_update_interval": 8, "batch_size": 16}),
    ],
)
def test_truncation_bootstraps_unless_the_time_limit_is_terminal(library, algorithm, steps, settings):
    def learned(time_limit):
        rate = {"start": 0.1, "end": 0.0}
        options = {"steps": steps, "gamma": 0.9, "learning_rate": rate, "time_limit": time_limit, **settings}
        return insides.value(library, train(library, algorithm, toy("Constant", limit=5), **options).agent, [1])

    assert learned("bootstrap") == pytest.approx(10, abs=0.5)
    assert learned("terminal") < 9


@each_library
@pytest.mark.parametrize("algorithm", ["dqn", "sac"])
@pytest.mark.parametrize("time_limit", ["bootstrap", "terminal"])
def test_no_stored_transition_crosses_a_reset(library, algorithm, time_limit):
    training = train(library, algorithm, toy("Endless", algorithm, limit=3), steps=48, n_envs=4, time_limit=time_limit)
    before, _, _, after, ends = insides.replay(library, training.agent)
    assert len(before) == 48
    assert (after == before + 1).all()
    assert (ends == ((after == 3) & (time_limit == "terminal"))).all()
    assert not episodes(training)["terminated"].any()


@each_library
@pytest.mark.parametrize("algorithm", ["ppo", "a2c", "trpo", "dqn", "sac", "td3", "ddpg"])
def test_evaluating_does_not_change_training(library, algorithm):
    env = "Pendulum-v1" if algorithm in ("sac", "td3", "ddpg") else "CartPole-v1"
    options = {"normalize_observations": True, "max_episode_steps": 10, "n_envs": 2}
    options |= {"exploration": "gaussian"} if algorithm in ("td3", "ddpg") else {}
    rarely = train(library, algorithm, env, episodes=1, **options)
    often = train(library, algorithm, env, every=10, episodes=3, sample=True, **options)
    assert weights(rarely) == weights(often)
    assert episodes(rarely).equals(episodes(often))


def test_every_library_and_point_gets_the_same_evaluation_episodes():
    tables = [evaluations(train(library, "ppo", toy("Lottery"), every=32, episodes=10)) for library in LIBRARIES]
    returns = {tuple(point["episode_return"]) for table in tables for _, point in table.groupby("step")}
    assert len(returns) == 1
    assert len(set(returns.pop())) == 10
    assert set(tables[0]["episode_length"]) == {1, 100}


def test_evaluation_episodes_do_not_depend_on_the_width_of_the_batch(monkeypatch):
    training = build("sb3", "ppo", toy("Lottery"), episodes=10)
    together = training.score()
    monkeypatch.setattr(evaluation, "WIDEST_BATCH", 3)
    assert training.score() == together


def test_a_recurrent_policy_gets_fresh_state_and_keeps_its_rows():
    class Remembering(Agent):
        learn = save = load = None

        @contextmanager
        def policy(self, sample):
            histories.append([])
            yield lambda observations: (histories[-1].append(observations[:, 0]), np.zeros(len(observations)))[1]

    histories, training = [], build("sb3", "ppo", toy("Lottery"), episodes=6)
    training.agent = Remembering()
    lengths = [episode.episode_length for episode in training.score()]
    training.score()
    assert len(histories) == 2
    assert np.array_equal(histories[0], np.minimum(np.arange(100)[:, None], lengths))


@each_library
def test_an_overridden_limit_holds_in_training_and_evaluation(library):
    training = train(library, "sac", "Pendulum-v1", steps=40, episodes=3, max_episode_steps=10)
    assert evaluations(training).query("step == 40")["episode_length"].tolist() == [10, 10, 10]
    assert episodes(training)["step"].tolist() == [10, 20, 30, 40]


def test_an_endless_evaluation_is_capped_and_says_so(monkeypatch):
    monkeypatch.setattr(evaluation, "EPISODE_CAP", 50)
    endless, limited = (train("sb3", "ppo", toy("Endless", limit=limit)) for limit in (None, 80))
    assert (set(evaluations(endless)["episode_length"]), endless.record.caveats) == ({50}, [CAPPED])
    assert (set(evaluations(limited)["episode_length"]), limited.record.caveats) == ({80}, [])


@each_library
@each_family
def test_one_seed_repeats_and_another_differs(library, algorithm):
    first, again, other = (train(library, algorithm, toy("Noisy", algorithm), seed=seed) for seed in (3, 3, 4))
    assert weights(first) == weights(again) != weights(other)
    assert episodes(first).equals(episodes(again))
    assert evaluations(first).equals(evaluations(again))
    assert not set(episodes(first)["episode_return"]) & set(episodes(other)["episode_return"])


def test_tianshous_replay_sampling_follows_the_seed_in_every_sub_buffer():
    def samples(seed):
        buffer = train("tianshou", "dqn", toy("Noisy"), steps=16, n_envs=2, seed=seed).agent.buffer
        return [tuple(each.sample_indices(12)) for each in buffer.buffers] + [tuple(buffer._random_state.rand(3))]

    assert samples(0) == samples(0)
    assert len({*samples(0), *samples(1)}) == 6


def test_no_two_streams_share_a_seed():
    training = [seeding.derived_seed(run, seeding.TRAINING, env, 0) for run in range(20) for env in range(20)]
    scoring = [seeding.derived_seed(run, seeding.EVALUATION, episode) for run in range(20) for episode in range(20)]
    agents = [seeding.derived_seed(run, seeding.AGENT) for run in range(20)]
    assert len({*training, *scoring, *agents}) == 820
    assert max(training + scoring + agents) < 2**31


def test_a_seed_that_a_library_passes_to_reset_is_ignored():
    firsts = [build("sb3", "ppo", toy("Noisy")).meter.single().reset(seed=seed)[0] for seed in (1, 2)]
    assert firsts[0] == firsts[1]


@each_library
def test_train_seconds_leave_out_evaluation(library, monkeypatch):
    monkeypatch.setattr(clock, "perf_counter", lambda: time.perf_counter() + toys.Sleepy.slept)
    training = train(library, "ppo", toy("Sleepy"), every=32)
    assert 0 < training.clock.seconds < 3600 < training.evaluation_clock.seconds
    assert max(training.record.evaluations["train_seconds"]) < 3600


def test_waiting_for_a_core_counts_only_while_the_clock_runs(monkeypatch, tmp_path):
    def waited(seconds):
        (tmp_path / "schedstat").write_text(f"123 {seconds * 10**9} 7")

    monkeypatch.setattr(clock, "_SCHEDULER", tmp_path / "schedstat")
    watch = clock.Clock()
    waited(1)
    with watch.running():
        waited(3)
        with watch.running(False):
            waited(10)
        waited(11)
    assert watch.queued_seconds == 3


@pytest.mark.parametrize("algorithm", ["ppo", "a2c", "trpo", "dqn", "sac", "td3", "ddpg"])
def test_tianshou_compiles_nothing_while_the_clock_runs(algorithm):
    from rlcompare_tianshou.compilation import COMPILED_AHEAD, signatures

    several = {} if algorithm in ("ppo", "a2c", "trpo") else {"n_step": 3}
    train("tianshou", algorithm, toy("Noisy", algorithm))
    train("tianshou", algorithm, toy("Noisy", algorithm), n_envs=2, **several)
    assert signatures() == COMPILED_AHEAD


@each_library
def test_a_saved_policy_keeps_its_normaliser(library):
    options = {"env": toy("Noisy", offset=1000.0), "normalize_observations": True, "episodes": 5}
    early, later = train(library, "ppo", steps=32, **options), train(library, "ppo", steps=96, **options)
    recorded = evaluations(early).query("step == 32")["episode_return"].tolist()
    later.load_policy(early.save_policy())
    assert [episode.episode_return for episode in later.score()] == recorded


def test_running_moments_survive_a_huge_offset():
    data = 1e9 + np.random.default_rng(0).normal(size=(600, 2))
    moments = Moments((2,))
    for batch in np.split(data, 200):
        moments.update(batch)
    assert moments.mean == pytest.approx(data.mean(axis=0), abs=1e-4)
    assert moments.variance == pytest.approx(data.var(axis=0), rel=1e-4)


@each_library
def test_rewards_are_changed_only_as_the_settings_show(library):
    def learned_from(**settings):
        training = train(library, "dqn", toy("Noisy", scale=1000.0), steps=14, **settings)
        return insides.replay(library, training.agent)[2], episodes(training)["episode_return"]

    raw, returns = learned_from()
    assert raw.reshape(2, 7).sum(axis=1) == pytest.approx(returns, rel=1e-4)
    shaped, still_raw = learned_from(reward_scale=0.01, reward_clip=3)
    assert shaped == pytest.approx((raw / 100).clip(-3, 3))
    assert still_raw.equals(returns)
    assert 0.1 < np.abs(learned_from(normalize_rewards=True)[0]).max() < 10


@each_library
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fault": "reward"}, "reward is NaN in training environment 0 at step 20"),
        ({"fault": "observation"}, "observation is NaN at index 0 in training environment 0 at step 20"),
        ({"fault": "huge"}, r"observation is .*e\+\d+ at index 0 in training"),
        ({"fault": "reward", "in_evaluation": True, "after": 7}, "reward is NaN in evaluation episode 0 at step 0"),
    ],
)
def test_a_nan_from_the_environment_fails_the_run_and_says_where(library, options, message):
    with pytest.raises(RunError, match=message):
        train(library, "dqn", toy("Faulty", **options))


@each_library
@each_family
def test_a_nan_in_the_weights_fails_the_run_and_says_where(library, algorithm):
    with pytest.raises(
        RunError, match=r"(weights \S+|probabilities) are (NaN|infinite) at step \d+: training diverged"
    ):
        train(library, algorithm, toy("Noisy", algorithm), learning_rate=1e30, activation="relu", hidden_sizes=[8, 8])


@pytest.mark.parametrize(
    ("library", "algorithm", "name"),
    [
        ("pfrl", "dqn", "explorer.end_epsilon"),
        ("pfrl", "dqn", "warm_up.kind"),
        ("pfrl", "sac", "temperature_optimizer.eps"),
        ("tianshou", "sac", "alpha.lr"),
        ("tianshou", "ppo", "update.foo"),
    ],
)
def test_a_native_value_that_nothing_takes_stops_the_build(library, algorithm, name):
    with pytest.raises(TypeError, match=name.partition(".")[2]):
        build(library, algorithm, toy("Noisy", algorithm), **{f"native.{library}.{name}": 1})


def test_a_setting_wins_over_the_published_optimiser():
    def optimizer(**settings):
        return type(build("pfrl", "a2c", toy("Noisy"), mode="defaults", **settings).agent.agent.optimizer).__name__

    assert (optimizer(), optimizer(optimizer="adam")) == ("RMSpropEpsInsideSqrt", "Adam")


@pytest.mark.parametrize(("n_envs", "n_step", "batch_size"), [(1, 3, 8), (4, 3, 8), (4, 1, 32), (4, 1, 20)])
def test_pfrls_first_update_is_called_matched_only_where_it_is(n_envs, n_step, batch_size):
    settings = {**QUICK["dqn"], "n_envs": n_envs, "n_step": n_step, "batch_size": batch_size, "train_freq": 4}
    on_time = NO_UPDATE not in train("pfrl", "dqn", toy("Endless", limit=50), steps=20, **settings).record.caveats
    assert on_time == (not plan("dqn", toy("Noisy"), settings, libraries="pfrl").entries[0].caveats)
