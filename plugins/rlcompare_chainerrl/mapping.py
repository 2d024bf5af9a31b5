"""How each setting reaches ChainerRL: as it reaches PFRL, except where this says otherwise."""

from typing import Any

from rlcompare import Mapped, Rule, Settings, approximated, matched, only, unsupported
from rlcompare_pfrl import mapping as pfrl

_OF_IMAGES = ("conv_layers", "image_features", "conv_activation", "share_encoder")


def _optimizer_eps(eps: float, settings: Settings) -> Mapped:
    native = {"optimizer.eps": eps}
    if settings["optimizer"] == "adam":
        return approximated(native, "Chainer's Adam adds it before correcting for bias, so it weighs more at first")
    return matched(native)


def _whole_minibatches(name: str) -> Rule:
    def rule(size: int | None, settings: Settings) -> Mapped:
        size = size or settings["rollout_steps"]
        return (
            unsupported("it must divide rollout_steps") if settings["rollout_steps"] % size else matched({name: size})
        )

    return rule


def _replay_starts(count: int, settings: Settings) -> Mapped:
    if count > settings["buffer_size"]:
        return unsupported("its buffer never holds more than buffer_size, so replay would not begin")
    return matched({"replay_start_size": count})


def _like(algorithm: str, without: tuple[str, ...] = (), **own: Rule) -> dict[str, Rule]:
    inherited = {name: rule for name, rule in pfrl.MAPPINGS[algorithm].items() if name not in (*_OF_IMAGES, *without)}
    return inherited | {"optimizer_eps": _optimizer_eps} | own


def _epsilon_only(kind: str, _: Settings) -> Mapped:
    if kind == "boltzmann":
        return unsupported("its Boltzmann explorer takes no distribution of returns")
    return matched({"explorer.kind": kind})


_SAME = ("ppo", "a2c", "trpo", "dqn", "double-dqn", "drqn", "sac", "td3", "reinforce")

MAPPINGS: dict[str, dict[str, Rule]] = {name: _like(name) for name in _SAME} | {
    "ddpg": _like("ddpg", max_grad_norm="max_grad_norm"),  # Chainer's optimisers clip, whatever the agent.
    "iqn": _like("iqn", double="double"),
    "c51": _like("c51", ("boltzmann_temperature",), exploration=_epsilon_only),
    "rainbow": _like("rainbow", ("boltzmann_temperature",), exploration=_epsilon_only),
    "sarsa": _like("dqn"),
    "recurrent-ppo": _like("ppo", lstm_size="model.lstm_size", batch_size=_whole_minibatches("minibatch_size")),
    "recurrent-trpo": _like("trpo", lstm_size="model.lstm_size", batch_size=_whole_minibatches("vf_batch_size")),
    "pcl": _like(
        "reinforce",
        ("ent_coef",),
        n_envs=only(1, "its PCL takes one observation at a time"),
        gamma="gamma",
        temperature="tau",
        path_steps="rollout_len",
        vf_coef="v_loss_coef",
        buffer_size="replay_buffer.capacity",
        replay_starts=_replay_starts,
        replay_ratio="n_times_replay",
    ),
}

FIXED: dict[str, dict[str, Any]] = pfrl.FIXED | {
    "iqn": {},
    "sarsa": {"clip_delta": True},
    "recurrent-trpo": pfrl.FIXED["trpo"],
}
