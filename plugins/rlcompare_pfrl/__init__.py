"""PFRL. A plain native name is an argument of the agent's constructor; a dotted one builds a part that it takes."""

from rlcompare import Algorithm, Library, hookimpl
from rlcompare_pfrl import mapping, published

_LOOP = "rlcompare's loop calls its batch_act and batch_observe: PFRL's own training loop needs the old Gym."
_SAMPLING = "It draws each replay batch without replacement."
_N_STEP = "With n_step above 1, a transition enters replay only once its n steps are complete."
_BOTH = ("Box", "Discrete")


def _algorithm(name: str, actions: tuple[str, ...], *differences: str) -> Algorithm:
    return Algorithm(
        name,
        f"rlcompare_pfrl.agents:{name}",
        actions,
        mapping.MAPPINGS[name],
        fixed=mapping.FIXED.get(name, {}),
        published=published.EXAMPLES[name],
        differences=differences,
        driver=_LOOP,
    )


@hookimpl
def rlcompare_libraries() -> list[Library]:
    algorithms = (
        _algorithm("ppo", _BOTH),
        _algorithm(
            "a2c",
            _BOTH,
            "Its A2C treats truncation as termination, so the adapter adds the discounted value of the final "
            "observation to that step's reward, as SB3 does.",
        ),
        _algorithm("trpo", _BOTH),
        _algorithm("dqn", ("Discrete",), _SAMPLING, _N_STEP),
        _algorithm(
            "sac",
            ("Box",),
            "Its temperature loss is linear in the temperature; SB3's and Tianshou's are linear in its logarithm.",
            _SAMPLING,
            _N_STEP,
        ),
        _algorithm("td3", ("Box",), _SAMPLING, _N_STEP),
        _algorithm("ddpg", ("Box",), _SAMPLING),
    )
    reserved = {"gpu": "use --device", "act_deterministically": "evaluation.sample_actions decides it"}
    return [Library("pfrl", ("pfrl",), algorithms, install='pip install "pfrl>=0.4,<0.5"', reserved=reserved)]
