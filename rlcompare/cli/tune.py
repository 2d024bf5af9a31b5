"""`rlcompare tune`: equal tuning effort for each library."""

from typing import Annotated

import typer

from rlcompare.cli import options
from rlcompare.cli.compare import print_comparison
from rlcompare.cli.output import JsonOption, notice, print_frame, print_json


def command(
    algorithm: Annotated[str, typer.Argument(metavar="ALGO", help="An algorithm, preset or config to start from.")],
    env: Annotated[str | None, typer.Argument(metavar="[ENV]", help="A Gymnasium id, or module:Id-v0.")] = None,
    lib: options.Lib = None,
    space: Annotated[str | None, typer.Option(metavar="FILE", help="What to search, in place of the default.")] = None,
    keep: Annotated[list[str] | None, typer.Option(metavar="NAMES", help="Settings not to search.")] = None,
    trials: Annotated[str, typer.Option(metavar="N", help="For each library, with the config as given.")] = "32",
    trial_seeds: Annotated[str, typer.Option(metavar="N", help="Seeds of a trial that is not pruned.")] = "2",
    round_size: Annotated[str, typer.Option(metavar="N", help="Trials of a library that are drawn together.")] = "8",
    search_seed: Annotated[str, typer.Option(metavar="S", help="The sampler's seed.")] = "0",
    measure: Annotated[str, typer.Option(help="What to raise: final_return or mean_return.")] = "final_return",
    prune: Annotated[bool, typer.Option(help="Stop the trials that lag behind earlier ones.")] = True,
    seeds: Annotated[str | None, typer.Option(metavar="N", help="Fresh seeds for the winners. By default, 10.")] = None,
    steps: options.Steps = None,
    eval_every: options.EvalEvery = None,
    eval_episodes: options.EvalEpisodes = None,
    assigned: options.Set = None,
    jobs: options.Jobs = None,
    on: options.On = None,
    slurm: options.Slurm = None,
    device: options.Device = None,
    output: options.Output = "results",
    hang_time: options.HangTime = None,
    as_json: JsonOption = False,
) -> None:
    """Search the same settings in each library, score the winners on fresh seeds, and write them as presets."""
    from rlcompare.spec.cluster import slurm_flags
    from rlcompare.spec.request import assignments
    from rlcompare.spec.values import assignment
    from rlcompare.studies.tuning.running import tune

    tuning = tune(
        algorithm,
        env,
        lib=options.joined(lib),
        space=space,
        keep=options.joined(keep) or (),
        trials=trials,
        trial_seeds=trial_seeds,
        round_size=round_size,
        search_seed=search_seed,
        measure=measure,
        prune=prune,
        seeds=seeds,
        steps=steps,
        eval_every=eval_every,
        eval_episodes=eval_episodes,
        settings=assignments(assigned or ()),
        device=device,
        output=output,
        jobs=jobs,
        on=on,
        slurm=slurm_flags(slurm),
        hang_time=hang_time,
    )
    if as_json:
        print_json(tuning.to_dict())
    else:
        print_comparison(tuning.comparison)
        print("\nTrials, and the winners on fresh seeds")
        print_frame(tuning.winners.drop(columns=["settings", "preset"]))
        for library, drawn, preset in tuning.winners[["library", "settings", "preset"]].to_numpy():
            print(f"\n{library}: {', '.join(map(assignment, drawn, drawn.values())) or 'as given'}\n  {preset}")
        for note in tuning.notes:
            print(f"Note: {note}")
    if lacking := int((tuning.comparison.runs["status"] != "finished").sum()):
        notice(f"{lacking} runs on fresh seeds did not finish. The same command tries them again.")
        raise typer.Exit(1)
