"""What is checked: one experiment on one library."""

from dataclasses import dataclass

from rlcompare.plan import Entry, Run

#: What can become of a key of RLlib's, beside being approximated. Only a default can go unfollowed.
APPLIED, NOT_APPLIED, NOT_FOLLOWED, BLOCKED = "applied", "not applied", "default not followed", "cannot be honoured"

#: The last evaluation, the best one, and the best running mean of training episodes.
FINAL, BEST, TRAINING = RETURNS = ("final", "best", "training")


@dataclass(frozen=True)
class KeyUse:
    key: str
    status: str
    reason: str


@dataclass(frozen=True)
class Criteria:
    least_return: float | None = None
    measure: str = FINAL
    #: The training episodes in a running mean.
    window: int = 100
    #: Within `seconds`, where those are given: a run that ends sooner must have kept that pace.
    least_steps: int | None = None
    #: A run stops after this much wall time, or once its measure reaches `stop_return`.
    seconds: float | None = None
    stop_return: float | None = None

    @property
    def least_pace(self) -> float | None:
        return self.least_steps / self.seconds if self.least_steps and self.seconds else None


@dataclass(frozen=True)
class Case:
    experiment: str
    #: None where no library has the algorithm.
    library: str | None
    algorithm: str
    env: str
    criteria: Criteria
    #: What is trained; or else `obstacle` says why nothing can be.
    entry: Entry | None = None
    seeds: tuple[int, ...] = ()
    obstacle: str | None = None
    keys: tuple[KeyUse, ...] = ()
    #: Whether an obstacle counts against the suite even if another library can run the experiment.
    required: bool = False

    @property
    def runs(self) -> list[Run]:
        return [self.entry.run(seed) for seed in self.seeds] if self.entry else []
