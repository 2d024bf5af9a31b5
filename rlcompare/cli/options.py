"""The arguments that several commands share. Numbers arrive as text, so that 1e5 works as it does in a file."""

from typing import Annotated

import typer

Algorithm = Annotated[
    str, typer.Argument(metavar="ALGO", help="Algorithms, presets or config files, with commas between; or one study.")
]
Env = Annotated[
    str | None,
    typer.Argument(metavar="[ENV]", help="Gymnasium ids, or module:Id-v0 for your own, with commas between."),
]
Lib = Annotated[
    list[str] | None,
    typer.Option(
        "--lib", metavar="NAMES", help="Libraries, each as NAME, NAME==VERSION or NAME@PATH; or all (the default)."
    ),
]
Steps = Annotated[str | None, typer.Option(metavar="N", help="The budget, summed over the training environments.")]
EvalEvery = Annotated[str | None, typer.Option(metavar="N", help="Steps between evaluations.")]
EvalEpisodes = Annotated[str | None, typer.Option(metavar="N", help="Episodes in each evaluation.")]
Device = Annotated[str | None, typer.Option(help="cpu (the default), cuda, cuda:N or auto.")]
Output = Annotated[str, typer.Option("--output", "-o", metavar="STORE", help="The folder for results.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting, or a key under env., evaluation. or native.LIBRARY."),
]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Workers at once. The default is one a core.")]
On = Annotated[str | None, typer.Option(metavar="PLACE", help="local (the default), or slurm to submit jobs.")]
Slurm = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="For each job: partition, account, time, cpus, gpus, memory and others."),
]
HangTime = Annotated[
    str | None, typer.Option(metavar="TIME", help="How long an environment may take to answer. The default is 10m.")
]
Mode = Annotated[
    str | None,
    typer.Option("--settings", metavar="MODE", help="matched (the default), defaults (each library's own), or both."),
]
OnlyLib = Annotated[list[str] | None, typer.Option("--lib", metavar="NAMES", help="Only these libraries' runs.")]
OnlyAlgorithm = Annotated[
    list[str] | None, typer.Option("--algorithm", "--algo", metavar="NAMES", help="Only these algorithms' runs.")
]
OnlyEnv = Annotated[list[str] | None, typer.Option("--env", metavar="IDS", help="Only these environments' runs.")]


def joined(names: list[str] | None) -> str | None:
    """A flag that takes commas may also be repeated."""
    return ",".join(names) if names else None
