"""`rlcompare.ablate`: plan the chain between two entries, search it, and keep the result."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rlcompare.analysis import attribution
from rlcompare.analysis.ablation import Ablation
from rlcompare.analysis.comparison import check_margin
from rlcompare.analysis.inference import fewest_seeds
from rlcompare.analysis.measures import FINAL_RETURN, MEAN_RETURN
from rlcompare.errors import InputError
from rlcompare.plan import EnvFacts, Plan
from rlcompare.plan.entries import digest
from rlcompare.plan.variants import chain_between
from rlcompare.registry import discover
from rlcompare.reporting.files import PICTURES, checked_output
from rlcompare.runner.controls import Controls
from rlcompare.runner.planning import inspect_envs, plan_with
from rlcompare.runner.pool import Pool
from rlcompare.runner.progress import Progress
from rlcompare.runner.trainer import Trainer
from rlcompare.spec.cluster import placed
from rlcompare.spec.request import Names, Request
from rlcompare.spec.study import Env, Study
from rlcompare.store.ablations import ablation_store, read_records, write_record
from rlcompare.store.layout import DEFAULT_STORE, writable_store
from rlcompare.store.read import read_runs
from rlcompare.studies.ablating import findings
from rlcompare.studies.ablating.bench import Bench, cost_text
from rlcompare.studies.ablating.sides import Given, Side, find_sides

DEFAULT_SEEDS = 10


def ablate(
    a: Given,
    b: Given,
    *,
    env: str | Mapping[str, Any] | None = None,
    lib: Names | None = None,
    seeds: int | str | Sequence[int] | None = None,
    fresh_seeds: bool = False,
    steps: float | str | None = None,
    eval_every: float | str | None = None,
    eval_episodes: int | str | None = None,
    settings: Mapping[str, Any] | None = None,
    mode: str | None = None,
    device: str | None = None,
    measure: str = FINAL_RETURN,
    margin: float | None = None,
    each: bool = False,
    output: str | os.PathLike[str] = DEFAULT_STORE,
    figure: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    on: str | None = None,
    slurm: Mapping[str, Any] | None = None,
    hang_time: float | str | None = None,
    allow: Names | None = None,
    dry_run: bool = False,
    progress: bool = True,
) -> Ablation:
    """Find which of the differences between two entries cause their gap, training variants in between as needed.

    `a` and `b` are each a config, as a path or a mapping, or an entry of the store `output`, by its name in `compare`,
    its label or its id. The other arguments are the flags of `rlcompare ablate`; `settings` is `--set`, and `mode` is
    `--settings`. Stored runs are reused, and new ones are kept apart, so that `compare` says what it said before. A run
    that fails does not raise, unless all do. Bad input raises `InputError` before anything is written.
    """
    if measure not in (FINAL_RETURN, MEAN_RETURN):
        raise InputError(f"An ablation explains {FINAL_RETURN} or {MEAN_RETURN}, not {measure!r}.")
    check_margin(margin)
    picture = None if figure is None else checked_output(figure, PICTURES).absolute()
    store, controls = writable_store(output), Controls.parse(hang_time=hang_time)
    stored, records = read_runs(store, empty_ok=True), read_records(store)
    evaluation = {"every": eval_every, "episodes": eval_episodes}
    flags = {"settings": settings, "steps": steps, "evaluation": evaluation, "mode": mode, "device": device}
    with Pool(jobs, controls.hang_time) as pool:
        facts: dict[str, EnvFacts] = {}

        def inspect(envs: Sequence[Env]) -> list[EnvFacts]:
            new = {key: each for each in envs if (key := each.model_dump_json()) not in facts}
            facts.update(zip(new, inspect_envs(pool, list(new.values())), strict=True))
            return [facts[each.model_dump_json()] for each in envs]

        def plan(request: Request) -> Plan:
            return plan_with(pool, request, store, inspect, placed(on, slurm, request.study.slurm))

        sides = find_sides((a, b), store, bool(len(stored) or records), plan, env, lib, flags, allow)
        chain = chain_between(sides[0].entry, sides[1].entry, discover())
        if not (count := len(chain.differences)):
            raise InputError(f"{sides[0].name} and {sides[1].name} run the same library with the same settings.")
        seen = set(stored.loc[stored["entry_id"].isin([side.entry.entry_id for side in sides]), "seed"].tolist())
        chosen = _seeds(seeds, sides, seen if fresh_seeds else None)
        key = digest(sides[0].entry.entry_id, sides[1].entry.entry_id, measure)
        looks: list[list[int]] = next((record["looks"] for record in records if record["id"] == key), [])
        looks += [] if chosen in looks else [chosen]
        level = attribution.span_level(count, looks.index(chosen) + 1)

        written = next((side.request.study.slurm for side in sides if side.request and side.request.study.slurm), None)
        shown = Progress(quiet=not progress)
        trainer = Trainer(pool, ablation_store(store), False, shown, controls, slurm=placed(on, slurm, written))
        bench = Bench(chain, chosen, measure, store, trainer, jobs is not None)
        first = attribution.first_points(count, chain.implementation, each)
        record = findings.planned(*sides, chain)
        record |= {"id": key, "measure": measure, "seeds": chosen, "looks": looks}
        record |= {"level": level, "margin": margin, "cost": bench.cost(first) | {"trained": 0, "reused": 0}}
        if chosen != looks[0]:
            record["notes"].append("It was judged on other seeds before, so the intervals allow for a further look.")
        if seen.intersection(chosen) and stored["entry_id"].nunique() > 2:
            record["notes"].append(
                "A and B are scored on seeds that the store had already. If the two were chosen for their gap, those "
                "flatter it, and the effects with it: --fresh-seeds uses none of them."
            )
        shown.notice(cost_text(record["cost"], count, len(chosen)))
        if len(chosen) < (fewest := fewest_seeds(level)):
            shown.notice(f"{len(chosen)} seeds can rank the differences, but showing a cause takes at least {fewest}.")
        trainer.require_buildable(bench.due(range(count + 1)))  # Not halfway through the search.
        if dry_run:
            return Ablation.of(record)
        evidence = attribution.search(first, bench.evidence)

    found = findings.measured(
        chain, evidence, level, attribution.default_margin(evidence) if margin is None else margin
    )
    record |= found | {"notes": [*found["notes"], *record["notes"]]}
    record["cost"] |= {"trained": bench.trained, "reused": len(evidence.scores) * len(chosen) - bench.trained}
    write_record(store, record)
    from rlcompare.reporting.plotting import plot_ablation  # Matplotlib is slow to import, and a dry run draws nothing.

    result, picture = Ablation.of(record), picture or ablation_store(store) / f"{key}.png"
    plot_ablation(result, picture)
    return replace(result, figure=str(picture))


def _seeds(asked: Any, sides: Sequence[Side], avoided: set[int] | None) -> list[int]:
    """The number of stored seeds is no default: it may have been chosen by how they scored."""
    written = (side.request.study.seeds for side in sides if side.request and len(side.request.study.seeds) > 1)
    seeds = next(written, range(DEFAULT_SEEDS)) if asked is None else Study.parse({"seeds": asked}, "").seeds
    if len(seeds) < 2:
        raise InputError(
            f"An ablation needs at least 2 seeds to tell an effect from noise. The default is {DEFAULT_SEEDS}."
        )
    if avoided is None:
        return sorted(seeds)
    first = max(avoided, default=-1) + 1
    return list(range(first, first + len(seeds)))
