"""How each setting reaches SB3. Native names are the arguments of the algorithm's constructor.

Those under `init`, `encoder` and `action_noise` are for the parts that the adapter makes.
"""

from typing import Any

from rlcompare import Mapped, Rule, Settings, approximated, matched, only, per_environment, unsupported

_ONE_RATE = only(None, "it has one learning rate for all networks")


def _on_policy_initialization(scheme: str, _: Settings) -> Mapped:
    own = scheme == "orthogonal"
    return matched({"policy_kwargs.ortho_init": own, "init.scheme": "torch" if own else scheme})


def _max_grad_norm(norm: float | None, _: Settings) -> Mapped:
    return matched({"max_grad_norm": norm}, "" if norm else "passed as infinity, since None raises")


def _ppo_batch_size(size: int, settings: Settings) -> Mapped:
    if settings["rollout_steps"] % size:
        return approximated({"batch_size": size}, "it does not divide the rollout, and the last minibatch is short")
    return matched({"batch_size": size})


def _trpo_batch_size(size: int | None, settings: Settings) -> Mapped:
    return _ppo_batch_size(size or settings["rollout_steps"], settings)


def _real_interval(settings: Settings) -> int:
    """SB3 updates the target only once all environments have stepped."""
    return max(1, settings["target_update_interval"] // settings["n_envs"]) * settings["n_envs"]


def _target_update_interval(interval: int, settings: Settings) -> Mapped:
    native, real, train_freq = {"target_update_interval": interval}, _real_interval(settings), settings["train_freq"]
    # Within a round the online network stands still, so only how far the target has moved by its end counts.
    is_even = train_freq % interval == train_freq % real == 0 if settings["tau"] < 1 else interval <= train_freq
    if real == interval or is_even:
        return matched(native)
    return approximated(native, f"it is rounded {'down' if real < interval else 'up'} to {real}, a multiple of n_envs")


def _dqn_tau(tau: float, settings: Settings) -> Mapped:
    if tau == 1 or (updates := _real_interval(settings) / settings["target_update_interval"]) == 1:
        return matched({"tau": tau})
    return matched({"tau": 1 - (1 - tau) ** updates}, f"each update of the target stands for {updates:.3g}")


def _epsilon(epsilon: Any, settings: Settings) -> Mapped:
    points = epsilon if isinstance(epsilon, list) else [[0, epsilon], [settings["steps"], epsilon]]
    if len(points) > 2 or points[0][0] > 0 or points[-1][0] == 0:
        return matched({"exploration_schedule": points}, "set as an attribute; the constructor takes only a line")
    (_, first), (end, last) = points
    fraction = end / settings["steps"]
    return matched({"exploration_initial_eps": first, "exploration_final_eps": last, "exploration_fraction": fraction})


def _temperature(temperature: float, settings: Settings) -> Mapped:
    return matched({"ent_coef": f"auto_{temperature}" if settings["learn_temperature"] else temperature})


def _contrib_batch_size(size: int, settings: Settings) -> Mapped:
    if settings["normalize_advantage"] and settings["rollout_steps"] % size == 1:
        return unsupported("it leaves a minibatch of one, whose normalised advantage is NaN in sb3-contrib")
    return _ppo_batch_size(size, settings)


def _unshared_convolutions(layers: Any, _: Settings) -> Mapped:
    return matched({"encoder.conv_layers": layers, "policy_kwargs.share_features_extractor": False})


def _hindsight(strategy: str, settings: Settings) -> Mapped:
    if strategy == "none":
        return matched()
    if settings["n_step"] > 1:
        return unsupported("HerReplayBuffer has no n-step returns; set n_step to 1")
    native = {"replay_buffer_kwargs.goal_selection_strategy": strategy}
    return approximated(native, "only finished episodes are replayed, so updates wait for the first to end")


def _dropped_quantiles(count: int, settings: Settings) -> Mapped:
    if count >= settings["quantiles"]:
        return unsupported(f"it would leave none of the {settings['quantiles']} quantiles")
    return matched({"top_quantiles_to_drop_per_net": count})


def _critic_width(factor: int, settings: Settings) -> Mapped:
    return matched({"policy_kwargs.net_arch.qf": [factor * size for size in settings["hidden_sizes"]]})


def _crossq_optimizer(name: str, _: Settings) -> Mapped:
    native: dict[str, Any] = {"policy_kwargs.optimizer_class": name}
    if name == "adam":
        return matched(native | {"policy_kwargs.optimizer_kwargs.betas": [0.5, 0.999]}, "with CrossQ's momentum")
    return matched(native)


def _ars_sizes(sizes: list[int], _: Settings) -> Mapped:
    options = {"net_arch": sizes, "with_bias": bool(sizes), "squash_output": bool(sizes)}
    note = "its MlpPolicy, with tanh on Box actions" if sizes else "its LinearPolicy, with no bias"
    return matched({f"policy_kwargs.{name}": value for name, value in options.items()}, note)


def _ars_initialization(scheme: str, _: Settings) -> Mapped:
    return matched({"zero_policy": scheme == "zeros", "init.scheme": "torch" if scheme == "zeros" else scheme})


def _ars_learning_rate(rate: Any, _: Settings) -> Mapped:
    if isinstance(rate, list):
        return approximated({"learning_rate": rate}, "an update uses the value from before its episodes were played")
    return matched({"learning_rate": rate})


def _top_directions(count: int | None, settings: Settings) -> Mapped:
    if count and count > settings["directions"]:
        return unsupported(f"only {settings['directions']} directions are tried")
    return matched({"n_top": count})


_NETWORK: dict[str, Rule] = {
    "learning_rate": "learning_rate",
    "hidden_sizes": "policy_kwargs.net_arch",
    "activation": "policy_kwargs.activation_fn",
    "conv_layers": "encoder.conv_layers",
    "image_features": "encoder.features",
    "conv_activation": "encoder.activation",
    "initialization": "init.scheme",
}
_COMMON: dict[str, Rule] = _NETWORK | {
    "n_envs": lambda count, _: matched({}, "the width of its VecEnv"),
    "gamma": "gamma",
    "optimizer": "policy_kwargs.optimizer_class",
    "optimizer_eps": "policy_kwargs.optimizer_kwargs.eps",
}

_ON_POLICY: dict[str, Rule] = _COMMON | {
    "initialization": _on_policy_initialization,
    "rollout_steps": per_environment("n_steps"),
    "gae_lambda": "gae_lambda",
    "normalize_advantage": "normalize_advantage",
    "log_std_init": "policy_kwargs.log_std_init",
}
A2C: dict[str, Rule] = _ON_POLICY | {
    "ent_coef": "ent_coef",
    "vf_coef": "vf_coef",
    "max_grad_norm": _max_grad_norm,
    "share_encoder": "policy_kwargs.share_features_extractor",
}
PPO: dict[str, Rule] = A2C | {"batch_size": _ppo_batch_size, "epochs": "n_epochs", "clip_range": "clip_range"}
_CONTRIB_PPO: dict[str, Rule] = PPO | {"batch_size": _contrib_batch_size}
MASKABLE_PPO = {name: rule for name, rule in _CONTRIB_PPO.items() if name != "log_std_init"}
RECURRENT_PPO: dict[str, Rule] = _CONTRIB_PPO | {"lstm_size": "policy_kwargs.lstm_hidden_size"}
TRPO: dict[str, Rule] = _ON_POLICY | {
    "conv_layers": _unshared_convolutions,
    "max_kl": lambda kl, _: matched(
        {"target_kl": kl}, "with sum_kl, this and cg_damping are shared among action values"
    ),
    "cg_steps": "cg_max_steps",
    "cg_damping": "cg_damping",
    "line_search_shrink": "line_search_shrinking_factor",
    "line_search_steps": "line_search_max_iter",
    "epochs": "n_critic_updates",
    "batch_size": _trpo_batch_size,
}

_REPLAY: dict[str, Rule] = _COMMON | {
    "buffer_size": "buffer_size",
    "batch_size": "batch_size",
    "learning_starts": "learning_starts",
    "train_freq": per_environment("train_freq"),
    "gradient_steps": "gradient_steps",
    "n_step": "n_steps",
    "tau": "tau",
    "hindsight": _hindsight,
    "hindsight_goals": "replay_buffer_kwargs.n_sampled_goal",
}
DQN: dict[str, Rule] = _REPLAY | {
    "max_grad_norm": _max_grad_norm,
    "tau": _dqn_tau,
    "target_update_interval": _target_update_interval,
    "exploration": lambda kind, _: matched() if kind == "epsilon" else unsupported("it has only epsilon-greedy"),
    "epsilon": _epsilon,
}
QRDQN: dict[str, Rule] = DQN | {"quantiles": "policy_kwargs.n_quantiles"}

_ACTOR_CRITIC: dict[str, Rule] = _REPLAY | {"actor_learning_rate": _ONE_RATE, "critic_learning_rate": _ONE_RATE}
SAC: dict[str, Rule] = _ACTOR_CRITIC | {
    "temperature": _temperature,
    "learn_temperature": lambda learn, _: matched({}, 'through "auto" in ent_coef'),
    "target_entropy": lambda entropy, _: matched({"target_entropy": "auto" if entropy is None else entropy}),
    "temperature_learning_rate": _ONE_RATE,
}
TQC: dict[str, Rule] = SAC | {
    "critics": "policy_kwargs.n_critics",
    "quantiles": "policy_kwargs.n_quantiles",
    "dropped_quantiles": _dropped_quantiles,
}
CROSSQ: dict[str, Rule] = {name: rule for name, rule in SAC.items() if name != "tau"} | {
    "hidden_sizes": "policy_kwargs.net_arch.pi",
    "critic_width": _critic_width,
    "optimizer": _crossq_optimizer,
    "policy_delay": "policy_delay",
}
DDPG: dict[str, Rule] = _ACTOR_CRITIC | {
    "exploration": "action_noise.kind",
    "noise_std": "action_noise.sigma",
    "noise_theta": "action_noise.theta",
}
TD3: dict[str, Rule] = DDPG | {
    "policy_delay": "policy_delay",
    "target_noise_std": "target_policy_noise",
    "target_noise_clip": "target_noise_clip",
}

ARS: dict[str, Rule] = _NETWORK | {
    "n_envs": only(1, "it plays one candidate at a time, so further environments would waste the budget"),
    "learning_rate": _ars_learning_rate,
    "hidden_sizes": _ars_sizes,
    "initialization": _ars_initialization,
    "directions": "n_delta",
    "top_directions": _top_directions,
    "direction_std": "delta_std",
    "candidate_episodes": "n_eval_episodes",
    "reward_offset": "alive_bonus_offset",
}
