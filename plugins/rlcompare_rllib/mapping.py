"""How each setting reaches RLlib. Native names are attributes of the algorithm's config.

`model_config` holds fields of its DefaultModelConfig. `encoder`, `init`, `adam_epsilon` and `random_steps` are the
adapter's own.
"""

from typing import Any

from rlcompare import Mapped, Rule, Settings, approximated, if_given, matched, only, per_environment, unsupported

HEADS = "model_config.head_fcnet_hiddens"


def _q_sizes(sizes: list[int], settings: Settings) -> Mapped:
    return matched({"encoder.trunk": sizes[:-1], HEADS: sizes[-1:]} if settings["dueling"] else {HEADS: sizes})


def _rollout(steps: int, settings: Settings) -> Mapped:
    return matched({"train_batch_size_per_learner": steps, "rollout_fragment_length": steps // settings["n_envs"]})


def _normalize_advantage(normalize: bool, _: Settings) -> Mapped:
    if not normalize:
        return unsupported("it always standardises advantages")
    return approximated({}, "advantages are standardised over the rollout, not in each minibatch")


def _minibatch(size: int, _: Settings) -> Mapped:
    reason = "it counts one masked row for each piece of an episode, so an epoch has more and smaller minibatches"
    return approximated({"minibatch_size": size}, reason)


def _learning_starts(steps: int, _: Settings) -> Mapped:
    return matched({"random_steps": steps, "num_steps_sampled_before_learning_starts": steps + 1})


def _gradient_steps(count: int, settings: Settings) -> Mapped:
    intensity = count * settings["batch_size"] / settings["train_freq"]
    return matched({"training_intensity": intensity}, "counted in transitions trained on for each one sampled")


def _n_step(count: int, settings: Settings) -> Mapped:
    if count == 1:
        return matched({"n_step": 1})
    if count * settings["n_envs"] > settings["train_freq"]:
        return unsupported("it needs a train_freq of at least n_step times n_envs")
    if settings["prioritized_replay"]:
        return approximated({"n_step": count}, "it replays no step that has fewer than n left in its episode")
    return approximated({"n_step": count}, "a return that is cut short still discounts its bootstrap by all n steps")


def _target_update_interval(interval: int, settings: Settings) -> Mapped:
    native = {"target_network_update_freq": interval}
    if settings["gradient_steps"] > 1 or interval % settings["train_freq"]:
        return approximated(native, "the target is updated after the first gradient step of the next round")
    return matched(native)


def _dqn_tau(tau: float, settings: Settings) -> Mapped:
    # It updates the target in the first round after the interval has passed, and counts the next from there.
    interval, train_freq = settings["target_update_interval"], settings["train_freq"]
    if tau == 1 or (updates := -(-interval // train_freq) * train_freq / interval) == 1:
        return matched({"tau": tau})
    return matched({"tau": 1 - (1 - tau) ** updates}, f"each update of the target stands for {updates:.3g}")


def _epsilon(epsilon: Any, _: Settings) -> Mapped:
    if isinstance(epsilon, list):  # Its schedules begin at step 0, and have two points or more.
        epsilon = [[0, epsilon[0][1]]] * (epsilon[0][0] > 0 or len(epsilon) == 1) + epsilon
        # It cannot join two points of one step.
        epsilon = [[step + (index > 0 and step == epsilon[index - 1][0]), v] for index, (step, v) in enumerate(epsilon)]
    return matched({"epsilon": epsilon})


def _prioritized(prioritized: bool, _: Settings) -> Mapped:
    native = {"replay_buffer_config.type": "Prioritized" * prioritized + "EpisodeReplayBuffer"}
    reason = "importance weights are divided by the largest in the whole buffer, not in the batch"
    return approximated(native, reason) if prioritized else matched(native)


def _shared_rate(rate: Any, settings: Settings) -> Mapped:
    owners = {"actor_lr": "actor", "critic_lr": "critic"}
    owners |= {"alpha_lr": "temperature"} if settings["learn_temperature"] else {}
    return matched({name: rate for name, owner in owners.items() if settings[f"{owner}_learning_rate"] is None})


_SAMPLER: dict[str, Rule] = {"n_envs": lambda count, _: matched({}, "the width of its one sampler")}
_COMMON: dict[str, Rule] = {
    "gamma": "gamma",
    "learning_rate": "lr",
    "hidden_sizes": HEADS,
    "activation": "model_config.head_fcnet_activation",
    "conv_layers": "encoder.conv_layers",
    "image_features": "encoder.features",
    "conv_activation": "encoder.activation",
    "initialization": "init.scheme",
    "optimizer": only("adam", "its learners always use Adam"),
    "optimizer_eps": "adam_epsilon",
    "max_grad_norm": "grad_clip",
}
_ON_POLICY: dict[str, Rule] = (_COMMON | _SAMPLER) | {
    "rollout_steps": _rollout,
    "log_std_init": lambda value, _: matched({"init.log_std": value, "model_config.free_log_std": True}),
    "ent_coef": "entropy_coeff",
    "share_encoder": "model_config.vf_share_layers",
}
PPO: dict[str, Rule] = _ON_POLICY | {
    "vf_coef": "vf_loss_coeff",
    "gae_lambda": "lambda_",
    "normalize_advantage": _normalize_advantage,
    "batch_size": _minibatch,
    "epochs": "num_epochs",
    "clip_range": "clip_param",
}
IMPALA: dict[str, Rule] = _ON_POLICY | {
    "vf_coef": lambda weight, _: matched({"vf_loss_coeff": 2 * weight}, "its loss is half the squared error"),
    "rho_clip": lambda bound, _: matched({"vtrace_clip_rho_threshold": bound, "vtrace_clip_pg_rho_threshold": bound}),
}
APPO: dict[str, Rule] = IMPALA | {
    "epochs": "circular_buffer_iterations_per_batch",
    "clip_range": "clip_param",
    "target_update_rollouts": "target_network_update_freq",
}

_BATCHES: dict[str, Rule] = _COMMON | {"batch_size": "train_batch_size_per_learner", "tau": "tau"}
_REPLAY: dict[str, Rule] = _SAMPLER | {
    "buffer_size": lambda size, _: matched({"replay_buffer_config.capacity": size}, "it drops whole episodes"),
    "learning_starts": _learning_starts,
    "train_freq": per_environment("rollout_fragment_length"),
    "gradient_steps": _gradient_steps,
    "n_step": _n_step,
    "prioritized_replay": _prioritized,
    "priority_alpha": "replay_buffer_config.alpha",
    "priority_beta": "replay_buffer_config.beta",
}
DQN: dict[str, Rule] = (_BATCHES | _REPLAY) | {
    "hidden_sizes": _q_sizes,
    "dueling": "dueling",
    "tau": _dqn_tau,
    "target_update_interval": _target_update_interval,
    "exploration": only("epsilon", "it has only epsilon-greedy"),
    "epsilon": _epsilon,
}
_SOFT: dict[str, Rule] = _BATCHES | {
    "learning_rate": _shared_rate,
    "actor_learning_rate": if_given("actor_lr"),
    "critic_learning_rate": if_given("critic_lr"),
    "temperature_learning_rate": if_given("alpha_lr"),
    "temperature": "initial_alpha",
    "learn_temperature": lambda learn, _: matched({} if learn else {"alpha_lr": 0.0}),
    "target_entropy": lambda entropy, _: matched({"target_entropy": "auto" if entropy is None else entropy}),
}
SAC: dict[str, Rule] = _SOFT | _REPLAY
CQL: dict[str, Rule] = _SOFT | {
    "cql_weight": "min_q_weight",
    "cql_temperature": "temperature",
    "cql_actions": "num_actions",
    "cloning_steps": "bc_iters",
    "lagrange": only(False, "its learner ignores the option"),
}
