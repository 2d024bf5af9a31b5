"""From a stored run's row to a job that rebuilds its agent, to act and not to learn."""

from contextlib import suppress
from typing import Any

from rlcompare.adapter.declaration import Library
from rlcompare.errors import InputError
from rlcompare.plan.translation import translate
from rlcompare.registry import algorithms_of, discover, installed_versions
from rlcompare.remote.installing import install_homes
from rlcompare.remote.placing import home_of
from rlcompare.spec.nesting import merged, nested
from rlcompare.store.policies import SavedPolicy
from rlcompare.studies.trust import Trust


def acting_job(saved: SavedPolicy, trust: Trust) -> dict[str, Any]:
    """The builder comes from the installed plugin. It is for the caller to check the job's "env" against `trust`."""
    row, spec = saved.row, saved.run.spec
    library = _library(spec["libraries"][0], trust)
    if not (algorithm := algorithms_of(library).get(row["algorithm"])):
        raise InputError(f"The policy is of {row['algorithm']}, which the installed plugin of {library.name} lacks.")
    trust.require_agent(library)
    install_homes([library])
    native, settings = saved.run.native, spec["settings"]
    if "buffer_size" in settings:  # Replay is not needed, and may be larger than this machine's memory.
        least = sum(settings.get(name, 0) for name in ("learning_starts", "batch_size")) + 1000 * settings["n_envs"]
        smaller = {**settings, "buffer_size": min(settings["buffer_size"], least)}
        (size,) = (
            each for each in translate(library, algorithm, smaller, spec["steps"]).rows if each.setting == "buffer_size"
        )
        native = merged(native, nested(size.native))
    trained, here = row["library_version"], installed_versions(library)[library.distributions[0]]
    changed = f"The policy was trained in {library.name} {trained} and is played in {here}, where it may act otherwise."
    return {
        "caveats": [changed] * (trained != here),
        "builder": algorithm.builder,
        "home": home_of(library),
        "native": native,
        "env": spec["envs"][0],
        "needs": algorithm.needs,
        "device": "cpu",
        **{key: spec[key] for key in ("seed", "steps", "evaluation", "settings")},
    }


def _library(title: str, trust: Trust) -> Library:
    """A fork's policy acts as it should only in that fork. The plain library stands in if that is gone, or in doubt."""
    registry = discover()
    if "@" in title and trust.permits(title):
        with suppress(InputError):
            return registry.select([title])[0]
    return registry.select([title.partition("@")[0]])[0]
