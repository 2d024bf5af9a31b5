"""RLgraph, on TensorFlow 1 in an environment of its own.

A native name is an argument of the agent's constructor, but for the groups `model`, `init` and `loop`.
"""

from rlcompare import Algorithm, Library, Pins, hookimpl
from rlcompare_rlgraph import mapping
from rlcompare_rlgraph.published import EXAMPLES

# TensorFlow 1 has no wheel for a later Python. RLgraph needs Gym without saying so.
_PINS = Pins(
    (
        *("rlgraph==0.5.5", "tensorflow==1.14.0", "tensorflow-probability==0.7.0", "numpy==1.16.6"),
        *("protobuf==3.20.3", "gast==0.2.2", "gym==0.17.3", "opencv-python==4.2.0.34"),
    ),
    python="3.7",
)
_RESERVED = {
    **dict.fromkeys(("state_space", "action_space"), "rlcompare supplies the environments"),
    **dict.fromkeys(("saver_spec", "summary_spec"), "rlcompare stores the results"),
    "execution_spec": "it runs in one thread of one process, under the run's seed",
    "observe_spec": "its buffer would mark a step as terminal whenever it is full",
}
_LOOP = "rlcompare's loop calls its get_action, observe and update: its own worker cannot tell truncation from an end."
_CPU_ONLY = "its environment has the CPU build of TensorFlow"
_NO_SIGNAL = (
    "it has no signal for truncation and takes no final observation, so an episode that is cut short, by a limit or by "
    "the rollout's end, bootstraps from the last observation that was acted on"
)

_PPO = Algorithm(
    "ppo",
    "rlcompare_rlgraph.agents:ppo",
    ("Box", "Discrete"),
    mapping.PPO,
    published=EXAMPLES["ppo"],
    differences=("With Box actions, it clips the ratio of each of the action's values apart, and averages over them.",),
    driver=_LOOP,
    cpu_only=_CPU_ONLY,
    exceptions=dict.fromkeys(("truncation", "final_observation"), _NO_SIGNAL),
)
_DQN = Algorithm(
    "dqn",
    "rlcompare_rlgraph.agents:dqn",
    ("Discrete",),
    mapping.DQN,
    fixed={"double_q": False, "dueling_q": False, "huber_loss": True, "memory_spec.type": "replay"},
    published=EXAMPLES["dqn"],
    differences=("It has no signal for truncation, so the adapter passes a truncated step as one that goes on.",),
    driver=_LOOP,
    cpu_only=_CPU_ONLY,
)


@hookimpl
def rlcompare_libraries() -> list[Library]:
    return [Library("rlgraph", ("rlgraph",), (_PPO, _DQN), reserved=_RESERVED, pins=_PINS, versions="==0.5.5")]
