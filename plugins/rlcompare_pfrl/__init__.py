"""PFRL. A plain native name is an argument of the agent's constructor; a dotted one builds a part that it takes."""

from typing import Any

from rlcompare import Algorithm, Library, Setting, hookimpl
from rlcompare_pfrl import mapping, published, published_atari

_VERSIONS = ">=0.4,<0.5"
_LOOP = "rlcompare's loop calls its batch_act and batch_observe: PFRL's own training loop needs the old Gym."
_UNBATCHED_LOOP = _LOOP.replace("batch_", "")
_ANY = ("Box", "Discrete", "MultiDiscrete", "MultiBinary")

_NORMALIZER = "Its own observation normaliser, which its published settings use, is left out where there are images."
_SAMPLING = "It draws each replay batch without replacement."
_N_STEP = "With n_step above 1, a transition enters replay only once its n steps are complete."
_NOISE = (
    "With noisy, each pass through a network draws new noise, the target's too, and the noise on biases starts at "
    "noisy_std over the root of the layer's outputs, not of its inputs."
)
_Q_LEARNING = (_SAMPLING, _N_STEP, _NOISE)

_RACING = "its workers race each other, so no two runs are the same"
_NO_CRITIC = "it has no critic, so a truncated episode counts as ended"

#: These agents take one step at a time, which is slow. The probe's puzzles need no hidden layer.
_TABULAR = {"hidden_sizes": [], "learning_rate": 0.01}
_TWO_WORKERS = _TABULAR | {"n_envs": 2, "lstm_size": None}

_WORKER_SETTINGS = {
    "worker_steps": Setting(5, "Steps of one worker between its updates, at most.", "integer", at_least=1),
    "lstm_size": Setting(
        None, "Units of an LSTM before the hidden layers.", "integer", at_least=1, optional=True, probe_value=4
    ),
}
_ACER_SETTINGS = {
    "buffer_size": Setting(1_000_000, "Transitions kept for replay.", "integer", at_least=1, probe_value=48),
    "replay_starts": Setting(10_000, "Transitions of finished episodes before replay begins.", "integer", at_least=1),
    "replay_ratio": Setting(4, "Updates from replay after each one on fresh steps.", "integer", at_least=0),
    "importance_clip": Setting(10.0, "Bound on the importance weights.", above=0, probe_value=0.5),
    "trust_region": Setting(
        1.0, "Bound on a step away from the average policy.", above=0, optional=True, probe_value=1e-6
    ),
    "average_decay": Setting(0.99, "Share of that average which an update keeps.", at_least=0, at_most=1),
}


def _algorithm(name: str, builder: str, actions: tuple[str, ...], *differences: str, **options: Any) -> Algorithm:
    options = {"resumable": True, "driver": _LOOP, **options}
    atari = {"Atari": published_atari.EXAMPLES[name]} if name in published_atari.EXAMPLES else {}
    return Algorithm(
        name,
        f"rlcompare_pfrl.{builder}",
        actions,
        mapping.MAPPINGS[name],
        fixed=mapping.FIXED.get(name, {}),
        observations=("Vector", "Image"),
        replay_copies=1,  # A transition's next observation is the very array that the following one starts from.
        replay_overhead=mapping.replay_overhead,
        published=published.EXAMPLES.get(name, {}) | atari,
        differences=differences,
        **options,
    )


def _q_learner(name: str, builder: str, *differences: str, **options: Any) -> Algorithm:
    return _algorithm(name, f"q_agents:{builder}", ("Discrete",), *differences, **options)


def _in_workers(name: str, actions: tuple[str, ...], *differences: str, **options: Any) -> Algorithm:
    return _algorithm(
        name,
        f"agents:{name}",
        actions,
        "It learns in n_envs processes, so its times depend on the free cores.",
        *differences,
        like="a2c",
        without=("rollout_steps", "gae_lambda", "normalize_advantage"),
        defaults={"n_envs": 4, "ent_coef": 0.01, "max_grad_norm": 40},
        resumable=False,
        cpu_only="PFRL's asynchronous agents share their weights in main memory",
        driver=_UNBATCHED_LOOP,
        exceptions=dict.fromkeys(("seeding", "evaluation", "settings"), _RACING),
        **options,
    )


_ALGORITHMS = (
    _algorithm("ppo", "agents:ppo", _ANY, _NORMALIZER),
    _algorithm(
        "a2c",
        "agents:a2c",
        _ANY,
        "Its A2C treats truncation as termination, so the adapter adds the discounted value of the final "
        "observation to that step's reward, as SB3 does.",
    ),
    _algorithm("trpo", "agents:trpo", _ANY, _NORMALIZER),
    _q_learner("dqn", "dqn", *_Q_LEARNING),
    _algorithm(
        "sac",
        "agents:sac",
        ("Box",),
        "Its temperature loss is linear in the temperature; SB3's and Tianshou's are linear in its logarithm.",
        _SAMPLING,
        _N_STEP,
    ),
    _algorithm("td3", "agents:td3", ("Box",), _SAMPLING, _N_STEP),
    _algorithm("ddpg", "agents:ddpg", ("Box",), _SAMPLING),
    _q_learner("double-dqn", "dqn", *_Q_LEARNING),
    # Under torch's biases one action is best everywhere for a while, so `double` would change nothing in a brief run.
    _q_learner("c51", "categorical", *_Q_LEARNING, probe_brief={"initialization": "orthogonal"}),
    _q_learner("rainbow", "categorical", *_Q_LEARNING),
    _q_learner(
        "iqn",
        "iqn",
        "Its loss sums over quantiles and averages over target_quantiles; a priority is that loss over quantiles.",
        *_Q_LEARNING,
    ),
    _q_learner(
        "drqn",
        "drqn",
        "It learns from every step of a replayed sequence, starting from the LSTM state that was stored with it.",
        "It replays finished episodes only, each as often as any other whatever its length.",
        "Where it holds fewer episodes than batch_size, PFRL would make no update; the adapter draws some again.",
        _NOISE,
    ),
    _algorithm(
        "reinforce",
        "agents:reinforce",
        _ANY,
        "Its loss sums over an episode's steps and averages over episodes.",
        "PFRL would drop truncated episodes and credit each action from the next reward on; the adapter keeps those "
        "episodes and realigns the rewards.",
        driver=_UNBATCHED_LOOP,
        exceptions=dict.fromkeys(("truncation", "final_observation"), _NO_CRITIC),
        probe_settings=_TABULAR | {"steps": 6000, "batch_episodes": 20},
    ),
    _in_workers("a3c", _ANY, settings=_WORKER_SETTINGS, probe_settings=_TWO_WORKERS | {"steps": 3200}),
    _in_workers(
        "acer",
        ("Box", "Discrete"),
        "Each worker replays its own finished episodes, and an LSTM starts each replayed sequence from zero.",
        settings=_WORKER_SETTINGS | _ACER_SETTINGS,
        probe_settings=_TWO_WORKERS | {"steps": 2000, "replay_starts": 200, "replay_ratio": 1},
        probe_brief={"replay_starts": 32, "replay_ratio": 1},
    ),
)


@hookimpl
def rlcompare_libraries() -> list[Library]:
    reserved = {"gpu": "use --device", "act_deterministically": "evaluation.sample_actions decides it"}
    refused = {"recurrent-ppo": "under current NumPy its first update raises a TypeError, in pfrl/agents/ppo.py"}
    return [
        Library(
            "pfrl",
            ("pfrl",),
            _ALGORITHMS,
            install=f'pip install "pfrl{_VERSIONS}"',
            reserved=reserved,
            refused=refused,
            versions=_VERSIONS,
        )
    ]
