"""`rlcompare status`: what has run, is running or failed."""

from pathlib import Path

from rlcompare.cli.output import JsonOption, StoreArgument, print_frame, print_json


def command(store: StoreArgument = "results", as_json: JsonOption = False) -> None:
    """Show each run in a store, and why any failed."""
    from rlcompare.store.layout import LOG_FILE
    from rlcompare.studies.status import status

    runs = status(store)
    if as_json:
        print_json(runs)
        return
    print_frame(runs.drop(columns=["entry_id", "error", "path"]))
    print(", ".join(f"{count} {state}" for state, count in runs["status"].value_counts().items()) + ".")
    for run in runs[runs["error"].notna()].itertuples():
        log = Path(run.path, LOG_FILE)
        print(f"{run.library} {run.algorithm} {run.env} seed {run.seed}: {run.error}" + f" Log: {log}" * log.exists())
