"""ChainerRL, PFRL's ancestor, in an environment of its own. Native names are as in the plugin of PFRL."""

from typing import Any

from rlcompare import Algorithm, Library, Pins, Setting, hookimpl
from rlcompare_chainerrl import mapping
from rlcompare_chainerrl.published import EXAMPLES
from rlcompare_pfrl.mapping import replay_overhead

# It imports a wrapper that Gym dropped after 0.22, and Chainer a compiler class that setuptools dropped.
_PINS = Pins(
    ("chainerrl==0.8.0", "chainer==7.8.1", "numpy==1.23.5", "gym==0.22.0", "setuptools==65.7.0", "cloudpickle"),
    python="3.11",
    build=("setuptools<81",),
)
_LOOP = "rlcompare's loop calls its methods that act and observe: ChainerRL's own training loop needs the old Gym."
_BOTH, _BOX, _DISCRETE = ("Box", "Discrete"), ("Box",), ("Discrete",)

_SAMPLING = "It draws each replay batch without replacement."
_N_STEP = "With n_step above 1, a transition enters replay only once its n steps are complete."
_NOISE = "With noisy, each pass through a network draws new noise, the target's too."
_Q_LEARNING = (_SAMPLING, _N_STEP, _NOISE)
_LSTM = "The LSTM starts from Chainer's own weights, and each sequence from the state that was stored with it."
_TWO_LSTMS = "Actor and critic have an LSTM each."

#: Chainer takes milliseconds for each step of an agent that has no batches.
_TABULAR = {"hidden_sizes": [], "learning_rate": 0.03}

_LSTM_SIZE = Setting(256, "Units of the LSTM, which comes before the hidden layers.", "integer", at_least=1)
_PCL_SETTINGS = {
    "temperature": Setting(0.01, "Weight of the entropy.", above=0),
    "path_steps": Setting(10, "Length of the paths that are made consistent.", "integer", at_least=1, probe_value=2),
    "vf_coef": Setting(0.5, "Weight of the value loss, half a squared error.", at_least=0),
    "buffer_size": Setting(100_000, "Transitions kept for replay.", "integer", at_least=1, probe_value=40),
    "replay_starts": Setting(1000, "Transitions of finished episodes before replay begins.", "integer", at_least=1),
    "replay_ratio": Setting(1, "Updates from replay after each one on fresh episodes.", "integer", at_least=0),
}


def _algorithm(name: str, builder: str, actions: tuple[str, ...], *differences: str, **options: Any) -> Algorithm:
    return Algorithm(
        name,
        f"rlcompare_chainerrl.agents:{builder}",
        actions,
        mapping.MAPPINGS[name],
        fixed=mapping.FIXED.get(name, {}),
        resumable=True,
        replay_overhead=lambda settings: 400 + replay_overhead(settings),  # It is PFRL's, in larger objects.
        published=EXAMPLES.get(name, {}),
        differences=differences,
        driver=_LOOP,
        cpu_only="its environment has no CuPy",
        **options,
    )


_ALGORITHMS = (
    _algorithm("ppo", "ppo", _BOTH),
    _algorithm(
        "a2c",
        "a2c",
        _BOTH,
        "Its A2C treats truncation as termination, so the adapter adds the discounted value of the final "
        "observation to that step's reward, as SB3 does.",
    ),
    _algorithm("trpo", "trpo", _BOTH),
    _algorithm("dqn", "dqn", _DISCRETE, *_Q_LEARNING),
    _algorithm("sac", "sac", _BOX, "Its temperature loss is linear in the temperature.", _SAMPLING, _N_STEP),
    _algorithm("td3", "td3", _BOX, _SAMPLING, _N_STEP),
    _algorithm("ddpg", "ddpg", _BOX, _SAMPLING),
    _algorithm("double-dqn", "dqn", _DISCRETE, *_Q_LEARNING),
    _algorithm("c51", "categorical", _DISCRETE, *_Q_LEARNING),
    _algorithm("rainbow", "categorical", _DISCRETE, *_Q_LEARNING),
    _algorithm(
        "iqn",
        "iqn",
        _DISCRETE,
        "Its loss sums over quantiles and averages over target_quantiles; a priority is that loss over quantiles.",
        *_Q_LEARNING,
        # Under torch's biases one action is best everywhere for a while, so online and target networks never disagree.
        probe_brief={"initialization": "orthogonal"},
    ),
    _algorithm(
        "sarsa",
        "sarsa",
        _DISCRETE,
        "It learns from replay, with a next action that the explorer draws anew from the target network.",
        *_Q_LEARNING,
        like="dqn",
    ),
    _algorithm(
        "drqn",
        "dqn",
        _DISCRETE,
        _LSTM,
        "It replays finished episodes only, each as often as any other whatever its length.",
        "Where it holds fewer episodes than batch_size, ChainerRL would make no update; the adapter draws some again.",
        _NOISE,
    ),
    _algorithm("recurrent-ppo", "ppo", _BOTH, _LSTM, _TWO_LSTMS),
    _algorithm(
        "recurrent-trpo",
        "trpo",
        _BOTH,
        _LSTM,
        _TWO_LSTMS,
        like="trpo",
        settings={"lstm_size": _LSTM_SIZE},
        probe_brief={"epochs": 1, "cg_steps": 2},
    ),
    _algorithm(
        "reinforce",
        "reinforce",
        _BOTH,
        "Its loss sums over an episode's steps and averages over episodes.",
        "ChainerRL would drop truncated episodes; the adapter keeps them.",
        exceptions=dict.fromkeys(
            ("truncation", "final_observation"), "it has no critic, so a truncated episode counts as ended"
        ),
        probe_settings=_TABULAR | {"steps": 3000, "batch_episodes": 20},
    ),
    _algorithm(
        "pcl",
        "pcl",
        _BOTH,
        like="reinforce",
        settings=_PCL_SETTINGS,
        defaults={"gamma": 0.99, "learning_rate": 7e-4},
        without=("ent_coef",),
        probe_brief={"replay_starts": 32},
        probe_settings=_TABULAR | {"steps": 2000, "replay_starts": 200, "temperature": 0.1},
    ),
)


@hookimpl
def rlcompare_libraries() -> list[Library]:
    reserved = {"gpu": "it runs on the CPU only", "act_deterministically": "evaluation.sample_actions decides it"}
    return [Library("chainerrl", ("chainerrl",), _ALGORITHMS, reserved=reserved, pins=_PINS, versions=">=0.8,<0.9")]
