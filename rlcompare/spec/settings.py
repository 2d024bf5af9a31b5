"""The shared settings: one name, one unit and, for each algorithm, one default.

Defaults are SB3's, except where only another value is common to the three built-in libraries. Intervals count steps
summed over all training environments.
"""

from dataclasses import replace
from typing import Any

from rlcompare.adapter.declaration import Algorithm, Setting

_BOX = ("actions", ("Box",))
_IMAGES = ("observations", ("Image",))


def _count(default: int | None, text: str, at_least: int = 1, **options: Any) -> Setting:
    return Setting(default, text, "integer", at_least=at_least, **options)


def _share(default: float, text: str, **options: Any) -> Setting:
    return Setting(default, text, at_least=0, at_most=1, **options)


def _rate(text: str, **options: Any) -> Setting:
    return Setting(None, text, "schedule", at_least=0, optional=True, probe_value=0.02, **options)


def _switch(text: str, **options: Any) -> Setting:
    return Setting(False, text, "flag", neutral=(False,), **options)


def _with(settings: dict[str, Setting], **defaults: Any) -> dict[str, Setting]:
    return settings | {name: replace(settings[name], default=value) for name, value in defaults.items()}


#: Applied by the core, outside the library, so they are the same everywhere.
CORE = {
    "time_limit": Setting(
        "bootstrap", "Whether a truncated episode bootstraps or ends.", "choice", choices=("bootstrap", "terminal")
    ),
    "normalize_observations": Setting(
        False,
        "Standardise observations by their running mean and variance; not images.",
        "flag",
        when=("observations", ("Vector",)),
    ),
    "observation_clip": Setting(
        10.0, "Bound on standardised observations.", above=0, optional=True, when=("normalize_observations", (True,))
    ),
    "reward_scale": Setting(1.0, "Factor on the rewards that the agent learns from.", above=0),
    "normalize_rewards": Setting(False, "Then divide them by the running deviation of the discounted return.", "flag"),
    "reward_clip": Setting(None, "Then bound them on both sides.", above=0, optional=True),
    "rescale_actions": Setting(True, "Let the agent act in -1 to 1, mapped onto the bounds.", "flag", when=_BOX),
    "end_on_life_loss": Setting(False, "The agent learns a lost life as an end.", "flag", when=("family", ("Atari",))),
    "subprocess_envs": Setting(False, "Step each environment in a process of its own. Results are the same.", "flag"),
    "dataset": Setting(None, "For offline algorithms: a local Minari dataset, by id or folder.", "text", optional=True),
}

#: Every algorithm has these, a plugin's own too.
_ALWAYS = {"n_envs": _count(1, "Training environments, stepped together.", at_most=4096, neutral=(1,)), **CORE}

_ACTIVATIONS = ("tanh", "relu", "leaky_relu", "elu", "gelu", "silu")

_COMMON = {
    "gamma": _share(0.99, "Discount factor."),
    "learning_rate": Setting(3e-4, "Step size of the optimiser.", "schedule", at_least=0),
    "hidden_sizes": Setting([64, 64], "Widths of the hidden layers; actor and critic share none.", "sizes"),
    "activation": Setting("relu", "Of the hidden layers.", "choice", choices=_ACTIVATIONS),
    "conv_layers": Setting(
        "auto",
        "For images: [filters, kernel, stride] of each layer, and optionally its padding.",
        "convolutions",
        when=_IMAGES,
        probe_value=[[3, 2, 2]],
    ),
    "image_features": _count(512, "Width of the dense layer after the convolutions.", optional=True, when=_IMAGES),
    "conv_activation": Setting("relu", "Of those layers.", "choice", choices=_ACTIVATIONS, when=_IMAGES),
    "initialization": Setting(
        "torch", "Of the linear and convolution layers.", "choice", choices=("torch", "orthogonal", "xavier", "lecun")
    ),
    "optimizer": Setting("adam", "Torch's, with its other defaults.", "choice", choices=("adam", "rmsprop")),
    "optimizer_eps": Setting(1e-8, "The term added to the optimiser's denominator.", above=0, probe_value=1e-2),
}

_MAX_GRAD_NORM = Setting(None, "Bound on the norm of a gradient.", above=0, optional=True, probe_value=1e-3)

_ON_POLICY = _with(_COMMON, activation="tanh", initialization="orthogonal", optimizer_eps=1e-5) | {
    "rollout_steps": _count(2048, "Steps between updates."),
    "gae_lambda": _share(0.95, "Lambda of generalised advantage estimation."),
    "normalize_advantage": Setting(True, "Standardise the advantages.", "flag"),
    "log_std_init": Setting(0.0, "Log deviation of the Gaussian policy at the start.", probe_value=-1.0, when=_BOX),
}

_JOINT_LOSS = {
    "ent_coef": Setting(0.0, "Weight of the entropy bonus.", at_least=0, probe_value=0.5),
    "vf_coef": Setting(0.5, "Weight of the value loss, a plain mean squared error.", at_least=0),
    "max_grad_norm": replace(_MAX_GRAD_NORM, default=0.5),
    "share_encoder": Setting(True, "Actor and critic share the layers for images.", "flag", when=_IMAGES),
}

_PRIORITIZED = ("prioritized_replay", (True,))
_HINDSIGHT = ("future", "final", "episode")

_REPLAY = _COMMON | {
    "buffer_size": _count(1_000_000, "Transitions kept for replay.", probe_value=48),
    "batch_size": _count(256, "Transitions in one gradient step."),
    "learning_starts": _count(100, "Steps of uniformly random actions; updates start after them.", at_least=0),
    "train_freq": _count(1, "Steps between rounds of updates."),
    "gradient_steps": _count(1, "Gradient steps in a round."),
    "n_step": _count(1, "Rewards summed before bootstrapping.", neutral=(1,)),
    "tau": Setting(0.005, "Weight of the online network when the target is updated.", above=0, at_most=1),
    "max_grad_norm": _MAX_GRAD_NORM,
    "prioritized_replay": _switch("Replay transitions in proportion to their errors."),
    "priority_alpha": _share(0.6, "Exponent on the errors.", when=_PRIORITIZED),
    "priority_beta": Setting(
        {"start": 0.4, "end": 1.0},
        "Exponent on the importance weights.",
        "schedule",
        at_least=0,
        at_most=1,
        when=_PRIORITIZED,
    ),
    "hindsight": Setting(
        "none", "Where hindsight replay takes its goals.", "choice", choices=("none", *_HINDSIGHT), neutral=("none",)
    ),
    "hindsight_goals": _count(
        4, "Relabelled transitions for each real one.", when=("hindsight", _HINDSIGHT), probe_value=1
    ),
}

_ACTOR_CRITIC = _REPLAY | {
    "actor_learning_rate": _rate("In place of learning_rate, for the actor."),
    "critic_learning_rate": _rate("In place of learning_rate, for the critics."),
}

_NOISES = ("gaussian", "ornstein-uhlenbeck")
_DDPG = _with(_ACTOR_CRITIC, learning_rate=1e-3, hidden_sizes=[400, 300]) | {
    "exploration": Setting("none", "Noise on actions.", "choice", choices=("none", *_NOISES), neutral=("none",)),
    "noise_std": Setting(
        0.1, "Deviation of each step's draw, where actions span -1 to 1.", above=0, when=("exploration", _NOISES)
    ),
    "noise_theta": _share(0.15, "Share of the noise that decays in a step.", when=("exploration", _NOISES[1:])),
}

_LEARNED = ("learn_temperature", (True,))

_DQN = _with(_REPLAY, learning_rate=1e-4, batch_size=32, train_freq=4, tau=1.0) | {
    "target_update_interval": _count(10_000, "Steps between updates of the target network."),
    "exploration": Setting("epsilon", "How actions are drawn.", "choice", choices=("epsilon", "boltzmann")),
    "epsilon": Setting(
        {"start": 1.0, "end": 0.05, "fraction": 0.1},
        "Chance of a random action.",
        "schedule",
        at_least=0,
        at_most=1,
        when=("exploration", ("epsilon",)),
        probe_value=0.8,
    ),
    "boltzmann_temperature": Setting(
        1.0,
        "Divides Q in the softmax.",
        "schedule",
        above=0,
        when=("exploration", ("boltzmann",)),
        probe_value=0.01,
    ),
    "dueling": _switch("Value and advantage are streams of their own, from the last hidden layer on."),
    "noisy": _switch("The hidden and output layers have learned, factorised noise."),
    "noisy_std": Setting(0.5, "Scale of that noise at the start.", above=0, when=("noisy", (True,))),
}
_C51 = _DQN | {
    "atoms": _count(51, "Points of the return's distribution.", at_least=2),
    "value_min": Setting(-10.0, "The lowest of them."),
    "value_max": Setting(10.0, "The highest; discounted returns beyond it cannot be told apart."),
}
_IQN = _with(_DQN, learning_rate=5e-5) | {
    "quantiles": _count(64, "Quantiles of the return that are learned."),
    "target_quantiles": _count(64, "Quantiles drawn for the target."),
    "acting_quantiles": _count(32, "Quantiles drawn to choose an action."),
    "cosines": _count(64, "Size of a quantile's embedding."),
}

_DOUBLE = {"double": _switch("The online network chooses the next action, and the target network values it.")}

_LSTM = {"lstm_size": _count(256, "Units of the LSTM, which comes before the hidden layers.")}

_PPO = (
    _ON_POLICY
    | _JOINT_LOSS
    | {
        "batch_size": _count(64, "Transitions in one gradient step."),
        "epochs": _count(10, "Passes over each rollout."),
        "clip_range": Setting(0.2, "Bound on the probability ratio.", "schedule", at_least=0, probe_value=0.02),
    }
)

SHARED: dict[str, dict[str, Setting]] = {
    "ppo": _PPO,
    "a2c": _with(
        _ON_POLICY, learning_rate=7e-4, optimizer="rmsprop", rollout_steps=5, gae_lambda=1.0, normalize_advantage=False
    )
    | _JOINT_LOSS,
    "trpo": _with(_ON_POLICY, learning_rate=1e-3)
    | {
        "max_kl": Setting(0.01, "Size of the trust region.", above=0),
        "cg_steps": _count(10, "Iterations of conjugate gradients.", probe_value=1),
        "cg_damping": Setting(0.1, "Added to the diagonal of the Fisher matrix.", at_least=0),
        "line_search_shrink": Setting(0.5, "Factor on a step that was rejected.", above=0, at_most=1),
        "line_search_steps": _count(10, "Step lengths tried.", probe_value=1),
        "epochs": _count(10, "Passes of the critic over each rollout."),
        "batch_size": _count(None, "Of the critic; null is the whole rollout.", optional=True, probe_value=8),
    },
    "dqn": _DQN,
    "sac": _with(_ACTOR_CRITIC, hidden_sizes=[256, 256])
    | {
        "temperature": Setting(1.0, "Weight of the entropy; where it is learned, its first value.", above=0),
        "learn_temperature": Setting(True, "Tune the temperature towards target_entropy.", "flag"),
        "target_entropy": Setting(
            None, "Null is minus the number of action values.", optional=True, when=_LEARNED, probe_value=5.0
        ),
        "temperature_learning_rate": _rate("In place of learning_rate, for the temperature.", when=_LEARNED),
    },
    "td3": _DDPG
    | {
        "policy_delay": _count(2, "Gradient steps of the critics for one of the actor."),
        "target_noise_std": Setting(0.2, "Deviation of the noise on target actions.", at_least=0),
        "target_noise_clip": Setting(0.5, "Bound on that noise.", above=0, probe_value=0.01),
    },
    "ddpg": _DDPG,
    "double-dqn": _DQN,
    "c51": _C51 | _DOUBLE,
    "rainbow": _with(_C51, dueling=True, noisy=True, prioritized_replay=True, priority_alpha=0.5, n_step=3, epsilon=0),
    "qrdqn": _with(_DQN, learning_rate=5e-5)
    | _DOUBLE
    | {"quantiles": _count(200, "Quantiles of the return that are learned.")},
    "iqn": _IQN | _DOUBLE,
    "double-iqn": _IQN,
    "drqn": _DQN | _LSTM | {"sequence_length": _count(8, "Steps in each replayed sequence; batch_size counts those.")},
    "recurrent-ppo": _with(_PPO, rollout_steps=128, batch_size=128) | _LSTM,
    "reinforce": _with(_COMMON, gamma=1.0, learning_rate=1e-3, activation="tanh", initialization="orthogonal")
    | {
        "batch_episodes": _count(10, "Whole episodes in one gradient step."),
        "log_std_init": _ON_POLICY["log_std_init"],
        "ent_coef": replace(_JOINT_LOSS["ent_coef"], neutral=(0,)),
        "max_grad_norm": _MAX_GRAD_NORM,
    },
}

#: The first algorithm of each one's kind, where that is another.
KINDS = {
    **dict.fromkeys(("double-dqn", "c51", "rainbow", "qrdqn", "iqn", "double-iqn", "drqn"), "dqn"),
    "recurrent-ppo": "ppo",
}

#: The algorithms whose actions pass through tanh. They always act in -1 to 1, and need bounds to map that onto.
SQUASHING = ("sac", "td3", "ddpg")

#: What other tools call a setting, for the hint on an unknown name.
OTHER_NAMES = {
    "lr": ("learning_rate",),
    "n_steps": ("rollout_steps", "n_step"),
    "net_arch": ("hidden_sizes",),
    "policy_kwargs": ("hidden_sizes",),
    "ent_coef": ("temperature",),
    "alpha": ("temperature",),
    "discount_factor": ("gamma",),
    "exploration_fraction": ("epsilon",),
    "exploration_final_eps": ("epsilon",),
    "action_noise": ("exploration",),
    "target_kl": ("max_kl",),
}


def settings_of(algorithm: Algorithm) -> dict[str, Setting]:
    """Return every setting that one library's algorithm has."""
    family = algorithm.like or algorithm.name
    shared = {name: setting for name, setting in SHARED.get(family, {}).items() if name not in algorithm.without}
    settings = _with({**shared, **algorithm.settings, **_ALWAYS}, **algorithm.defaults)
    if family in SQUASHING:
        del settings["rescale_actions"]
    if "dataset" not in algorithm.needs:
        del settings["dataset"]
    return settings
