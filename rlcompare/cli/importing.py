"""`rlcompare import`."""

from typing import Annotated

import typer

from rlcompare.cli.output import JsonOption, notice, print_json, print_table


def command(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Files, or folders to search for logs.")],
    store: Annotated[str, typer.Option("--output", "-o", metavar="STORE", help="The store to add to.")] = "results",
    library: Annotated[str | None, typer.Option("--lib", help="The library, where the files do not say.")] = None,
    algorithm: Annotated[str | None, typer.Option("--algorithm", "--algo", help="The algorithm, likewise.")] = None,
    env: Annotated[str | None, typer.Option(help="The environment, likewise.")] = None,
    seed: Annotated[int | None, typer.Option(help="The seed, likewise.")] = None,
    label: Annotated[str | None, typer.Option(help="A name that keeps these runs apart from others.")] = None,
    steps: Annotated[float | None, typer.Option(metavar="N", help="The budget; later steps are left out.")] = None,
    eval_every: Annotated[float | None, typer.Option(metavar="N", help="Keep one evaluation every N steps.")] = None,
    eval_episodes: Annotated[int | None, typer.Option(metavar="N", help="Keep N episodes of an evaluation.")] = None,
    decimal: Annotated[str | None, typer.Option(metavar="MARK", help="'.' or ',', where 1,234 is ambiguous.")] = None,
    frame_skip: Annotated[
        int | None, typer.Option(metavar="N", help="Steps of an Atari monitor in one of the agent's; 4 in SB3.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace runs whose data or names have changed.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and show everything, but write nothing.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Add other tools' results to a store.

    Reads a CSV with the columns library, algorithm, env, seed, step and episode_return (a row for each evaluation
    episode); SB3's monitor.csv and evaluations.npz, or a whole rl-zoo3 log folder; PFRL's and ChainerRL's scores.txt;
    and RLlib's result.json or progress.csv.
    """
    from rlcompare.store.importing import import_results

    runs = import_results(
        files,
        store,
        library=library,
        algorithm=algorithm,
        env=env,
        seed=seed,
        label=label,
        steps=steps,
        eval_every=eval_every,
        eval_episodes=eval_episodes,
        decimal=decimal,
        frame_skip=frame_skip,
        force=force,
        dry_run=dry_run,
        notify=notice,
    )
    if as_json:
        print_json(runs)
    else:
        shown = ["env", "library", "algorithm", "label", "budget", "status", "action"]
        if runs["label"].isna().all():
            shown.remove("label")
        counts = runs[shown].fillna("").groupby(shown).size().reset_index(name="runs")
        print_table(list(counts), counts.astype(str).to_numpy().tolist(), numeric=("budget", "runs"))
    if dry_run:
        notice("This was a dry run: nothing was written.")
