"""Turning an entry of an rl-zoo3 file into a preset. What the entry leaves out has SB3's default, as in the zoo."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from rlcompare.adapter.declaration import Algorithm
from rlcompare.errors import InputError
from rlcompare.plan.facts import EnvFacts
from rlcompare.spec import values
from rlcompare.spec.nesting import flattened
from rlcompare.spec.settings import settings_of
from rlcompare.spec.study import Layer, sentence
from rlcompare.spec.zoo_files import ENV_KEYS, ZooEntry, ZooFile, python_data

#: The zoo's name for a setting, where the plugin's mapping is a function and so does not tell it.
_RENAMED = {
    **{name: name for name in ("n_envs", "batch_size", "max_grad_norm", "target_update_interval", "learning_starts")},
    "tau": "tau",
    "top_quantiles_to_drop_per_net": "dropped_quantiles",
    "n_top": "top_directions",
    "target_kl": "max_kl",  # TRPO's. In PPO it ends the epochs early, which SB3 alone can.
    "rms_prop_eps": "optimizer_eps",
    "replay_buffer_kwargs.goal_selection_strategy": "hindsight",
}
#: What SB3 alone can do. It reaches SB3 as native values, which every comparison flags.
_SB3_ONLY = (
    *("use_sde", "sde_sample_freq", "use_sde_at_warmup", "clip_range_vf", "target_kl", "sub_sampling_factor"),
    *(f"policy_kwargs.{name}" for name in ("use_expln", "full_std", "squash_output", "log_std_init", "n_critics")),
    *(f"policy_kwargs.{name}" for name in ("enable_critic_lstm", "shared_lstm", "n_lstm_layers")),
)
#: These save memory or record more, and change no update.
_WITHOUT_EFFECT = ("optimize_memory_usage", "stats_window_size", "monitor_kwargs", "verbose")
#: Values that say what would be so anyway.
_IDLE = {"use_sde": False, "sub_sampling_factor": 1, "policy_kwargs.enable_critic_lstm": True}
_PYTHON_TEXT = ("policy_kwargs", "replay_buffer_kwargs", "normalize")
_ATARI_WRAPPER = {"noop_max": 30, "frame_skip": 4, "screen_size": 84, "action_repeat_probability": 0}
_OU_DT = 0.01  # SB3's default step of time, which the zoo keeps. The shared noise settings are per step.
_NORMALIZER_CLIP = 10.0


def zoo_preset(file: ZooFile, algorithm: Algorithm, env: EnvFacts) -> tuple[Layer, str]:
    """Return the layer for an environment, and what errors call it. `algorithm` is SB3's."""
    entry = file.entry(env.id, atari=env.family == "Atari")
    applied = file.find(env.id, atari=False)  # The environment was wrapped before its family was known.
    if entry.env_changes != (applied.env_changes if applied else ([], {})):
        raise InputError(
            f"{entry.source}: on Atari, env_wrapper and env_kwargs are followed only in an entry named {env.id}."
        )
    return _Translation(entry, algorithm, env).layer(), entry.source


class _Translation:
    """Each step takes the keys that it understands. One that is left at the end is refused."""

    def __init__(self, entry: ZooEntry, algorithm: Algorithm, env: EnvFacts) -> None:
        self._entry, self._algorithm, self._env = entry, algorithm, env
        self._declared = settings_of(algorithm)
        self._left = {str(key): item for key, item in entry.values.items() if key not in (*ENV_KEYS, *_WITHOUT_EFFECT)}
        for key in _PYTHON_TEXT:
            if isinstance(self._left.get(key), str):
                self._left[key] = self._take(key, python_data)
        if isinstance(self._left.get("normalize"), Mapping):
            self._left["normalize"] = {"on": True, **self._left["normalize"]}
        self._left = {key: item for key, item in flattened(self._left).items() if item not in ({}, None)}
        published = algorithm.published.get(env.actions)
        self._settings: dict[str, Any] = dict(published.settings) if published else {}
        self._native: dict[str, Any] = {}

    def layer(self) -> Layer:
        steps = self._take("n_timesteps", lambda value: values.integer(value, 1))
        self._network()
        self._optimizer()
        self._exploration()
        self._intervals()
        self._preprocessing()
        self._replay()
        self._plain_keys()
        self._soft_updates()
        layer = {"steps": steps, "settings": self._settings, "label": f"zoo {self._entry.name}"}
        return Layer.parse(layer | {"native": {"sb3": self._native} if self._native else {}}, self._entry.source)

    def _take(self, key: str, read: Callable[[Any], Any] = lambda value: value, default: Any = None) -> Any:
        try:
            return default if (value := self._left.pop(key, None)) is None else read(value)
        except ValueError as error:
            raise InputError(sentence(self._entry.source, f"{key} {error}")) from None

    def _refusal(self, key: str, reason: str) -> InputError:
        return InputError(f"{self._entry.source}: {key} cannot be honoured: {reason}. Change it in a copy of the file.")

    def _default(self, name: str) -> Any:
        return self._settings.get(name, self._declared[name].default)

    def _network(self) -> None:
        kinds = ("MlpPolicy", "CnnPolicy", "MultiInputPolicy", "MlpLstmPolicy", "CnnLstmPolicy", "MultiInputLstmPolicy")
        policy = self._take("policy", lambda value: values.choice(value, (*kinds, "LinearPolicy")), "MlpPolicy")
        if "Lstm" in policy and "lstm_size" not in self._declared:
            reason = f"the file's name says {self._algorithm.name}, which has no LSTM; ppo_lstm.yml says recurrent PPO"
            raise self._refusal("policy", reason)
        if policy.startswith("Mlp"):  # It flattens an image.
            self._settings |= {"conv_layers": [], "image_features": None}
        else:
            self._settings["conv_layers"] = [[32, 8, 4], [64, 4, 2], [64, 3, 1]]
            self._settings["image_features"] = 256 if policy.startswith("Multi") else 512
        if policy.startswith("Cnn") and "temperature" not in self._declared:
            self._settings["hidden_sizes"] = [256, 256] if "noise_std" in self._declared else []
        if policy == "MlpPolicy" and "directions" in self._declared:
            self._settings["hidden_sizes"] = [64, 64]
        self._layers()
        if name := self._take("policy_kwargs.activation_fn", str):
            self._settings["activation"] = name.rpartition(".")[2].replace("Leaky", "leaky_").lower()
        for key, scheme in (("policy_kwargs.ortho_init", "orthogonal"), ("zero_policy", "zeros")):
            if key in self._left:
                self._settings["initialization"] = scheme if self._take(key, values.flag) else "torch"

    def _layers(self) -> None:
        key = "policy_kwargs.net_arch"
        actor, critic = self._take(f"{key}.pi"), self._take(f"{key}.vf", default=self._take(f"{key}.qf"))
        if key in self._left:
            actor = critic = self._take(key)
        if actor is None and critic is None:
            return
        self._settings["hidden_sizes"] = actor
        widths = range(1, 65) if "critic_width" in self._declared else [1]
        if not (actor == critic or (isinstance(actor, list) and all(isinstance(size, int) for size in actor))):
            raise self._refusal(key, "pi must list the widths of the layers")
        width = 1 if actor == critic else next((n for n in widths if [n * size for size in actor] == critic), None)
        if width is None:
            raise self._refusal(key, "the actor and the critic have the same hidden_sizes in every library")
        if "critic_width" in self._declared:
            self._settings["critic_width"] = width

    def _optimizer(self) -> None:
        if not self._take("use_rms_prop", values.flag, True):
            self._settings["optimizer"] = "adam"
        if (name := self._take("policy_kwargs.optimizer_class", str)) is None:
            return
        self._settings["optimizer_eps"] = 1e-8  # SB3 sets its own only where it also chooses the optimiser.
        if name.endswith("RMSpropTFLike"):
            self._settings |= {"optimizer": "rmsprop", "optimizer_eps": 1e-10}
            self._native["rmsprop_like_tensorflow"] = True
        else:
            self._settings["optimizer"] = name.rpartition(".")[2].lower()

    def _exploration(self) -> None:
        if "epsilon" in self._declared:
            keys = {"start": "initial_eps", "end": "final_eps", "fraction": "fraction"}
            self._settings["epsilon"] = {
                part: self._take(f"exploration_{key}", default=self._default("epsilon")[part])
                for part, key in keys.items()
            }
        if "temperature" in self._declared:
            word, _, first = self._take("ent_coef", str, "auto").partition("_")
            learned = word == "auto"
            self._settings |= {"learn_temperature": learned, "temperature": (first or 1) if learned else word}
            if (entropy := self._take("target_entropy", default="auto")) != "auto":
                self._settings["target_entropy"] = entropy
        if "noise_std" in self._declared and "noise_type" in self._left:
            kind = self._take("noise_type", lambda value: values.choice(value, ("normal", "ornstein-uhlenbeck")))
            if (std := self._take("noise_std", values.number)) is None:
                raise InputError(f"{self._entry.source}: noise_type needs noise_std.")
            if kind == "normal":
                self._settings |= {"exploration": "gaussian", "noise_std": std}
            else:
                self._settings |= {"exploration": kind, "noise_std": std * math.sqrt(_OU_DT)}
                self._settings["noise_theta"] = 0.15 * _OU_DT

    def _intervals(self) -> None:
        """The zoo counts these in steps of each environment."""
        n_envs = self._settings["n_envs"] = self._take("n_envs", lambda value: values.integer(value, 1), 1)
        if isinstance(every := self._left.get("train_freq"), list):
            if len(every) != 2 or every[1] != "step":
                raise self._refusal("train_freq", "updates fall due by steps in every library, not by episodes")
            self._left["train_freq"] = every[0]
        for key, name in (("n_steps", "rollout_steps"), ("train_freq", "train_freq")):
            if name in self._declared:
                self._settings[name] = n_envs * self._take(key, values.integer, self._default(name))
        if "train_freq" in self._declared:
            count = self._take("gradient_steps", values.integer, 1)
            self._settings["gradient_steps"] = self._settings["train_freq"] if count < 0 else count

    def _preprocessing(self) -> None:
        if self._env.family == "Atari":
            self._atari()
        elif self._entry.atari_wrapper is not None:
            raise self._refusal("env_wrapper", f"it has AtariWrapper, and {self._env.id} is no Atari game")
        if not (self._take("normalize", values.flag) or self._take("normalize.on")):
            return
        self._settings["normalize_observations"] = self._take("normalize.norm_obs", default=True)
        self._settings["observation_clip"] = self._take("normalize.clip_obs", default=_NORMALIZER_CLIP)
        clip = self._take("normalize.clip_reward", default=_NORMALIZER_CLIP)
        if self._take("normalize.norm_reward", values.flag, True):
            if self._settings.get("reward_clip"):
                raise self._refusal("normalize", "rewards are normalised before they are clipped, never after")
            self._settings |= {"normalize_rewards": True, "reward_clip": clip}

    def _atari(self) -> None:
        if (options := self._entry.atari_wrapper) is None:
            raise self._refusal("env_wrapper", "it lacks AtariWrapper, and Atari games are always preprocessed")
        self._settings["end_on_life_loss"] = options.pop("terminal_on_life_loss", True)
        self._settings["reward_clip"] = 1 if options.pop("clip_reward", True) else None
        options["frame_stack"] = self._entry.values.get("frame_stack", 1)
        for key, value in options.items():
            if value != {**_ATARI_WRAPPER, "frame_stack": 4}.get(key):
                raise self._refusal(f"{key}={value}", "it belongs to the task, and is given under env.atari")

    def _replay(self) -> None:
        if "hindsight" not in self._declared or (name := self._take("replay_buffer_class", str)) is None:
            return
        if not name.endswith("HerReplayBuffer"):
            raise self._refusal("replay_buffer_class", "HerReplayBuffer is the only one that can be chosen")
        self._settings["hindsight"] = "future"

    def _plain_keys(self) -> None:
        names = {rule: name for name, rule in self._algorithm.mapping.items() if isinstance(rule, str)} | _RENAMED
        for key in list(self._left):
            if names.get(key) in self._declared:
                self._settings[names[key]] = self._take(key, _schedule)
            elif key not in _SB3_ONLY:
                raise self._refusal(key, f"{self._algorithm.name} has no setting that does the same")
            elif key not in _IDLE or self._left[key] != _IDLE[key]:
                self._native[key] = self._left[key]

    def _soft_updates(self) -> None:
        """In the zoo, tau is applied at the interval as SB3 rounds it. Here it would be scaled to the exact one."""
        interval, n_envs = self._settings.get("target_update_interval"), self._settings["n_envs"]
        if isinstance(interval, int | float) and interval > 0 and self._settings.get("tau", 1) != 1:
            self._settings["target_update_interval"] = max(1, interval // n_envs) * n_envs


def _schedule(value: Any) -> Any:
    """Read "lin_0.001", which falls from there to zero over the budget."""
    return {"start": value.removeprefix("lin_"), "end": 0} if str(value).startswith("lin_") else value
