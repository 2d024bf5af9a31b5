"""`rlcompare.tune`: search, write the winners out, and train them on fresh seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlcompare.analysis.comparison import compare
from rlcompare.analysis.measures import FINAL_RETURN, MEAN_RETURN
from rlcompare.errors import InputError, RunError
from rlcompare.plan import Entry, Plan, Run
from rlcompare.plan.planner import MOST_RUNS
from rlcompare.runner.controls import Callback, Controls
from rlcompare.runner.planning import plan_with
from rlcompare.runner.pool import Pool
from rlcompare.runner.progress import Progress
from rlcompare.runner.trainer import Trainer
from rlcompare.spec import values
from rlcompare.spec.cluster import placed
from rlcompare.spec.request import Algorithms, Envs, Names, make_request
from rlcompare.spec.study import MATCHED_MODE, listed
from rlcompare.store.layout import DEFAULT_STORE, PRESETS_FOLDER, TRIALS_FOLDER, writable_store
from rlcompare.studies.tuning.candidates import Candidates, write_preset
from rlcompare.studies.tuning.space import Written, make_space

if TYPE_CHECKING:
    from rlcompare.studies.tuning.outcome import Tuning
    from rlcompare.studies.tuning.search import Search

#: Trials train on seeds from here on. `--seeds N` cannot reach them, so any later run of a preset is on fresh ones.
FIRST_TRIAL_SEED = 1_000_000
_FRESH_SEEDS = 10


def tune(
    algorithm: Algorithms,
    env: Envs | None = None,
    *,
    lib: Names | None = None,
    space: Written | None = None,
    keep: Names = (),
    trials: int | str = 32,
    trial_seeds: int | str = 2,
    round_size: int | str = 8,
    search_seed: int | str = 0,
    measure: str = FINAL_RETURN,
    prune: bool = True,
    seeds: int | str | Sequence[int] | None = None,
    steps: float | str | None = None,
    eval_every: float | str | None = None,
    eval_episodes: int | str | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str | None = None,
    output: str | PathLike[str] = DEFAULT_STORE,
    jobs: int | None = None,
    on: str | None = None,
    slurm: Mapping[str, Any] | None = None,
    hang_time: float | str | None = None,
    progress: bool = True,
) -> "Tuning":
    """Search one space with the same number of trials for each library, and judge the winners on fresh seeds.

    The arguments are those of `rlcompare tune`, and `space` may also be a mapping. The config that they describe is
    trial 0, and each other trial replaces some of its settings. The trials go into a store of their own within
    `output`, which itself gets only the tuned and the untuned entries on `seeds`. The same call goes on after a kill.
    Raises `RunError` if no trial of some library finishes.
    """
    if not find_spec("optuna"):
        raise InputError("Tuning needs Optuna. Run: pip install 'optuna>=5,<6'")
    from rlcompare.studies.tuning.outcome import outcome
    from rlcompare.studies.tuning.rounds import Rounds
    from rlcompare.studies.tuning.search import Search

    evaluation = {"every": eval_every, "episodes": eval_episodes}
    request = make_request(
        algorithm, env, settings, libraries=lib, seeds=seeds, steps=steps, evaluation=evaluation, device=device
    )
    count, each = _whole("--trials", trials, 2), _whole("--trial-seeds", trial_seeds, 1)
    size, seed = _whole("--round-size", round_size, 2), _whole("--search-seed", search_seed, 0)
    if measure not in (FINAL_RETURN, MEAN_RETURN):
        raise InputError(f"--measure must be {FINAL_RETURN} or {MEAN_RETURN}, not {measure!r}.")
    fresh = request.study.seeds if "seeds" in request.study.model_fields_set else range(_FRESH_SEEDS)
    if max(fresh) >= FIRST_TRIAL_SEED:
        raise InputError(f"The seeds from {FIRST_TRIAL_SEED:,} on choose the winners. Score them on lower ones.")
    controls, cluster = Controls.parse(hang_time=hang_time), placed(on, slurm, request.study.slurm)
    store, told = writable_store(output), Progress(quiet=not progress)
    trial_store, preset_folder = writable_store(store / TRIALS_FOLDER), writable_store(store / PRESETS_FOLDER)

    with Pool(jobs, controls.hang_time) as pool:

        def train(runs: Sequence[Run], callback: Callback | None = None, into: Path = trial_store) -> None:
            # A new trainer each time: a run that one round prunes may be drawn again, and go further, in another.
            trainer = Trainer(
                pool, into, False, told, controls, [callback] if callback and not cluster else [], cluster
            )
            trainer.limit_jobs(runs, is_chosen=jobs is not None)
            trainer.train(runs)

        plan = plan_with(pool, request, store, slurm=cluster)
        untuned = _untuned(plan)
        if (most := len(untuned) * (count * each + 2 * len(fresh))) > MOST_RUNS:
            raise InputError(f"The search has {most:,} runs, and a plan holds at most {MOST_RUNS:,}. Lower --trials.")
        searched, candidates = make_space(space, listed(keep), untuned), Candidates(untuned)
        searches = [Search(entry, searched, candidates, first_round=size, seed=seed, prune=prune) for entry in untuned]
        cost = f"That is at most {most:,} runs of {untuned[0].spec['steps']:,} steps, with the fresh seeds."
        for notice in (*plan.notices, f"Searching {', '.join(searched)} in {count} trials for each library. {cost}"):
            told.notice(notice)
        if cluster and prune:
            told.notice("Jobs cannot be stopped from here, so a pruned trial saves only its further seeds.")

        rounds = Rounds(trial_store, train, range(FIRST_TRIAL_SEED, FIRST_TRIAL_SEED + each), measure)
        for first in range(0, count, size):
            numbers = range(first, min(first + size, count))
            asked = [search.ask() for _ in numbers for search in searches]
            told.notice(f"Trials {numbers[0]} to {numbers[-1]}.")
            rounds.play(asked)

        tuned = [_tuned(search) for search in searches]
        origin = f"the best of {count} trials by {measure}, on seeds from {FIRST_TRIAL_SEED}."
        presets = [write_preset(entry, preset_folder, origin) for entry in tuned]
        entries = {entry.entry_id: entry for entry in (*untuned, *tuned)}
        told.notice("Training the winners and the untuned config on fresh seeds.")
        train(Plan(tuple(entries.values()), tuple(fresh)).runs, into=store)
    return outcome(searches, presets, searched, compare(store, measures=measure, entry_ids=list(entries)))


def _whole(flag: str, value: Any, least: int) -> int:
    try:
        if (number := values.integer(value, least)) >= 2**32:  # The limit of the sampler's seed.
            raise ValueError(f"must be below {2**32}, not {value!r}")
    except ValueError as error:
        raise InputError(f"{flag} {error}.") from None
    return number


def _untuned(plan: Plan) -> Sequence[Entry]:
    plan.require_supported()
    entries = plan.entries
    if any(entry.spec["mode"] != MATCHED_MODE for entry in entries):
        raise InputError("Tuning starts from the same settings in each library. Take `mode` out of the study.")
    contests = {(entry.task_id, entry.algorithm.name) for entry in entries}
    if len(contests) > 1 or len({entry.library.title for entry in entries}) < len(entries):
        raise InputError("Tune one algorithm on one environment at a time, with no grid or variants.")
    return entries


def _tuned(search: "Search") -> Entry:
    if not search.winner:
        raise RunError(f"No trial of {search.library} finished. The first failed so: {search.trials[0].error}")
    if search.winner.entry.entry_id == search.untuned.entry_id:
        return search.untuned
    return replace(search.winner.entry, label=", ".join(filter(None, (search.untuned.label, "tuned"))))
