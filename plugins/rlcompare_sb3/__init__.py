"""Stable-Baselines3 with sb3-contrib."""

from dataclasses import replace
from functools import partial
from typing import Any

from rlcompare import Algorithm, Library, Rule, hookimpl
from rlcompare_sb3 import mapping, settings
from rlcompare_sb3.published import published
from rlcompare_sb3.releases import VERSIONS, as_released

_BOX, _DISCRETE = ("Box",), ("Discrete",)
_CHOICES = ("Discrete", "MultiDiscrete", "MultiBinary")
_ALL = (*_BOX, *_CHOICES)

_NOISY_WARM_UP = "It adds the exploration noise to the random actions of the warm-up too."
_ONE_COIN = "One coin decides for all environments whether a step is random."
_NO_CRITIC = "it scores whole episodes and has no value to bootstrap from"

_RESERVED = {
    "env": "rlcompare supplies the environments",
    "seed": "the run's seed decides it",
    "device": "use --device",
    "use_rms_prop": "the setting optimizer decides it",
    "rms_prop_eps": "the setting optimizer_eps decides it",
    "tensorboard_log": "`rlcompare export` writes TensorBoard files",
    "optimize_memory_usage": "it loses the final observation, which truncation bootstraps from",
    "replay_buffer_class": "the settings hindsight and n_step decide it",
    "replay_buffer_kwargs.handle_timeout_termination": "the setting time_limit decides it for all libraries",
    "replay_buffer_kwargs.copy_info_dict": "an agent does not see the environment's info",
}


def _algorithm(
    name: str, actions: tuple[str, ...], rules: dict[str, Rule], *differences: str, **more: Any
) -> Algorithm:
    return Algorithm(
        name,
        f"rlcompare_sb3.agents:{name.replace('-', '_')}",
        actions,
        rules,
        observations=("Vector", "Image"),
        resumable=True,
        published=published(name, actions),
        differences=differences,
        **more,
    )


@hookimpl
def rlcompare_libraries() -> list[Library]:
    algorithms = (
        _algorithm("ppo", _ALL, mapping.PPO),
        _algorithm("a2c", _ALL, mapping.A2C),
        _algorithm(
            "trpo",
            _ALL,
            mapping.TRPO,
            "The trust region bounds KL(new, old); PFRL and Tianshou bound KL(old, new).",
            fixed={"sum_kl": True},
        ),
        _algorithm("dqn", _DISCRETE, mapping.DQN, _ONE_COIN),
        _algorithm("sac", _BOX, mapping.SAC),
        _algorithm("td3", _BOX, mapping.TD3, _NOISY_WARM_UP),
        _algorithm("ddpg", _BOX, mapping.DDPG, _NOISY_WARM_UP),
        _algorithm("qrdqn", _DISCRETE, mapping.QRDQN, _ONE_COIN),
        _algorithm("tqc", _BOX, mapping.TQC, like="sac", settings=settings.TQC),
        _algorithm(
            "crossq",
            _BOX,
            mapping.CROSSQ,
            like="sac",
            settings=settings.CROSSQ,
            defaults={"learning_rate": 1e-3},
            without=("tau",),
            # The actor's batch statistics need some hundred updates to settle.
            probe_settings={"policy_delay": 1, "critic_width": 1, "learning_rate": {"start": 3e-3, "end": 0.0}},
        ),
        # Behind an LSTM the critic is slow to learn, and without the bonus the actor settles before it has.
        _algorithm(
            "recurrent-ppo",
            _ALL,
            mapping.RECURRENT_PPO,
            "Actor and critic have an LSTM each, and each sequence starts from the state that was stored with it.",
            "A minibatch is a run of consecutive steps: an epoch starts at a random one, and shuffles nothing.",
            probe_settings={"ent_coef": 0.15, "normalize_advantage": False},
        ),
        _algorithm(
            "maskable-ppo", _CHOICES, mapping.MASKABLE_PPO, like="ppo", without=("log_std_init",), needs=("masks",)
        ),
        _algorithm(
            "ars",
            (*_BOX, *_DISCRETE),
            mapping.ARS,
            "Its training episodes are played by randomly changed copies of the policy that is evaluated.",
            like="reinforce",
            settings=settings.ARS,
            defaults={"learning_rate": 0.02, "hidden_sizes": [], "activation": "relu"},
            without=(
                *("gamma", "optimizer", "optimizer_eps", "max_grad_norm"),
                *("batch_episodes", "log_std_init", "ent_coef", "initialization"),
            ),
            exceptions={"truncation": _NO_CRITIC, "final_observation": _NO_CRITIC},
            probe_brief={"steps": 384, "directions": 2},
            probe_settings={"hidden_sizes": [], "learning_rate": 0.05, "direction_std": 0.3},
        ),
    )
    library = Library(
        "sb3", ("stable-baselines3", "sb3-contrib"), algorithms, revision=2, reserved=_RESERVED, versions=VERSIONS
    )
    return [replace(library, release=partial(as_released, library))]
