"""`rlcompare ablate`: which differences between two entries cause their gap."""

from typing import Annotated

import typer

from rlcompare.cli import options
from rlcompare.cli.compare import MarginOption
from rlcompare.cli.evaluate import AllowOption
from rlcompare.cli.output import JsonOption, notice, print_json, print_table


def command(
    a: Annotated[str, typer.Argument(metavar="A", help="A config, or an entry of the store by name, label or id.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The one to set against it.")],
    env: Annotated[str | None, typer.Option(help="The environment of the configs, or of the stored entries.")] = None,
    lib: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="The library of both configs, or A's and then B's.")
    ] = None,
    seeds: Annotated[str | None, typer.Option(metavar="N", help="Seeds for each variant. The default is 10.")] = None,
    fresh_seeds: Annotated[
        bool, typer.Option("--fresh-seeds", help="Use none of the seeds that the store has of A and B.")
    ] = False,
    steps: options.Steps = None,
    eval_every: options.EvalEvery = None,
    eval_episodes: options.EvalEpisodes = None,
    assigned: options.Set = None,
    mode: Annotated[
        str | None, typer.Option("--settings", metavar="MODE", help="For configs: matched (the default) or defaults.")
    ] = None,
    device: options.Device = None,
    measure: Annotated[str, typer.Option(help="final_return or mean_return.")] = "final_return",
    margin: MarginOption = None,
    each: Annotated[bool, typer.Option("--each", help="Measure every difference, with no search.")] = False,
    output: options.Output = "results",
    figure: Annotated[
        str | None, typer.Option(metavar="FILE", help="The PNG, SVG or PDF to draw. By default it is in the store.")
    ] = None,
    jobs: options.Jobs = None,
    on: options.On = None,
    slurm: options.Slurm = None,
    hang_time: options.HangTime = None,
    allow: AllowOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the differences and the cost; write nothing.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Find which settings cause the gap between two configs or entries, and how much is left to the library."""
    from rlcompare.analysis.ablation import ablation_tables
    from rlcompare.spec.cluster import slurm_flags
    from rlcompare.spec.request import assignments
    from rlcompare.studies.ablating.running import ablate

    ablation = ablate(
        a,
        b,
        env=env,
        lib=options.joined(lib),
        seeds=seeds,
        fresh_seeds=fresh_seeds,
        steps=steps,
        eval_every=eval_every,
        eval_episodes=eval_episodes,
        settings=assignments(assigned or ()),
        mode=mode,
        device=device,
        measure=measure,
        margin=margin,
        each=each,
        output=output,
        figure=figure,
        jobs=jobs,
        on=on,
        slurm=slurm_flags(slurm),
        hang_time=hang_time,
        allow=allow,
        dry_run=dry_run,
    )
    if as_json:
        print_json(ablation.to_dict())
    else:
        print(ablation.title, *ablation.summary, sep="\n")
        for table in ablation_tables(ablation):
            print(f"\n{table.title}")
            print_table(table.headers, table.rows, numeric=table.numeric)
            for remark in table.remarks:
                print(remark)
        if ablation.notes:
            print("", *(f"Note: {note}" for note in ablation.notes), sep="\n")
    if dry_run:
        return
    notice(f"The figure is {ablation.figure}. `rlcompare report` shows it too.")
    if failed := ablation.variants["failed"].sum():
        notice(f"{failed} of the runs have no score. The same command tries the failed ones again.")
        raise typer.Exit(1)
