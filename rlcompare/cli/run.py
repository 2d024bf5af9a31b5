"""`rlcompare run`: train, evaluate, store."""

from typing import TYPE_CHECKING, Annotated

import typer

from rlcompare.cli import options
from rlcompare.cli.compare import MarginOption, print_comparison
from rlcompare.cli.evaluate import AllowOption
from rlcompare.cli.output import JsonOption, notice, print_frame, print_json

if TYPE_CHECKING:
    import pandas as pd


def command(
    algorithm: options.Algorithm,
    env: options.Env = None,
    lib: options.Lib = None,
    seeds: Annotated[str | None, typer.Option(metavar="N", help="Train seeds 0 to N-1.")] = None,
    seed: Annotated[str | None, typer.Option(metavar="S", help="Train this one seed. The default is 0.")] = None,
    steps: options.Steps = None,
    eval_every: options.EvalEvery = None,
    eval_episodes: options.EvalEpisodes = None,
    assigned: options.Set = None,
    mode: options.Mode = None,
    jobs: options.Jobs = None,
    on: options.On = None,
    slurm: options.Slurm = None,
    device: options.Device = None,
    label: Annotated[str | None, typer.Option(help="A name for these runs in tables and figures.")] = None,
    output: options.Output = "results",
    force: Annotated[bool, typer.Option("--force", help="Train finished runs again.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and list the runs; write nothing.")] = False,
    until_decided: Annotated[bool, typer.Option("--until-decided", help="Add seeds while a question is open.")] = False,
    max_seeds: Annotated[int | None, typer.Option(metavar="N", help="The most that --until-decided trains.")] = None,
    margin: MarginOption = None,
    stored: Annotated[
        bool, typer.Option("--stored", help="Add seeds to the store's own entries of ALGO, ENV and --lib.")
    ] = False,
    allow: AllowOption = None,
    init_from: Annotated[str | None, typer.Option(metavar="RUN", help="Start from a saved policy.")] = None,
    checkpoint_every: Annotated[
        str | None, typer.Option(metavar="N", help="Steps between snapshots. By default, 3 minutes.")
    ] = None,
    save_every: Annotated[str | None, typer.Option(metavar="N", help="Keep a policy every N steps.")] = None,
    save_every_episodes: Annotated[str | None, typer.Option(metavar="N", help="Or every N episodes.")] = None,
    max_time: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="Save and stop each run after 2h, say; with --until-decided, the whole study."
        ),
    ] = None,
    hang_time: options.HangTime = None,
    as_json: JsonOption = False,
) -> None:
    """Train and evaluate algorithms on environments, and store the results."""
    from rlcompare.spec.cluster import slurm_flags
    from rlcompare.spec.request import assignments
    from rlcompare.studies.training import run

    runs = run(
        algorithm,
        env,
        lib=options.joined(lib),
        seeds=seeds,
        seed=seed,
        steps=steps,
        eval_every=eval_every,
        eval_episodes=eval_episodes,
        settings=assignments(assigned or ()),
        mode=mode,
        device=device,
        label=label,
        output=output,
        jobs=jobs,
        on=on,
        slurm=slurm_flags(slurm),
        force=force,
        dry_run=dry_run,
        until_decided=until_decided,
        max_seeds=max_seeds,
        margin=margin,
        stored=stored,
        allow=allow,
        init_from=init_from,
        checkpoint_every=checkpoint_every,
        save_every=save_every,
        save_every_episodes=save_every_episodes,
        max_time=max_time,
        hang_time=hang_time,
    )
    if dry_run:
        print_json({"runs": runs}) if as_json else _print_plan(runs)
        return
    _print_results(runs, output, margin, as_json)
    if failed := int((runs["status"] == "failed").sum()):
        notice(f"{failed} of {len(runs)} runs failed. The same command tries them again.")
    if stopped := int((runs["status"] != "finished").sum()) - failed:
        notice(f"{stopped} of {len(runs)} runs were stopped. The same command goes on with them.")
    # A study that was given so much time has done as asked, if anything came of it.
    if failed or (stopped and not (until_decided and max_time and stopped < len(runs))):
        raise typer.Exit(1)
    notice(f"The results are in {output}. `rlcompare plot` and `rlcompare report` show them.")


def _print_plan(runs: "pd.DataFrame") -> None:
    print_frame(runs.drop(columns=["entry_id", "caveats"]))
    for (library, algorithm), caveats in runs.groupby(["library", "algorithm"], sort=False)["caveats"]:
        for caveat in caveats.explode().dropna().unique():
            print(f"Note: {library} {algorithm}: {caveat}")


def _print_results(runs: "pd.DataFrame", store: str, margin: float | None, as_json: bool) -> None:
    from rlcompare.analysis.comparison import compare
    from rlcompare.studies.status import evaluation_table

    if len(runs) == 1 and not as_json:
        if len(table := evaluation_table(runs)):
            print_frame(table)
        for caveat in runs["caveats"].iloc[0]:
            print(f"Note: {caveat}")
        return
    comparison = compare(store, entry_ids=list(runs["entry_id"].unique()), margin=margin)
    if not as_json:
        print_comparison(comparison)
        return
    shown = runs[["run_id", "library", "algorithm", "env", "seed", "status", "error", "final_return", "path"]]
    single = {"evaluations": evaluation_table(runs)} if len(runs) == 1 else {}
    print_json({**comparison.to_dict(), "runs": shown, **single})
