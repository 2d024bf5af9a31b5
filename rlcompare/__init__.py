"""Compare reinforcement-learning libraries under one config and one evaluation protocol.

Every public name is here, for users and for plugins. Each is imported on first use, so that `import rlcompare` loads
neither pandas nor torch.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rlcompare.adapter.agent import Act, Agent, Environments, Layout, Schedule, Setup, Step, Transitions, value_at
    from rlcompare.adapter.arrays import initial_layers
    from rlcompare.adapter.declaration import Algorithm, ConfigFiles, Library, Pins, Published, Setting, hookimpl
    from rlcompare.adapter.mapping import (
        Mapped,
        Rule,
        Settings,
        approximated,
        constant,
        if_given,
        matched,
        only,
        per_environment,
        unsupported,
    )
    from rlcompare.adapter.networks import (
        ACTIVATIONS,
        OPTIMIZERS,
        Encoder,
        Optimizers,
        QHead,
        TorchAgent,
        independent_choices,
        initialize,
        mlp,
        steps_taken,
    )
    from rlcompare.analysis.comparison import compare
    from rlcompare.errors import DamageWarning, InputError, RlcompareError, RunError
    from rlcompare.probes.kit import probe
    from rlcompare.probes.suite import ConformanceTests
    from rlcompare.reporting.page import report
    from rlcompare.reporting.plotting import plot
    from rlcompare.runner.controls import Evaluated
    from rlcompare.store.exporting import export
    from rlcompare.store.importing import import_results
    from rlcompare.store.read import load
    from rlcompare.studies.ablating.running import ablate
    from rlcompare.studies.catalog import installations, libraries, presets, uninstall
    from rlcompare.studies.checking.running import check
    from rlcompare.studies.explanation import explain
    from rlcompare.studies.policies import Policy, load_policy
    from rlcompare.studies.scoring import evaluate
    from rlcompare.studies.status import status
    from rlcompare.studies.training import run
    from rlcompare.studies.tuning.running import tune

_MODULES = {
    "adapter.agent": ["Act", "Agent", "Environments", "Layout", "Schedule", "Setup", "Step", "Transitions", "value_at"],
    "adapter.arrays": ["initial_layers"],
    "adapter.declaration": ["Algorithm", "ConfigFiles", "Library", "Pins", "Published", "Setting", "hookimpl"],
    "adapter.mapping": [
        "Mapped",
        "Rule",
        "Settings",
        "approximated",
        "constant",
        "if_given",
        "matched",
        "only",
        "per_environment",
        "unsupported",
    ],
    "adapter.networks": [
        "ACTIVATIONS",
        "OPTIMIZERS",
        "Encoder",
        "Optimizers",
        "QHead",
        "TorchAgent",
        "independent_choices",
        "initialize",
        "mlp",
        "steps_taken",
    ],
    "analysis.comparison": ["compare"],
    "errors": ["DamageWarning", "InputError", "RlcompareError", "RunError"],
    "probes.kit": ["probe"],
    "probes.suite": ["ConformanceTests"],
    "reporting.page": ["report"],
    "reporting.plotting": ["plot"],
    "runner.controls": ["Evaluated"],
    "store.exporting": ["export"],
    "store.importing": ["import_results"],
    "store.read": ["load"],
    "studies.ablating.running": ["ablate"],
    "studies.catalog": ["installations", "libraries", "presets", "uninstall"],
    "studies.checking.running": ["check"],
    "studies.explanation": ["explain"],
    "studies.policies": ["Policy", "load_policy"],
    "studies.scoring": ["evaluate"],
    "studies.status": ["status"],
    "studies.training": ["run"],
    "studies.tuning.running": ["tune"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rlcompare' has no attribute {name!r}")
    return getattr(import_module(f"rlcompare.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
