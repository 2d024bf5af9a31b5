"""Tensorforce, in an environment of its own.

Its named agents fix their optimisers and count batches in episodes, so each algorithm is its general agent with the
modules of the named one. A native name is an argument of that agent, but for the groups `model`, `init` and `loop`.
"""

from typing import Any

from rlcompare import Algorithm, ConfigFiles, Library, Pins, hookimpl, matched
from rlcompare_tensorforce import files, mapping

# Tensorforce itself asks for the GPU build of TensorFlow, and for no bound on protobuf and Keras.
_PINS = Pins(
    (
        *("tensorflow-cpu==2.6.0", "keras==2.6.0", "tensorboard==2.6.0", "tensorflow-estimator==2.6.0"),
        *(
            "numpy==1.19.5",
            "protobuf==3.20.3",
            "gym==0.22.0",
            "matplotlib",
            "msgpack",
            "msgpack-numpy",
            "pillow",
            "tqdm",
        ),
    ),
    python="3.9",
    alone=("tensorforce==0.6.5",),
    build=("setuptools<81",),
)
_RESERVED = {
    **dict.fromkeys(("states", "actions", "environment"), "rlcompare supplies the environments"),
    **dict.fromkeys(("saver", "summarizer", "recorder"), "rlcompare stores the results"),
    "parallel_interactions": "the setting n_envs decides it",
    "config.seed": "the run's seed decides it",
    "config.device": "it runs on the CPU only",
}

_LOOP = "rlcompare's loop calls its act, observe and update: its own schedule of updates counts episodes."
_CPU_ONLY = "its environment has the CPU build of TensorFlow"
_BOTH = ("Box", "Discrete")
_EXTRA_ROW = (
    "It takes no final observation. Where an episode is cut short, the adapter passes that as one more step, "
    "marked as aborted, whose return is its own value."
)
_LAST_REWARD = "its target for the step n_step before a terminal one has neither the last reward nor a next value"


def _algorithm(name: str, builder: str, actions: tuple[str, ...], *differences: str, **options: Any) -> Algorithm:
    return Algorithm(
        name,
        f"rlcompare_tensorforce.agents:{builder}",
        actions,
        mapping.MAPPINGS[name],
        fixed=mapping.FIXED[name],
        replay_copies=1,
        differences=differences,
        driver=_LOOP,
        cpu_only=_CPU_ONLY,
        **options,
    )


_ALGORITHMS = (
    _algorithm("ppo", "on_policy", _BOTH, _EXTRA_ROW),
    # A critic's gradient that is clipped apart, and at every step, is the same whatever vf_coef is.
    _algorithm("a2c", "on_policy", _BOTH, _EXTRA_ROW, probe_brief={"max_grad_norm": None}),
    _algorithm("trpo", "trpo", _BOTH, _EXTRA_ROW),
    _algorithm(
        "reinforce",
        "reinforce",
        _BOTH,
        "It is Tensorforce's VPG, without a baseline. Its loss averages over steps.",
        exceptions=dict.fromkeys(
            ("truncation", "final_observation"), "it has no critic, so a truncated episode counts as ended"
        ),
    ),
    *(
        _algorithm(name, "dqn", ("Discrete",), _EXTRA_ROW, exceptions={"delayed_reward": _LAST_REWARD})
        for name in ("dqn", "double-dqn")
    ),
)

_AGENT_FILE = Algorithm(
    "agent-file",
    "rlcompare_tensorforce.agents:from_file",
    _BOTH,
    {"n_envs": lambda count, _: matched(note="parallel_interactions")},
    differences=("Where it learns from replay as its DQN does, " + _LAST_REWARD + ".",),
    driver="rlcompare's loop calls its act and observe, as its own runner does.",
    cpu_only=_CPU_ONLY,
    exceptions=dict.fromkeys(
        ("truncation", "final_observation"),
        "it takes no final observation, so a truncated step is given the value of the observation that was acted on",
    ),
)


@hookimpl
def rlcompare_libraries() -> list[Library]:
    return [
        Library(
            "tensorforce",
            ("tensorforce",),
            _ALGORITHMS,
            reserved=_RESERVED,
            pins=_PINS,
            versions="==0.6.5",
            config_files=ConfigFiles(files.read, _AGENT_FILE),
        )
    ]
