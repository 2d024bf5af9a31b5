"""`rlcompare evaluate`: score a saved policy, film it, collect demonstrations."""

from typing import Annotated

import typer

from rlcompare.cli import options
from rlcompare.cli.output import JsonOption, notice, print_frame, print_json

AllowOption = Annotated[
    list[str] | None,
    typer.Option("--allow", metavar="NAME", help="Import, install or run this, though only a stored run names it."),
]


def command(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's folder or id, or a policy's file.")],
    env: Annotated[str | None, typer.Option(metavar="ID", help="Another environment with the same spaces.")] = None,
    policy: Annotated[str | None, typer.Option(metavar="WHICH", help="final (the default), best, or a step.")] = None,
    episodes: Annotated[
        str | None, typer.Option("--episodes", "--eval-episodes", metavar="N", help="The default is the run's.")
    ] = None,
    seed: Annotated[str | None, typer.Option(metavar="S", help="The run's own seed replays its evaluation.")] = None,
    assigned: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A key under env. or evaluation.")
    ] = None,
    video: Annotated[str | None, typer.Option(metavar="FILE", help="Film the episodes as .mp4, .webm or .gif.")] = None,
    dataset: Annotated[str | None, typer.Option(metavar="NAME", help="Write them for Minari, by id or folder.")] = None,
    store: Annotated[str, typer.Option("--store", metavar="STORE", help="Where to look for a run id.")] = "results",
    hang_time: options.HangTime = None,
    allow: AllowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Play a saved policy on fresh episodes."""
    from rlcompare.spec.request import assignments
    from rlcompare.studies.scoring import evaluate

    outputs = {"video": video, "dataset": dataset}
    settings = assignments(assigned or ())
    rows = evaluate(
        run,
        env,
        policy=policy,
        episodes=episodes,
        seed=seed,
        settings=settings,
        store=store,
        hang_time=hang_time,
        allow=allow,
        **outputs,
    )
    returns = rows["episode_return"]
    summary = {
        "mean_return": returns.mean(),
        "stdev": returns.std(),
        "success_rate": rows["success"].astype(float).mean(),
    }
    if as_json:
        print_json({**rows.attrs, **summary, "episodes": rows})
    else:
        print_frame(rows)
        known = [f"{name.replace('_', ' ')} {value:.6g}" for name, value in summary.items() if value == value]
        print(", ".join(known).capitalize() + ".")
    for text in (*rows.attrs["caveats"], *(f"Wrote {rows.attrs[name]}." for name in outputs if outputs[name])):
        notice(text)
