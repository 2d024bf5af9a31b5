"""SB3's adapter, broken on purpose in one way for each algorithm of the library "broken"."""

from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np

import rlcompare as rc
import rlcompare_sb3


def stepping(change):
    """A fault that alters what the library is told of each step."""

    def fault(setup, build):
        step = setup.envs.step
        setup.envs.step = lambda actions: change(step(actions))
        return build(setup)

    return fault


def stops_early(setup, build):
    agent = build(setup)
    agent.learn = lambda: agent.model.learn(setup.steps // 32 * 32)
    return agent


def counts_per_environment(setup, build):
    setup.native["n_steps"] *= setup.envs.count
    return build(setup)


def forgets_the_seed(setup, build):
    return build(replace(setup, seed=int(np.random.default_rng().integers(2**31))))


def fixes_the_seed(setup, build):
    return build(replace(setup, seed=42))


def replacing_policy(make_act):
    def fault(setup, build):
        agent = build(setup)
        agent.policy = contextmanager(lambda sample: iter([make_act(agent.model, sample)]))
        return agent

    return fault


def _leaves_a_trace(model, sample):
    model.action_space.sample()
    return lambda observations: model.policy.predict(observations, deterministic=not sample)[0]


def overshoots_the_bounds(setup, build):
    step = setup.envs.step
    setup.envs.step = lambda actions: step(2 * actions)
    return build(setup)


def ignores_the_learning_rate(setup, build):
    return build(replace(setup, native={**setup.native, "learning_rate": 0.01}))


def ignores_gamma(setup, build):
    return build(replace(setup, native={**setup.native, "gamma": 0.0}))


def saves_half(setup, build):
    agent = build(setup)
    load = agent.load
    agent.load = lambda weights: load({**agent.save(), **{name: weights[name] for name in weights if "bias" in name}})
    return agent


def crashes(setup, build):
    raise ImportError("no such backend")


def _ended(step):
    return step.terminated | step.truncated


#: For each fault: the algorithm that it is planted in, and how.
FAULTS = {
    "stops_early": ("ppo", stops_early),
    "counts_per_environment": ("ppo", counts_per_environment),
    "forgets_the_seed": ("ppo", forgets_the_seed),
    "fixes_the_seed": ("ppo", fixes_the_seed),
    "leaves_a_trace": ("dqn", replacing_policy(_leaves_a_trace)),
    "always_samples": ("ppo", replacing_policy(lambda model, _: lambda observations: model.predict(observations)[0])),
    "overshoots_the_bounds": ("td3", overshoots_the_bounds),
    "is_blind": ("ppo", stepping(lambda step: step._replace(next_observations=0 * step.next_observations))),
    "ignores_gamma": ("ppo", ignores_gamma),
    "ends_at_truncation": ("ppo", stepping(lambda s: s._replace(terminated=_ended(s), truncated=s.truncated & False))),
    "bootstraps_from_the_reset": ("ppo", stepping(lambda step: step._replace(observations=step.next_observations))),
    "never_terminates": ("ppo", stepping(lambda s: s._replace(terminated=s.terminated & False, truncated=_ended(s)))),
    "ignores_the_learning_rate": ("a2c", ignores_the_learning_rate),
    "saves_half": ("ppo", saves_half),
    "crashes": ("ppo", crashes),
}


def _build(algorithm, fault, setup):
    from rlcompare_sb3 import agents

    return fault(setup, getattr(agents, algorithm))


builders = SimpleNamespace(**{name: partial(_build, *planted) for name, planted in FAULTS.items()})


@rc.hookimpl
def rlcompare_libraries():
    sound = {algorithm.name: algorithm for algorithm in rlcompare_sb3.rlcompare_libraries()[0].algorithms}
    broken = [
        replace(
            sound[like],
            name=name,
            like=like,
            builder=f"broken_plugin:builders.{name}",
            actions=sound[like].actions[:2][-1:],
        )
        for name, (like, _) in FAULTS.items()
    ]
    excuse = {"truncation": "it has no signal for a time limit"}
    excused = replace(
        next(each for each in broken if each.name == "ends_at_truncation"), name="excused", exceptions=excuse
    )
    return [rc.Library("broken", ("stable-baselines3",), (*broken, excused))]
