"""What a command may ask of its runs without changing their results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from rlcompare.errors import InputError
from rlcompare.spec import values

HANG_SECONDS = 600.0


@dataclass(frozen=True)
class Evaluated:
    """One evaluation of one run, as a callback gets it."""

    run_id: str
    library: str
    algorithm: str
    env: str
    seed: int
    step: int
    #: Of this evaluation's episodes.
    mean_return: float
    returns: Sequence[float]
    #: How many training episodes have ended, and the mean return of the last 100 of them.
    train_episodes: int
    train_return: float | None
    train_seconds: float


#: Stops the run by returning True.
Callback = Callable[[Evaluated], bool | None]


@dataclass(frozen=True)
class Controls:
    #: Steps between snapshots. Without it, they come by the clock.
    checkpoint_every: int | None = None
    #: Steps, and training episodes, between the policies that are kept.
    save_every: int | None = None
    save_every_episodes: int | None = None
    #: Wall seconds after which a run stops, each time that it is started.
    max_time: float | None = None
    #: Wall seconds that an environment may take to answer.
    hang_time: float = HANG_SECONDS

    @classmethod
    def parse(cls, **given: Any) -> Self:
        """Check values as people type them. None stands for the default."""
        checked: dict[str, Any] = {}
        for name, value in given.items():
            try:
                if value is not None:
                    checked[name] = values.seconds(value) if name.endswith("_time") else values.integer(value, 1)
            except ValueError as error:
                raise InputError(f"--{name.replace('_', '-')} {error}.") from None
        return cls(**checked)
