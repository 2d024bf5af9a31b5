"""Each of RLlib's algorithms as shared settings, in rlcompare's units."""

import math
from collections.abc import Callable

from rlcompare.adapter.mapping import APPROXIMATED
from rlcompare.spec import values
from rlcompare.studies.checking.cases import NOT_APPLIED
from rlcompare.studies.checking.rllib.config import Config
from rlcompare.studies.checking.rllib.models import activation, convolutions, layers, network

_EXPLORATION = "exploration_config"
_PRIORITIES = ("prioritized_replay_alpha", "prioritized_replay_beta", "final_prioritized_replay_beta")
_ANNEALING, _PRIORITY_FLOOR = "prioritized_replay_beta_annealing_timesteps", "prioritized_replay_eps"


def translate(config: Config, side: int | None) -> list[str]:
    """Ask for the algorithm's settings, and return the algorithms that fit, the closest first.

    `side` is that of the image, if observations are images. An algorithm that is not known here goes by its name.
    """
    return _TRANSLATIONS.get(config.algorithm, _any)(config, side) or [config.algorithm]


def _environments(config: Config) -> int:
    """Workers are not started, but how many environments they hold decides what a batch is made of."""
    n_envs = max(config.count("num_workers"), 1) * max(config.count("num_envs_per_worker"), 1)
    config.put("n_envs", "num_envs_per_worker", n_envs)
    config.put("n_envs", "num_workers", n_envs)
    config.copy(gamma="gamma")
    return n_envs


def _adam(config: Config) -> None:
    key = "lr_schedule" if config.get("lr_schedule") else "lr"
    config.copy(learning_rate=key)
    config.idle("lr_schedule takes its place", "lr")
    config.require("opt_type", "adam", "only Adam is translated")
    config.put("optimizer", "opt_type", "adam")
    config.put("optimizer_eps", "adam_epsilon", config.get("adam_epsilon") or 1e-8)


def _any(config: Config, side: int | None) -> None:
    _environments(config)
    _adam(config)
    network(config, side)


def _actor_critic(config: Config, side: int | None) -> None:
    _any(config, side)
    config.copy(ent_coef="entropy_coeff", rescale_actions="normalize_actions")
    config.require("use_critic", True, "there is always a critic")
    config.require("use_gae", True, "advantages are always generalised ones; lambda 1 comes closest")
    shared = config.flag("model.vf_share_layers")
    if side:
        config.put("share_encoder", "model.vf_share_layers", shared)
    elif shared:
        config.refuse("model.vf_share_layers", "actor and critic share only the layers for images")
    if config.flag("model.use_lstm"):
        config.put("lstm_size", "model.use_lstm", config.count("model.lstm_cell_size"), "it precedes hidden layers")


def _summed_loss(config: Config, batch: int) -> None:
    """RLlib halves the squared error of these algorithms, and sums their loss where the shared settings average it."""
    config.put("vf_coef", "vf_loss_coeff", config.number("vf_loss_coeff") / 2)
    config.put("max_grad_norm", "grad_clip", config.number("grad_clip") / batch or None)


def _fragment(config: Config) -> int:
    return max(config.count("rollout_fragment_length"), 1)


def _a2c(config: Config, side: int | None) -> None:
    _actor_critic(config, side)
    each_round = _fragment(config) * _environments(config)
    rollout = each_round * max(math.ceil(config.count("train_batch_size") / each_round), 1)
    config.put("rollout_steps", "rollout_fragment_length", rollout)
    config.copy(gae_lambda="lambda")
    _summed_loss(config, rollout)


def _a3c(config: Config, side: int | None) -> None:
    _actor_critic(config, side)
    config.require("num_envs_per_worker", 1, "each worker has one environment")
    config.require("lambda", 1, "its advantages are plain n-step ones")
    config.put("worker_steps", "rollout_fragment_length", _fragment(config))
    _summed_loss(config, _fragment(config))


def _ppo(config: Config, side: int | None) -> list[str]:
    _actor_critic(config, side)
    n_envs, batch = _environments(config), config.count("train_batch_size")
    rollout = max(batch // n_envs, 1) * n_envs
    config.put("rollout_steps", "train_batch_size", rollout, f"rounded to {rollout}" * (rollout != batch))
    if rollout != _fragment(config) * n_envs:
        config.say("rollout_fragment_length", APPROXIMATED, "each environment's share of a batch is one fragment")
    config.copy(gae_lambda="lambda", batch_size="sgd_minibatch_size", epochs="num_sgd_iter", clip_range="clip_param")
    config.copy(vf_coef="vf_loss_coeff", max_grad_norm="grad_clip")
    # Both are second guards on the size of a step. With no clipping, the penalty would be the algorithm itself.
    if config.number("kl_coeff") and config.number("clip_param") >= 1:
        config.refuse("kl_coeff", "there is no KL penalty, and clip_param is too wide to bound a step")
    elif config.number("kl_coeff"):
        config.say("kl_coeff", APPROXIMATED, "there is no KL penalty, so clip_param alone bounds a policy step")
    config.idle("there is no KL penalty", "kl_target")
    if config.get("vf_clip_param") is not None:
        config.say("vf_clip_param", APPROXIMATED, "the change in a value is not clipped")
    return ["recurrent-ppo" if "lstm_size" in config.wishes else "ppo"]


def _impala(config: Config, side: int | None) -> None:
    _actor_critic(config, side)
    # Its batches are made of whole fragments from whichever workers are ready, so their number shapes no update.
    n_envs = max(math.ceil(config.count("train_batch_size") / _fragment(config)), 1)
    rollout = n_envs * _fragment(config)
    config.put("n_envs", "rollout_fragment_length", n_envs)
    config.put("rollout_steps", "train_batch_size", rollout)
    for key in config.written.keys() & {"num_workers", "num_envs_per_worker"}:
        config.say(key, NOT_APPLIED, "there is one environment for each fragment of a batch")
    config.require("vtrace", True, "V-trace is always on")
    config.require("use_kl_loss", False, "there is no KL penalty")
    config.require("broadcast_interval", 1, "actions always come from the newest weights")
    if config.count("num_sgd_iter") != 1:
        config.copy(epochs="num_sgd_iter")
    if config.algorithm == "appo":
        config.copy(clip_range="clip_param")
    _summed_loss(config, rollout if config.algorithm == "impala" else 1)


def _replay(config: Config) -> None:
    every = _fragment(config) * _environments(config)
    config.put("train_freq", "rollout_fragment_length", every)
    config.copy(buffer_size="buffer_size", batch_size="train_batch_size", n_step="n_step", max_grad_norm="grad_clip")
    warm_up = config.count("learning_starts")
    same = config.count(f"{_EXPLORATION}.random_timesteps") == warm_up
    config.put("learning_starts", "learning_starts", warm_up, "" if same else "actions are random exactly until then")
    updates = config.number("training_intensity") * every / max(config.count("train_batch_size"), 1) or 1
    config.put("gradient_steps", "training_intensity", max(round(updates), 1), "rounded" * (updates % 1 > 0))
    config.put("prioritized_replay", "prioritized_replay", config.flag("prioritized_replay"))
    if not config.flag("prioritized_replay"):
        config.idle("prioritized_replay is off", *_PRIORITIES, _ANNEALING, _PRIORITY_FLOOR)
        return
    alpha, first, last = _PRIORITIES
    config.copy(priority_alpha=alpha)
    beta = {"start": config.number(first), "end": config.number(last), "steps": max(config.count(_ANNEALING), 1)}
    config.put("priority_beta", next((key for key in (first, last) if key in config.written), first), beta)
    if config.get(_PRIORITY_FLOOR) is not None:
        config.say(_PRIORITY_FLOOR, APPROXIMATED, "the library adds a tiny constant of its own")


def _dqn(config: Config, side: int | None) -> list[str]:
    _any(config, side)
    _replay(config)
    trunk, head = config.wishes["hidden_sizes"].value, config.get("hiddens", layers) or []
    config.put("hidden_sizes", "hiddens", [*trunk, *head])
    if not trunk:
        config.put("activation", "hiddens", "relu")
    elif head and config.wishes["activation"].value != "relu":
        config.say("hiddens", APPROXIMATED, "these layers have fcnet_activation too, not ReLU")
    config.put("target_update_interval", "target_network_update_freq", config.count("target_network_update_freq") or 1)
    config.copy(dueling="dueling", noisy="noisy", noisy_std="sigma0")
    config.require(f"{_EXPLORATION}.type", "EpsilonGreedy", "only EpsilonGreedy is translated")
    parts = {"start": "initial_epsilon", "end": "final_epsilon", "steps": "epsilon_timesteps"}
    epsilon = {part: config.number(f"{_EXPLORATION}.{key}") for part, key in parts.items()}
    config.put("epsilon", f"{_EXPLORATION}.final_epsilon", epsilon | {"steps": epsilon["steps"] or 1})
    single, double = "dqn", "double-dqn"
    if config.count("num_atoms") > 1:
        config.copy(atoms="num_atoms", value_min="v_min", value_max="v_max")
        single, double = "c51", "rainbow"
    config.idle("num_atoms is 1", "v_min", "v_max")
    if not config.flag("double_q"):
        return [single]
    return [double] if "double_q" in config.written else [double, single]


def _twins(config: Config, side: int | None, sizes: tuple[str, str], activations: tuple[str, str]) -> None:
    """What SAC and DDPG share. The pairs of keys are the actor's and the critic's."""
    _replay(config)
    config.copy(tau="tau", hidden_sizes=sizes[0])
    config.put("activation", activations[0], activation(config, activations[0]))
    for actor, critic in (sizes, activations):
        if config.get(actor) != config.get(critic):
            config.refuse(critic if critic in config.written else actor, "actor and critic have the same layers")
    if side:
        convolutions(config, side)
    if config.count("target_network_update_freq") > config.wishes["train_freq"].value:
        config.refuse("target_network_update_freq", "the targets move with every update")
    config.require("normalize_actions", True, "it always acts in -1 to 1")
    config.require("twin_q", config.algorithm != "ddpg", f"{config.algorithm} has a fixed number of critics")


def _rates(config: Config, **keys: str) -> None:
    """Ask for a rate of its own only where one differs from the actor's, since not every library has several."""
    actor = keys.pop("actor")
    config.copy(learning_rate=actor)
    for part, key in keys.items():
        if config.number(key) != config.number(actor):
            config.put(f"{part}_learning_rate", key if key in config.written else actor, config.number(key))


def _sac(config: Config, side: int | None) -> None:
    sizes, activations = ((f"policy_model.{key}", f"Q_model.{key}") for key in ("fcnet_hiddens", "fcnet_activation"))
    _twins(config, side, sizes, activations)
    names = {"actor": "actor", "critic": "critic", "temperature": "entropy"}
    _rates(config, **{part: f"optimization.{name}_learning_rate" for part, name in names.items()})
    config.copy(temperature="initial_alpha")
    if config.get("target_entropy") != "auto":
        config.copy(target_entropy="target_entropy")


def _ddpg(config: Config, side: int | None) -> None:
    _twins(config, side, ("actor_hiddens", "critic_hiddens"), ("actor_hidden_activation", "critic_hidden_activation"))
    _rates(config, actor="actor_lr", critic="critic_lr")
    config.require("l2_reg", 0, "there is no weight decay")
    config.require("use_huber", False, "the critic's loss is a squared error")
    config.idle("it belongs to use_huber", "huber_threshold")
    config.require("smooth_target_policy", config.algorithm == "td3", "td3 smooths target actions, and ddpg does not")
    if config.algorithm == "td3":
        config.copy(policy_delay="policy_delay", target_noise_std="target_noise", target_noise_clip="target_noise_clip")
    else:
        config.require("policy_delay", 1, "ddpg updates the actor with the critic")
        config.idle("smooth_target_policy is off", "target_noise", "target_noise_clip")
    _noise(config)


def _noise(config: Config) -> None:
    def key(name: str) -> str:
        return f"{_EXPLORATION}.{name}"

    scale = config.number(key("initial_scale"))
    if scale != config.number(key("final_scale")):
        changed = key("final_scale" if key("final_scale") in config.written else "initial_scale")
        config.refuse(changed, "the noise takes no schedule")
    config.idle("the noise keeps one scale", key("scale_timesteps"))
    kinds = ("GaussianNoise", "OrnsteinUhlenbeckNoise")
    if config.get(key("type"), lambda name: values.choice(name, kinds)) == kinds[0]:
        config.put("exploration", key("type"), "gaussian")
        config.put("noise_std", key("stddev"), scale * config.number(key("stddev")))
        return
    config.put("exploration", key("type"), "ornstein-uhlenbeck")
    config.copy(noise_theta=key("ou_theta"))
    # RLlib multiplies this noise by the width of the bounds, which is 2.
    config.put(
        "noise_std", key("ou_sigma"), 2 * scale * config.number(key("ou_base_scale")) * config.number(key("ou_sigma"))
    )


def _ars(config: Config, side: int | None) -> None:
    network(config, side)
    config.copy(learning_rate="sgd_stepsize", direction_std="noise_stdev")
    config.put("reward_offset", "offset", -abs(config.number("offset")))
    config.put("initialization", "model.fcnet_hiddens", "torch")
    # RLlib counts episodes, two to a direction, and has each worker try one direction until there are enough.
    episodes, workers = max(config.count("num_rollouts"), 1), max(config.count("num_workers"), 1)
    directions = math.ceil(episodes / (2 * workers)) * workers
    config.put("directions", "num_rollouts", directions)
    kept = math.ceil(directions * min(config.count("rollouts_used") / episodes, 1))
    config.put("top_directions", "rollouts_used", kept)
    config.require("action_noise_std", 0, "its actions have no noise")
    config.idle("evaluation has points of its own", "eval_prob")


_TRANSLATIONS: dict[str, Callable[[Config, int | None], list[str] | None]] = {
    "a2c": _a2c,
    "a3c": _a3c,
    "ppo": _ppo,
    "impala": _impala,
    "appo": _impala,
    "dqn": _dqn,
    "sac": _sac,
    "ddpg": _ddpg,
    "td3": _ddpg,
    "ars": _ars,
}
