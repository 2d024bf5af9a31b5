"""`rlcompare check`: learning tests with pass criteria."""

from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Annotated

import typer

from rlcompare.cli import options
from rlcompare.cli.evaluate import AllowOption
from rlcompare.cli.output import JsonOption, notice, print_json, print_table

if TYPE_CHECKING:
    from rlcompare.studies.checking.results import Check


def command(
    suite: Annotated[
        str | None, typer.Argument(metavar="SUITE", help="A file of experiments, or the name of a shipped one: quick.")
    ] = None,
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Only these experiments.")] = None,
    lib: options.Lib = None,
    seeds: Annotated[str | None, typer.Option(metavar="N", help="Train seeds 0 to N-1 of every experiment.")] = None,
    against: Annotated[
        str | None, typer.Option(metavar="STORE", help="Fail if worse than these runs. With no SUITE, repeat them all.")
    ] = None,
    allow: AllowOption = None,
    smoke: Annotated[bool, typer.Option("--smoke", help="Run each for a moment, and judge no criterion.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what can run, and how; write nothing.")] = False,
    jobs: options.Jobs = None,
    on: options.On = None,
    slurm: options.Slurm = None,
    device: Annotated[str | None, typer.Option(help="cpu (the default), cuda, cuda:N or auto.")] = None,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="STORE", help="The folder for the runs, check.json and check.xml.")
    ] = "checks",
    as_json: JsonOption = False,
) -> None:
    """Train a suite of experiments afresh, and say which meet their criteria."""
    from rlcompare.spec.cluster import slurm_flags
    from rlcompare.studies.checking.running import check

    result = check(
        suite,
        options.joined(names),
        lib=options.joined(lib),
        seeds=seeds,
        against=against,
        allow=allow,
        smoke=smoke,
        dry_run=dry_run,
        jobs=jobs,
        on=on,
        slurm=slurm_flags(slurm),
        device=device,
        output=output,
    )
    print_json(result.to_dict()) if as_json else _print_check(result)
    if not dry_run:
        notice(f"The runs, check.json and check.xml are in {output}.")
        raise typer.Exit(0 if result.passed else 1)


def _print_check(result: "Check") -> None:
    rows, remarks = [], defaultdict(list)
    for outcome in result.outcomes:
        case = outcome.case
        status = outcome.status.upper() if result.counts_against(outcome) else outcome.status
        first = [case.experiment, case.library or "", status, str(len(case.seeds) or "")]
        for place, figures in enumerate(list(outcome.figures()) or [("", "", "")]):
            rows.append([*(cell * (place == 0) for cell in first), *figures])
        reason = [f"{outcome.status.capitalize()}: {outcome.reason}"] if outcome.reason else []
        for remark in (*reason, *outcome.notes()):
            remarks[case.experiment, remark].append(case.library or "")
    print_table(["experiment", "library", "result", "seeds", "criterion", "measured", "required"], rows)
    heading = None
    for (experiment, remark), libraries in remarks.items():
        if experiment != heading:
            print(f"\n{(heading := experiment)}")
        print(f"  {', '.join(libraries)}: {remark}" if all(libraries) else f"  {remark}")
    counts = Counter(outcome.status for outcome in result.outcomes)
    print("\n" + ", ".join(f"{count} {status}" for status, count in counts.items()) + ".")
